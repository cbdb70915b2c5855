"""The trial of a loop: a few samples of its state, from which the predictors learn its counters."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asc.execution.clock import LESSON_SECONDS
from asc.execution.guest import Guest
from asc.inplace.shape import ExitTest
from asc.kernels.inplace import formats as p
from asc.options import Options
from asc.vm.layout import PAGE, REGISTERS, SP, STATE_WORDS
from predictors.ensemble import Ensemble
from predictors.protocol import Words

SAMPLES = 6  # the first may come before any exit test, and the last is kept from the predictors to test them
FRAME_BYTES = PAGE  # above sp, where counters that were spilled lie
FRUITFUL_PERIOD_INSTRUCTIONS = 1000
LEAP = 16  # steps, over which a forecast must be a straight line


class Length(NamedTuple):
    test: ExitTest
    iterations: int  # that were left at the last sample


class SweepTrial:
    def __init__(self, guest: Guest, tests: list[ExitTest]) -> None:
        """The tests all lead to one head."""
        self._guest, self._state, self._tests = guest, guest.state, tests
        self._samples: list[Words] = []
        self._counts: list[int] = []  # of instructions, at each sample
        self.ensemble: Ensemble | None = None

    @property
    def is_complete(self) -> bool:
        return len(self._samples) == SAMPLES

    @property
    def period(self) -> int:
        """Instructions from one crossing to the next. The median leaves out a gap between two runs."""
        gaps = sorted(after - before for before, after in pairwise(self._counts))
        return gaps[(len(gaps) - 1) // 2] if len(gaps) > 1 else 0

    def restart(self) -> None:
        self._samples, self._counts = [], []

    def sample(self) -> None:
        """At a crossing: the registers, and after them the words of the stack frame."""
        state, words = self._state, np.zeros(STATE_WORDS + FRAME_BYTES // 8, np.uint64)
        words[:REGISTERS], sp = state.words[:REGISTERS], state.x[SP] & -8
        if (stack := state.memory.mapping_at(sp)) and stack.protection:
            frame = np.frombuffer(state.memory.bytes[sp : min(sp + FRAME_BYTES, stack.end)], np.uint64)
            words[STATE_WORDS:][: len(frame)] = frame
        self._counts.append(state.instructions)
        self._samples.append(words)

    def length(self) -> Length | None:
        """From an exit test whose operands draw together at a steady pace. The nearest end counts."""
        signed, lengths = np.array(self._samples[1:]).view(np.int64), []
        for test in self._tests:
            gaps = (signed[:, test.right] - signed[:, test.left]).tolist()
            paces = {before - after for before, after in pairwise(gaps)}
            if len(paces) == 1 and (pace := paces.pop()) and gaps[-1] // pace >= 0:
                lengths.append(Length(test, gaps[-1] // pace))
        return min(lengths, key=lambda length: length.iterations, default=None)

    def is_within_a_run(self) -> bool:
        """Whether the samples look like those of one run of a loop whose iterations are worth sharing."""
        return bool(self.steady()) and self.period > FRUITFUL_PERIOD_INSTRUCTIONS

    def changed(self) -> set[int]:
        return set(np.flatnonzero(self._steps().any(axis=0)).tolist())

    def steady(self) -> set[int]:
        """The words that changed by the same step each time. A fork can predict no others."""
        steps = self._steps()
        return set(np.flatnonzero((steps == steps[0]).all(axis=0) & (steps[0] != 0)).tolist())

    def counters(self, options: Options) -> list[int]:
        """The steady words that the ensemble, once it has been taught, foresees near and far."""
        words = np.array(sorted(self.steady())[: p.MOST_COUNTERS], np.int64)
        *lessons, truth = (sample[words] for sample in self._samples[1:])
        self.ensemble = ensemble = Ensemble(options.factories, len(words), options.multiplicative)
        for before, after in pairwise(lessons):
            ensemble.learn(before, after)
        self._guest.clock.count(LESSON_SECONDS * len(lessons))
        near, far = ensemble.forecast(lessons[-1], [1, LEAP]).states
        is_foreseen = (near == truth) & (far - lessons[-1] == np.uint64(LEAP) * (near - lessons[-1]))
        counters: list[int] = words[is_foreseen].tolist()
        return counters

    def _steps(self) -> Words:
        return np.diff(self._samples[1:], axis=0)
