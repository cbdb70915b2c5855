"""Congruential generators whose modulus is not the size of a word, such as minstd and drand48.

A cursor that wraps round a buffer is one too, with a multiplier of 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from predictors.bits import HALF_MASK, WORD_MASK, repeated
from predictors.powers import Powers
from predictors.protocol import Distances, Words

NEEDED = 5  # Transitions before a first fit: three determinants seldom share more than the modulus.
HISTORY = 7  # Transitions kept. More make a spurious factor rarer, and recovery slower.
PATIENCE = 2  # Misses running that a generator survives. One stray state spoils two transitions.


@dataclass(frozen=True)
class _Generator:
    multiplier: int
    offset: int
    modulus: int
    lowest: int = 0  # of its values

    def next(self, value: int) -> int:
        return self.lowest + (value * self.multiplier + self.offset - self.lowest) % self.modulus

    def apply(self, states: Words) -> Words:
        if len(states) == 1 or self.modulus > HALF_MASK or self.lowest:  # Python's integers never overflow.
            return np.array([self.next(value) for value in states[:, 0].tolist()], np.uint64)[:, None]
        return (states % self.modulus * self.multiplier + self.offset) % self.modulus

    def squared(self) -> Self:
        return type(self)(
            self.multiplier**2 % self.modulus, self.next(self.offset), self.modulus, self.lowest
        )


def _fit_cursor(pairs: Sequence[tuple[int, int]], lowest: int, highest: int) -> _Generator | None:
    """It moves on by one step, or wraps back. Its buffer is taken to begin at the lowest value so far."""
    steps = sorted({new - old for old, new in pairs})
    if len(steps) != 2 or not steps[0] < 0 < steps[1]:
        return None
    modulus = steps[1] - steps[0]
    return _Generator(1, steps[1], modulus, lowest) if highest < lowest + modulus <= WORD_MASK else None


def _fit(pairs: Sequence[tuple[int, int]]) -> _Generator | None:
    """Points on one line modulo m span areas that are multiples of m, so their gcd reveals it."""
    x0, y0 = pairs[-1]
    x1, y1 = pairs[-2]
    modulus = math.gcd(*[(x1 - x0) * (y - y0) - (x - x0) * (y1 - y0) for x, y in pairs[:-2]])
    # Sampling at a stride can leave all values a multiple of `spacing` apart, which scales the areas too.
    spacing = math.gcd(*[x - x0 for x, _ in pairs]) or 1
    modulus //= spacing
    # The areas share further powers of two for long, but such a modulus shows in the size of the values.
    binary = 1 << max(y for _, y in pairs).bit_length()
    generator = _fit_modulo(pairs, modulus, spacing)
    if not generator and modulus and modulus % binary == 0:
        return _fit_modulo(pairs, binary, spacing)
    return generator


def _fit_modulo(pairs: Sequence[tuple[int, int]], modulus: int, spacing: int) -> _Generator | None:
    x0, y0 = pairs[-1]
    if not y0 < modulus <= WORD_MASK:
        return None
    reduced = modulus // math.gcd(modulus, spacing)
    for x, y in pairs:
        run, rise = ((difference * reduced) // modulus for difference in (x - x0, y - y0))
        if math.gcd(run, reduced) == 1:
            multiplier = rise * pow(run, -1, reduced) % reduced
            generator = _Generator(multiplier, (y0 - multiplier * x0) % modulus, modulus)
            return generator if all(generator.next(old) == new for old, new in pairs) else None
    return None


class Modular:
    """Learns x -> (a * x + c) % m for each word, m included. Other words stay as they are.

    >>> modular = Modular(1)
    >>> minstd = [np.uint64([pow(16807, i, 2**31 - 1)]) for i in range(9)]
    >>> for before, after in zip(minstd, minstd[1:]):
    ...     modular.learn(before, after)
    >>> modular.leap(minstd[0], np.int64([10_000])).tolist()
    [[1043618065]]
    """

    def __init__(self, words: int) -> None:
        self._pairs: list[list[tuple[int, int]]] = [[] for _ in range(words)]
        self._misses = [0] * words
        self._ranges = [(WORD_MASK, 0)] * words  # of the values so far
        self._generators: dict[int, tuple[_Generator, Powers]] = {}

    def learn(self, before: Words, after: Words) -> None:
        for word, (old, new) in enumerate(zip(before.tolist(), after.tolist(), strict=True)):
            pairs = self._pairs[word]
            pairs.append((old, new))
            del pairs[:-HISTORY]
            lowest, highest = self._ranges[word]
            self._ranges[word] = min(lowest, old, new), max(highest, old, new)
            if word in self._generators and self._generators[word][0].next(old) == new:
                self._misses[word] = 0
                continue
            self._misses[word] += 1
            if len(pairs) >= NEEDED and (generator := _fit_cursor(pairs, *self._ranges[word]) or _fit(pairs)):
                self._generators[word] = generator, Powers(generator)
            elif self._misses[word] > PATIENCE:
                self._generators.pop(word, None)

    def predict(self, state: Words) -> Words:
        result = state.copy()
        for word, (generator, _) in self._generators.items():
            result[word] = generator.next(int(state[word]))
        return result

    def leap(self, state: Words, distances: Distances) -> Words:
        states = repeated(state, len(distances))
        for word, (_, powers) in self._generators.items():
            states[:, word : word + 1] = powers.leap(state[word : word + 1], distances)
        return states
