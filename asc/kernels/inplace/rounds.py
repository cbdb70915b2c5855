"""One round: the main VM forks, runs its own share, and joins each job in turn."""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.fork import fork, gather_workers
from asc.kernels.inplace.host import is_patient, now, read_clock
from asc.kernels.inplace.job import OVERRUN
from asc.kernels.inplace.join import (
    STALL_NANOSECONDS,
    check,
    end_round,
    fast_forward,
    has_ended,
    stop_job,
    wait_for,
)
from asc.kernels.inplace.machine import (
    BAD_STORE,
    FUEL,
    UNDECODED,
    WATCH,
    context_of,
    is_refusal,
    may_access,
)
from asc.kernels.inplace.observation import FEWEST_JOB_STEPS
from asc.kernels.inplace.plans import advance
from asc.kernels.inplace.private import make_private
from asc.kernels.inplace.ranges import first_range_above, job_of_round, range_at
from asc.kernels.raw import kernel, words
from asc.vm.layout import MEMORY, PAGE_BITS, PC

USUAL_JOB_STEPS = 32  # so that the warm-up is a small part of a job
TIMED_ROUNDS = 100  # one in so many is run alone
RATIO_GAIN = 64  # a worker's share changes by one part in so many with each round


@kernel
def _job_steps(context: int) -> int:
    """How many steps a job should have, and can have."""
    plan = words(words(context)[p.PLAN])
    steps = max(plan[p.PLAN_USUAL_JOB] // plan[p.PLAN_STEP_INSTRUCTIONS], plan[p.PLAN_FEWEST_JOB_STEPS])
    steps = min(steps, p.LONGEST_JOB_INSTRUCTIONS // plan[p.PLAN_STEP_INSTRUCTIONS])
    steps = min(steps, p.LOG_CAPACITY_BYTES // 2 // (plan[p.PLAN_STEP_BYTES] + 1))
    return int(max(steps, 2 * FEWEST_JOB_STEPS))


@kernel
def _blame_access(arena: int, stop: int, address: int) -> int:
    """A store outside all ranges may be to scratch memory that the observed steps did not use."""
    context = context_of(arena)
    own, above = words(context), first_range_above(context, address)
    words(own[p.PLAN])[p.PLAN_CULPRIT] = (MEMORY + address) // 8
    is_owned = above < own[p.RANGE_COUNT] and words(range_at(context, above))[p.RANGE_LOW] <= address
    if stop == BAD_STORE and not is_owned and may_access(arena, 1, address, 1):
        make_private(context, address >> PAGE_BITS)  # no job of this round is joined after this
    return p.CONFLICT


@kernel
def _balance(plan: int, is_early: int) -> None:
    ratio = words(plan)[p.PLAN_RATIO]
    ratio += ratio // RATIO_GAIN if is_early else -(ratio // RATIO_GAIN)
    words(plan)[p.PLAN_RATIO] = min(max(ratio, p.RATIO_UNIT // 4), 4 * p.RATIO_UNIT)


@kernel
def _join(arena: int, number: int, is_last_round: int) -> int:
    """Return the obstacle that the job met, if any."""
    context = context_of(arena)
    own, plan, job = words(context), words(words(context)[p.PLAN]), job_of_round(context, number)
    is_last_job = number == words(own[p.MAILBOX])[p.ROUND_JOBS]
    if number == 1 and not is_patient(context):
        _balance(own[p.PLAN], has_ended(context, job))
    # What the last job leaves undone goes into the next round. Nobody can take over from any other.
    patience = (now(context) - own[p.FORKED_AT]) // 8 * is_last_round if is_last_job else STALL_NANOSECONDS
    if not (wait_for(context, job, patience) or stop_job(context, job)):
        return p.LATE
    state, stop = words(job)[p.JOB_STATE], words(job)[p.JOB_STOP]
    culprit = check(arena, job) if state == p.DONE else -1
    if culprit >= 0:
        plan[p.PLAN_CULPRIT] = culprit
        return p.MISPREDICTED
    if state == p.DONE:
        fast_forward(arena, job)
        plan[p.PLAN_HITS] += 1
    if state != p.REVOKED and is_refusal(stop):
        return _blame_access(arena, stop, words(job)[p.JOB_STOP_ADDRESS])
    if state == p.REVOKED or stop == UNDECODED or (state == p.FAILED and stop == FUEL):
        return p.LATE
    return p.NO_OBSTACLE if state == p.DONE and FUEL <= stop <= WATCH else p.INTERRUPTED


@kernel
def _run_round(arena: int, jobs: int, is_last_round: int) -> int:
    """Follows `fork`. Run the main VM's share, join the jobs in order, and go on to the start of a step."""
    context = context_of(arena)
    own, plan = words(context), words(words(context)[p.PLAN])
    step, origin, first = plan[p.PLAN_STEP], own[p.CROSSED], job_of_round(context, 1)
    steps, began, longest = words(first)[p.JOB_START], own[p.EXECUTED], 0
    stop = advance(arena, steps * step, OVERRUN * steps * plan[p.PLAN_STEP_INSTRUCTIONS])
    obstacle = p.NO_OBSTACLE if stop == WATCH else p.INTERRUPTED
    if is_refusal(stop):  # if the fault is real, it comes again below
        is_late = words(first)[p.JOB_STATE] < p.RUNNING and own[p.CROSSED] >= origin + (steps - 1) * step
        obstacle, stop = p.LATE if is_late else _blame_access(arena, stop, own[p.REFUSED_ADDRESS]), WATCH
    for number in range(1, jobs + 1):
        start = origin + words(job_of_round(context, number))[p.JOB_START] * step
        if not obstacle and own[p.CROSSED] == start and words(arena)[PC] == plan[p.PLAN_HEAD]:
            skipped = own[p.SKIPPED]
            obstacle = _join(arena, number, is_last_round)
            longest = max(longest, own[p.SKIPPED] - skipped + plan[p.PLAN_STEP_INSTRUCTIONS])
    own[p.WAITED] += max(longest - (own[p.EXECUTED] - began), 0)
    own[p.MISSES] += p.CONFLICT <= obstacle <= p.MISPREDICTED
    plan[p.PLAN_JOBS] += jobs
    own[p.OBSTACLE] = obstacle
    doubled = min(2 * max(plan[p.PLAN_FEWEST_JOB_STEPS], 2 * FEWEST_JOB_STEPS), USUAL_JOB_STEPS)
    plan[p.PLAN_FEWEST_JOB_STEPS] = plan[p.PLAN_FEWEST_JOB_STEPS] // 2 if obstacle else doubled
    own[p.SPARED_BYTES] += steps * plan[p.PLAN_STEP_BYTES] * words(own[p.MAILBOX])[p.ROUND_HAS_SNAPSHOT]
    if not end_round(arena) or stop != WATCH:
        return stop
    return advance(arena, -own[p.CROSSED] % step, plan[p.PLAN_LONGEST_STEP])


@kernel
def _run_alone(arena: int, steps: int) -> int:
    """In CPU time, so that a busy host makes a plan look worse and never better."""
    context = context_of(arena)
    own, plan = words(context), words(words(context)[p.PLAN])
    steps = min(steps, 2 * plan[p.PLAN_USUAL_JOB] // plan[p.PLAN_STEP_INSTRUCTIONS] + 1)
    began, executed = read_clock(context, p.CPU_CLOCK), own[p.EXECUTED]
    stop = advance(arena, steps * plan[p.PLAN_STEP], OVERRUN * steps * plan[p.PLAN_STEP_INSTRUCTIONS])
    plan[p.PLAN_ALONE_NANOSECONDS] += read_clock(context, p.CPU_CLOCK) - began
    plan[p.PLAN_ALONE_INSTRUCTIONS] += own[p.EXECUTED] - executed
    return stop


@kernel
def next_round(arena: int, steps: int) -> int:
    """Run some of the next `steps` steps, with workers if that pays."""
    context = context_of(arena)
    own, plan = words(context), words(words(context)[p.PLAN])
    job_steps, most = _job_steps(context), min(plan[p.PLAN_WORKERS], steps // FEWEST_JOB_STEPS - 1)
    most = min(most, steps * plan[p.PLAN_STEP_INSTRUCTIONS] // plan[p.PLAN_SHORTEST_JOB] - 1)
    jobs = gather_workers(context, most) if most > 0 else 0
    longest = job_steps * (max(jobs, 1) + 1)
    if plan[p.PLAN_PATTERN] == p.FROM_INDEX:  # each step has ranges of its own
        longest = max(
            min(longest, p.MOST_RANGES // max(own[p.STREAM_COUNT], 1)), FEWEST_JOB_STEPS * (jobs + 1)
        )
    rounds = (steps + longest - 1) // longest
    steps = (steps + rounds - 1) // rounds
    own[p.OBSTACLE] = p.NO_OBSTACLE
    plan[p.PLAN_UNTIL_TIMED] -= jobs > 0
    if plan[p.PLAN_UNTIL_TIMED] < 0 or not plan[p.PLAN_WORKERS]:
        plan[p.PLAN_UNTIL_TIMED] = TIMED_ROUNDS
        return _run_alone(arena, steps)
    if jobs and fork(arena, jobs, steps):
        return _run_round(arena, jobs, rounds == 1)
    own[p.OBSTACLE] = p.SCATTERED if jobs else p.NO_OBSTACLE
    return WATCH if jobs else _run_alone(arena, steps)
