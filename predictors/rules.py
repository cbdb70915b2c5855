"""The linear predictor's rules, each for one word, and their joint closed form."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from predictors.bits import HALF_BITS, HALF_MASK, WORD_BITS, WORD_MASK
from predictors.powers import Matrix, Powers
from predictors.protocol import Distances, Words

Value = TypeVar("Value", int, NDArray[Any])  # One word, or an array of them.

_HALF_SIGN = 1 << HALF_BITS - 1


class Shape(Enum):
    """How a word holds its number."""

    WHOLE = auto()
    SIGN_EXTENDED = auto()
    ZERO_EXTENDED = auto()

    @property
    def bits(self) -> int:
        return WORD_BITS if self is Shape.WHOLE else HALF_BITS

    def wrap(self, value: Value) -> Value:
        """Return the word that holds the low bits of `value`."""
        word: Value = value & (WORD_MASK if self is Shape.WHOLE else HALF_MASK)
        if self is Shape.SIGN_EXTENDED:
            word = ((word ^ _HALF_SIGN) - _HALF_SIGN) & WORD_MASK
        return word


@dataclass(frozen=True)
class Affine:
    """offset + sum(coefficient * state[word]), for the (word, coefficient) pairs in `terms`."""

    terms: tuple[tuple[int, int], ...]
    offset: int
    shape: Shape

    def next(self, state: Sequence[int]) -> int:
        total = self.offset
        for word, coefficient in self.terms:
            total += coefficient * state[word]
        return self.shape.wrap(total)

    def counts(self, word: int) -> bool:
        """Say whether this rule only adds a constant to `word`."""
        return self.terms == ((word, 1),)


@dataclass(frozen=True)
class Halves:
    """Two 32-bit values in one word, each with its own (multiplier, offset)."""

    word: int
    low: tuple[int, int]
    high: tuple[int, int]

    def next(self, state: Sequence[int]) -> int:
        value = state[self.word]
        return _join(self.low[0] * value + self.low[1], self.high[0] * (value >> HALF_BITS) + self.high[1])


@dataclass(frozen=True)
class Drift:
    """A double that gains `step`."""

    word: int
    step: float

    def next(self, state: Sequence[int]) -> int:
        return int.from_bytes(struct.pack(">d", as_double(state[self.word]) + self.step))


Rule: TypeAlias = Affine | Halves | Drift


def as_double(word: int) -> float:
    return float(struct.unpack(">d", word.to_bytes(8))[0])


def _join(low: Value, high: Value) -> Value:
    word: Value = (low & HALF_MASK) | (high & HALF_MASK) << HALF_BITS
    return word


class ClosedForm:
    """Leaps by a set of rules. A word with no rule stays as it is.

    Counters take one multiplication. Other integer rules share a matrix over *lanes*: the words that they
    involve, the high half of each packed word, and the constant 1. Low bits never depend on high ones,
    so 32-bit values can be computed in 64 bits and cut down at the end.
    """

    def __init__(self, rules: Mapping[int, Rule], words: int) -> None:
        affine = {word: rule for word, rule in rules.items() if isinstance(rule, Affine)}
        self._narrow = {word: rule.shape for word, rule in affine.items() if rule.shape is not Shape.WHOLE}
        self._halves = [rule for rule in rules.values() if isinstance(rule, Halves)]
        self._drifts = [rule for rule in rules.values() if isinstance(rule, Drift)]
        self._steps = np.zeros(words, np.uint64)
        lanes = {rule.word for rule in self._halves}
        for word, rule in affine.items():
            if rule.counts(word):
                self._steps[word] = rule.offset
            else:
                lanes.update([word], (source for source, _ in rule.terms))
        self._lanes = sorted(lanes)
        self._powers = Powers(self._matrix(affine)) if lanes else None

    def _matrix(self, affine: Mapping[int, Affine]) -> Matrix:
        lane = self._lanes.index
        entries = np.identity(len(self._lanes) + len(self._halves) + 1, np.uint64)
        for word in affine.keys() & self._lanes:
            column = entries[:, lane(word)]
            column[lane(word)], column[-1] = 0, affine[word].offset
            for source, coefficient in affine[word].terms:
                column[lane(source)] = coefficient & WORD_MASK
        for high, rule in enumerate(self._halves, len(self._lanes)):
            for half, (multiplier, offset) in ((lane(rule.word), rule.low), (high, rule.high)):
                entries[half, half], entries[-1, half] = multiplier & WORD_MASK, offset
        return Matrix(entries)

    def leap(self, state: Words, distances: Distances) -> Words:
        states: Words = distances.astype(np.uint64)[:, None] * self._steps + state
        if self._powers is not None:
            values = state.tolist()
            highs = [values[rule.word] >> HALF_BITS for rule in self._halves]
            start = np.array([*(values[word] for word in self._lanes), *highs, 1], np.uint64)
            lanes = self._powers.leap(start, distances)
            states[:, self._lanes] = lanes[:, : len(self._lanes)]
            for high, rule in enumerate(self._halves, len(self._lanes)):
                states[:, rule.word] = _join(states[:, rule.word], lanes[:, high])
        for word, shape in self._narrow.items():
            states[:, word] = shape.wrap(states[:, word])
        for drift in self._drifts:
            doubles = as_double(int(state[drift.word])) + distances * drift.step
            states[:, drift.word] = doubles.view(np.uint64)
        if self._narrow or self._drifts:
            states[distances == 0] = state
        return states
