"""The time by which every decision about speculating and memoizing is made.

Each machine has a clock. Normally it measures CPU time. With ASC_CLOCK=counted it adds up the prices below
instead, so that a run decides alike on a fast, a slow or a busy host.
"""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from asc.vm.machine import Machine

# What work costs, in seconds. A measuring clock sees the true cost, and these then serve only as estimates.
INSTRUCTION_SECONDS = 5e-10
TRACKED_INSTRUCTION_SECONDS = 6.5e-10
MEMOIZING_INSTRUCTION_SECONDS = 5e-8  # while calls are being recorded
BYTE_SECONDS = 5e-10  # to record, copy or apply one, page faults included
SHARING_BYTE_SECONDS = 1e-9  # to move one into memory that other processes can map
LOGGED_BYTE_SECONDS = 5e-11  # to save one in an undo log
OUTLINE_SECONDS = 2e-5  # for each instruction of a function whose loops are found
MESSAGE_SECONDS = 6e-6  # to send or receive one
PAUSE_SECONDS = 5e-6  # to return from native code to Python, and go back
LESSON_SECONDS = 3e-4  # for the predictors to learn one transition, or to make one forecast

COUNTED_WAIT_SECONDS = 60.0  # of real time, after which even a counted run takes a silent worker for lost

_DEFAULT_KIND = ContextVar("default_clock", default="cpu")


class Clock(ABC):
    """In seconds. It stands still during translation, which only a program's first run pays for."""

    is_counted: bool

    def __init__(self) -> None:
        self._offset = 0.0

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def count(self, seconds: float) -> None:
        """Give the price of work that has really been done."""

    @abstractmethod
    def waiting(self, seconds: float) -> AbstractContextManager[Callable[[], float]]:
        """For a wait on other processes of up to so long. Gives a function for the real time that is left."""

    def spend(self, seconds: float) -> None:
        """Let time pass that this thread does not really take, as a simulated message's."""
        self._offset += seconds

    def wait_until(self, moment: float) -> None:
        self.spend(max(0.0, moment - self.now()))

    @contextmanager
    def stopped(self) -> Iterator[float]:
        """For work that another core would do. Gives the time at which it stands."""
        moment = self.now()
        try:
            yield moment
        finally:
            self.spend(moment - self.now())


class CpuClock(Clock):
    """This thread's CPU time and its waits: a moment lost to another process must not be blamed on a loop."""

    is_counted = False

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self._machine = machine
        self.spend(-self.now())

    def now(self) -> float:
        return time.thread_time() - self._machine.translating_seconds + self._offset

    def count(self, seconds: float) -> None:
        """It has been measured already."""

    @contextmanager
    def waiting(self, seconds: float) -> Iterator[Callable[[], float]]:
        began = time.perf_counter()
        with self.stopped():
            yield _countdown(seconds)
        self.spend(time.perf_counter() - began)


class CountedClock(Clock):
    """Waits cost nothing on it, and last until they succeed, so the host's speed decides nothing."""

    is_counted = True

    def now(self) -> float:
        return self._offset

    def count(self, seconds: float) -> None:
        self._offset += seconds

    @contextmanager
    def waiting(self, seconds: float) -> Iterator[Callable[[], float]]:
        yield _countdown(COUNTED_WAIT_SECONDS)


def new_clock(machine: Machine) -> Clock:
    """The kind that ASC_CLOCK names, at zero."""
    return CountedClock() if is_counting() else CpuClock(machine)


@contextmanager
def counting() -> Iterator[None]:
    """This thread's new clocks are counted ones, unless ASC_CLOCK says otherwise."""
    token = _DEFAULT_KIND.set("counted")
    try:
        yield
    finally:
        _DEFAULT_KIND.reset(token)


def is_counting() -> bool:
    kind = os.environ.get("ASC_CLOCK") or _DEFAULT_KIND.get()
    if kind not in ("cpu", "counted"):
        raise ValueError(f"ASC_CLOCK must be cpu or counted, not {kind!r}")
    return kind == "counted"


def _countdown(seconds: float) -> Callable[[], float]:
    deadline = time.perf_counter() + seconds
    return lambda: max(0.0, deadline - time.perf_counter())
