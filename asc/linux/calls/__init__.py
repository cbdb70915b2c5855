"""The system calls, one function each, in files by topic. Importing a file registers its calls."""

import errno

from asc.linux.abi import SYSTEM_CALLS, SystemCall
from asc.linux.calls import (
    attributes,
    clocks,
    control,
    directories,
    files,
    identity,
    locking,
    memory,
    scheduling,
    signalling,
    timing,
    transfer,
    waiting,
)

__all__ = [
    "SYSTEM_CALLS",
    "UNKNOWN",
    "attributes",
    "clocks",
    "control",
    "directories",
    "files",
    "identity",
    "locking",
    "memory",
    "scheduling",
    "signalling",
    "timing",
    "transfer",
    "waiting",
]

UNKNOWN = SystemCall(lambda process: -errno.ENOSYS, 0)
