"""The system calls, one function each, in files by topic. Importing a file registers its calls."""

import errno

from asc.linux.abi import SYSTEM_CALLS, SystemCall
from asc.linux.calls import clocks, control, directories, files, identity, memory, transfer

__all__ = [
    "SYSTEM_CALLS",
    "UNKNOWN",
    "clocks",
    "control",
    "directories",
    "files",
    "identity",
    "memory",
    "transfer",
]

UNKNOWN = SystemCall(lambda process: -errno.ENOSYS, 0)
