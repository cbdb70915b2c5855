"""The crossings ahead of the main VM that nobody is working on."""

import math
from bisect import insort
from collections.abc import Iterator
from typing import NamedTuple

ENDLESS = 1 << 62


class Gap(NamedTuple):
    start: int
    last: int
    period: float  # instructions between crossings, as last seen near it


class Jobs(NamedTuple):
    """Abutting jobs of one length, of which the last may be shorter."""

    start: int
    last: int
    length: int


class Agenda:
    """Jobs start only at whole steps of the predictors, counted from where the agenda began."""

    def __init__(self, index: int, stride: int, period: float) -> None:
        self._origin, self._stride = index, stride
        self._gaps = [Gap(index, ENDLESS, period)]
        self.end = ENDLESS  # where the loop is expected to be left

    def is_step(self, index: int) -> bool:
        return (index - self._origin) % self._stride == 0

    def first(self) -> int:
        return self._gaps[0].start

    def instructions_left(self) -> float:
        if self.end == ENDLESS:
            return math.inf
        return sum(max(0, min(last, self.end) - start) * period for start, last, period in self._gaps)

    def set_period(self, period: float) -> None:
        """For the crossings beyond all that were ever handed out."""
        self._gaps[-1] = self._gaps[-1]._replace(period=period)

    def give_back(self, start: int, last: int, period: float) -> None:
        """What comes before the first whole step stays with the main VM."""
        start += (self._origin - start) % self._stride
        if start < last:
            insort(self._gaps, Gap(start, last, period))

    def keep(self, instructions: float) -> None:
        """Leave about so much of the first gap to the main VM."""
        self._remove(self._gaps[0].start + self._length(instructions))

    def hand_out(self, count: int, instructions: float, horizon: int) -> Iterator[Jobs]:
        """Up to `count` jobs of about this size, the earliest first. None starts beyond `horizon`."""
        while count and (start := self.first()) < (limit := min(self.end, horizon + 1)):
            length, last = self._length(instructions), self._gaps[0].last
            taken = min(count, math.ceil((min(last, limit) - start) / length))
            self._remove(start + taken * length)
            count -= taken
            yield Jobs(start, min(last, start + taken * length), length)

    def _length(self, instructions: float) -> int:
        return self._stride * max(1, math.ceil(instructions / (self._gaps[0].period * self._stride)))

    def _remove(self, up_to: int) -> None:
        if up_to < self._gaps[0].last:
            self._gaps[0] = self._gaps[0]._replace(start=up_to)
        else:
            del self._gaps[0]
