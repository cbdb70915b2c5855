"""Tries memoizing now and then, goes on for as long as that pays, and keeps what it loses within a budget."""

from asc.execution.allowance import MAIN_VM_SHARE, Allowance
from asc.execution.failures import Failures
from asc.execution.guest import Guest
from asc.kernels.loader import kernel_source
from asc.memo.burst import Burst
from asc.memo.calls import Calls
from asc.memo.loops import Loops
from asc.options import Options
from asc.vm.layout import LOOP_HITS

LOOPS_SHARE = 1 / 16  # of the memory budget; calls have the rest
FIRST_LOOK_SECONDS = 0.04  # a guest that ends sooner never needs the kernels
SHORTEST_WAIT_SECONDS = 0.01
TIMED_INSTRUCTIONS = 1 << 21  # of the plain VM, whose speed is the one to beat
LEAST_RATE = 5e8  # instructions a second; a VM that is slower is still translating, or making system calls
SLICE_INSTRUCTIONS = 1 << 13  # executed between two reckonings: under a millisecond
SLICE_SECONDS = 2e-5  # what Python takes for each
LEAST_STAKE_SECONDS = 0.0025  # that a burst may lose. It may lose more late in a run,
STAKE_SHARE = 0.001
RECURSION_STAKE_SECONDS = 0.016  # and in a recursion, where some thousands of entries may precede the hits
COUNTLESS = 1 << 62  # instructions; gains are reckoned in floats, which a count can outgrow


class Memoizer:
    def __init__(self, guest: Guest, options: Options, cores: int, failures: Failures) -> None:
        self._guest, self._cores, self._failures = guest, cores, failures
        self._now = guest.clock.now
        loops_bytes = int(options.memo_bytes * LOOPS_SHARE)
        self._loops, self._calls_bytes = Loops(guest, loops_bytes), options.memo_bytes - loops_bytes
        self._calls: Calls | None = None
        self._began = self._now()
        self._due = self._began + FIRST_LOOK_SECONDS
        self._has_failed = False
        self._losses = Allowance(self._now, MAIN_VM_SHARE / 2)  # since memoizing last paid

    @property
    def hits(self) -> int:
        return self._guest.state.arena.words[LOOP_HITS] + (self._calls.hits if self._calls else 0)

    def memoized_by_start(self) -> dict[int, int]:
        """The instructions that were memoized, by the function or loop at which their entries start."""
        return self._loops.memoized_by_start() | (self._calls.memoized_by_start() if self._calls else {})

    def look(self, is_urgent: bool) -> None:
        if (self._now() < self._due and not is_urgent) or not self._guest.running or self._has_failed:
            return
        self._has_failed = True  # unless the look comes to its end
        with self._failures.contained("memoizing"):
            self._look()
            self._has_failed = False

    def _look(self) -> None:
        rate = self._time_plain_slice()
        if self._guest.running:
            self._loops.consider()
        if not self._load_kernels():
            return
        assert self._calls
        loss = -self._burst(self._calls, rate * self._cores)
        self._losses.spent, now = max(self._losses.spent + loss, 0.0), self._now()
        wait = max(min(loss / self._losses.share, now - self._began), SHORTEST_WAIT_SECONDS)
        self._due = max(now + wait, self._losses.moment_for(0.0))

    def _load_kernels(self) -> bool:
        self._due = self._now() + FIRST_LOOK_SECONDS
        guest, source = self._guest, kernel_source()
        if not self._calls and (kernels := source.wait() if guest.clock.is_counted else source.poll()):
            self._calls = Calls(guest.machine, kernels, guest.clock, self._calls_bytes)
        return self._calls is not None

    def _time_plain_slice(self) -> float:
        """The plain VM's present speed, in instructions a second."""
        state, origin, began = self._guest.state, self._guest.state.instructions, self._now()
        self._guest.advance(TIMED_INSTRUCTIONS)
        return max((state.instructions - origin) / max(self._now() - began, 1e-6), LEAST_RATE)

    def _burst(self, calls: Calls, rate: float) -> float:
        """Memoize calls until that has stopped beating `rate`. Return the seconds that it gained."""
        guest, elapsed = self._guest, self._now() - self._began
        burst, stake = Burst(rate, elapsed), max(LEAST_STAKE_SECONDS, STAKE_SHARE * elapsed)
        calls.begin()
        while guest.running and burst.goes_on(max(stake, RECURSION_STAKE_SECONDS * calls.has_recursed)):
            origin = guest.progress
            memoized, seconds = self._run_slice(calls)
            burst.note(guest.progress - origin, memoized, seconds)
        return burst.gain

    def _run_slice(self, calls: Calls) -> tuple[int, float]:
        guest = self._guest
        if guest.verifier:
            guest.verifier.catch_up()
        began, before = calls.seconds, calls.memoized
        try:
            stop = calls.advance(SLICE_INSTRUCTIONS)
        finally:
            guest.memoized_in_calls = calls.memoized
        count = calls.memoized - before
        if guest.verifier and count:
            guest.verifier.compare()
        if guest.settle(stop) is not stop:  # a signal's handler is no part of the calls being recorded
            calls.abandon()
        return min(count, COUNTLESS), calls.seconds - began + SLICE_SECONDS
