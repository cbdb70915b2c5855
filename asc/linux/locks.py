"""The guest's record locks, as taken with fcntl and lockf.

The host's own record locks belong to the whole Python process, which loses them when it closes any
descriptor of the file. So each locked file is opened once more, and the locks belong to that open file.
"""

import fcntl
import os
from contextlib import suppress
from struct import Struct

from asc.linux import host

FLOCK = Struct("<hh4xqqi4x")  # the kind, whence, start, length and owner


class RecordLocks:
    def __init__(self) -> None:
        self.holders: dict[tuple[int, int], int] = {}

    def holder(self, descriptor: int) -> int:
        """The host descriptor that holds the guest's locks on a file."""
        if (identity := host.identity(descriptor)) not in self.holders:
            self.holders[identity] = _open_again(descriptor)
        return self.holders[identity]

    def release(self, descriptor: int) -> None:
        """Closing any descriptor of a file ends the process's locks on it."""
        if self.holders and (holder := self.holders.pop(host.identity(descriptor), None)) is not None:
            with suppress(OSError):  # the file may take no locks
                fcntl.fcntl(holder, fcntl.F_OFD_SETLK, FLOCK.pack(fcntl.F_UNLCK, os.SEEK_SET, 0, 0, 0))
            os.close(holder)


def _open_again(descriptor: int) -> int:
    """For both kinds of lock, if the file's permissions allow that."""
    with suppress(OSError):
        if host.is_regular(descriptor):
            return os.open(host.link_to(descriptor), os.O_RDWR)
    return host.duplicate(descriptor)
