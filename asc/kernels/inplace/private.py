"""Private pages, of which each worker has its own copy: the stack, and scratch memory that all steps write.

A job copies in the *pieces* of them that it uses. The main VM takes the job only if the true bytes equal
those that the job started from, and then copies the job's last bytes out.
"""

import mmap

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.host import SYS_MMAP, copy, copy_list, differ, syscall
from asc.kernels.inplace.machine import context_of, may_access
from asc.kernels.raw import kernel, octets, words
from asc.vm.demand_paging import ANONYMOUS, READ_WRITE
from asc.vm.layout import ADDRESS_SPACE, MEMORY, PAGE, PAGE_BITS
from asc.vm.sparse import MAP_FIXED

_AS_PRIVATE, _AS_SHARED = ANONYMOUS | MAP_FIXED, mmap.MAP_SHARED | MAP_FIXED


@kernel
def rank_of_page(pages: int, page: int) -> int:
    """How many pages of a sorted list lie below this one."""
    low, high = 0, words(pages)[0]
    while low < high:
        middle = (low + high) >> 1
        if words(pages)[1 + middle] < page:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def holds_page(pages: int, page: int) -> bool:
    rank = rank_of_page(pages, page)
    return bool(rank < words(pages)[0] and words(pages)[1 + rank] == page)


@kernel
def uniform_span(context: int, address: int) -> tuple[int, int, int]:
    """The pages around an address that are all private or all shared, and 1 if they are private."""
    pages, page = words(context + 8 * p.PRIVATE_PAGES), address >> PAGE_BITS
    first = last = 1 + rank_of_page(context + 8 * p.PRIVATE_PAGES, page)
    if first > pages[0] or pages[first] != page:
        low = pages[first - 1] + 1 << PAGE_BITS if first > 1 else 0
        return low, pages[first] << PAGE_BITS if first <= pages[0] else ADDRESS_SPACE, 0
    while first > 1 and pages[first - 1] == pages[first] - 1:
        first -= 1
    while last < pages[0] and pages[last + 1] == pages[last] + 1:
        last += 1
    return pages[first] << PAGE_BITS, pages[last] + 1 << PAGE_BITS, 1


@kernel
def make_private(context: int, page: int) -> bool:
    """By the main VM, between rounds. False if there are too many."""
    pages = context + 8 * p.PRIVATE_PAGES
    if holds_page(pages, page):
        return True
    count, rank = words(pages)[0], rank_of_page(pages, page)
    if count == p.MOST_PRIVATE_PAGES:
        return False
    copy(pages + 8 * (rank + 2), pages + 8 * (rank + 1), 8 * (count - rank))
    words(pages)[0], words(pages)[1 + rank] = count + 1, page
    words(context)[p.PRIVATE] += 1
    return True


@kernel
def _remap_missing(arena: int, pages: int, others: int, flags: int) -> bool:
    descriptor = words(context_of(arena))[p.DESCRIPTOR]
    for index in range(words(pages)[0]):
        address = words(pages)[1 + index] << PAGE_BITS
        if not holds_page(others, address >> PAGE_BITS):  # noqa: SIM102
            if (
                syscall((SYS_MMAP, arena + MEMORY + address, PAGE, READ_WRITE, flags, descriptor, address))
                < 0
            ):
                return False
    return True


@kernel
def follow_private_pages(arena: int) -> bool:
    """By a worker, before a job. False if the host refuses, after which it can take no job."""
    context = context_of(arena)
    own, mailbox = words(context), words(context)[p.MAILBOX]
    had, wanted = context + 8 * p.PRIVATE_PAGES, mailbox + 8 * p.SHARED_PRIVATE_PAGES
    if 0 <= own[p.PRIVATE] != words(mailbox)[p.PRIVATE_VERSION]:
        own[p.PRIVATE] = -1
        if _remap_missing(arena, had, wanted, _AS_SHARED) and _remap_missing(arena, wanted, had, _AS_PRIVATE):
            copy_list(had, wanted)
            own[p.PRIVATE] = words(mailbox)[p.PRIVATE_VERSION]
    return bool(own[p.PRIVATE] >= 0)


@kernel
def _image_offset(context: int, address: int) -> int:
    return rank_of_page(context + 8 * p.PRIVATE_PAGES, address >> PAGE_BITS) * PAGE + address % PAGE


@kernel
def _copy_in(arena: int, low: int, high: int) -> None:
    """The main VM may be changing these bytes, so the image is taken from the copy."""
    context = context_of(arena)
    if low < high:
        copy(arena + MEMORY + low, words(context)[p.SHARED_VIEW] + low, high - low)
        image = words(context)[p.JOB] + p.JOB_PRIVATE_BEFORE + _image_offset(context, low)
        copy(image, arena + MEMORY + low, high - low)
        words(context)[p.LOGGED] += high - low


@kernel
def piece_near(job: int, low: int, high: int) -> tuple[int, int]:
    """The first piece that overlaps a span or abuts on it. Empty if there is none."""
    pieces = words(job + 8 * p.JOB_PIECES)
    for at in range(1, 1 + 2 * pieces[0], 2):
        if pieces[at] <= high and low <= pieces[at + 1]:
            return pieces[at], pieces[at + 1]
    return 0, 0


@kernel
def open_piece(arena: int, low: int, high: int) -> tuple[int, int]:
    """Copy in what the job lacks of a span. Return the piece that it is now part of, or an empty one."""
    table = words(context_of(arena))[p.JOB] + 8 * p.JOB_PIECES
    pieces, first = words(table), 1
    if pieces[0] == p.MOST_PIECES:
        return 0, 0
    end = 1 + 2 * pieces[0]
    while first < end and pieces[first + 1] < low:
        first += 2
    after, copied = first, low
    while after < end and pieces[after] <= high:
        _copy_in(arena, copied, pieces[after])
        low, copied, after = min(low, pieces[after]), max(copied, pieces[after + 1]), after + 2
    _copy_in(arena, copied, high)
    copy(table + 8 * (first + 2), table + 8 * after, 8 * (end - after))
    pieces[first], pieces[first + 1] = low, max(high, copied)
    pieces[0] += 1 - (after - first) // 2
    return low, max(high, copied)


@kernel
def save_pieces(arena: int, job: int, image: int) -> None:
    pieces = words(job + 8 * p.JOB_PIECES)
    for at in range(1, 1 + 2 * pieces[0], 2):
        low, high = pieces[at], pieces[at + 1]
        copy(job + image + _image_offset(context_of(arena), low), arena + MEMORY + low, high - low)


@kernel
def first_difference(arena: int, job: int) -> int:
    """The address of a byte that is not what the job took it for, or 0."""
    pieces = words(job + 8 * p.JOB_PIECES)
    for at in range(1, 1 + 2 * pieces[0], 2):
        low, high = pieces[at], pieces[at + 1]
        image = job + p.JOB_PRIVATE_BEFORE + _image_offset(context_of(arena), low)
        if differ(image, arena + MEMORY + low, high - low):
            address = low
            while octets(image)[address - low] == octets(arena + MEMORY)[address]:
                address += 1
            return max(int(address), 1)
    return 0


@kernel
def _copy_changes(arena: int, image: int, address: int, size: int) -> None:
    """A piece may take in bytes that cannot be written, such as code. The job has not changed those."""
    if not differ(image, arena + MEMORY + address, size):
        return
    if may_access(arena, 1, address, size):
        copy(arena + MEMORY + address, image, size)
        return
    for at in range(size):
        if differ(image + at, arena + MEMORY + address + at, 1) and may_access(arena, 1, address + at, 1):
            copy(arena + MEMORY + address + at, image + at, 1)


@kernel
def copy_out(arena: int, job: int) -> None:
    """Page by page, so that only those that have changed get a new version."""
    pieces = words(job + 8 * p.JOB_PIECES)
    for at in range(1, 1 + 2 * pieces[0], 2):
        low, high = pieces[at], pieces[at + 1]
        image = job + p.JOB_PRIVATE_AFTER + _image_offset(context_of(arena), low)
        while low < high:
            size = min(high, (low & -PAGE) + PAGE) - low
            _copy_changes(arena, image, low, size)
            low, image = low + size, image + size
