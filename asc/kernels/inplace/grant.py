"""Grants windows during a round, to the main VM and to workers alike. Exactness in place rests on this.

Nobody reads or writes a range of another owner, and nobody writes outside its own ranges except on private
pages. So every shared byte that a job reads is either constant during the round, or its own. A worker's
window holds only private bytes that it has copied in and, if it stores, shared bytes that are saved.
"""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.host import publish
from asc.kernels.inplace.machine import (
    close_windows,
    context_of,
    open_plain_window,
    open_window,
    refuse,
)
from asc.kernels.inplace.private import open_piece, piece_near, uniform_span
from asc.kernels.inplace.ranges import first_range_above, owned_span, readable_span
from asc.kernels.inplace.undo import log
from asc.kernels.raw import export, kernel, words
from asc.vm import layout
from asc.vm.layout import PAGE, WINDOW_HIGH, WINDOW_LOW

LINE = 64
LOG_AHEAD_BYTES = 4 * PAGE  # so that the saved bytes are still in the first cache when they are overwritten


@kernel
def _copied_window(arena: int, address: int, end: int, low: int, high: int) -> tuple[int, int]:
    """A window on private pages, within `low` and `high`. A piece that is outgrown doubles."""
    start, stop = piece_near(words(context_of(arena))[p.JOB], address, end)
    if not (start <= address and end <= stop):
        below, above = (stop - start) * (address < start), (stop - start) * (end > stop)
        start, stop = max(low, address - below & -LINE), min(high, end + above + LINE - 1 & -LINE)
        start, stop = open_piece(arena, start, stop)
    return max(start, low), min(stop, high)


@kernel
def _logged_window(
    arena: int, last_logged: int, address: int, end: int, low: int, high: int, ahead: int
) -> tuple[int, int]:
    """A window for stores to shared pages, within `low` and `high`. It may grow by `ahead` bytes."""
    span = words(last_logged)
    if not (span[0] <= address and end <= span[1]):
        if not (span[0] - PAGE <= end and address <= span[1] + PAGE and low <= span[0] < span[1] <= high):
            span[0] = span[1] = address
        ahead = min(max(ahead, span[1] - span[0]), LOG_AHEAD_BYTES)
        start = max(low, address - ahead & -LINE) if address < span[0] else span[0]
        stop = min(high, end + ahead + LINE - 1 & -LINE) if end > span[1] else span[1]
        if not (log(arena, start, span[0]) and log(arena, span[1], stop)):
            return 0, 0
        span[0], span[1] = start, stop
    return max(span[0], low), min(span[1], high)


@kernel
def _straddling_window(arena: int, address: int, end: int, stores: int) -> tuple[int, int]:
    """Just the bytes of an access that lies on both private and shared pages."""
    at = address
    while at < end:
        _, stop, is_private = uniform_span(context_of(arena), at)
        if is_private and not open_piece(arena, at, min(stop, end))[1]:
            return 0, 0
        if stores and not is_private and not log(arena, at, min(stop, end)):
            return 0, 0
        at = stop
    return address, end


@kernel
def _worker_window(
    arena: int, site: int, first: int, address: int, end: int, low: int, high: int
) -> tuple[int, int]:
    context, stores, old = context_of(arena), site >= layout.STORE_WINDOWS, words(arena + site)
    start, stop, is_private = uniform_span(context, address)
    low, high = max(low, start), min(high, stop)
    if end > stop:
        return _straddling_window(arena, address, end, stores)
    if is_private:
        return _copied_window(arena, address, end, low, high)
    own = words(context)
    if not stores:
        return low, high
    if words(own[p.MAILBOX])[p.ROUND_HAS_SNAPSHOT] and not own[p.FIRST_OWNER] & 1:
        publish(own[p.JOB], p.JOB_LACKS_LOG, 1)
        return low, high
    ahead = max(old[WINDOW_HIGH] - old[WINDOW_LOW], 0)  # a site that used much before is likely to again
    return _logged_window(arena, context + p.LOGGED_SPANS + 16 * first, address, end, low, high, ahead)


@kernel
def _unowned_span(arena: int, site: int, first: int, address: int, end: int) -> tuple[int, int]:
    """What an access may use that is not within a range of our own."""
    context = context_of(arena)
    low, high = readable_span(context, first, end)
    if high and site >= layout.STORE_WINDOWS:
        start, stop, is_private = uniform_span(context, address)
        if not is_private or end > stop:
            return 0, 0
        low, high = max(low, start), min(high, stop)
    if not high or not open_plain_window(arena, site, address, end - address):
        return 0, 0
    return max(low, words(arena + site)[WINDOW_LOW]), min(high, words(arena + site)[WINDOW_HIGH])


@kernel
def become_owner(arena: int, owner: int) -> None:
    """All that was granted before is withdrawn."""
    context = context_of(arena)
    own = words(context)
    close_windows(arena)
    own[p.FIRST_OWNER] = own[p.LAST_OWNER] = owner
    for word in range(2 * p.RECENT_WINDOWS):
        own[p.RECENT + word] = 0
    for word in range(2 * own[p.RANGE_COUNT] if own[p.JOB] else 0):
        words(context + p.LOGGED_SPANS)[word] = 0


@export
def grant(arena: int, site: int, address: int, size: int) -> int:
    context, end = context_of(arena), address + size
    if not 0 <= address < layout.ADDRESS_SPACE:
        return 0
    recent = words(context + 8 * p.RECENT)
    for at in range(0, 2 * p.RECENT_WINDOWS, 2):  # in a loop that strides over ranges, all sites ask for each
        if recent[at] <= address and end <= recent[at + 1]:
            return open_window(arena, site, recent[at], recent[at + 1])
    first = first_range_above(context, address)
    low, high = owned_span(context, first, address, end)  # the fork saw to it that these are writable
    is_owned = high != 0
    if not is_owned:
        low, high = _unowned_span(arena, site, first, address, end)
    if high and words(context)[p.JOB]:
        low, high = _worker_window(arena, site, first, address, end, low, high)
    if not (low <= address and end <= high):
        words(context)[p.REFUSED_ADDRESS] = address
        return refuse(arena, site)
    if is_owned and (site >= layout.STORE_WINDOWS or not words(context)[p.JOB]):  # so it serves any access
        at = words(context)[p.NEXT_RECENT] = (words(context)[p.NEXT_RECENT] + 2) % (2 * p.RECENT_WINDOWS)
        recent[at], recent[at + 1] = low, high
    return open_window(arena, site, low, high)
