"""A worker runs one job: from a predicted state, a step to warm up, and then its share in place.

The warm-up runs the step before the job's start, and is undone. It leaves in the registers and the private
pages whatever an iteration leaves there, so that nobody has to know which of those are dead.
"""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.grant import become_owner
from asc.kernels.inplace.host import copy, now, publish, read_shared
from asc.kernels.inplace.machine import (
    FUEL,
    WATCH,
    context_of,
    countdown,
    execute,
    is_refusal,
    set_countdown,
)
from asc.kernels.inplace.private import follow_private_pages, save_pieces
from asc.kernels.inplace.undo import roll_back
from asc.kernels.raw import call, kernel, words
from asc.vm import layout
from asc.vm.layout import EXTENT_BYTES, MEMORY, PC, STATE_WORDS

OVERRUN = 16  # a share that takes so many times its expected instructions has left the loop, or never ends
# A job looks for an order to stop between slices, which shrink towards its end, where one is likely.
SHORTEST_SLICE_INSTRUCTIONS = 1 << 14
LONGEST_SLICE_INSTRUCTIONS = 1 << 18


@kernel
def _follow_mappings(arena: int) -> None:
    own = words(context_of(arena))
    mailbox = own[p.MAILBOX]
    if own[p.LAYOUT] != words(mailbox)[p.LAYOUT_VERSION]:
        own[p.LAYOUT] = words(mailbox)[p.LAYOUT_VERSION]
        readable, writable = words(mailbox)[p.EXTENT_COUNTS], words(mailbox)[p.EXTENT_COUNTS + 1]
        words(arena)[layout.READABLE_COUNT], words(arena)[layout.WRITABLE_COUNT] = readable, writable
        copy(arena + layout.READABLE_EXTENTS, mailbox + p.EXTENTS, readable * EXTENT_BYTES)
        copy(
            arena + layout.WRITABLE_EXTENTS,
            mailbox + p.EXTENTS + readable * EXTENT_BYTES,
            writable * EXTENT_BYTES,
        )


@kernel
def _predict(arena: int, steps: int) -> bool:
    """Take the main VM's registers, with each counter so many steps on."""
    core, mailbox = words(arena), words(context_of(arena))[p.MAILBOX]
    counters = words(mailbox + 8 * p.ROUND_COUNTERS)
    copy(arena, mailbox + 8 * p.ROUND_STATE, 8 * STATE_WORDS)
    for at in range(1, 1 + 3 * counters[0], 3):
        place = counters[at]
        if place >= STATE_WORDS and not call(
            core[layout.WIDEN], (arena, layout.STACK_WINDOW, 8 * place - MEMORY, 8)
        ):
            return False
        core[place] = counters[at + 1] + steps * counters[at + 2]
    return True


@kernel
def _watch_exits(arena: int, value: int) -> None:
    exits = words(words(context_of(arena))[p.MAILBOX] + 8 * p.ROUND_EXITS)
    for index in range(exits[0]):
        set_countdown(arena, exits[1 + index], value)


@kernel
def _run_steps(arena: int, steps: int) -> bool:
    """Whether it got to their end. Wherever it stops, the state is one that the steps lead through."""
    own = words(context_of(arena))
    job, round = words(own[p.JOB]), words(own[p.MAILBOX])
    head, crossings, began = round[p.ROUND_HEAD], steps * round[p.ROUND_STEP], own[p.EXECUTED]
    set_countdown(arena, head, crossings + 1)
    _watch_exits(arena, 1)
    stop, limit = FUEL, began + OVERRUN * steps * round[p.ROUND_STEP_INSTRUCTIONS]
    while stop == FUEL and own[p.EXECUTED] < limit and not read_shared(own[p.JOB], p.JOB_MUST_STOP):
        left = countdown(arena, head) * round[p.ROUND_STEP_INSTRUCTIONS] // round[p.ROUND_STEP]
        stop = execute(arena, min(max(left // 4, SHORTEST_SLICE_INSTRUCTIONS), LONGEST_SLICE_INSTRUCTIONS))
    job[p.JOB_STOP] = stop
    job[p.JOB_STOP_ADDRESS] = own[p.REFUSED_ADDRESS] if is_refusal(stop) else words(arena)[PC]
    job[p.JOB_CROSSINGS] = crossings + 1 - countdown(arena, head)
    job[p.JOB_INSTRUCTIONS] = own[p.EXECUTED] - began
    set_countdown(arena, head, 0)
    _watch_exits(arena, 0)
    return bool(stop == WATCH and words(arena)[PC] == head)


@kernel
def _warm_up(arena: int) -> bool:
    own = words(context_of(arena))
    job, round = own[p.JOB], words(own[p.MAILBOX])
    become_owner(arena, 2 * words(job)[p.JOB_NUMBER] - 1)
    has_arrived = _predict(arena, words(job)[p.JOB_START] - 1) and _run_steps(arena, 1)
    roll_back(arena, job)
    for index in range(round[p.ROUND_REDUCTIONS]):  # the main VM accumulates that step's terms itself
        register = round[p.ROUND_REDUCTIONS + 1 + index] & 0xFF
        if round[p.ROUND_REDUCTIONS + 1 + index] >> 8 != p.LAST:
            words(arena)[register] = round[p.ROUND_STATE + register]
    return has_arrived


@kernel
def run_job(arena: int) -> None:
    """The job is in the state WARMING_UP."""
    context = context_of(arena)
    own, job, began = words(context), words(context)[p.JOB], now(context)
    own[p.RANGES], own[p.RANGE_COUNT] = (
        own[p.MAILBOX] + p.SHARED_RANGES,
        words(own[p.MAILBOX])[p.ROUND_RANGE_COUNT],
    )
    words(job)[p.JOB_PIECES], words(job)[p.JOB_STOP], outcome = 0, FUEL, p.FAILED
    _follow_mappings(arena)
    if follow_private_pages(arena) and _warm_up(arena):
        copy(job + 8 * p.JOB_BEFORE, arena, 8 * STATE_WORDS)
        save_pieces(arena, job, p.JOB_PRIVATE_BEFORE)
        publish(job, p.JOB_STATE, p.RUNNING)
        become_owner(arena, 2 * words(job)[p.JOB_NUMBER])
        _run_steps(arena, words(job)[p.JOB_STEPS])
        copy(job + 8 * p.JOB_AFTER, arena, 8 * STATE_WORDS)
        save_pieces(arena, job, p.JOB_PRIVATE_AFTER)
        outcome = p.DONE
    words(job)[p.JOB_NANOSECONDS] += now(context) - began
    publish(job, p.JOB_STATE, outcome)
