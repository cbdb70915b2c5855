"""Where a process's memory goes, and how much it may have.

From the bottom: the image; the heap, with room to grow to the memory limit; mmap's blocks, which
are packed downwards; an unmapped gap; the stack, which grows on demand as far as its limit.
"""

import errno
import resource
from bisect import bisect_left, bisect_right
from contextlib import suppress
from itertools import pairwise
from operator import attrgetter

from asc.host.limits import GUEST_MEMORY_BYTES
from asc.linux.abi import error
from asc.vm.memory import ADDRESS_SPACE, PAGE, Mapping, Memory, Protection
from isa.image import Image, ProgramError, Segment

STACK_TOP = ADDRESS_SPACE
DEFAULT_STACK_BYTES = 8 << 20  # as on Linux. This much is mapped at the start.
MIN_STACK_BYTES, MAX_STACK_BYTES = 256 << 10, 8 << 30
MMAP_TOP = STACK_TOP - MAX_STACK_BYTES - (2 << 30)  # even a huge frame overflows into the gap, not into data
IMAGE_TOP = 16 << 30
# The addresses of a RARS or Ripes program must be positive as 32-bit numbers.
SIMULATOR_STACK_TOP = 2 << 30
SIMULATOR_HEAP_TOP = SIMULATOR_STACK_TOP - 2 * DEFAULT_STACK_BYTES

READ_WRITE = Protection.READ | Protection.WRITE

# C libraries grow the heap by some 128 KiB a call. A large one is mapped ahead by this share of its size.
_LARGE_HEAP_BYTES, _HEAP_AHEAD = 16 << 20, 1 / 64
_START, _END = attrgetter("start"), attrgetter("end")
_BLANK_CHUNK = bytes(16 * PAGE)  # a move skips these, so untouched memory stays untouched
_LEAST_STACK_GROWTH = 1 << 20
_MOVE_STEP_BYTES = 32 << 20  # a move holds this much twice


def round_up(address: int) -> int:
    return -(-address // PAGE) * PAGE


def host_stack_limit() -> int:
    """What `ulimit -s` says."""
    limit = resource.getrlimit(resource.RLIMIT_STACK)[0]
    return MAX_STACK_BYTES if limit == resource.RLIM_INFINITY else limit


class AddressSpace:
    def __init__(self, memory: Memory, image: Image, stack_limit: int) -> None:
        self._memory = memory
        self.heap_start = self.heap_end = self.heap_top = _map_image(memory, image)
        self.limit_stack(DEFAULT_STACK_BYTES if image.simulator else stack_limit)
        self.stack_top = SIMULATOR_STACK_TOP if image.simulator else STACK_TOP
        self.stack_bottom = self.stack_top - min(self.stack_limit, DEFAULT_STACK_BYTES)
        self._stack_protection = READ_WRITE | Protection.EXECUTE if image.executable_stack else READ_WRITE
        memory.map(self.stack_bottom, self.stack_top - self.stack_bottom, self._stack_protection)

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

    def free_bytes(self) -> int:
        return max(0, self._memory.limit - self.mapped_bytes())

    def is_free(self, start: int, size: int) -> bool:
        return start + size <= ADDRESS_SPACE and not self.within(start, size)

    def can_grow_in_place(self, end: int, more_bytes: int) -> bool:
        return end + more_bytes <= MMAP_TOP and self.is_free(end, more_bytes)

    def require_room(self, more_bytes: int) -> None:
        if more_bytes > self.free_bytes():
            raise error(errno.ENOMEM)

    def find_place(self, size: int) -> int:
        """The highest free range of `size` bytes that is out of the heap's and the stack's way."""
        top = MMAP_TOP
        for low, high, _ in reversed(self._memory.mappings):
            if high <= top - size:
                break
            top = min(top, low)
        if top - size < self.heap_start + GUEST_MEMORY_BYTES:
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
        if top > self.heap_top:
            self._grow_heap(top)
        elif top < round_up(self.heap_end):
            self._memory.unmap(top, self.heap_top - top)
            self.heap_top = top
        self.heap_end = address

    def _grow_heap(self, top: int) -> None:
        size, needed = self.heap_top - self.heap_start, top - self.heap_top
        wanted = max(needed, round_up(int(size * _HEAP_AHEAD))) if size > _LARGE_HEAP_BYTES else needed
        if not self.is_free(self.heap_top, wanted) or wanted > self.free_bytes():
            wanted = needed
        self.extend(self.heap_top, wanted, READ_WRITE)
        self.heap_top += wanted

    def limit_stack(self, size: int) -> None:
        self.stack_limit = max(MIN_STACK_BYTES, min(size, MAX_STACK_BYTES)) & -PAGE

    def grow_stack(self, address: int) -> bool:
        """Make the stack reach down to an address, if it may. It doubles, since each growth stops the VM."""
        lowest = self.stack_top - self.stack_limit
        if lowest <= address < self.stack_bottom:
            near = address & -_LEAST_STACK_GROWTH
            for wanted in (min(near, 2 * self.stack_bottom - self.stack_top), near):
                bottom = max(wanted, lowest)
                with suppress(OSError):
                    self.extend(bottom, self.stack_bottom - bottom, self._stack_protection)
                    self.stack_bottom = bottom
                    return True
        return False

    def is_stack_overflow(self, address: int, stack_pointer: int) -> bool:
        """Whether a faulting access lies in a frame that has left the stack's lower end."""
        is_on_other_stack = stack_pointer < self.stack_bottom and self._memory.mapping_at(stack_pointer)
        is_in_frame = self.heap_top < stack_pointer <= address + PAGE and address < self.stack_bottom
        return is_in_frame and not is_on_other_stack and not self._memory.mapping_at(address)

    def describe_stack_overflow(self) -> str:
        size, can_raise = self.stack_limit, self.stack_top == STACK_TOP and self.stack_limit < MAX_STACK_BYTES
        if self.stack_top - self.stack_bottom < size and self.free_bytes() < _LEAST_STACK_GROWTH:
            return "stack overflow: no memory is left for the stack; look for a recursion that does not end"
        advice = ", or raise `ulimit -s`" if can_raise else ""
        return (
            f"stack overflow: the stack's limit is {size / 2**20:,g} MiB; "
            f"look for an endless recursion or a large local array{advice}"
        )

    def move(self, source: int, size: int, target: int) -> None:
        """Copy a range into fresh pages elsewhere, and unmap it."""
        memory = self._memory
        for step in range(source, source + size, _MOVE_STEP_BYTES):
            step_bytes = min(source + size - step, _MOVE_STEP_BYTES)
            for low, high in memory.touched(step, step_bytes):
                for address in range(low, high, len(_BLANK_CHUNK)):
                    chunk = memory.bytes[address : min(high, address + len(_BLANK_CHUNK))]
                    if not _BLANK_CHUNK.startswith(chunk):
                        memory.load(target + address - source, chunk)
            memory.unmap(step, step_bytes)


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
