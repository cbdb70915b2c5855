"""The main VM's virtual clock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from asc.vm.machine import Machine


class Clock:
    """Runs with this thread's CPU time, so all that the main VM really does costs what it really costs."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._offset = -time.thread_time()
        self._translated_before = machine.translating_seconds

    def now(self) -> float:
        return time.thread_time() + self._offset

    def elapsed(self) -> float:
        """Without translation, as with a warm cache."""
        return self.now() - (self._machine.translating_seconds - self._translated_before)

    def spend(self, seconds: float) -> None:
        self._offset += seconds

    def wait_until(self, moment: float) -> None:
        self.spend(max(0.0, moment - self.now()))

    @contextmanager
    def stopped(self) -> Iterator[float]:
        """For work that another core would do. Gives the time at which it stands."""
        moment = self.now()
        yield moment
        self._offset = moment - time.thread_time()
