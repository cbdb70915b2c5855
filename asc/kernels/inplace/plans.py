"""Runs the main VM from one crossing of a plan's head to a later one."""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.machine import (
    WATCH,
    context_of,
    countdown,
    execute,
    set_countdown,
)
from asc.kernels.raw import kernel, words
from asc.vm.layout import PC


@kernel
def plan_number(context: int, index: int) -> int:
    return context + p.PLANS + index * 8 * p.PLAN_WORDS


@kernel
def plan_at(context: int, pc: int) -> int:
    for index in range(words(context)[p.PLAN_COUNT]):
        if words(plan_number(context, index))[p.PLAN_HEAD] == pc:
            return plan_number(context, index)
    return 0


@kernel
def advance(arena: int, crossings: int, fuel: int) -> int:
    """Run up to a later crossing of the head, and return WATCH, or else the stop that came first."""
    context = context_of(arena)
    own, head = words(context), words(words(context)[p.PLAN])[p.PLAN_HEAD]
    set_countdown(arena, head, crossings + 1)
    end, stop = own[p.EXECUTED] + fuel, execute(arena, fuel)
    while stop == WATCH and words(arena)[PC] != head:  # the head of an inner loop, which has a plan too
        inner = plan_at(context, words(arena)[PC])
        if inner:
            words(inner)[p.PLAN_IS_SUSPENDED] = 1
        set_countdown(arena, words(arena)[PC], 0)
        stop = execute(arena, end - own[p.EXECUTED])
    own[p.CROSSED] += crossings + 1 - countdown(arena, head)
    return stop
