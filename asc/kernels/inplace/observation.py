"""The first two steps of a run, from which the rest of it is predicted."""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.fork import counter_place
from asc.kernels.inplace.machine import (
    WATCH,
    close_windows,
    context_of,
)
from asc.kernels.inplace.plans import advance
from asc.kernels.inplace.streams import consider_loads, step_bytes
from asc.kernels.raw import kernel, words

FEWEST_JOB_STEPS = 2


@kernel
def _gap(arena: int, plan: int) -> int:
    return int(words(arena)[words(plan)[p.PLAN_RIGHT]] - words(arena)[words(plan)[p.PLAN_LEFT]])


@kernel
def _predict_end(arena: int, former_gap: int) -> None:
    """From how the operands of the loop's exit have drawn together in one iteration."""
    own = words(context_of(arena))
    gap = _gap(arena, own[p.PLAN])
    shrinkage = former_gap - gap
    if shrinkage < 0:
        gap, shrinkage = -gap, -shrinkage
    last = (gap - 1 + words(own[p.PLAN])[p.PLAN_IS_INCLUSIVE]) // shrinkage if shrinkage else 0
    own[p.END] = own[p.CROSSED] + min(max(last, 0), 1 << 40)


@kernel
def _sample_counters(arena: int) -> None:
    own = words(context_of(arena))
    plan = words(own[p.PLAN])
    for index in range(plan[p.PLAN_COUNTERS]):
        value = words(arena)[counter_place(arena, plan[p.PLAN_COUNTERS + 1 + index])]
        own[p.STEPS + index], own[p.SAMPLE + index] = value - own[p.SAMPLE + index], value


@kernel
def _begin_observed_step(arena: int) -> None:
    own = words(context_of(arena))
    close_windows(arena)
    own[p.STEP_NUMBER] += 1
    _sample_counters(arena)


@kernel
def observe_steps(arena: int) -> int:
    """Run two steps, for this run's length, its counters' steps and its streams."""
    own = words(context_of(arena))
    plan = words(own[p.PLAN])
    step, fuel, gap, stop = plan[p.PLAN_STEP], plan[p.PLAN_LONGEST_STEP], 0, WATCH
    own[p.CROSSED], own[p.END], own[p.STREAM_COUNT], own[p.SCRATCH_COUNT] = -step, 0, 0, 0
    own[p.STORES] = 0
    own[p.STEP_NUMBER] |= 1
    began = own[p.EXECUTED]
    _begin_observed_step(arena)
    while stop == WATCH and own[p.CROSSED] < step:
        if own[p.CROSSED] == 0:
            began = own[p.EXECUTED]
            _begin_observed_step(arena)
        made = own[p.CROSSED] + step
        stop = advance(arena, 1 if made < 2 else step - made % step, fuel)
        if stop == WATCH and made == 1:
            _predict_end(arena, gap)
            if own[p.END] < (1 + 2 * FEWEST_JOB_STEPS) * step:
                own[p.OBSTACLE] = p.TOO_SHORT
                return stop
        gap = _gap(arena, own[p.PLAN])
    if stop != WATCH:
        own[p.OBSTACLE] = p.INTERRUPTED
        return stop
    plan[p.PLAN_STEP_INSTRUCTIONS] = own[p.EXECUTED] - began
    _sample_counters(arena)
    plan[p.PLAN_STEP_BYTES], plan[p.PLAN_STEPS] = step_bytes(context_of(arena)), own[p.END] // step
    consider_loads(arena)
    return stop
