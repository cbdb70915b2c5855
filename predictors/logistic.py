"""Online logistic regression for each bit, on all the bits of the previous state."""

import numpy as np
from numpy.typing import NDArray

from predictors.bits import WORD_BITS, pack, unpack
from predictors.protocol import Words

MEMORY = 256  # Gradient steps that are kept: bounds time and space, and lets an old phase fade.
RATE = 8.0  # Logits by which a wholly wrong answer moves. Large, because examples are few and exact.


class Logistic:
    """Stochastic gradient descent in its dual form.

    The coefficients are a sum of past inputs, each scaled by its error, so a logit is a sum of past
    errors, each scaled by that input's dot product with the state. With bits as +1 and -1 the dot
    product is a population count, and no bits-by-bits matrix is ever built.

    >>> logistic = Logistic(1)
    >>> for before, after in [(1, 2), (2, 4), (4, 1)] * 5:
    ...     logistic.learn(np.uint64([before]), np.uint64([after]))
    >>> logistic.predict(np.uint64([4])).tolist()
    [1]
    """

    def __init__(self, words: int) -> None:
        self._inputs = np.zeros((MEMORY, words), np.uint64)
        self._steps = np.zeros((MEMORY, words * WORD_BITS), np.float32)
        self._seen = 0
        # Bits that never change would only repeat the bias, and drown the others.
        self._changing = 0
        self._features = 1
        self._last: tuple[bytes, NDArray[np.float32]] | None = None

    def learn(self, before: Words, after: Words) -> None:
        probabilities = 0.5 + 0.5 * np.tanh(0.5 * self._logits(before))
        self._changing |= int.from_bytes((before ^ after).tobytes())
        self._features = self._changing.bit_count() + 1
        slot = self._seen % MEMORY
        self._inputs[slot] = before
        self._steps[slot] = (unpack(after) - probabilities) * (RATE / self._features)
        self._seen += 1
        self._last = None

    def predict(self, state: Words) -> Words:
        return pack(self._logits(state) > 0) if self._seen else state.copy()

    def _logits(self, state: Words) -> NDArray[np.float32]:
        key = state.tobytes()
        if self._last is None or self._last[0] != key:  # `learn` usually follows `predict` on one state.
            differing = np.bitwise_count(self._inputs[: self._seen] ^ state).sum(axis=1, dtype=np.float32)
            # Not `@`: BLAS would wake threads on the cores that speculate.
            logits = np.einsum("i,ij->j", self._features - 2 * differing, self._steps[: self._seen])
            self._last = key, logits
        return self._last[1]
