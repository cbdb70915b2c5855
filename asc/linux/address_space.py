"""Where a process's memory goes, and how much it may have.

From the bottom: the image; the heap, with room to grow to the memory limit; mmap's blocks, which
are packed downwards; an unmapped gap; the stack.
"""

import errno
from bisect import bisect_left, bisect_right
from itertools import pairwise
from operator import attrgetter

from asc.linux.abi import error
from asc.vm.memory import ADDRESS_SPACE, PAGE, Mapping, Memory, Protection
from isa.image import Image, ProgramError, Segment

MEMORY_LIMIT = 16 << 30  # bytes mapped at once; a quarter of the addresses, so that gaps never matter
STACK_TOP = ADDRESS_SPACE
DEFAULT_STACK_BYTES = 8 << 20  # as on Linux
MAX_STACK_BYTES = 1 << 30  # after setrlimit
MMAP_TOP = STACK_TOP - 2 * MAX_STACK_BYTES  # even a huge frame overflows into the gap, not into data
IMAGE_TOP = 16 << 30
# The addresses of a RARS or Ripes program must be positive as 32-bit numbers.
SIMULATOR_STACK_TOP = 2 << 30
SIMULATOR_HEAP_TOP = SIMULATOR_STACK_TOP - 2 * DEFAULT_STACK_BYTES

READ_WRITE = Protection.READ | Protection.WRITE

# C libraries grow the heap by some 128 KiB a call. A large one is mapped ahead by this share of its size.
_LARGE_HEAP_BYTES, _HEAP_AHEAD = 16 << 20, 1 / 64
_START, _END = attrgetter("start"), attrgetter("end")
_BLANK_CHUNK = bytes(16 * PAGE)  # a move skips these, so untouched memory stays untouched
_MOVE_STEP_BYTES = 32 << 20  # a move holds this much twice


def round_up(address: int) -> int:
    return -(-address // PAGE) * PAGE


class AddressSpace:
    def __init__(self, memory: Memory, image: Image) -> None:
        self._memory = memory
        self.heap_start = self.heap_end = self._heap_top = _map_image(memory, image)
        self.stack_bytes = DEFAULT_STACK_BYTES
        self._stack_protection = READ_WRITE | Protection.EXECUTE if image.executable_stack else READ_WRITE
        top = SIMULATOR_STACK_TOP if image.simulator else STACK_TOP
        memory.map(top - self.stack_bytes, self.stack_bytes, self._stack_protection)

    def within(self, start: int, size: int) -> list[Mapping]:
        """The mapped parts of a range."""
        end, mappings = start + size, self._memory.mappings
        overlapping = mappings[
            bisect_right(mappings, start, key=_END) : bisect_left(mappings, end, key=_START)
        ]
        return [Mapping(max(low, start), min(high, end), protection) for low, high, protection in overlapping]

    def mapped_bytes(self, start: int = 0, size: int = ADDRESS_SPACE) -> int:
        if size == ADDRESS_SPACE and not start:
            return sum(map(_END, self._memory.mappings)) - sum(map(_START, self._memory.mappings))
        return sum(high - low for low, high, _ in self.within(start, size))

    def is_free(self, start: int, size: int) -> bool:
        return start + size <= ADDRESS_SPACE and not self.within(start, size)

    def can_grow_in_place(self, end: int, more_bytes: int) -> bool:
        return end + more_bytes <= MMAP_TOP and self.is_free(end, more_bytes)

    def require_room(self, more_bytes: int) -> None:
        if self.mapped_bytes() + more_bytes > MEMORY_LIMIT:
            raise error(errno.ENOMEM)

    def find_place(self, size: int) -> int:
        """The highest free range of `size` bytes that is out of the heap's and the stack's way."""
        top = MMAP_TOP
        for low, high, _ in reversed(self._memory.mappings):
            if high <= top - size:
                break
            top = min(top, low)
        if top - size < self.heap_start + MEMORY_LIMIT:
            raise error(errno.ENOMEM)
        return top - size

    def extend(self, start: int, size: int, protection: Protection) -> None:
        """Map a range that must be free."""
        if not self.is_free(start, size):
            raise error(errno.ENOMEM)
        self.require_room(size)
        self._memory.map(start, size, protection)

    def set_heap_end(self, address: int) -> None:
        if address < self.heap_start:
            raise error(errno.ENOMEM)
        top = round_up(address)
        if top > self._heap_top:
            self._grow_heap(top)
        elif top < round_up(self.heap_end):
            self._memory.unmap(top, self._heap_top - top)
            self._heap_top = top
        self.heap_end = address

    def _grow_heap(self, top: int) -> None:
        size, needed = self._heap_top - self.heap_start, top - self._heap_top
        wanted = max(needed, round_up(int(size * _HEAP_AHEAD))) if size > _LARGE_HEAP_BYTES else needed
        if not self.is_free(self._heap_top, wanted) or self.mapped_bytes() + wanted > MEMORY_LIMIT:
            wanted = needed
        self.extend(self._heap_top, wanted, READ_WRITE)
        self._heap_top += wanted

    def grow_stack(self, size: int) -> None:
        size = round_up(min(size, MAX_STACK_BYTES))
        if size > self.stack_bytes:
            self.extend(STACK_TOP - size, size - self.stack_bytes, self._stack_protection)
            self.stack_bytes = size

    def move(self, source: int, size: int, target: int) -> None:
        """Copy a range into fresh pages elsewhere, and unmap it."""
        memory = self._memory
        for step in range(0, size, _MOVE_STEP_BYTES):
            step_end = min(size, step + _MOVE_STEP_BYTES)
            for offset in range(step, step_end, len(_BLANK_CHUNK)):
                chunk = memory.bytes[source + offset : source + min(step_end, offset + len(_BLANK_CHUNK))]
                if not _BLANK_CHUNK.startswith(chunk):
                    memory.load(target + offset, chunk)
            memory.unmap(source + step, step_end - step)


def _map_image(memory: Memory, image: Image) -> int:
    """Map and fill the segments, and return the end of their last page."""
    segments = [segment for segment in image.segments if segment.size]
    pages = [(s.address - s.address % PAGE, round_up(s.address + s.size), _protection(s)) for s in segments]
    edges = sorted({edge for low, high, _ in pages for edge in (low, high)})
    if not edges:
        raise ProgramError(f"{image.name}: the program has no code")
    if edges[-1] > (top := SIMULATOR_HEAP_TOP if image.simulator else IMAGE_TOP):
        raise ProgramError(
            f"{image.name}: its code and static data reach address {edges[-1]:#x}, but must end below "
            f"{top / 2**30:.3g} GiB; make its arrays smaller, or link it at a lower address"
        )
    for start, end in pairwise(edges):
        protection = Protection.NONE
        for low, high, wanted in pages:  # a page that segments share allows what any of them needs
            if low <= start < high:
                protection |= wanted
        if protection:
            memory.map(start, end - start, protection)
    for segment in segments:
        memory.load(segment.address, segment.data)
    return max(edges[-1], image.simulator.data_address if image.simulator else 0)


def _protection(segment: Segment) -> Protection:
    return Protection(
        Protection.READ | Protection.WRITE * segment.writable | Protection.EXECUTE * segment.executable
    )
