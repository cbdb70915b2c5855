"""A predictor behind checks, since it may be anybody's code."""

from typing import cast

import numpy as np

from predictors.bits import frozen
from predictors.protocol import Distances, Factory, LeapingPredictor, Words


class Member:
    """Builds a predictor, raises if it answers in the wrong form, and lets it reach any distance."""

    def __init__(self, factory: Factory, words: int) -> None:
        self._predictor = factory(words)
        self.learn = self._predictor.learn
        self.leaps = hasattr(self._predictor, "leap")

    def predict(self, state: Words) -> Words:
        return _checked(self._predictor.predict(state), state.shape, "predict")

    def forecast(self, state: Words, distances: Distances) -> Words:
        """Return a row for each distance, in closed form if there is one."""
        if not self.leaps:
            return self.iterate(state, distances)
        states = cast(LeapingPredictor, self._predictor).leap(state, distances)
        return _checked(states, (len(distances), len(state)), "leap")

    def iterate(self, state: Words, distances: Distances) -> Words:
        """Return a row for each distance, from one walk to the farthest."""
        states = np.empty((len(distances), len(state)), np.uint64)
        reached = 0
        for row in np.argsort(distances).tolist():
            for _ in range(reached, distances[row]):
                state = frozen(self.predict(state))
            reached = distances[row]
            states[row] = state
        return states


def _checked(answer: object, shape: tuple[int, ...], method: str) -> Words:
    if type(answer) is not np.ndarray:
        raise TypeError(f"{method} must return a numpy array of uint64, not {type(answer).__name__}")
    if answer.dtype != np.uint64:
        raise TypeError(f"{method} must return a numpy array of uint64, not of {answer.dtype}")
    if answer.shape != shape:
        raise ValueError(f"{method} must return an array of shape {shape}, not {answer.shape}")
    return answer
