"""The trial of a recursion: workers scout through it, and skip the work in its calls, or the calls."""

from dataclasses import replace

from asc.findings import Objection
from asc.recognizer.depth import CALL_INSTRUCTIONS, climb, mean_period, patience_above
from asc.recognizer.trial import Rejected, Trial
from asc.speculation.messages import Segment
from asc.speculation.plan import Plan

LEAST_NODE_INSTRUCTIONS = 2000  # in each call of a recursion, for its own work to be worth sharing
CALL_SHRINKAGE = 32  # a recursion whose calls have become so many times shorter needs another depth
REHEARSED_CALLS = 4  # of a recursion, some of whose calls end at once


class RecursionTrial(Trial):
    def _search(self) -> Plan | None:
        return self._try_nodes() or self._try_calls()

    def _try_nodes(self) -> Plan | None:
        """A recursion may be mere glue, around costly work in each call."""
        if not (parts := self._outline.parts_beside_recursion(self._candidate.head)):
            return None
        if self._adopt(mean_period(self._follower, patience_above(0))) < LEAST_NODE_INSTRUCTIONS:
            return None
        self._find_places()
        self._stride = max(self._stride, 2 * REHEARSED_CALLS)
        return self._scout() if self._set_segments(tuple(self._costly(parts))) else None

    def _try_calls(self) -> Plan | None:
        """Skip whole calls, at one depth."""
        period = self._adopt(climb(self._follower, self._candidate.head))
        if not self._is_worth_an_entry(period):
            raise Rejected(Objection.SHORT_CALLS)
        self._find_places()
        self._set_segments((Segment(self._candidate.head),))
        self._stride = max(self._stride, REHEARSED_CALLS)
        plan = self._scout()
        least_period = min(period, CALL_INSTRUCTIONS) / CALL_SHRINKAGE
        return plan and replace(plan, stride=1, least_period=least_period)

    def _adopt(self, period: float | None) -> float:
        if not period:
            raise Rejected(Objection.TOO_SELDOM)
        self._period, self._patience = period, max(self._patience, patience_above(period))
        return period
