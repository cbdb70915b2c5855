"""Each bit's commonest value."""

import numpy as np

from predictors.bits import WORD_BITS, pack, repeated, unpack
from predictors.protocol import Distances, Words


class Mean:
    """Each bit takes the value that it has had most often, and zero in a tie.

    >>> mean = Mean(1)
    >>> for before, after in [(0, 5), (5, 4), (4, 6)]:
    ...     mean.learn(np.uint64([before]), np.uint64([after]))
    >>> mean.predict(np.uint64([6])).tolist()
    [4]
    """

    def __init__(self, words: int) -> None:
        self._ones = np.zeros(words * WORD_BITS, np.int64)
        self._seen = 0

    def learn(self, before: Words, after: Words) -> None:
        self._ones += unpack(after)
        self._seen += 1

    def predict(self, state: Words) -> Words:
        return pack(self._ones > self._seen // 2) if self._seen else state.copy()

    def leap(self, state: Words, distances: Distances) -> Words:
        states = repeated(self.predict(state), len(distances))
        states[distances == 0] = state
        return states
