"""Keeps the mappings of one file in step with it.

They are ordinary guest memory, so that speculation need not know about them. At each system call the
guest's stores go to the file, and the file's changes come back.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from asc.linux.address_space import round_up
from asc.linux.backing_file import CHUNK_BYTES, BackingFile
from asc.linux.observer import Observer
from asc.linux.regions import Region
from asc.vm.memory import PAGE, Memory, Protection, merge_ranges

END_OF_ANY_FILE = 1 << 63
_BLANK_PAGE, _BLANK_CHUNK = bytes(PAGE), bytes(CHUNK_BYTES)
# Another process's stores need not change a file's dates, so the bytes are compared too: those of a small
# file at each call, and those of a large one for this share of the time.
_SMALL_FILE_BYTES, _COMPARING_SHARE = 64 << 10, 1 / 50


class MappedFile:
    def __init__(self, memory: Memory, file: BackingFile, regions: set[Region], observer: Observer) -> None:
        self._observer = observer
        self._memory, self.file, self.regions = memory, file, regions
        self.size, self._dates = self._status()
        # By address, what each page that writes to the file held when it last agreed with it, unless zeros.
        self._clean: dict[int, bytes] = {}
        self._epoch = 0  # all stores up to this one are written back
        self._next_comparison = 0.0

    def parts(self, start: int, end: int) -> list[Region]:
        """The parts of the regions that show a range of the file."""
        parts = (region.within(region.address_of(start), region.address_of(end)) for region in self.regions)
        return [part for part in parts if part.size > 0]

    def fill(self, region: Region) -> None:
        """Give a region its contents, during a system call."""
        self._load(region)
        if region.writes_to_file:
            self._epoch = self._memory.begin_epoch()

    def adopt(self, region: Region) -> None:
        """Take it that a region's memory agrees with the file."""
        if region.writes_to_file:
            for low, high in self._memory.touched(region.start, region.size):
                self._clean |= {page: self._page(page) for page in range(low, high, PAGE)}
            self._epoch = self._memory.begin_epoch()

    def forget(self, region: Region) -> None:
        if region.writes_to_file:
            for page in range(region.start, region.end, PAGE):
                self._clean.pop(page, None)

    def protect(self, region: Region, protection: Protection) -> None:
        """Pages past the end of the file get no access."""
        end = max(region.start, min(region.end, region.address_of(round_up(self.size))))
        for low, high, wanted in ((region.start, end, protection), (end, region.end, Protection.NONE)):
            present = self._memory.mapping_at(low)
            if low < high and present and (present.protection != wanted or present.end < high):
                self._memory.protect(low, high - low, wanted)

    def write_back(self) -> None:
        stamped = [(region, self._stamped(region)) for region in self.regions if region.writes_to_file]
        for region, pages in stamped:
            for low, high in merge_ranges((page, page + PAGE) for page in pages if self._is_dirty(page)):
                for start in range(low, high, CHUNK_BYTES):
                    self._write(region.at(start, min(high, start + CHUNK_BYTES)))
        if any(pages for _, pages in stamped):
            self._epoch = self._memory.begin_epoch()

    @contextmanager
    def changing(self, start: int, end: int) -> Iterator[None]:
        """Around a change of this range of the file, or of its size. A private page shows it if unwritten."""
        start, end = start & -PAGE, round_up(end)
        self.notice_changes()
        former_size = self.size
        private = [part for part in self.parts(start, end) if not part.is_shared]
        written = {page for part in private for page, _ in self._differences(part)}
        try:
            yield
        finally:
            self._take_status()
            self.refresh(start, end)
            for part in private:
                for page, data in self._differences(part):
                    if page not in written:
                        self._memory.load(page, data)
                tail = part.address_of(self.size)
                if self.size < former_size and part.start <= tail < part.end and tail & -PAGE not in written:
                    self._memory.load(tail, bytes(-tail % PAGE))

    def notice_changes(self) -> None:
        """Take in what has changed the file's size or dates."""
        if self._take_status():
            self.compare()

    def poll(self) -> None:
        if shared_bytes := sum(region.size for region in self.regions if region.is_shared):
            is_small = min(shared_bytes, self.size) <= _SMALL_FILE_BYTES
            if self._take_status() or is_small or time.monotonic() >= self._next_comparison:
                self.compare()

    def compare(self) -> None:
        began = time.monotonic()
        self.refresh(0, END_OF_ANY_FILE)
        self._plan_comparison(began)

    def refresh(self, start: int, end: int) -> None:
        """Bring a range up to date in the shared regions. A page with stores to write back has to wait."""
        for part in self.parts(start, end):
            for page, data in self._differences(part) if part.is_shared else ():
                if not (part.writes_to_file and self._is_dirty(page)):
                    self._memory.load(page, data)
                    if part.writes_to_file:
                        self._clean[page] = self._page(page)

    def _plan_comparison(self, began: float) -> None:
        self._next_comparison = began + (time.monotonic() - began) / _COMPARING_SHARE

    def _load(self, region: Region) -> None:
        began = time.monotonic()
        self.forget(region)
        self._memory.map(region.start, region.size, region.protection)
        for offset, data in self._chunks(region):
            if not _BLANK_CHUNK.startswith(data):
                self._memory.load(start := region.address_of(offset), data)
                if region.writes_to_file:
                    self._clean |= {page: self._page(page) for page in range(start, start + len(data), PAGE)}
        self.protect(region, region.protection)
        if not self._next_comparison:
            self._plan_comparison(began)

    def _differences(self, region: Region) -> Iterator[tuple[int, bytes]]:
        """The pages that differ from the file, each with the file's bytes."""
        for offset, chunk in self._chunks(region):
            start = region.address_of(offset)
            if not chunk.startswith(self._memory.bytes[start : start + len(chunk)]):
                for at in range(0, len(chunk), PAGE):
                    if not self._page(start + at).startswith(data := chunk[at : at + PAGE]):
                        yield start + at, data

    def _chunks(self, region: Region) -> Iterator[tuple[int, bytes]]:
        """The file's bytes for a region, but for holes where memory is untouched too."""
        ranges = [(region.offset, region.offset + region.size)]
        if region.size > CHUNK_BYTES:
            touched = self._memory.touched(region.start, region.size)
            in_memory = [(region.offset_of(low), region.offset_of(high)) for low, high in touched]
            ranges = merge_ranges(sorted(self.file.data_ranges(*ranges[0]) + in_memory))
        for start, end in ranges:
            yield from self.file.chunks(start, end)

    def _page(self, address: int) -> bytes:
        return self._memory.bytes[address : address + PAGE].tobytes()

    def _is_dirty(self, page: int) -> bool:
        return self._page(page) != self._clean.get(page, _BLANK_PAGE)

    def _stamped(self, region: Region) -> list[int]:
        import numpy as np

        versions = np.asarray(self._memory.versions[region.start // PAGE : region.end // PAGE])
        return [region.start + index * PAGE for index in (versions > self._epoch).nonzero()[0].tolist()]

    def _write(self, region: Region) -> None:
        pages = range(region.start, region.end, PAGE)
        with self.changing(region.offset, region.offset + region.size):
            before = b"".join(self._clean.get(page, _BLANK_PAGE) for page in pages)
            after = {page: self._page(page) for page in pages}
            if (size := self.size - region.offset) > 0:
                start, data = region.offset, b"".join(after.values())[:size]
                with self._observer.overwriting(self.file.descriptor, start, start + len(data), data):
                    self.file.patch(start, before[:size], data)
            self._clean |= after

    def _status(self) -> tuple[int, tuple[int, int]]:
        status = os.fstat(self.file.descriptor)
        return status.st_size, (status.st_mtime_ns, status.st_ctime_ns)

    def _take_status(self) -> bool:
        """Whether it has changed."""
        former_size, former_dates = self.size, self._dates
        self.size, self._dates = self._status()
        if self.size != former_size:
            self._resize(*sorted((former_size, self.size)))
        return (self.size, self._dates) != (former_size, former_dates)

    def _resize(self, smaller: int, larger: int) -> None:
        for part in self.parts(round_up(smaller), round_up(larger)):
            self._load(part)
        kept = smaller % PAGE
        for part in self.parts(smaller - kept, round_up(smaller)):
            if part.is_shared:
                self._memory.load(part.start + kept, bytes(PAGE - kept))
                if part.start in self._clean:
                    self._clean[part.start] = self._clean[part.start][:kept].ljust(PAGE, b"\0")
        self.refresh(smaller - kept, round_up(smaller))
