"""What the recognizer hands to the allocator."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asc.speculation.messages import Route
from predictors.ensemble import Ensemble
from predictors.protocol import Words

PATIENCE_PERIODS = 64  # iterations differ, but a head that stays away this long has been left some other way
LEAST_PATIENCE_INSTRUCTIONS = 1 << 27
TELLING_INSTRUCTIONS = 1 << 24  # the period over a shorter way may be an accident


class Places(NamedTuple):
    """The live, changing words. The predictors see only their live, changing bytes: ints share words."""

    indices: NDArray[np.int64]
    masks: Words

    def observe(self, words: Words) -> Words:
        return words[self.indices] & self.masks

    def complete(self, predicted: Words, words: Words) -> Words:
        """Fill in the other bytes, as they are now."""
        return predicted & self.masks | words[self.indices] & ~self.masks


NO_PLACES = Places(np.empty(0, np.int64), np.empty(0, np.uint64))


@dataclass(frozen=True)
class Plan:
    route: Route
    stride: int  # crossings in one step of the predictors
    period: float  # instructions from one crossing to the next, when it was recognized
    places: Places
    ensemble: Ensemble | None  # None if workers scout their way to where they start
    lead: int = 0  # crossings that a worker runs before its job, for the words that they leave behind
    least_period: float = 0.0  # below which the plan is out of date
    starts_anywhere: bool = False  # workers can scout from the middle of an iteration

    def is_outdated(self, instructions: int, crossings: int) -> bool:
        return TELLING_INSTRUCTIONS < instructions < self.least_period * crossings


def patience(period: float) -> int:
    """How many instructions to wait for the next crossing."""
    return max(LEAST_PATIENCE_INSTRUCTIONS, int(PATIENCE_PERIODS * period))
