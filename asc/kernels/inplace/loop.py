"""The main VM runs the guest, and speculates in place on each run of a loop that has a plan.

It observes two steps, and then forks and joins rounds until the loop is nearly over. No round is ever in
progress when this returns to Python, unless a worker has stalled.
"""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.host import now
from asc.kernels.inplace.machine import (
    FUEL,
    WATCH,
    context_of,
    countdown,
    set_countdown,
)
from asc.kernels.inplace.observation import observe_steps
from asc.kernels.inplace.plans import advance, plan_at, plan_number
from asc.kernels.inplace.rounds import next_round
from asc.kernels.inplace.snapshot import begin_snapshot, settle_snapshot
from asc.kernels.raw import call, export, kernel, words
from asc.vm import layout
from asc.vm.layout import PC

LONGEST_RUN_INSTRUCTIONS = 1 << 28  # after which Python gets a turn, and the run is observed anew
FAILURES_IN_A_RUN = 2  # rounds in a row, after which the main VM goes on alone
PAUSE_INSTRUCTIONS = 1 << 23  # for at most so long, or the ledger would never hear more of a long run


@kernel
def _is_past_limit(context: int) -> bool:
    own = words(context)
    return bool(own[p.EXECUTED] + own[p.SKIPPED] > own[p.INSTRUCTION_LIMIT])


@kernel
def _is_pythons_turn(context: int) -> bool:
    """A snapshot ends with that, so it puts the turn off."""
    own = words(context)
    if _is_past_limit(context):
        return True
    if own[p.HAS_SNAPSHOT]:
        return bool(now(context) > own[p.SNAPSHOT_BEGAN] + own[p.SNAPSHOT_NANOSECONDS])
    return bool(own[p.EXECUTED] > own[p.LOOP_FUEL])


@kernel
def _is_stuck(context: int) -> bool:
    """Whether memory may hold stores of a job that is not committed."""
    return bool(words(context)[p.STALLED_JOB] | words(context)[p.MUST_REWIND])


@kernel
def _run_loop(arena: int) -> int:
    """From a crossing, until the loop is nearly over or Python needs a turn."""
    own = words(context_of(arena))
    plan = words(own[p.PLAN])
    step, failures, own[p.OBSTACLE] = plan[p.PLAN_STEP], 0, p.NO_OBSTACLE
    limit, words(arena)[layout.WIDEN] = own[p.EXECUTED] + LONGEST_RUN_INSTRUCTIONS, own[p.OBSERVE]
    stop = observe_steps(arena)
    words(arena)[layout.WIDEN] = words(arena)[layout.PLAIN_WIDEN]
    plan[p.PLAN_OBSTACLES + own[p.OBSTACLE]] += own[p.OBSTACLE] != p.NO_OBSTACLE
    failures = FAILURES_IN_A_RUN if own[p.OBSTACLE] else 0
    while stop == WATCH and failures < FAILURES_IN_A_RUN and not _is_stuck(context_of(arena)):
        # The last step is left out, since its row may end where another array begins.
        position, end = own[p.CROSSED] // step, (own[p.END] + 1) // step - 1
        if (end - position) * plan[p.PLAN_STEP_INSTRUCTIONS] < 2 * plan[p.PLAN_SHORTEST_JOB]:
            break
        is_waiting = own[p.WANTS_WORKERS] and _is_pythons_turn(context_of(arena))
        is_timed = plan[p.PLAN_ALONE_INSTRUCTIONS] and not plan[p.PLAN_WORKERS]  # for its first audit
        if own[p.EXECUTED] > limit or is_waiting or is_timed or _is_past_limit(context_of(arena)):
            set_countdown(arena, plan[p.PLAN_HEAD], 1)
            return stop
        if position == own[p.BARRIER]:
            stop = advance(arena, step, plan[p.PLAN_LONGEST_STEP])
            continue
        stop = next_round(arena, (min(end, own[p.BARRIER]) if position < own[p.BARRIER] else end) - position)
        plan[p.PLAN_OBSTACLES + own[p.OBSTACLE]] += own[p.OBSTACLE] != p.NO_OBSTACLE
        has_failed = p.NO_OBSTACLE < own[p.OBSTACLE] < p.LATE or own[p.CROSSED] == position * step
        failures = failures + 1 if has_failed else 0
    if stop == WATCH:  # stop next where the next run begins, or try a long one again after a while
        pause = step * (1 + PAUSE_INSTRUCTIONS // max(plan[p.PLAN_STEP_INSTRUCTIONS], 1))
        set_countdown(arena, plan[p.PLAN_HEAD], min(max(own[p.END] - own[p.CROSSED], -1), pause) + 2)
    return stop


@kernel
def _swap_countdowns(arena: int) -> None:
    """Arm all plans, or disarm them. Whoever else uses a head's countdown finds it as it was."""
    context = context_of(arena)
    for index in range(words(context)[p.PLAN_COUNT]):
        plan = words(plan_number(context, index))
        other = countdown(arena, plan[p.PLAN_HEAD])
        set_countdown(arena, plan[p.PLAN_HEAD], plan[p.PLAN_COUNTDOWN])
        plan[p.PLAN_COUNTDOWN] = other


@kernel
def _run_accounted_loop(arena: int) -> int:
    context = context_of(arena)
    own, plan = words(context), words(words(context)[p.PLAN])
    if plan[p.PLAN_USES_SNAPSHOT] and own[p.SNAPSHOT_NANOSECONDS] and not own[p.HAS_SNAPSHOT]:
        begin_snapshot(arena)
    began, executed, skipped = now(context) - own[p.SAVING_NANOSECONDS], own[p.EXECUTED], own[p.SKIPPED]
    stop = _run_loop(arena)
    plan[p.PLAN_RUNS] += 1
    plan[p.PLAN_NANOSECONDS] += now(context) - own[p.SAVING_NANOSECONDS] - began
    plan[p.PLAN_EXECUTED] += own[p.EXECUTED] - executed
    plan[p.PLAN_SKIPPED] += own[p.SKIPPED] - skipped
    if plan[p.PLAN_COVERS]:
        own[p.SWEPT] += own[p.EXECUTED] - executed + own[p.SKIPPED] - skipped
    for index in range(own[p.PLAN_COUNT]):
        other = words(plan_number(context, index))
        if other[p.PLAN_IS_SUSPENDED]:
            other[p.PLAN_IS_SUSPENDED] = 0
            plan[p.PLAN_INNER_GAIN] = max(plan[p.PLAN_INNER_GAIN], other[p.PLAN_GAIN])
            set_countdown(arena, other[p.PLAN_HEAD], 1)
    return stop


@export
def run_in_place(arena: int, translated: int) -> int:
    """A Driver for the machine. Only instructions outside the plans' loops use up its fuel.

    It stops with WATCH at the head of a plan that is due for an audit, when the plans' loops have executed
    LOOP_FUEL instructions, and after a rewind. While a snapshot lasts, neither kind of fuel runs out.
    """
    core, context = words(arena), context_of(arena)
    own, stop, fuel = words(context), FUEL, core[layout.FUEL]
    _swap_countdowns(arena)
    while stop == FUEL and core[layout.FUEL] > 0:
        stop = call(core[layout.RUN], (arena, translated))
        own[p.PLAN] = plan_at(context, core[PC]) if stop == WATCH else 0
        if stop == WATCH and not own[p.PLAN]:  # an instruction that shares its slot with a head
            set_countdown(arena, core[PC], 0)
        plan = words(own[p.PLAN])
        if own[p.PLAN] and plan[p.PLAN_RUNS] < plan[p.PLAN_AUDIT_RUNS] and not _is_pythons_turn(context):
            stop = _run_accounted_loop(arena)
            stop = FUEL if stop == WATCH else stop
        if _is_stuck(context):
            stop = WATCH  # any other stop comes again when the guest goes on
        elif core[layout.FUEL] <= 0 and own[p.HAS_SNAPSHOT] and not _is_pythons_turn(context):
            own[p.EXECUTED] += fuel - core[layout.FUEL]
            own[p.REFUELLED] += fuel - core[layout.FUEL]
            core[layout.FUEL] = fuel
    settle_snapshot(arena)
    _swap_countdowns(arena)
    return stop
