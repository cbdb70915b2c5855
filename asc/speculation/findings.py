"""What a run learnt about each loop that it tried."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum


class Objection(StrEnum):
    """Why a loop was turned down or given up, as a user is told."""

    DEPENDENT = "each iteration needs results of those before it"
    CONFLICT = "its iterations use memory that others write, or write where it was not foreseen"
    SCATTERED = "it writes to addresses that cannot be foreseen"
    MISPREDICTED = "the predictions did not come true"
    SHORT_RUNS = "its runs are too short to share out"
    SHORT_CALLS = "its calls are too short"
    ENDS_TOO_SOON = "it ends too soon"
    TOO_SELDOM = "it comes round too seldom"
    INTERRUPTED = "it makes system calls, or ends sooner than its counter says"
    SYSTEM_CALL = "it makes system calls amid its costly parts"
    TOO_MUCH_DATA = "it writes results faster than they could be sent between cores"
    COSTLY_TRACKING = "it reads and writes so much memory that keeping track would cost more than it gains"
    COSTLY_DATA = "moving its data cost more than skipping saved"
    UNPROFITABLE = "sharing it out cost more than it saved"
    FRUITLESS = "the workers' time bought too little"
    BUSY_CORES = "the other cores were busy"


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
    segments: tuple[int, ...] = ()  # where the costly parts of an iteration start, if only they are skipped
    shares: dict[str, float] = field(default_factory=dict)  # each predictor's part of the vote
    objection: Objection | None = None  # why it was last turned down or given up
    culprits: Counter[int] = field(default_factory=Counter)  # places that were not foreseen, and how often

    def add(self, executed: int, skipped: int, culprits: Iterable[int]) -> None:
        self.executed += executed
        self.skipped += skipped
        if culprits:
            self.culprits.update(set(culprits))
