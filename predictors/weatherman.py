"""Tomorrow will be like today."""

from predictors.bits import repeated
from predictors.protocol import Distances, Words


class Weatherman:
    """Each bit stays as it is.

    >>> import numpy as np
    >>> Weatherman(2).predict(np.uint64([3, 4])).tolist()
    [3, 4]
    """

    def __init__(self, words: int) -> None:
        """There is nothing to remember."""

    def learn(self, before: Words, after: Words) -> None:
        """The state to predict from is all that it uses."""

    def predict(self, state: Words) -> Words:
        return state.copy()

    def leap(self, state: Words, distances: Distances) -> Words:
        return repeated(state, len(distances))
