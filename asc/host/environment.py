"""The environment as the user gave it, which is the guest's by default."""

import contextlib
import os

import cluster

# When Python starts in the C locale, it sets LC_CTYPE to one of these (PEP 538).
_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")


def user_environment() -> dict[str, str]:
    environment = cluster.without_launcher(os.environ)
    if environment.get("LC_CTYPE") in _COERCED_LOCALES:
        with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as initial:
            variables = (os.fsdecode(variable).partition("=") for variable in initial.read().split(b"\0"))
            given = [value for name, _, value in variables if name == "LC_CTYPE"]
            if given:
                environment["LC_CTYPE"] = given[0]
            else:
                del environment["LC_CTYPE"]
    return environment
