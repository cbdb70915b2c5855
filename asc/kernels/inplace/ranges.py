"""The ranges of a round: who may write which bytes. All other bytes are read-only, or on private pages.

The table does not change during a round, so nobody needs a lock to consult it.
"""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.host import read_shared
from asc.kernels.raw import kernel, words
from asc.vm.layout import ADDRESS_SPACE

NEIGHBOURS = 4  # ranges on each side that a window may take in; looking further costs more than a miss

_BYTES = 8 * p.RANGE_WORDS


@kernel
def range_at(context: int, index: int) -> int:
    return int(words(context)[p.RANGES] + index * _BYTES)


@kernel
def job_of_round(context: int, number: int) -> int:
    """Jobs are numbered from 1."""
    mailbox = words(context)[p.MAILBOX]
    return int(mailbox + words(mailbox)[p.ROUND_JOBS + number])


@kernel
def add_range(context: int, low: int, high: int, owner: int) -> None:
    added = words(range_at(context, words(context)[p.RANGE_COUNT]))
    added[p.RANGE_LOW], added[p.RANGE_HIGH], added[p.RANGE_OWNER] = low, high, owner
    words(context)[p.RANGE_COUNT] += 1


@kernel
def _put(target: int, low: int, high: int, owner: int) -> None:
    words(target)[p.RANGE_LOW], words(target)[p.RANGE_HIGH], words(target)[p.RANGE_OWNER] = low, high, owner


@kernel
def sort_ranges(context: int) -> None:
    """Shellsort. Each range is then cut short where the next begins, so no byte has two owners."""
    count, first, gap = words(context)[p.RANGE_COUNT], range_at(context, 0), 1
    while 3 * gap + 1 < count:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, count):
            at = first + index * _BYTES
            low, high, owner = words(at)[p.RANGE_LOW], words(at)[p.RANGE_HIGH], words(at)[p.RANGE_OWNER]
            while at - gap * _BYTES >= first and words(at - gap * _BYTES)[p.RANGE_LOW] > low:
                lower = words(at - gap * _BYTES)
                _put(at, lower[p.RANGE_LOW], lower[p.RANGE_HIGH], lower[p.RANGE_OWNER])
                at -= gap * _BYTES
            _put(at, low, high, owner)
        gap //= 3
    for at in range(first, first + (count - 1) * _BYTES, _BYTES):
        words(at)[p.RANGE_HIGH] = min(words(at)[p.RANGE_HIGH], words(at + _BYTES)[p.RANGE_LOW])


@kernel
def first_range_above(context: int, address: int) -> int:
    """The index of the first range that ends above an address."""
    first, count = 0, words(context)[p.RANGE_COUNT] + 1
    while count > 1:  # without a branch on the address, which the host could not predict
        half = count >> 1
        first += half * (words(range_at(context, first + half - 1))[p.RANGE_HIGH] <= address)
        count -= half
    return first


@kernel
def _is_own(context: int, index: int) -> bool:
    owner = words(range_at(context, index))[p.RANGE_OWNER]
    return bool(words(context)[p.FIRST_OWNER] <= owner <= words(context)[p.LAST_OWNER])


@kernel
def _take_over(context: int, index: int) -> bool:
    """The last step of a share is the next job's warm-up. It is ours once that job has undone it."""
    own, owner = words(context), words(range_at(context, index))[p.RANGE_OWNER]
    if owner & 1 and owner == own[p.LAST_OWNER] + 1:  # noqa: SIM102
        if read_shared(job_of_round(context, (owner + 1) >> 1), p.JOB_STATE) >= p.RUNNING:
            own[p.LAST_OWNER] = owner
    return _is_own(context, index)


@kernel
def readable_span(context: int, first: int, end: int) -> tuple[int, int]:
    """The bytes around an access in which no other owner writes. Empty if one writes within the access.

    `first` is the first range above its start.
    """
    count, above, below = words(context)[p.RANGE_COUNT], first, first - 1
    while above < count and words(range_at(context, above))[p.RANGE_LOW] < end:
        if not _take_over(context, above):
            return 0, 0
        above += 1
    highest = above + NEIGHBOURS
    while above < min(count, highest) and _is_own(context, above):
        above += 1
    while below >= max(0, first - NEIGHBOURS) and _is_own(context, below):
        below -= 1
    low = words(range_at(context, below))[p.RANGE_HIGH] if below >= 0 else 0
    return low, words(range_at(context, above))[p.RANGE_LOW] if above < count else ADDRESS_SPACE


@kernel
def owned_span(context: int, first: int, address: int, end: int) -> tuple[int, int]:
    """The abutting ranges of our own that hold all of an access. Empty if there are none."""
    count = words(context)[p.RANGE_COUNT]
    if first == count or words(range_at(context, first))[p.RANGE_LOW] > address:
        return 0, 0
    low = high = words(range_at(context, first))[p.RANGE_LOW]
    while high < end:
        if first == count or words(range_at(context, first))[p.RANGE_LOW] != high:
            return 0, 0
        if not _take_over(context, first):
            return 0, 0
        high, first = words(range_at(context, first))[p.RANGE_HIGH], first + 1
    return low, high
