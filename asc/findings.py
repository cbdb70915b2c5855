"""What a run learnt about each loop that it tried."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class Finding:
    head: int  # the loop's header, or a recursive function's entry
    is_recursion: bool = False
    body: frozenset[int] = field(default=frozenset(), repr=False)  # the addresses of the loop's instructions
    recognized: bool = False
    is_in_place: bool = False  # it was tried in place, and not for entries
    executed: int = 0  # instructions, while it was being speculated on
    skipped: int = 0
    places: tuple[int, ...] = ()  # its live, changing words
    unforeseen: tuple[int, ...] = ()  # those that the predictors got wrong in their last lesson
    registers: tuple[int, ...] = field(default=(), repr=False)  # x0-x31 at a crossing, to find its locals
    segments: tuple[int, ...] = ()  # where the costly parts of an iteration start, if only they are skipped
    scouted: bool = False
    shares: dict[str, float] = field(default_factory=dict)  # each predictor's part of the vote
    objection: str | None = None  # why it was last turned down or given up
    culprits: Counter[int] = field(default_factory=Counter)  # places that were not foreseen, and how often

    def add(self, executed: int, skipped: int, culprits: Iterable[int]) -> None:
        self.executed += executed
        self.skipped += skipped
        if culprits:
            self.culprits.update(set(culprits))
