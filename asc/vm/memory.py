"""The guest's memory: its mappings, its bytes, and the version of each page."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from enum import IntFlag
from typing import NamedTuple

from asc.host.limits import guest_memory_limit
from asc.vm import layout
from asc.vm.arena import Arena
from asc.vm.layout import ADDRESS_SPACE, GROUP_BITS, PAGE
from asc.vm.shared_file import SharedFile
from asc.vm.sparse import HUGE_PAGE

__all__ = [
    "ADDRESS_SPACE",
    "PAGE",
    "BadAddress",
    "Mapping",
    "Memory",
    "Protection",
    "merge_ranges",
    "subtract_ranges",
]

# Huge pages spare the host's TLB, but make sparse memory dense. This bounds what they can waste.
HUGE_PAGE_BUDGET_BYTES = 128 << 20


class Protection(IntFlag):
    """The bits of mmap's `prot`."""

    NONE = 0
    READ = 1
    WRITE = 2
    EXECUTE = 4


_WRITABLE = {kind for kind in range(8) if kind & Protection.WRITE}  # a flag's own operators are slow


class Mapping(NamedTuple):
    start: int
    end: int
    protection: Protection


class BadAddress(Exception):
    def __init__(self, address: int) -> None:
        super().__init__(f"bad address {address:#x}")
        self.address = address


class Memory:
    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self.bytes = arena.bytes[layout.MEMORY : layout.MEMORY + ADDRESS_SPACE]
        self.versions = arena.bytes[layout.PAGE_VERSIONS :][: 4 * ADDRESS_SPACE // PAGE].cast("I")
        self.group_versions = arena.bytes[layout.GROUP_VERSIONS : layout.PAGE_VERSIONS].cast("I")
        self.limit = guest_memory_limit()  # bytes that may be mapped at once
        self.mappings: list[Mapping] = []  # sorted; equal neighbours are merged
        self.code_version = 0  # advances when the executable mappings change
        # Writable bytes that were decoded as instructions. Native stores to them are refused.
        self.guarded_code: list[tuple[int, int]] = []
        self.guarded_code_written = False
        self._extents: dict[bool, list[tuple[int, int]]] = {False: [], True: []}
        self._huge_pages: set[int] = set()

    def map(self, start: int, size: int, protection: Protection) -> None:
        """Put zeroed pages in place of whatever was there."""
        self._replace(start, size, protection)
        self._arena.clear(layout.MEMORY + start, size)
        former_versions = self.versions[start // PAGE : (start + size) // PAGE].tobytes()
        if former_versions != bytes(len(former_versions)):
            self.stamp(start, size)
        self._back(start, size)

    def unmap(self, start: int, size: int) -> None:
        self._replace(start, size, None)
        self._discard(start, size)

    def zero(self, start: int, size: int) -> None:
        """Zero whole pages whatever their protection, and give their memory back."""
        self._arena.clear(layout.MEMORY + start, size)
        self.stamp(start, size)

    def touched(self, start: int, size: int) -> Iterator[tuple[int, int]]:
        """The parts of a range of whole pages that may hold anything but zeros."""
        for low, high in self._arena.touched(layout.MEMORY + start, size):
            yield low - layout.MEMORY, high - layout.MEMORY

    def touched_bytes(self) -> int:
        parts = (part for start, end, _ in self.mappings for part in self.touched(start, end - start))
        return sum(high - low for low, high in parts)

    def share(self) -> SharedFile | None:
        """Move the bytes to a file that workers on this host can map. None if the host does not allow it."""
        if self._arena.releases_addresses or not SharedFile.may_hold(ADDRESS_SPACE):
            return None
        return self._arena.share_memory(_spans(self.mappings))

    def protect(self, start: int, size: int, protection: Protection) -> None:
        """Change the protection of pages, all of which must be mapped."""
        _require(_spans(self.mappings), start, size)
        self._replace(start, size, protection)

    def adopt(self, mappings: Iterable[Mapping]) -> None:
        """Take over another memory's mappings, and keep the bytes that they still cover."""
        former, self.mappings = _spans(self.mappings), list(mappings)
        present = _spans(self.mappings)
        for start, end in subtract_ranges(former, present):
            self._discard(start, end - start)
        for start, end in subtract_ranges(present, former):
            self._back(start, end - start)
        self._publish_extents()

    def executable(self) -> list[Mapping]:
        return [mapping for mapping in self.mappings if mapping.protection & Protection.EXECUTE]

    def mapping_at(self, address: int) -> Mapping | None:
        index = bisect_right(self.mappings, address, key=lambda mapping: mapping.start)
        return self.mappings[index - 1] if index and address < self.mappings[index - 1].end else None

    def view(self, address: int, size: int, writable: bool = False) -> memoryview:
        """The bytes themselves, if the guest may access them. A writable view counts as a write."""
        _require(self._extents[writable], address, size)
        if writable:
            self.stamp(address, size)
        return self.bytes[address : address + size]

    def read(self, address: int, size: int) -> bytes:
        return self.view(address, size).tobytes()

    def write(self, address: int, data: bytes | bytearray | memoryview) -> None:
        self.view(address, len(data), writable=True)[:] = data

    def load(self, address: int, data: bytes | bytearray | memoryview) -> None:
        """Write whatever the protection, as a loader does."""
        self.bytes[address : address + len(data)] = data
        self.stamp(address, len(data))

    def stamp(self, address: int, size: int) -> None:
        """Record a write that native code did not make."""
        if self.guarded_code:
            end = address + size
            self.guarded_code_written |= any(low < end and address < high for low, high in self.guarded_code)
        if (epoch := self._arena.words[layout.EPOCH]) and size:
            first, last = address // PAGE, (address + size - 1) // PAGE
            self.versions[first : last + 1] = array("I", [epoch]) * (last + 1 - first)
            for group in range(first >> GROUP_BITS, (last >> GROUP_BITS) + 1):
                self.group_versions[group] = epoch
            self._arena.words[layout.STAMPS] += last + 1 - first

    def begin_epoch(self) -> int:
        """Stamp pages with a higher version from now on, and return the former one."""
        words = self._arena.words
        words[layout.EPOCH] += 1
        words[layout.REPEAT_MISSES] = 0
        self._arena.close_windows()
        return words[layout.EPOCH] - 1

    def guard_code(self, ranges: Iterable[tuple[int, int]]) -> None:
        self.guarded_code = merge_ranges(sorted(ranges))
        self.guarded_code_written = False
        self._publish_extents()

    def _replace(self, start: int, size: int, protection: Protection | None) -> None:
        end = start + size
        if start % PAGE or size % PAGE or not 0 <= start <= end <= ADDRESS_SPACE:
            raise BadAddress(start)
        first = bisect_left(self.mappings, start, key=lambda mapping: mapping.end)
        last = bisect_right(self.mappings, end, key=lambda mapping: mapping.start)
        touched = self.mappings[first:last]  # with its neighbours, which it may merge with
        overlapped = (old.protection for old in touched if old.start < end and start < old.end)
        if any(kind & Protection.EXECUTE for kind in (protection or 0, *overlapped)):
            self.code_version += 1
            self._arena.words[layout.CODE_LAYOUT] = self._arena.words[layout.LAYOUT_VERSION] + 1
        pieces = [Mapping(low, min(high, start), kind) for low, high, kind in touched if low < start]
        if protection is not None and size:
            pieces.append(Mapping(start, end, Protection(protection)))
        pieces += [Mapping(max(low, end), high, kind) for low, high, kind in touched if high > end]
        merged: list[Mapping] = []
        for piece in pieces:
            if merged and merged[-1][1:] == (piece.start, piece.protection):
                piece = piece._replace(start=merged.pop().start)
            merged.append(piece)
        self.mappings[first:last] = merged
        self._publish_extents()

    def _publish_extents(self) -> None:
        readable = merge_ranges((start, end) for start, end, kind in self.mappings if kind)
        writable = merge_ranges((start, end) for start, end, kind in self.mappings if kind in _WRITABLE)
        self._extents = {False: readable, True: writable}
        if self.guarded_code:
            writable = subtract_ranges(writable, self.guarded_code)
        for table, count, extents in (
            (layout.READABLE_EXTENTS, layout.READABLE_COUNT, readable),
            (layout.WRITABLE_EXTENTS, layout.WRITABLE_COUNT, writable),
        ):
            records = array("Q", [word for extent in extents for word in (*extent, 0, 0)])
            self._arena.words[table // 8 : table // 8 + len(records)] = records
            self._arena.words[count] = len(extents)
        self._arena.words[layout.LAYOUT_VERSION] += 1
        self._arena.words[layout.STAMPS] += 1
        self._arena.close_windows()

    def _back(self, start: int, size: int) -> None:
        self._arena.back(layout.MEMORY + start, size)
        self._ask_for_huge_pages(start, size)

    def _discard(self, start: int, size: int) -> None:
        """Give back the memory of an unmapped range, and the addresses of the gap around it."""
        self._arena.clear(layout.MEMORY + start, size)
        index = bisect_right(self.mappings, start, key=lambda mapping: mapping.start)
        low = self.mappings[index - 1].end if index else 0
        high = self.mappings[index].start if index < len(self.mappings) else ADDRESS_SPACE
        self._arena.release(layout.MEMORY + low, high - low)

    def _ask_for_huge_pages(self, start: int, size: int) -> None:
        """A small mapping in low memory is left alone: zeroing 2 MiB would show in a short run."""
        for page in range(max(1, start // HUGE_PAGE), (start + size + HUGE_PAGE - 1) // HUGE_PAGE):
            if len(self._huge_pages) * HUGE_PAGE >= HUGE_PAGE_BUDGET_BYTES:
                return
            if page not in self._huge_pages:
                self._huge_pages.add(page)
                self._arena.prefer_huge_pages(layout.MEMORY + page * HUGE_PAGE, HUGE_PAGE)


def merge_ranges(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in ranges:
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def subtract_ranges(ranges: Iterable[tuple[int, int]], gaps: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The parts of the ranges that lie outside the gaps, which are sorted and do not overlap."""
    rest = []
    for start, end in ranges:
        index = bisect_right(gaps, start, key=lambda gap: gap[1])
        while index < len(gaps) and gaps[index][0] < end:
            rest.append((start, gaps[index][0]))
            start, index = gaps[index][1], index + 1
        rest.append((start, end))
    return [(start, end) for start, end in rest if start < end]


def _spans(mappings: Iterable[Mapping]) -> list[tuple[int, int]]:
    return merge_ranges((start, end) for start, end, _ in mappings)


def _require(extents: list[tuple[int, int]], address: int, size: int) -> None:
    if size:
        index = bisect_right(extents, (address, ADDRESS_SPACE))
        end = extents[index - 1][1] if index else 0
        if size < 0 or address + size > end:
            raise BadAddress(max(address, end))
