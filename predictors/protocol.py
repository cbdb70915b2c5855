"""What a predictor is: two methods, and an optional third that skips ahead."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Words: TypeAlias = NDArray[np.uint64]
"""One state (1-D), or one state in each row (2-D)."""

Distances: TypeAlias = NDArray[np.int64]
"""Numbers of steps, each zero or more, in any order."""


class Predictor(Protocol):
    """A deterministic online learner. The arrays that it is given are read-only, and it may keep them."""

    def learn(self, before: Words, after: Words) -> None:
        """Take note that `after` came one step after `before`."""

    def predict(self, state: Words) -> Words:
        """Guess the state one step after `state`, without learning anything."""


class LeapingPredictor(Predictor, Protocol):
    """A predictor that reaches far states without visiting those between."""

    def leap(self, state: Words, distances: Distances) -> Words:
        """Return a row for each distance: what that many calls of `predict` would lead to."""


Factory: TypeAlias = Callable[[int], Predictor]
"""Builds a fresh predictor for states of the given number of words. A predictor's class is one."""
