"""What must hold before ASC can be imported. setup.py runs this file too, so it imports nothing of ours."""

import os
import sys
from importlib.util import find_spec

_SIBLING_PACKAGES = ("cluster", "isa", "predictors", "programs")


def unsupported_host() -> str | None:
    """The refusal, if this is not the one kind of machine that the VM generates code for."""
    system: str = sys.platform
    if system != "linux":
        host = {"darwin": "macOS", "win32": "Windows"}.get(system, system)
    elif (machine := os.uname().machine) != "x86_64":
        host = f"Linux on {machine}"
    elif sys.maxsize < 2**32:
        host = "a 32-bit Python"
    else:
        return None
    remedy = "WSL 2" if host == "Windows" else "such a machine, or a virtual one"
    return f"ASC runs only on x86-64 Linux with a 64-bit Python, and this is {host}; use {remedy}"


def hidden_package() -> str | None:
    """The refusal, if one of a user's files would be imported in place of one of our packages."""
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    for name in _SIBLING_PACKAGES:
        ours = os.path.join(root, name, "__init__.py")
        found = getattr(sys.modules.get(name), "__file__", None) or getattr(find_spec(name), "origin", None)
        if found and found != ours and os.path.realpath(found) != os.path.realpath(ours):
            culprit = os.path.dirname(found) if os.path.basename(found) == "__init__.py" else found
            return f"{culprit} hides ASC's own package {name!r}; rename it or move it, and restart Python"
    return None
