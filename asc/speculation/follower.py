"""Takes the main VM along a route: it fast-forwards through the entries that hold, and runs the rest."""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from asc.execution.clock import BYTE_SECONDS
from asc.execution.guest import SLICE_INSTRUCTIONS, Guest, Verifying
from asc.kernels.entries import formats as f
from asc.kernels.loader import Kernels
from asc.speculation.entry import Batch
from asc.speculation.walker import Walker
from asc.speculation.watcher import Watcher
from asc.vm.layout import Stop

LEAST_TIMED_SECONDS = 2e-4  # a shorter run says more about Python than about the guest


class Outcome(Enum):
    ARRIVED = auto()  # at the crossing that was asked for
    MISSED = auto()  # at an earlier one, where an entry for a whole stretch failed
    LEFT = auto()  # at an exit of the loop
    LOST = auto()  # anywhere: the head is no longer crossed, or the guest has ended


class Leg(NamedTuple):
    outcome: Outcome
    reached: int  # the index of the next crossing
    executed: int  # instructions
    skipped: int
    hits: int
    misses: int


class Alarm(NamedTuple):
    instructions: float  # executed or skipped, after which it rings
    tolerance: int
    ring: Callable[[], object]


_OUTCOMES = {f.ARRIVED: Outcome.ARRIVED, f.MISSED: Outcome.MISSED, f.LEFT: Outcome.LEFT}


class Follower:
    def __init__(self, guest: Guest, kernels: Kernels, verifier: Verifying | None = None) -> None:
        self.guest, self._verifier = guest, verifier
        self.clock, self.now = guest.clock, guest.clock.now
        self.walker = Walker(guest.machine, kernels, guest.clock)
        self.rate = 1e9  # the main VM's present speed, in instructions a second
        self.running_seconds = 0.0
        self.watcher = Watcher()

    def overhead(self) -> float:
        """Like `now`, but it stands still while the guest advances."""
        return self.now() - self.running_seconds

    def run_free(self, budget: int, advance: Callable[[int], object] | None = None) -> None:
        """Along no route. `advance` stands in for the guest's own."""
        guest, began = self.guest, self._set_out()
        origin, skipped = guest.state.instructions, guest.skipped
        while guest.running and (left := origin + budget - guest.state.instructions) > 0:
            (advance or guest.advance)(min(left, SLICE_INSTRUCTIONS))
        self._account(began, guest.state.instructions - origin if guest.skipped == skipped else 0)

    def look_back(self, is_urgent: bool = False) -> None:
        """Memoizing keeps its own books, so its time is no overhead of speculation."""
        began = self._set_out()
        self.guest.look_back(is_urgent)
        self._account(began, 0)

    def follow(
        self,
        index: int,
        last: int,
        patience: int,
        batch: Batch | None = None,
        quota: float = math.inf,
        stride: int = 1,
        alarm: Alarm | None = None,
    ) -> Leg:
        """Go from crossing `index` to crossing `last`, unless `patience` instructions pass without one.

        Once it has executed `quota` instructions, it arrives at the next whole stride before `last`.
        """
        guest, walker, state = self.guest, self.walker, self.guest.state
        origin, skipped, hits, misses = state.instructions, guest.skipped, guest.hits, guest.misses
        walker.begin(f.FOLLOW, index, last)
        walker.offer(batch)
        skips = batch or guest.machine.memoized_loops
        began, outcome = self._set_out(), Outcome.LOST
        self.clock.count(BYTE_SECONDS * len(batch.packed) if batch else 0.0)
        crossings, deadline, budget = index, origin + patience, int(min(patience, quota, SLICE_INSTRUCTIONS))
        while guest.running and state.instructions < deadline:
            if alarm and state.instructions - origin >= alarm.instructions:
                alarm.ring()
                alarm = None
            step = min(budget, alarm.tolerance + 1) if alarm else budget
            if self._advance(step, self._verifier if skips else None) is Stop.WATCH:
                outcome = _OUTCOMES[walker.outcome]
                break
            if state.instructions - origin - (guest.skipped - skipped) >= quota:
                walker.stop_early(last, stride)
            if crossings != walker.crossings:
                crossings, deadline = walker.crossings, state.instructions + patience
        skipped = guest.skipped - skipped
        executed = state.instructions - origin - skipped
        self._account(began, 0 if skipped else executed)
        return Leg(
            outcome, walker.end_following(), executed, skipped, guest.hits - hits, guest.misses - misses
        )

    def record(self, crossings: int, budget: int) -> Batch:
        """Run for real, in the tracked form, for so many crossings, or to a system call or a fault."""
        self.walker.begin(f.RECORD, 0, crossings)
        self.walker.advance(budget)
        return self.walker.end_recording(undo=False)

    def abandon(self) -> None:
        """After an exception at any point, leave the guest fit to run on alone."""
        self.walker.abandon(undo=False)
        self._take_counts()

    def note_rate_of(self, batch: Batch) -> None:
        """A main VM that hardly runs cannot time itself, but it is no slower than its workers."""
        if batch.seconds > LEAST_TIMED_SECONDS:
            self.rate = max(self.rate, batch.instructions / batch.seconds)

    def _set_out(self) -> float:
        self.watcher.set_moving(True)
        return self.now()

    def _account(self, began: float, plain_instructions: int) -> None:
        seconds = self.now() - began
        self.watcher.set_moving(False)
        self.running_seconds += seconds
        if plain_instructions and seconds > LEAST_TIMED_SECONDS:
            self.rate = (self.rate + 3 * plain_instructions / seconds) / 4

    def _advance(self, budget: int, verifier: Verifying | None) -> Stop:
        guest = self.guest
        if verifier:
            verifier.catch_up()
        stop = self.walker.advance(budget)
        hits = self._take_counts()
        if verifier and (hits or guest.machine.memoized_loops):
            verifier.compare()
        return guest.settle(stop)

    def _take_counts(self) -> int:
        """Credit the guest with what native code has skipped, and return the hits."""
        guest, (skipped, hits, misses) = self.guest, self.walker.take_counts()
        guest.state.instructions += skipped
        guest.skipped += skipped
        guest.hits += hits
        guest.misses += misses
        return hits
