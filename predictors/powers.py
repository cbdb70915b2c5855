"""Applying a map many times, by repeated squaring."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from predictors.bits import repeated
from predictors.protocol import Distances, Words


class Map(Protocol):
    """A function on states that can be composed with itself."""

    def apply(self, states: Words) -> Words:
        """Map each row."""

    def squared(self) -> Self:
        """Return the map that does this one twice."""


@dataclass(frozen=True)
class Matrix:
    """A linear map modulo 2**64, which is how numpy's unsigned arithmetic wraps."""

    entries: Words

    def apply(self, states: Words) -> Words:
        result: Words = states.dot(self.entries)
        return result

    def squared(self) -> Self:
        return type(self)(self.apply(self.entries))


class Powers:
    """A map's 1st, 2nd, 4th, ... powers, each computed when it is first needed."""

    def __init__(self, step: Map) -> None:
        self._squares = [step]

    def leap(self, state: Words, distances: Distances) -> Words:
        """Return a row for each distance: `state` after that many steps."""
        steps = distances.tolist()
        nearest, farthest = min(steps, default=0), max(steps, default=0)
        while len(self._squares) < farthest.bit_length():
            self._squares.append(self._squares[-1].squared())

        # The way to the nearest distance is shared, so only one row travels it.
        start = state[None]
        for bit in range(nearest.bit_length()):
            if nearest >> bit & 1:
                start = self._squares[bit].apply(start)
        states = repeated(start[0], len(steps))
        for bit in range((farthest - nearest).bit_length()):
            rows = np.flatnonzero(((distances - nearest) & (1 << bit)) != 0)
            states[rows] = self._squares[bit].apply(states.take(rows, axis=0))
        return states
