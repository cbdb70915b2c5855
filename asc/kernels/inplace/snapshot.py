"""A snapshot stands in for the undo logs of many rounds.

Time steps write the same arrays again and again, and a log would save them each time. A snapshot saves each
chunk of memory once, before its first store. If a job that kept no log must be undone, the whole machine
is rewound to where the snapshot began. It ends before Python sees the guest, so nobody can tell.
"""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.host import copy, now
from asc.kernels.inplace.machine import close_windows, context_of, narrow_window
from asc.kernels.inplace.plans import plan_number
from asc.kernels.raw import call, export, kernel, octets, words
from asc.vm import layout
from asc.vm.layout import EACH_BYTE, MEMORY, PAGE_BITS, STATE_WORDS, WINDOW_HIGH, WINDOW_LOW

_CHUNK = 1 << p.CHUNK_BITS


@kernel
def _copy_accounts(plan: int, target: int, source: int) -> None:
    copy(plan + 8 * target, plan + 8 * source, 8 * p.REWOUND_ACCOUNTS)


@kernel
def begin_snapshot(arena: int) -> None:
    """All stores ask the mappings first, for workers too, so that is where their chunks are saved."""
    core, context = words(arena), context_of(arena)
    own = words(context)
    close_windows(arena)
    own[p.UNSAVING_WIDEN] = core[layout.PLAIN_WIDEN]
    core[layout.WIDEN] = core[layout.PLAIN_WIDEN] = own[p.SAVE]
    own[p.HAS_SNAPSHOT], own[p.SNAPSHOT_BEGAN] = 1, now(context)
    own[p.SNAPSHOT_EXECUTED], own[p.SNAPSHOT_SKIPPED] = own[p.EXECUTED] - core[layout.FUEL], own[p.SKIPPED]
    copy(context + 8 * p.SNAPSHOT_STATE, arena, 8 * STATE_WORDS)
    for index in range(own[p.PLAN_COUNT]):
        _copy_accounts(plan_number(context, index), p.PLAN_AT_SNAPSHOT, p.PLAN_EXECUTED)


@kernel
def _end_snapshot(arena: int) -> None:
    """Between rounds. What has happened since it began can then no longer be undone."""
    core, context = words(arena), context_of(arena)
    own = words(context)
    if own[p.HAS_SNAPSHOT]:
        if core[layout.WIDEN] == own[p.SAVE]:
            core[layout.WIDEN] = own[p.UNSAVING_WIDEN]
        core[layout.PLAIN_WIDEN] = own[p.UNSAVING_WIDEN]
        for index in range(own[p.CHUNK_COUNT]):
            octets(context + p.CHUNK_IS_SAVED)[words(context + p.CHUNKS)[index]] = 0
        own[p.HAS_SNAPSHOT] = own[p.CHUNK_COUNT] = own[p.SNAPSHOT_NANOSECONDS] = 0


@kernel
def _rewind(arena: int) -> None:
    """No job is running. The time that is lost stays on the clock, but leaves the plans' accounts."""
    core, context = words(arena), context_of(arena)
    own, moment = words(context), now(context)
    for index in range(own[p.CHUNK_COUNT]):
        chunk = arena + MEMORY + (words(context + p.CHUNKS)[index] << p.CHUNK_BITS)
        copy(chunk, context + p.SAVED_CHUNKS + (index << p.CHUNK_BITS), _CHUNK)
    copy(arena, context + 8 * p.SNAPSHOT_STATE, 8 * STATE_WORDS)
    own[p.EXECUTED], own[p.SKIPPED] = own[p.SNAPSHOT_EXECUTED] + core[layout.FUEL], own[p.SNAPSHOT_SKIPPED]
    if own[p.CLOCK] == p.COUNTED_CLOCK:
        own[p.CLOCK_OFFSET] += moment - now(context)
    for index in range(own[p.PLAN_COUNT]):
        _copy_accounts(plan_number(context, index), p.PLAN_EXECUTED, p.PLAN_AT_SNAPSHOT)
    own[p.MUST_REWIND], own[p.REWOUND_NANOSECONDS] = 0, max(moment - own[p.SNAPSHOT_BEGAN], 1)


@kernel
def settle_snapshot(arena: int) -> None:
    """Before Python's turn, unless a job has stalled."""
    own = words(context_of(arena))
    if not own[p.STALLED_JOB]:
        if own[p.MUST_REWIND]:
            _rewind(arena)
        _end_snapshot(arena)


@kernel
def _save(arena: int, low: int, high: int) -> None:
    """A snapshot that outgrows its room ends. In a round that cannot happen, since the fork saved all."""
    context = context_of(arena)
    own, is_saved = words(context), octets(context + p.CHUNK_IS_SAVED)
    for chunk in range(low >> p.CHUNK_BITS, (high - 1 >> p.CHUNK_BITS) + 1):
        if own[p.HAS_SNAPSHOT] and not is_saved[chunk]:
            if own[p.CHUNK_COUNT] == p.MOST_CHUNKS:
                _end_snapshot(arena)
                return
            target, began = context + p.SAVED_CHUNKS + (own[p.CHUNK_COUNT] << p.CHUNK_BITS), now(context)
            copy(target, arena + MEMORY + (chunk << p.CHUNK_BITS), _CHUNK)
            is_saved[chunk], words(context + p.CHUNKS)[own[p.CHUNK_COUNT]] = 1, chunk
            own[p.CHUNK_COUNT] += 1
            own[p.LOGGED] += _CHUNK
            own[p.SAVING_NANOSECONDS] += now(context) - began


@kernel
def save_private_pages(arena: int) -> None:
    """Before a fork. With the ranges, which it has asked for, these are all that a round can write."""
    pages = words(context_of(arena) + 8 * p.PRIVATE_PAGES)
    for index in range(pages[0]):
        _save(arena, pages[1 + index] << PAGE_BITS, pages[1 + index] + 1 << PAGE_BITS)


@kernel
def _saved_span(context: int, chunk: int, low: int, high: int) -> tuple[int, int]:
    """The saved chunks around one, about as far as `low` and `high`. It passes up to eight at once."""
    flags, first, end = context + p.CHUNK_IS_SAVED, chunk, chunk + 1
    while first << p.CHUNK_BITS > low and octets(flags)[first - 1]:
        first -= 8 if first & 7 == 0 and words(flags + first - 8)[0] == EACH_BYTE else 1
    while end << p.CHUNK_BITS < high and octets(flags)[end]:
        end += 8 if end & 7 == 0 and words(flags + end)[0] == EACH_BYTE else 1
    return first << p.CHUNK_BITS, end << p.CHUNK_BITS


@export
def save(arena: int, site: int, address: int, size: int) -> int:
    """The plain WIDEN while there is a snapshot. A window for stores holds only chunks that are saved."""
    context = context_of(arena)
    own, window = words(context), words(arena + site)
    if not call(own[p.UNSAVING_WIDEN], (arena, site, address, size)):
        return 0
    if site < layout.STORE_WINDOWS or own[p.IS_IN_ROUND]:  # in a round, `grant` narrows the window further
        return 1
    _save(arena, address, address + size)
    if own[p.HAS_SNAPSHOT]:
        low, high = _saved_span(context, address >> p.CHUNK_BITS, window[WINDOW_LOW], window[WINDOW_HIGH])
        narrow_window(arena, site, low, high)
    return 1
