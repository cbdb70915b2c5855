"""The mappings that are more than private, anonymous memory: files, shared memory and the program's image."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from asc.linux.backing_file import BackingFile
from asc.vm.memory import Protection

_START, _END = attrgetter("start"), attrgetter("end")


class Region(NamedTuple):
    """A private region without a file is part of the image, and its offset is its address in the image."""

    start: int
    end: int
    protection: Protection  # as the guest asked; its pages may have less, so that an access faults
    file: BackingFile | None = None
    offset: int = 0
    is_shared: bool = False
    may_write: bool = True  # mprotect may make it writable

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def writes_to_file(self) -> bool:
        return self.is_shared and self.file is not None and Protection.WRITE in self.protection

    def address_of(self, offset: int) -> int:
        return self.start + offset - self.offset

    def offset_of(self, address: int) -> int:
        return self.offset + address - self.start

    def at(self, start: int, end: int) -> Region:
        """The same mapping with other ends."""
        return self._replace(start=start, end=end, offset=self.offset_of(start))

    def within(self, start: int, end: int) -> Region:
        return self.at(max(start, self.start), min(end, self.end))


class Regions:
    """Sorted by address. Neighbours that continue each other are merged."""

    def __init__(self) -> None:
        self._regions: list[Region] = []
        self.of_file: dict[BackingFile, set[Region]] = {}
        self.changed_files: set[BackingFile] = set()  # since somebody emptied this

    def __iter__(self) -> Iterator[Region]:
        return iter(self._regions)

    def within(self, start: int, end: int) -> list[Region]:
        return [region.within(start, end) for region in self._overlapping(start, end)]

    def add(self, region: Region) -> None:
        for other in self._overlapping(region.start - 1, region.end + 1):
            if region.at(other.start, other.end) == other:
                self._remove(other)
                region = region.at(min(region.start, other.start), max(region.end, other.end))
        self._insert(region)

    def cut(self, start: int, end: int) -> list[Region]:
        """Take a range out, and return what was in it."""
        regions = self._overlapping(start, end)
        for region in regions:
            self._remove(region)
            for rest in (region.at(region.start, start), region.at(end, region.end)):
                if rest.size > 0:
                    self._insert(rest)
        return [region.within(start, end) for region in regions]

    def _overlapping(self, start: int, end: int) -> list[Region]:
        first, last = (
            bisect_right(self._regions, start, key=_END),
            bisect_left(self._regions, end, key=_START),
        )
        return self._regions[first:last] if start < end else []

    def _insert(self, region: Region) -> None:
        self._regions.insert(bisect_left(self._regions, region.start, key=_START), region)
        if region.file:
            self.of_file[region.file].add(region)
            self.changed_files.add(region.file)

    def _remove(self, region: Region) -> None:
        del self._regions[bisect_left(self._regions, region.start, key=_START)]
        if region.file:
            self.of_file[region.file].remove(region)
            self.changed_files.add(region.file)
