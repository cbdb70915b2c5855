"""Multiplicative weights for each member and bit, and the vote that they decide."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from predictors.bits import WORD_BITS, pack, unpack
from predictors.protocol import Words

# Weights are kept as *debts*, counts of halvings. Their limits prevent underflow, and let a late learner in.
BIT_LIMIT = 6  # Halvings by which a bit's weight may trail the best member's.
WORD_LIMIT = 18  # Halvings of a word's factor. So far past BIT_LIMIT that right words beat right bits.
WORD_PENALTY = 3  # Halvings for a wrong word: one miss puts five members that agree below one that was right.
FORGIVENESS = 4  # A right word divides its debt by this: 18, 4, 1, 0.
VOTE_CHUNK = 1024  # Words that are spread into bits at once, so that they stay in the processor's cache.

_WEIGHT_OF_DEBT = (1 << np.arange(BIT_LIMIT + WORD_LIMIT, -1, -1)).astype(np.int32)
_DEBTS = np.arange(WORD_LIMIT + 1)
_NEXT_WORD_DEBT = np.array([_DEBTS // FORGIVENESS, np.minimum(_DEBTS + WORD_PENALTY, WORD_LIMIT)], np.uint8)


class Weights:
    """A member's weight on a bit is the product of a factor for the bit and a factor for its word.

    The word's factor keeps "no change", which is right about most bits, from winning at a counter's carry.
    """

    def __init__(self, members: int, words: int) -> None:
        self.word_debts = np.zeros((members, words), np.uint8)
        self._bit_debts = np.zeros((members, words, WORD_BITS), np.uint8)

    def values(self) -> NDArray[np.int32]:
        """Return the weights, by member, word and bit."""
        return _WEIGHT_OF_DEBT.take(self._bit_debts + self.word_debts[:, :, None])

    def update(self, members: Sequence[int] | slice, errors: Words) -> None:
        """Charge each of `members` for the bits that are set in its row of `errors`."""
        wrong = (errors != 0).view(np.uint8)
        self.word_debts[members] = _NEXT_WORD_DEBT[wrong, self.word_debts[members]]
        self._bit_debts[members] += unpack(errors[:, :, None])
        self._bit_debts -= self._bit_debts.min(axis=0)
        self._bit_debts -= self._bit_debts > BIT_LIMIT

    def remove(self, member: int) -> None:
        self.word_debts = np.delete(self.word_debts, member, axis=0)
        self._bit_debts = np.delete(self._bit_debts, member, axis=0)


class Ballot:
    """A weighted majority for each bit. A tie goes to the word's leader, its heaviest member."""

    def __init__(self, weights: NDArray[np.int32]) -> None:
        self._weights = weights
        self._half = weights.sum(axis=0, dtype=np.int32) >> 1
        self._words = np.arange(weights.shape[1])
        self._leaders = weights.sum(axis=2).argmax(axis=0)
        # A leader with half the weight on every bit of its word needs no count.
        self._contested = (weights[self._leaders, self._words] <= self._half).any(axis=1).nonzero()[0]

    def voters(self) -> list[int]:
        """List the members whose guesses can change the result."""
        if len(self._contested):
            return list(range(len(self._weights)))
        return sorted(set(self._leaders.tolist()))

    def vote(self, guesses: Words) -> Words:
        """Combine guesses, by member, row and word, into rows. Only those of `voters` are read."""
        states = np.ascontiguousarray(guesses[self._leaders, :, self._words].T)
        contested = self._contested
        if len(contested):
            weights = self._weights.take(contested, axis=1).reshape(len(guesses), -1)
            half = self._half.take(contested, axis=0).ravel()
            chunk = max(1, VOTE_CHUNK // len(contested))
            for start in range(0, len(states), chunk):
                rows = states[start : start + chunk]
                dissent = unpack((guesses[:, start : start + chunk] ^ rows).take(contested, axis=2))
                rows[:, contested] ^= pack(np.einsum("mrb,mb->rb", dissent, weights) > half)
        return states
