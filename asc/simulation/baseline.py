"""What the sequential run would have taken for the stretches that the main VM skips."""

import math

from asc.execution.clock import INSTRUCTION_SECONDS, Clock
from asc.speculation.verifier import Verifier
from asc.vm.machine import OVERSHOOT_INSTRUCTIONS
from asc.vm.state import State

CHECKED_INSTRUCTIONS = 1 << 28  # at the start, which are all executed and compared
SAMPLED_SHARE = 0.2  # of the rest
SHORTEST_SAMPLE_INSTRUCTIONS = 1 << 24  # unless the stretch is shorter; cold caches then hardly count


class Baseline(Verifier):
    """Executes the start of each stretch off the clock, and takes the rest to be as fast."""

    def __init__(self, state: State, clock: Clock, checks_all: bool) -> None:
        super().__init__(state)
        self._main_clock, self._began, self._origin = clock, 0.0, 0
        self._unchecked = math.inf if checks_all else CHECKED_INSTRUCTIONS
        self._credit = 0.0  # instructions that may be sampled. In debt, short stretches go without a sample.
        self._recent_seconds = self._recent_instructions = 0.0
        self.saved_seconds = 0.0  # by which the main VM was faster through all the stretches

    def catch_up(self) -> None:
        if self._credit >= 0:
            with self._main_clock.stopped():
                super().catch_up()
        self._began, self._origin = self._main_clock.now(), self._state.instructions

    def compare(self) -> None:
        with self._main_clock.stopped() as now:
            length = self._state.instructions - self._origin
            self._unchecked -= length
            seconds = self._check(length) if self._unchecked >= 0 else self._estimate(length)
            self.saved_seconds += seconds - (now - self._began)

    def _check(self, length: int) -> float:
        before = self.executing_seconds
        super().compare()
        self._note(length, self.executing_seconds - before)
        return self.executing_seconds - before

    def _estimate(self, length: int) -> float:
        has_caught_up, share = self._credit >= 0, SAMPLED_SHARE * length
        budget = int(min(max(share, SHORTEST_SAMPLE_INSTRUCTIONS), length - OVERSHOOT_INSTRUCTIONS))
        if has_caught_up and budget > 0:
            began = self._clock.now()
            self._twin.run(budget)
            executed = self._twin.state.instructions - self._origin
            self._clock.count(INSTRUCTION_SECONDS * executed)
            self._note(executed, self._clock.now() - began)
            self._credit -= budget
        self._credit = min(0.0, self._credit + share)
        return length * self._recent_seconds / max(self._recent_instructions, 1)

    def _note(self, instructions: int, seconds: float) -> None:
        decay = math.exp(-4 * instructions / SHORTEST_SAMPLE_INSTRUCTIONS)  # a full sample stands alone
        self._recent_seconds = decay * self._recent_seconds + seconds
        self._recent_instructions = decay * self._recent_instructions + instructions
