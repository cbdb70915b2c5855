"""The host's side of a file that the guest has mapped."""

import errno
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager

from asc.linux import host
from asc.linux.address_space import round_up
from asc.vm.memory import PAGE
from isa.image import ProgramError

CHUNK_BYTES = 256 << 10
_MADV_POPULATE_WRITE = 23


class BackingFile:
    def __init__(self, descriptor: int) -> None:
        self.identity = host.identity(descriptor)
        self.name = os.readlink(host.link_to(descriptor))
        self._descriptor: int | None = host.duplicate(descriptor)

    @property
    def descriptor(self) -> int:
        if self._descriptor is None:
            if not self.can_reopen():
                raise ProgramError(
                    f"the program has moved or removed {os.fsdecode(self.name)}, and still needs it for a "
                    "mapping; that works only for the files mapped last, so map fewer files at once"
                )
            self._descriptor = os.open(self.name, os.O_RDONLY)
        return self._descriptor

    @contextmanager
    def opened(self) -> Iterator[int]:
        """Its descriptor, which is closed again if it was closed before."""
        was_closed = self._descriptor is None
        yield self.descriptor
        if was_closed:
            self.close()

    def can_reopen(self) -> bool:
        return os.access(self.name, os.R_OK) and host.identity(self.name) == self.identity

    def reach_through(self, descriptor: int) -> None:
        """Use another descriptor of the same file, if it allows more."""
        if self._descriptor is None or host.access_mode(descriptor) == os.O_RDWR:
            self.close()
            self._descriptor = host.duplicate(descriptor)

    def close(self) -> None:
        """It is opened again, by name, if it is needed."""
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)

    def chunks(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """The offsets and bytes of a range, up to the end of the file."""
        for offset in range(start, end, CHUNK_BYTES):
            if not (data := os.pread(self.descriptor, min(end - offset, CHUNK_BYTES), offset)):
                return
            yield offset, data

    def data_ranges(self, start: int, end: int) -> list[tuple[int, int]]:
        """The pages of a range that do not lie in holes."""
        ranges, descriptor = [], self.descriptor
        position = os.lseek(descriptor, 0, os.SEEK_CUR)  # which the guest's descriptor shares
        try:
            while start < end and (data := os.lseek(descriptor, start, os.SEEK_DATA)) < end:
                start = min(end, round_up(os.lseek(descriptor, data, os.SEEK_HOLE)))
                ranges.append((data & -PAGE, start))
        except OSError as failure:
            if failure.errno != errno.ENXIO:  # which says that no data follow
                ranges.append((start, end))
        finally:
            os.lseek(descriptor, position, os.SEEK_SET)
        return ranges

    def patch(self, offset: int, before: bytes, after: bytes) -> None:
        """Write the bytes that differ, and no others: another process may be writing those."""
        import numpy as np

        with mmap.mmap(self.descriptor, len(after), offset=offset) as window:
            try:
                window.madvise(_MADV_POPULATE_WRITE)  # on a full disk, the stores below would kill Python
            except OSError as failure:
                if failure.errno != errno.EINVAL:  # which is the answer of Linux before 5.14
                    raise ProgramError(
                        f"the program's stores to the mapped file {os.fsdecode(self.name)} cannot be "
                        "written; see whether its disk or your quota is full"
                    ) from None
            old, new = np.frombuffer(before, np.uint8), np.frombuffer(after, np.uint8)
            np.copyto(np.frombuffer(memoryview(window), np.uint8), new, where=old != new)
