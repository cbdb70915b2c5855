"""What the sequential run would have taken for the stretches that the main VM skips."""

import math

from asc.clock import Clock
from asc.speculation.verifier import Verifier
from asc.vm.state import State

FIRST_INSTRUCTIONS = 1 << 28  # are all timed,
SAMPLED_SHARE = 0.2  # and this much of the rest
RECENT_INSTRUCTIONS = 1 << 26  # of the timed ones, whose speed stands for that of the others


class Baseline(Verifier):
    """Executes a sample of those stretches off the clock, to time and to check them."""

    def __init__(self, state: State, clock: Clock, checks_all: bool) -> None:
        super().__init__(state)
        self._main, self._main_clock = state, clock
        self._credit = math.inf if checks_all else FIRST_INSTRUCTIONS  # instructions that may be executed
        self._began, self._origin = 0.0, 0
        self._recent_seconds = self._recent_instructions = 0.0
        self.saved_seconds = 0.0  # by which the main VM was faster through all the stretches

    def catch_up(self) -> None:
        if self._credit > 0:
            with self._main_clock.stopped():
                super().catch_up()
        self._began, self._origin = self._main_clock.now(), self._main.instructions

    def compare(self) -> None:
        with self._main_clock.stopped() as now:
            length = self._main.instructions - self._origin
            if self._credit > 0:
                seconds = self._time(length)
                self._credit -= length
            else:
                seconds = length * self._recent_seconds / self._recent_instructions
            self._credit += SAMPLED_SHARE * length
            self.saved_seconds += seconds - (now - self._began)

    def _time(self, length: int) -> float:
        before, decay = self.executing_seconds, math.exp(-length / RECENT_INSTRUCTIONS)
        super().compare()
        seconds = self.executing_seconds - before
        self._recent_seconds = decay * self._recent_seconds + seconds
        self._recent_instructions = decay * self._recent_instructions + length
        return seconds
