"""The guest's timers. They are looked at when it stops, so none of them is a timer of the host."""

import signal
from dataclasses import dataclass

from asc.linux.signals import SI_KERNEL, SI_TIMER, Info, Signals
from asc.linux.world import CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME, World

_MOST_OVERRUNS = 2**31 - 1


@dataclass
class Timer:
    clock: int
    info: Info | None  # what it sends
    expiry: int | None = None  # on its clock
    interval: int = 0
    overruns: int = 0  # expiries that its latest signal stands for, beyond the first


class Timers:
    def __init__(self, world: World, signals: Signals) -> None:
        self._world, self._signals = world, signals
        self.of_setitimer = [
            Timer(CLOCK_MONOTONIC, Info(signal.SIGALRM, SI_KERNEL)),
            Timer(CLOCK_PROCESS_CPUTIME, Info(signal.SIGVTALRM, SI_KERNEL)),
            Timer(CLOCK_PROCESS_CPUTIME, Info(signal.SIGPROF, SI_KERNEL)),
        ]
        self.created: dict[int, Timer] = {}
        self.armed: list[Timer] = []

    def set(self, timer: Timer, expiry: int | None, interval: int) -> None:
        timer.expiry, timer.interval = expiry, 0 if expiry is None else interval
        self.list_armed()

    def list_armed(self) -> None:
        self.armed = [
            each for each in (*self.of_setitimer, *self.created.values()) if each.expiry is not None
        ]

    def time_left(self, timer: Timer) -> int:
        return 0 if timer.expiry is None else max(0, timer.expiry - self._world.now(timer.clock))

    def time_to_next(self, is_waiting: bool = False) -> int | None:
        """None if no timer is running. CPU time stands still during a wait."""
        running = (each for each in self.armed if not is_waiting or each.clock != CLOCK_PROCESS_CPUTIME)
        return min(map(self.time_left, running), default=None)

    def expire(self) -> None:
        """Send the signals of those whose time has come."""
        for timer in self.armed:
            if timer.expiry is not None and (late := self._world.now(timer.clock) - timer.expiry) >= 0:
                count = late // timer.interval + 1 if timer.interval else 1
                self.set(
                    timer, timer.expiry + count * timer.interval if timer.interval else None, timer.interval
                )
                if timer.info:
                    self._send(timer, timer.info, count)

    def _send(self, timer: Timer, info: Info, count: int) -> None:
        """A timer from timer_create has at most one signal pending, which counts the expiries."""
        if info.code == SI_TIMER:
            former = info._replace(origin=info.origin | timer.overruns << 32)
            is_pending = former in self._signals.pending
            if is_pending:
                self._signals.pending.remove(former)
            timer.overruns = min(timer.overruns + count if is_pending else count - 1, _MOST_OVERRUNS)
            info = info._replace(origin=info.origin | timer.overruns << 32)
        self._signals.send(info)
