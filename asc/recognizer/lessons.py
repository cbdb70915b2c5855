"""Teaches the predictors a loop's live, changing words, and keeps track of which they cannot foresee."""

import numpy as np

from asc.options import Options
from asc.speculation.plan import Places
from predictors.bits import WORD_BITS
from predictors.ensemble import Ensemble
from predictors.fitting import is_double
from predictors.protocol import Words

GENERATOR_BITS = 10  # a word in which fewer change at each step is a count or an index, not a generator
MOST_GENERATOR_WORDS = 4  # as in xoshiro256
SPARE_LESSONS = 16  # for a predictor to check its fit and win the vote


class Lessons:
    def __init__(self, places: Places, options: Options) -> None:
        self._places, self.count = places, 0
        self.ensemble = Ensemble(options.factories, len(places.indices), options.multiplicative)
        self._streaks = np.zeros(len(places.indices), np.int64)  # lessons for which each has been foreseen
        self._is_random = np.zeros(len(places.indices), np.bool_)

    def teach(self, before: Words, after: Words) -> None:
        self.count += 1
        self._streaks = (self._streaks + 1) * self.ensemble.learn(before, after)
        self._is_random |= np.fromiter(map(_looks_random, before.tolist(), after.tolist()), np.bool_)

    def unforeseen(self, streak: int = 1) -> list[int]:
        """The places that the vote got wrong in any of so many last lessons."""
        places: list[int] = self._places.indices[self._streaks < streak].tolist()
        return places

    def generators(self, streak: int) -> list[int]:
        """Those of them that look like a random generator's state."""
        places: list[int] = self._places.indices[self._is_random & (self._streaks < streak)].tolist()
        return places


def _looks_random(old: int, new: int) -> bool:
    return (old ^ new).bit_count() >= GENERATOR_BITS and not (is_double(old) and is_double(new))


def course_length(words: int) -> int:
    """The lessons for a generator among so many random words: one a bit. None if they are mere data."""
    if not 0 < words <= 2 * MOST_GENERATOR_WORDS:
        return 0
    return WORD_BITS * min(words, MOST_GENERATOR_WORDS) + SPARE_LESSONS
