"""The host's system calls that Python offers only in part, and its descriptors."""

import ctypes
import fcntl
import os
import stat
from collections.abc import Iterable

from asc.linux.abi import error

_FIRST_FREE_DESCRIPTOR = 3  # a closed standard stream of the host stays closed

GUEST_APPEND = 0o2000
# RISC-V's open flags and the host's. Some differ on Arm.
_OPEN_FLAGS = (
    (0o1, os.O_WRONLY),
    (0o2, os.O_RDWR),
    (0o100, os.O_CREAT),
    (0o200, os.O_EXCL),
    (0o400, os.O_NOCTTY),
    (0o1000, os.O_TRUNC),
    (GUEST_APPEND, os.O_APPEND),
    (0o4000, os.O_NONBLOCK),
    (0o10000, os.O_DSYNC),
    (0o200000, os.O_DIRECTORY),
    (0o400000, os.O_NOFOLLOW),
    (0o4010000, os.O_SYNC),
    (0o10000000, os.O_PATH),
    (0o20200000, os.O_TMPFILE),
)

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


def host_flags(flags: int) -> int:
    return _translate(flags, _OPEN_FLAGS)


def guest_flags(flags: int) -> int:
    return _translate(flags, [(ours, theirs) for theirs, ours in _OPEN_FLAGS])


def start_of_write(descriptor: int, offset: int | None) -> int:
    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND:
        return os.fstat(descriptor).st_size
    return os.lseek(descriptor, 0, os.SEEK_CUR) if offset is None else offset


def is_regular(descriptor: int) -> bool:
    return stat.S_ISREG(os.fstat(descriptor).st_mode)


def identity(file: int | bytes) -> tuple[int, int]:
    """What tells a file from any other."""
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _translate(flags: int, pairs: Iterable[tuple[int, int]]) -> int:
    translated = 0
    for source, target in pairs:
        if flags & source == source:
            translated |= target
    return translated
