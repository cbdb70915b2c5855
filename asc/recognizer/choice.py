"""Chooses how to divide a loop's iterations, by how the divisions did in earnest. A rehearsal can mislead."""

from asc.speculation.findings import Objection
from asc.speculation.messages import Division

MISPREDICTED_PLANS = 2  # before another division is looked for; the first may only have met a loop's start
MOST_DIVISIONS = 3
GOOD_GAIN = 0.3  # a plan that did so well has ended because the program moved on, not for its division


class Choice:
    def __init__(self) -> None:
        self.shunned: set[Division] = set()
        self.is_open = True
        self._gains: dict[Division, float] = {}
        self._mispredicted = 0

    @property
    def is_searching(self) -> bool:
        return self.is_open and bool(self.shunned)

    def note_objection(self, division: Division, objection: Objection, gain: float) -> None:
        """`gain` is the time that the plan saved for each second that it ran."""
        self._gains[division] = gain
        if gain >= GOOD_GAIN:
            return
        self._mispredicted += objection == Objection.MISPREDICTED
        if self.is_open and self._mispredicted >= MISPREDICTED_PLANS:
            self.shunned.add(division)
        if len(self.shunned) >= MOST_DIVISIONS:
            self.settle()

    def settle(self) -> None:
        """Nothing new was found: go back to the best."""
        if self.is_searching:
            self.is_open = False
            self.shunned.remove(max(self.shunned, key=self._gains.__getitem__))
