"""The guest's umask. The host's stays as it is, since other threads of Python create files too."""

import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

_PERMISSIONS, _SPECIAL_BITS = 0o777, 0o7000
_USUAL_MASK = 0o022

_Result = TypeVar("_Result")


class Umask:
    def __init__(self) -> None:
        self.mask: int | None = None  # the host's applies, until the guest sets its own

    def replace(self, mask: int) -> int:
        former, self.mask = self.mask, mask & _PERMISSIONS
        return _host_mask() if former is None else former

    def create(
        self, make: Callable[[int], _Result], mode: int, path: bytes, unnamed: bool = False
    ) -> _Result:
        """Call `make` with the mode for a new file at `path`, or an unnamed one in it.

        If `make` opens the file, it returns the descriptor. The file may exist already.
        """
        mode &= _PERMISSIONS | _SPECIAL_BITS
        if self.mask is None:
            return make(mode)
        parent = path if unnamed else os.path.dirname(path.rstrip(b"/")) or b"."
        if (not unnamed and os.path.exists(path)) or _has_default_acl(parent):
            return make(mode)
        result = make(mode & ~self.mask)
        made, wanted = result if isinstance(result, int) else path, mode & ~self.mask & _PERMISSIONS
        with suppress(OSError):  # some file systems have no permissions
            if wanted & ~(present := stat.S_IMODE(os.stat(made).st_mode)):  # the host's mask took more
                os.chmod(made, present | wanted)
        return result


def _host_mask() -> int:
    """The call that tells it also sets it."""
    with open("/proc/self/status", "rb") as status:
        found = re.search(rb"^Umask:\s*(\d+)", status.read(), re.MULTILINE)
    return int(found[1], 8) if found else _USUAL_MASK


def _has_default_acl(directory: bytes) -> bool:
    """Such a list takes the place of the umask."""
    try:
        return "system.posix_acl_default" in os.listxattr(directory)
    except OSError:
        return False
