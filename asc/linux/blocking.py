"""Waiting in a system call, in such a way that a signal or a checkpoint can break in."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from asc.linux.abi import Interrupted, Suspended
from asc.linux.world import CLOCK_MONOTONIC, SECOND

if TYPE_CHECKING:
    from asc.linux.process import Process

POLLIN, POLLPRI, POLLOUT, POLLERR, POLLHUP, POLLNVAL = (1 << bit for bit in range(6))
_NAP = SECOND // 50  # Python takes up a wait again after a signal, so the wait has to end by itself

Condition = Callable[[float], object]  # waits up to so many seconds, and is true if the wait is over


def deadline_after(process: Process, duration: int) -> int:
    """On the monotonic clock. A call that was suspended keeps the one that it had."""
    return process.progress or process.world.now(CLOCK_MONOTONIC) + duration


def wait(
    process: Process,
    condition: Condition = time.sleep,
    deadline: int | None = None,
    *,
    restarts: bool = False,
    takes_time: bool = True,
) -> bool:
    """True once the condition holds, and False at the deadline.

    A handler with SA_RESTART has the call made again if `restarts`. Timers stand still unless `takes_time`.
    """
    world, signals = process.world, process.signals
    while True:
        process.timers.expire()
        if condition(0):
            return True
        if signals.due():
            raise Interrupted(restarts)
        left = None if deadline is None else deadline - world.now(CLOCK_MONOTONIC)
        if left is not None and left <= 0:
            return False
        to_timer = process.timers.time_to_next(is_waiting=True) if takes_time else None
        span = min((each for each in (left, to_timer) if each is not None), default=math.inf)
        began, slept = time.monotonic_ns(), 0
        while slept < span and not signals.from_outside:
            if process.wants_pause and process.wants_pause():
                raise Suspended(deadline or 0)
            if condition(min(span - slept, _NAP) / SECOND):
                return True
            slept = time.monotonic_ns() - began
        if span < math.inf:
            world.count_as_slept(int(min(span, slept)))


def readiness(descriptor: int, events: int) -> Callable[[float], list[tuple[int, int]]]:
    import select

    poller = select.poll()
    poller.register(descriptor, events)
    return lambda seconds: poller.poll(seconds * 1000)
