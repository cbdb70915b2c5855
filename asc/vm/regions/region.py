"""What is known about a piece of translated code."""

from collections.abc import Iterable
from typing import NamedTuple


class Region(NamedTuple):
    odds: tuple[tuple[int, float], ...]  # for each branch, the share of its executions that took it
    roots: frozenset[int]
    steps: frozenset[int]
    entries: frozenset[int]
    counted: frozenset[int]  # where it counts crossings
    headers: frozenset[int]
    inlined: frozenset[int]  # the steps of other functions that it has copies of

    @property
    def all_steps(self) -> frozenset[int]:
        return self.steps | self.inlined

    def moved(self, distance: int) -> "Region":
        odds, *places = self
        shifted = (frozenset(pc + distance for pc in pcs) for pcs in places)
        return Region(tuple((pc + distance, share) for pc, share in odds), *shifted)

    def is_blind_to(self, addresses: Iterable[int]) -> bool:
        """Whether it runs through any of them without counting."""
        return not self.counted.issuperset(self.all_steps.intersection(addresses))

    def replaces(self, other: "Region") -> bool:
        return other.steps <= self.steps and other.roots <= self.entries
