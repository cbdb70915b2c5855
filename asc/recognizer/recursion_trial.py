"""The trial of a recursion: workers scout through it, and skip the work in its calls, or the calls."""

from dataclasses import replace

from asc.recognizer.depth import CALL_INSTRUCTIONS, climb, mean_period, patience_above
from asc.recognizer.laboratory import Rejected
from asc.recognizer.trial import Trial
from asc.speculation.findings import Objection
from asc.speculation.messages import Segment
from asc.speculation.plan import Plan

LEAST_NODE_INSTRUCTIONS = 2000  # in each call of a recursion, for its own work to be worth sharing
CALL_SHRINKAGE = 32  # a recursion whose calls have become so many times shorter needs another depth
REHEARSED_CALLS = 4  # of a recursion, some of whose calls end at once


class RecursionTrial(Trial):
    def run(self) -> Plan:
        self._go_to_head()
        return self._try_nodes() or self._try_calls() or self._give_up()

    def _try_nodes(self) -> Plan | None:
        """A recursion may be mere glue, around costly work in each call."""
        self._adopt(mean_period(self._follower, patience_above(0)))
        if self._period < LEAST_NODE_INSTRUCTIONS:
            return None
        if not (parts := self._outline.parts_beside_recursion(self._candidate.head)):
            return None
        self._take_snapshot(2 * REHEARSED_CALLS)
        if plan := self._scout(self._costly(parts)):
            return plan
        self._go_to_head()
        return None

    def _try_calls(self) -> Plan | None:
        """Skip whole calls, at one depth."""
        self._adopt(climb(self._follower, self._candidate.head))
        if not self._is_worth_an_entry(self._period):
            raise Rejected(Objection.SHORT_CALLS)
        self._take_snapshot(REHEARSED_CALLS)
        plan = self._scout((Segment(self._candidate.head),))
        least_period = min(self._period, CALL_INSTRUCTIONS) / CALL_SHRINKAGE
        return plan and replace(plan, stride=1, least_period=least_period)

    def _adopt(self, period: float | None) -> None:
        if not period:
            raise Rejected(Objection.TOO_SELDOM)
        self._set_period(period)

    def _take_snapshot(self, least_stride: int) -> None:
        self._route, self._stride = self._follower.walker.route, max(self._stride, least_stride)
        self._registers = self._laboratory.take_snapshot()
