"""The table of plans. The kernels speculate on every run of each loop in it, and keep its accounts."""

from array import array
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from asc.inplace.context import Context, put_list
from asc.inplace.shape import ExitTest
from asc.kernels.inplace import formats as p

NANOSECOND = 1e-9


class Accounts(NamedTuple):
    """In the order of their words in a plan."""

    runs: int
    jobs: int
    hits: int
    executed: int
    skipped: int
    nanoseconds: int
    alone_instructions: int  # those of the executed that the main VM timed, with no worker's help
    alone_nanoseconds: int
    obstacles: Sequence[int]

    @property
    def seconds(self) -> float:
        return self.nanoseconds * NANOSECOND

    @property
    def instructions(self) -> int:
        return self.executed + self.skipped


class SweepPlan:
    """One record of the table. It begins as a request to sample the loop's crossings."""

    def __init__(self, head: int, words: memoryview) -> None:
        self.head, self.words = head, words
        words[:] = array("Q", bytes(8 * p.PLAN_WORDS))
        words[p.PLAN_HEAD] = head
        self.stop_after(0)

    def stop_after(self, crossings: int) -> None:
        self.words[p.PLAN_COUNTDOWN] = crossings + 1

    def describe(self, test: ExitTest, counters: Sequence[int]) -> None:
        """From now on the kernels run the loop."""
        words = self.words
        words[p.PLAN_AUDIT_RUNS], words[p.PLAN_STEP], words[p.PLAN_RATIO] = 1, 1, p.RATIO_UNIT * 7 // 8
        words[p.PLAN_LEFT], words[p.PLAN_RIGHT], words[p.PLAN_IS_INCLUSIVE] = test[1:]
        put_list(words, p.PLAN_COUNTERS, counters)
        self.stop_after(0)

    def combine(self, reductions: Mapping[int, int], exits: Sequence[int]) -> None:
        """These registers need no prediction, as long as a job does not run past `exits`."""
        listed = [register | kind << 8 for register, kind in reductions.items()]
        put_list(self.words, p.PLAN_REDUCTIONS, listed)
        put_list(self.words, p.PLAN_EXITS, exits)

    def accounts(self) -> Accounts:
        """All that has happened since they were cleared."""
        numbers = self.words[p.PLAN_RUNS : p.PLAN_COUNTERS].tolist()
        return Accounts._make((*numbers[: -p.OBSTACLES], numbers[-p.OBSTACLES :]))

    def clear_accounts(self) -> None:
        self.words[p.PLAN_RUNS : p.PLAN_COUNTERS] = array("Q", bytes(8 * (p.PLAN_COUNTERS - p.PLAN_RUNS)))


class PlanTable(dict[int, SweepPlan]):
    """By head. The kernels see the records of the first PLAN_COUNT, in this order."""

    def __init__(self, context: Context) -> None:
        self._words = context.words

    @property
    def is_full(self) -> bool:
        return len(self) == p.MOST_PLANS

    def add(self, head: int) -> SweepPlan:
        plan = self[head] = SweepPlan(head, self._record(len(self)))
        self._words[p.PLAN_COUNT] = len(self)
        return plan

    def remove(self, head: int) -> None:
        del self[head]
        for index, plan in enumerate(self.values()):
            record = self._record(index)
            record[:], plan.words = plan.words, record
        self._words[p.PLAN_COUNT] = len(self)

    def forget_private_pages(self) -> None:
        """The plans that need some will ask for them again."""
        if self._words[p.PRIVATE_PAGES]:
            self._words[p.PRIVATE_PAGES] = 0
            self._words[p.PRIVATE] += 1

    def _record(self, index: int) -> memoryview:
        return self._words[p.PLANS // 8 + index * p.PLAN_WORDS :][: p.PLAN_WORDS]
