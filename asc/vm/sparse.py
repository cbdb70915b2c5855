"""Large ranges of the host's addresses, of which only the touched pages take memory.

Usually such a range is one mapping. But `ulimit -v` and `-d` count untouched pages too. Under them the range
lies in a hole of the address space, and a granule of it is mapped when it is first touched.
"""

import contextlib
import ctypes
import errno
import mmap
import os
import re
import weakref
from collections.abc import Iterator

from asc.host.limits import LEAST_ADDRESS_SPACE_BYTES, address_space_limit
from asc.vm import demand_paging
from asc.vm.demand_paging import ANONYMOUS, GRANULE, HOLES, MAP_FIXED_NOREPLACE, MAP_NORESERVE, READ_WRITE
from asc.vm.layout import PAGE

HUGE_PAGE = 2 << 20
MAP_FIXED, MADV_COLLAPSE = 0x10, 25

_PAGEMAP_STEP_BYTES = 256 << 20

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_long
_libc.mmap.argtypes = ctypes.c_size_t, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long
_libc.munmap.argtypes = ctypes.c_size_t, ctypes.c_size_t
_libc.madvise.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int


class SparseMapping:
    """It reads as zeros at first, and lasts as long as any view of its bytes."""

    def __init__(self, size: int) -> None:
        self._limit = address_space_limit()
        self.address = self._claim_hole(*self._limit) if self._limit else self._map(0, size, ANONYMOUS)
        contents = (ctypes.c_char * size).from_address(self.address)
        release = _release_hole if self._limit else _libc.munmap
        weakref.finalize(contents, release, self.address, size).atexit = False
        self.bytes = memoryview(contents).cast("B")
        self.words = self.bytes.cast("Q")

    @property
    def releases_addresses(self) -> bool:
        """If so, the kernel cannot be handed a view that may outlast the use of its range."""
        return self._limit is not None

    def back(self, offset: int, size: int) -> None:
        """Put a range to use. The kernel cannot read or write one that has not been backed or touched."""
        if self._limit:
            for granule in range(offset & -GRANULE, offset + size, GRANULE):
                with contextlib.suppress(FileExistsError):
                    self._map(self.address + granule, GRANULE, ANONYMOUS | MAP_FIXED_NOREPLACE)

    def clear(self, offset: int, size: int) -> None:
        """Zero whole pages, and give their memory back."""
        self._advise(offset, size, mmap.MADV_DONTNEED)

    def release(self, offset: int, size: int) -> None:
        """Give back the addresses of a range that is cleared and no longer in use."""
        start, end = (offset + GRANULE - 1) & -GRANULE, (offset + size) & -GRANULE
        if self._limit and start < end:
            _libc.munmap(self.address + start, end - start)

    def prefer_huge_pages(self, offset: int, size: int) -> None:
        self._advise(offset, size, mmap.MADV_HUGEPAGE)

    def map_file(self, offset: int, size: int, descriptor: int, position: int, shared: bool = True) -> None:
        """Put a file in place of a range. Unless `shared`, a page that is written becomes a private copy."""
        flags = (mmap.MAP_SHARED if shared else mmap.MAP_PRIVATE) | MAP_FIXED | MAP_NORESERVE
        self._map(self.address + offset, size, flags, descriptor, position)

    def map_afresh(self, offset: int, size: int) -> None:
        """Put private zeros in place of a file."""
        self._map(self.address + offset, size, ANONYMOUS | MAP_FIXED)

    def collapse(self, offset: int) -> None:
        """Back a shared file with a huge page here, if Linux can. Most hosts give one in no other way."""
        self.bytes[offset]  # Linux collapses only where there is a page already
        self._advise(offset, HUGE_PAGE, MADV_COLLAPSE)

    def punch_hole(self, offset: int, size: int) -> None:
        """As `clear`, for a shared file."""
        self._advise(offset, size, mmap.MADV_REMOVE)

    def touched(self, offset: int, size: int) -> Iterator[tuple[int, int]]:
        """The parts of a range of whole pages that may hold anything but zeros. This reads none of it."""
        for start in range(offset, offset + size, _PAGEMAP_STEP_BYTES):
            pages = min(offset + size - start, _PAGEMAP_STEP_BYTES) // PAGE
            for run in re.finditer(rb"[^\0]+", _residence(self.address + start, pages)):
                yield start + run.start() * PAGE, start + run.end() * PAGE

    def _advise(self, offset: int, size: int, advice: int) -> None:
        """Linux skips the parts that are not mapped. The error that it then reports is of no interest."""
        _libc.madvise(self.address + offset, size, advice)

    def _map(self, address: int, size: int, flags: int, descriptor: int = -1, position: int = 0) -> int:
        if (mapped := int(_libc.mmap(address, size, READ_WRITE, flags, descriptor, position))) == -1:
            if (number := ctypes.get_errno()) != errno.ENOMEM:
                raise OSError(number, os.strerror(number))
            cause = f"`{self._limit[1]}`" if self._limit else "this machine's vm.overcommit_memory"
            raise MemoryError(f"{cause} leaves too little address space for this run")
        _libc.madvise(mapped, size, mmap.MADV_DONTDUMP)
        return mapped

    def _claim_hole(self, limit_bytes: int, setting: str) -> int:
        if limit_bytes < LEAST_ADDRESS_SPACE_BYTES:
            least = LEAST_ADDRESS_SPACE_BYTES >> 10
            raise MemoryError(f"`{setting}` leaves too little address space; raise it to {least} or more")
        for hole in HOLES:
            with contextlib.suppress(FileExistsError):  # whoever has mapped the first granule has the hole
                self._map(hole, GRANULE, ANONYMOUS | MAP_FIXED_NOREPLACE)
                demand_paging.acquire()
                return hole
        raise MemoryError(f"under `{setting}`, too many machines exist at once")


def _release_hole(address: int, size: int) -> None:
    _libc.munmap(address, (size + GRANULE - 1) & -GRANULE)
    demand_paging.release()


def _residence(address: int, pages: int) -> bytes:
    """A byte for each page, which is 0 if the page is neither in memory nor swapped out."""
    try:
        with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
            return os.pread(pagemap.fileno(), 8 * pages, address // PAGE * 8)[7::8]
    except OSError:  # some sandboxes do not tell
        return b"\1" * pages
