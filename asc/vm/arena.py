"""A machine's arena: the one sparse mapping that Python and native code share. `layout` gives its offsets."""

import ctypes
from collections.abc import Iterable, Iterator

from asc.vm.layout import (
    ADDRESS_SPACE,
    ARENA_BYTES,
    MEMORY,
    OPEN_WINDOW_COUNT,
    OPEN_WINDOWS,
    WINDOW_HIGH,
    WINDOW_ROOM,
)
from asc.vm.shared_file import SharedFile
from asc.vm.sparse import HUGE_PAGE, SparseMapping


class Arena(SparseMapping):
    """The guest's memory is private at first, which is the faster. It moves to a shared file on demand."""

    def __init__(self) -> None:
        super().__init__(ARENA_BYTES)
        self.shared_file: SharedFile | None = None
        self._preferred: set[int] = set()  # the offsets of the huge pages that were asked for
        self._collapsed: set[int] = set()  # those of them that the shared file has

    def close_windows(self) -> None:
        """Make every access ask again."""
        words, first = self.words, OPEN_WINDOWS // 8
        for offset in words[first : first + words[OPEN_WINDOW_COUNT]]:
            words[offset // 8 + WINDOW_HIGH] = words[offset // 8 + WINDOW_ROOM] = 0
        words[OPEN_WINDOW_COUNT] = 0

    def share_memory(self, mapped: Iterable[tuple[int, int]]) -> SharedFile:
        """Move the guest's memory to a file that local workers can map. `mapped` are the ranges in use.

        It moves one huge page at a time, so it never takes twice the memory, and is whole at any moment.
        """
        if self.shared_file:
            return self.shared_file
        file, view = SharedFile.create(ADDRESS_SPACE), SparseMapping(ADDRESS_SPACE)
        view.map_file(0, ADDRESS_SPACE, file.descriptor, 0)
        pages = {page for start, end in mapped for page in _huge_pages(MEMORY + start, end - start)}
        moved: list[int] = []
        try:
            for page in sorted(pages):
                if touched := list(self.touched(page, HUGE_PAGE)):
                    if page in self._preferred or 2 * sum(end - start for start, end in touched) > HUGE_PAGE:
                        view.collapse(page - MEMORY)
                    for start, end in touched:
                        view.bytes[start - MEMORY : end - MEMORY] = self.bytes[start:end]
                    moved.append(page)
                    self.map_file(page, HUGE_PAGE, file.descriptor, page - MEMORY)
            self.map_file(MEMORY, ADDRESS_SPACE, file.descriptor, 0)
        except Exception:  # the guest goes on alone, and so needs all of its memory private again
            for page in moved:
                self.map_afresh(page, HUGE_PAGE)
                self.bytes[page : page + HUGE_PAGE] = view.bytes[page - MEMORY :][:HUGE_PAGE]
                view.punch_hole(page - MEMORY, HUGE_PAGE)
            raise
        self.shared_file = file
        for page in pages:
            self.back(page, HUGE_PAGE)
        return file

    def back(self, offset: int, size: int) -> None:
        super().back(offset, size)
        if self._is_shared(offset):
            for page in self._preferred.intersection(_huge_pages(offset, size)) - self._collapsed:
                self._collapsed.add(page)
                self.collapse(page)

    def prefer_huge_pages(self, offset: int, size: int) -> None:
        super().prefer_huge_pages(offset, size)
        self._preferred.update(_huge_pages(offset, size))
        if self._is_shared(offset):
            self.back(offset, size)

    def clear(self, offset: int, size: int) -> None:
        """Shared huge pages are zeroed and kept: a hole would cost every process a fault on each page."""
        if not self._is_shared(offset):
            super().clear(offset, size)
            return
        end = offset + size
        for page in sorted(page for page in self._collapsed if offset < page + HUGE_PAGE and page < end):
            low, high = max(offset, page), min(end, page + HUGE_PAGE)
            self.punch_hole(offset, low - offset)
            ctypes.memset(self.address + low, 0, high - low)
            offset = high
        self.punch_hole(offset, end - offset)

    def touched(self, offset: int, size: int) -> Iterator[tuple[int, int]]:
        if self.shared_file and self._is_shared(offset):
            parts = self.shared_file.touched(offset - MEMORY, offset + size - MEMORY)
            return ((MEMORY + start, MEMORY + end) for start, end in parts)
        return super().touched(offset, size)

    def _is_shared(self, offset: int) -> bool:
        return self.shared_file is not None and MEMORY <= offset < MEMORY + ADDRESS_SPACE


def _huge_pages(offset: int, size: int) -> range:
    return range(offset & -HUGE_PAGE, offset + size, HUGE_PAGE)
