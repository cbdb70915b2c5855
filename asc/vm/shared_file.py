"""Memory that other processes on this host can map. It has no name, so nothing outlasts its last user."""

import contextlib
import os
import resource
import weakref
from collections.abc import Iterator
from typing import NamedTuple


class Handle(NamedTuple):
    """What another process needs to open a shared file."""

    process: int
    descriptor: int
    token: int  # random, so that a process on another host cannot mistake a file of its own for this one


class SharedFile:
    def __init__(self, descriptor: int, token: int) -> None:
        self.descriptor, self.handle = descriptor, Handle(os.getpid(), descriptor, token)
        weakref.finalize(self, os.close, descriptor)

    @staticmethod
    def may_hold(size: int) -> bool:
        """`ulimit -f` applies to these files too."""
        return not 0 <= resource.getrlimit(resource.RLIMIT_FSIZE)[0] < size

    @classmethod
    def create(cls, size: int) -> "SharedFile":
        token = int.from_bytes(os.urandom(8))
        file = cls(os.memfd_create(_name(token)), token)
        os.ftruncate(file.descriptor, size)
        return file

    @classmethod
    def open(cls, handle: Handle) -> "SharedFile | None":
        """None if its owner is on another host, or out of reach."""
        with contextlib.suppress(OSError):
            if is_open_in(handle):
                return cls(os.open(_path(handle), os.O_RDWR | os.O_CLOEXEC), handle.token)
        return None

    def touched(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The parts of a range that are no holes. Reading a hole through a mapping would allocate it."""
        with contextlib.suppress(OSError):  # only holes are left
            while (start := os.lseek(self.descriptor, start, os.SEEK_DATA)) < end:
                hole = os.lseek(self.descriptor, start, os.SEEK_HOLE)
                yield start, min(hole, end)
                start = hole


def is_open_in(handle: Handle) -> bool:
    """Whether the handle's process is on this host, and holds the file."""
    try:
        return os.readlink(_path(handle)).startswith(f"/memfd:{_name(handle.token)}")
    except OSError:
        return False


def _name(token: int) -> str:
    return f"asc-{token:016x}"


def _path(handle: Handle) -> str:
    return f"/proc/{handle.process}/fd/{handle.descriptor}"
