"""The main VM forks a round: it shares out some steps, and posts a job to each worker."""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.grant import become_owner
from asc.kernels.inplace.host import (
    PATIENCE_NANOSECONDS,
    copy,
    copy_list,
    host_time,
    is_patient,
    now,
    present_cpu,
    publish_now,
    read_shared,
    relax,
    wake,
)
from asc.kernels.inplace.machine import allowed_span, context_of
from asc.kernels.inplace.play import play
from asc.kernels.inplace.private import make_private
from asc.kernels.inplace.ranges import add_range, job_of_round, sort_ranges
from asc.kernels.inplace.snapshot import save_private_pages
from asc.kernels.inplace.streams import stream_at, written_span
from asc.kernels.raw import export, kernel, words
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, EXTENT_BYTES, MEMORY, SP, STATE_WORDS


@kernel
def counter_place(arena: int, counter: int) -> int:
    """The arena's word for a plan's counter, or 0, which is x0, if sp leads to no such word."""
    if counter < STATE_WORDS:
        return counter
    address = (words(arena)[SP] & -8) + 8 * (counter - STATE_WORDS)
    return int(MEMORY + address) // 8 if 0 <= address < ADDRESS_SPACE else 0


@kernel
def gather_workers(context: int, most: int) -> int:
    """List the first workers that are serving, in order, so that each gets the same share as last time."""
    own, count, absent = words(context), 0, False
    mailbox = own[p.MAILBOX]
    for offset in range(p.JOBS, p.JOBS + own[p.JOB_COUNT] * p.JOB_BYTES, p.JOB_BYTES):
        session = read_shared(mailbox + offset, p.JOB_SESSION)
        absent |= words(mailbox)[p.SESSION] != session != p.GONE
        is_away = read_shared(mailbox + offset, p.JOB_IS_AWAY) and not is_patient(context)
        if count < most and session == words(mailbox)[p.SESSION] and not is_away:
            count += 1
            words(mailbox)[p.ROUND_JOBS + count] = offset
    own[p.WANTS_WORKERS] |= count < most and (absent or not own[p.JOB_COUNT])
    return count


@kernel
def _reserve(arena: int, first: int, end: int, owner: int) -> bool:
    """Give an owner what some steps write. The pages get their new versions now, whoever writes them."""
    context, allowed_low, allowed_high = context_of(arena), 0, 0
    for index in range(words(context)[p.STREAM_COUNT]):
        stream = stream_at(context, index)
        length = 1 if words(stream)[p.STREAM_TABLE] else end - first
        step = first
        while step < end:
            low, high = written_span(arena, stream, step, step + length)
            is_valid = 0 <= low < high <= ADDRESS_SPACE and words(context)[p.RANGE_COUNT] < p.MOST_RANGES
            if not is_valid:
                return False
            if not (allowed_low <= low and high <= allowed_high):
                allowed_low, allowed_high = allowed_span(arena, 1, low, high - low)
            if not allowed_high:
                return False
            add_range(context, low, high, owner)
            step += length
    return True


@kernel
def _share_out(arena: int, jobs: int, steps: int) -> bool:
    context = context_of(arena)
    own, plan = words(context), words(words(context)[p.PLAN])
    origin, ratio = own[p.CROSSED] // plan[p.PLAN_STEP], plan[p.PLAN_RATIO]
    own[p.RANGES], own[p.RANGE_COUNT] = context + p.OWN_RANGES, 0
    parts, start = p.RATIO_UNIT + jobs * ratio, 0
    for number in range(jobs + 1):
        end = max((steps * (p.RATIO_UNIT + number * ratio) + parts // 2) // parts, start + 1)
        end = min(end, steps - (jobs - number))
        shared = end - 1 if number < jobs else end  # the last step is also the next job's warm-up
        if not _reserve(arena, origin + start, origin + shared, 2 * number):
            return False
        if not _reserve(arena, origin + shared, origin + end, 2 * number + 1):
            return False
        if number:
            job = words(job_of_round(context, number))
            job[p.JOB_NUMBER], job[p.JOB_START], job[p.JOB_STEPS] = number, start, end - start
        start = end
    sort_ranges(context)
    return True


@kernel
def _post_memory_layout(arena: int) -> bool:
    core, context = words(arena), context_of(arena)
    own, mailbox = words(context), words(context)[p.MAILBOX]
    readable, writable = core[layout.READABLE_COUNT], core[layout.WRITABLE_COUNT]
    if max(readable, writable) > p.MOST_EXTENTS:
        return False
    if words(mailbox)[p.LAYOUT_VERSION] != core[layout.LAYOUT_VERSION]:
        words(mailbox)[p.LAYOUT_VERSION] = core[layout.LAYOUT_VERSION]
        words(mailbox)[p.EXTENT_COUNTS], words(mailbox)[p.EXTENT_COUNTS + 1] = readable, writable
        copy(mailbox + p.EXTENTS, arena + layout.READABLE_EXTENTS, readable * EXTENT_BYTES)
        copy(
            mailbox + p.EXTENTS + readable * EXTENT_BYTES,
            arena + layout.WRITABLE_EXTENTS,
            writable * EXTENT_BYTES,
        )
    while own[p.SCRATCH_COUNT]:
        own[p.SCRATCH_COUNT] -= 1
        if not make_private(context, own[p.SCRATCH + own[p.SCRATCH_COUNT]]):
            return False
    if words(mailbox)[p.PRIVATE_VERSION] != own[p.PRIVATE]:
        words(mailbox)[p.PRIVATE_VERSION] = own[p.PRIVATE]
        copy_list(mailbox + 8 * p.SHARED_PRIVATE_PAGES, context + 8 * p.PRIVATE_PAGES)
    return True


@kernel
def _post_prediction(arena: int) -> None:
    own = words(context_of(arena))
    mailbox, plan = own[p.MAILBOX], words(own[p.PLAN])
    round, counters = words(mailbox), words(mailbox + 8 * p.ROUND_COUNTERS)
    round[p.ROUND_HEAD], round[p.ROUND_STEP] = plan[p.PLAN_HEAD], plan[p.PLAN_STEP]
    round[p.ROUND_STEP_INSTRUCTIONS], round[p.ROUND_CPU] = plan[p.PLAN_STEP_INSTRUCTIONS], present_cpu()
    copy_list(mailbox + 8 * p.ROUND_REDUCTIONS, own[p.PLAN] + 8 * p.PLAN_REDUCTIONS)
    copy_list(mailbox + 8 * p.ROUND_EXITS, own[p.PLAN] + 8 * p.PLAN_EXITS)
    copy(mailbox + 8 * p.ROUND_STATE, arena, 8 * STATE_WORDS)
    counters[0] = plan[p.PLAN_COUNTERS]
    for index in range(counters[0]):
        place = counter_place(arena, plan[p.PLAN_COUNTERS + 1 + index])
        counters[1 + 3 * index], counters[2 + 3 * index] = place, words(arena)[place]
        counters[3 + 3 * index] = own[p.STEPS + index] if place else 0


@kernel
def _post(context: int, job: int) -> None:
    publish_now(job, p.JOB_STATE, p.POSTED)
    wake(job)
    if is_patient(context):
        deadline = host_time(context, p.WALL_CLOCK) + PATIENCE_NANOSECONDS
        while read_shared(job, p.JOB_STATE) < p.RUNNING and host_time(context, p.WALL_CLOCK) < deadline:
            relax(1)
        if read_shared(job, p.JOB_STATE) == p.POSTED:  # so Python looks into what has become of it
            words(job)[p.JOB_SESSION] = p.IDLE


@kernel
def fork(arena: int, jobs: int, steps: int) -> bool:
    """Follows `gather_workers`. False if the steps cannot be shared out."""
    context = context_of(arena)
    own, mailbox = words(context), words(context)[p.MAILBOX]
    if not (_post_memory_layout(arena) and _share_out(arena, jobs, steps)):
        return False
    save_private_pages(arena)
    _post_prediction(arena)
    words(mailbox)[p.ROUND_HAS_SNAPSHOT] = own[p.HAS_SNAPSHOT] & words(own[p.PLAN])[p.PLAN_USES_SNAPSHOT]
    words(mailbox)[p.ROUND_JOBS], words(mailbox)[p.ROUND_RANGE_COUNT] = jobs, own[p.RANGE_COUNT]
    copy(mailbox + p.SHARED_RANGES, own[p.RANGES], 8 * p.RANGE_WORDS * own[p.RANGE_COUNT])
    own[p.FIRST_PENDING] = own[p.IS_IN_ROUND] = 1
    for number in range(jobs, 0, -1):  # the last first, since each needs the next to have warmed up
        job = job_of_round(context, number)
        words(job)[p.JOB_MUST_STOP] = 0
        if own[p.PLAYER]:
            play(context, job)
        else:
            _post(context, job)
    become_owner(arena, 0)
    words(arena)[layout.WIDEN], own[p.FORKED_AT] = own[p.GRANT], now(context)
    return True


@export
def end_session(context: int) -> int:
    """Send the workers back to their messages, and return the number of the next session."""
    mailbox = words(context)[p.MAILBOX]
    publish_now(mailbox, p.SESSION, words(mailbox)[p.SESSION] + 1)
    for index in range(words(context)[p.JOB_COUNT]):
        wake(mailbox + p.JOBS + index * p.JOB_BYTES)
    return int(words(mailbox)[p.SESSION])
