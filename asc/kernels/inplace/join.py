"""The main VM joins a job: it checks where the job started, and fast-forwards or rolls the job back."""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.host import (
    PATIENCE_NANOSECONDS,
    change_state,
    host_time,
    is_patient,
    now,
    publish,
    read_shared,
    relax,
)
from asc.kernels.inplace.machine import context_of
from asc.kernels.inplace.private import copy_out, first_difference
from asc.kernels.inplace.ranges import job_of_round
from asc.kernels.inplace.reductions import can_combine, combine
from asc.kernels.inplace.snapshot import settle_snapshot
from asc.kernels.inplace.undo import roll_back
from asc.kernels.raw import export, kernel, words
from asc.vm import layout
from asc.vm.layout import MEMORY, STATE_WORDS

GIVE_WAY_NANOSECONDS = 1_000_000  # a worker that takes so long may be waiting for this very core
STALL_NANOSECONDS = 50_000_000  # after which Python looks into what has become of a worker


@kernel
def has_ended(context: int, job: int) -> bool:
    if words(context)[p.PLAYER]:
        return bool(words(job)[p.JOB_ENDS_AT] <= now(context))
    return read_shared(job, p.JOB_STATE) >= p.DONE


@kernel
def wait_for(context: int, job: int, nanoseconds: int) -> bool:
    """Whether the job ended within so long."""
    own = words(context)
    if own[p.PLAYER]:
        own[p.CLOCK_OFFSET] += max(words(job)[p.JOB_ENDS_AT] - now(context), 0)
        return True
    began = host_time(context, p.WALL_CLOCK)
    while not has_ended(context, job):
        waited = host_time(context, p.WALL_CLOCK) - began
        if waited >= (PATIENCE_NANOSECONDS if is_patient(context) else nanoseconds):
            return False
        relax(waited > GIVE_WAY_NANOSECONDS)
    return True


@kernel
def _order_to_stop(context: int, job: int) -> None:
    if read_shared(job, p.JOB_STATE) >= p.DONE:
        return
    if change_state(job, p.POSTED, p.REVOKED):
        words(context)[p.HAS_REVOKED] = 1
    else:
        publish(job, p.JOB_MUST_STOP, 1)


@kernel
def stop_job(context: int, job: int) -> bool:
    """False if its worker does not answer."""
    _order_to_stop(context, job)
    if wait_for(context, job, STALL_NANOSECONDS):
        return True
    words(context)[p.STALLED_JOB] = job
    return False


@kernel
def end_round(arena: int) -> bool:
    """Roll back the jobs that are not committed. False if the guest must not go on from here.

    That is so if a job has stalled, or if only the snapshot can undo one.
    """
    context = context_of(arena)
    own, end = words(context), words(words(context)[p.MAILBOX])[p.ROUND_JOBS] + 1
    for number in range(own[p.FIRST_PENDING], end):
        _order_to_stop(context, job_of_round(context, number))
    # A job may have taken over the range of the next one's warm-up, so all stop before any is undone.
    for number in range(own[p.FIRST_PENDING], end):
        if own[p.STALLED_JOB] or not (own[p.PLAYER] or stop_job(context, job_of_round(context, number))):
            return False
    for number in range(own[p.FIRST_PENDING], end):
        job = job_of_round(context, number)
        roll_back(arena, job)
        own[p.MUST_REWIND] |= words(job)[p.JOB_LACKS_LOG]
        words(job)[p.JOB_LACKS_LOG] = 0
    own[p.FIRST_PENDING], own[p.IS_IN_ROUND] = end, 0
    words(arena)[layout.WIDEN] = words(arena)[layout.PLAIN_WIDEN]
    return not own[p.MUST_REWIND]


@export
def end_stalled_round(arena: int) -> int:
    words(context_of(arena))[p.STALLED_JOB] = 0
    end_round(arena)
    settle_snapshot(arena)
    return 0


@kernel
def _reduction_of(context: int, register: int) -> int:
    """Its kind, or -1."""
    reductions = words(words(context)[p.PLAN] + 8 * p.PLAN_REDUCTIONS)
    for index in range(reductions[0]):
        if reductions[1 + index] & 0xFF == register:
            return int(reductions[1 + index] >> 8)
    return -1


@kernel
def check(arena: int, job: int) -> int:
    """The place in which the true state is not the job's start, or -1. Nothing else decides a hit."""
    core, before, after = words(arena), words(job + 8 * p.JOB_BEFORE), words(job + 8 * p.JOB_AFTER)
    for word in range(STATE_WORDS):
        if core[word] != before[word]:
            kind = _reduction_of(context_of(arena), word)
            if kind < 0 or not can_combine(kind, core[word], before[word], after[word]):
                return word
    address = first_difference(arena, job)
    return (MEMORY + address) // 8 if address else -1


@kernel
def fast_forward(arena: int, job: int) -> None:
    """The job's results are in place already. Only its registers and private bytes move."""
    core, context = words(arena), context_of(arena)
    own, before, after = words(context), words(job + 8 * p.JOB_BEFORE), words(job + 8 * p.JOB_AFTER)
    for word in range(STATE_WORDS):
        if core[word] == before[word]:
            core[word] = after[word]
        else:
            core[word] = combine(_reduction_of(context, word), core[word], before[word], after[word])
    copy_out(arena, job)
    words(job)[p.JOB_LOG_BYTES] = words(job)[p.JOB_LACKS_LOG] = 0
    words(job)[p.JOB_HITS] += 1
    own[p.HITS] += 1
    own[p.FIRST_PENDING] += 1
    own[p.CROSSED] += words(job)[p.JOB_CROSSINGS]
    own[p.SKIPPED] += words(job)[p.JOB_INSTRUCTIONS]
