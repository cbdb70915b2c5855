"""Hears of what the guest does to files. This one does nothing; a checkpoint's keeps a journal."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from asc.linux.descriptors import OpenFile

Buffers = Sequence[bytes | memoryview]

_NOTHING = nullcontext()


class Observer:
    """Each context is entered around the host's call."""

    def opening(self, path: bytes, flags: int) -> AbstractContextManager[None]:
        return _NOTHING

    def naming(self, names: Mapping[bytes, bytes | int | None]) -> AbstractContextManager[None]:
        """Each name gets the file of another name, a new file of some `S_IF` kind, or none."""
        return _NOTHING

    def resizing(self, file: int | bytes, size: int) -> AbstractContextManager[None]:
        return _NOTHING

    def overwriting(
        self, descriptor: int, start: int, end: int, data: bytes | None = None
    ) -> AbstractContextManager[None]:
        return _NOTHING

    def write(self, file: OpenFile, buffers: Buffers, offset: int | None, perform: Callable[[], int]) -> int:
        return perform()

    def count_repeated(self, file: OpenFile, buffers: Buffers) -> int:
        """How many of these bytes, from the first on, an earlier run has written already."""
        return 0

    def has_read(self, file: OpenFile, buffers: Sequence[memoryview], count: int) -> None:
        pass
