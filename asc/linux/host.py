"""The host's system calls that Python offers only in part, and its descriptors."""

import ctypes
import fcntl
import os
import stat

from asc.linux.abi import error

_FIRST_FREE_DESCRIPTOR = 3  # a closed standard stream of the host stays closed

_library = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: int | bytes | ctypes.Array[ctypes.c_char] | None) -> int:
    """Call a function of the C library that returns an `int`, and -1 if it fails."""
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    if (result := int(getattr(_library, name)(*words))) == -1:
        raise error(ctypes.get_errno())
    return result


def require_mappable(descriptor: int, protection: int, flags: int) -> None:
    """Fail as the host's mmap does for this file."""
    map_ = _library["mmap"]
    map_.restype = ctypes.c_long
    if (address := map_(None, ctypes.c_long(1), protection, flags, descriptor, ctypes.c_long(0))) == -1:
        raise error(ctypes.get_errno())
    call("munmap", address, 1)


def duplicate(descriptor: int) -> int:
    return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _FIRST_FREE_DESCRIPTOR)


def link_to(descriptor: int) -> bytes:
    """A path that leads to the open file, even if it has no name."""
    return b"/proc/self/fd/%d" % descriptor


def access_mode(descriptor: int) -> int:
    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE


def is_regular(descriptor: int) -> bool:
    return stat.S_ISREG(os.fstat(descriptor).st_mode)


def identity(file: int | bytes) -> tuple[int, int]:
    """What tells a file from any other."""
    status = os.stat(file)
    return status.st_dev, status.st_ino
