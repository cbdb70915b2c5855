"""The trial of a loop: learn to predict it, then skip whole stretches of it, or else their costly parts."""

from collections.abc import Callable

from asc.recognizer.lessons import course_length
from asc.recognizer.outline import Loop
from asc.recognizer.trial import TRIAL_SECONDS, Trial
from asc.speculation.messages import Division, Route
from asc.speculation.plan import Plan
from asc.vm.layout import SP

SLOW_STRETCH_INSTRUCTIONS = 1 << 22  # each further step of a trial would cost more than a wrong verdict
STREAK = 2  # right votes running, after which a place counts as foreseen
QUICK_LESSONS = 6  # transitions in which counters and linear congruences show
COURSE_INSTRUCTIONS = 1 << 31  # about half a second, for which a long course may keep the workers idle
DIVISIONS = 4  # how far down the loops and calls of an iteration a search for segments goes


class LoopTrial(Trial):
    def _search(self) -> Plan | None:
        head, loop, _ = self._candidate
        assert loop
        self._walker.set_route(Route(head, self._state.x[SP], loop.exits))
        self._find_places()
        self._learn(QUICK_LESSONS, self._lessons.unforeseen)
        if (plan := self._propose(loop)) or not (self._may_study and self._study()):
            return plan
        self._deadline = self._follower.overhead() + TRIAL_SECONDS
        return self._propose(loop)

    def _propose(self, loop: Loop) -> Plan | None:
        """A stream's buffer is flushed now and then, which would spoil whole stretches."""
        if self._cursors:
            return self._divide(loop.parts) or self._keep_whole()
        return self._keep_whole() or self._divide(loop.parts)

    def _keep_whole(self) -> Plan | None:
        if not self._is_complete or self._set_segments(()) in self._shunned:
            return None
        is_plausible = self._is_slow() and not self._makes_system_calls  # and too slow for a rehearsal
        if not self._unforeseen and (is_plausible or self._rehearse(scout=False)):
            return self._plan(scout=False)
        # A step of warming up mends a word that only the iteration before decides, such as its f(x).
        if not self._is_slow() and self._rehearse(scout=False, lead=self._stride):
            return self._plan(scout=False, lead=self._stride)
        return None

    def _study(self) -> bool:
        """True if the predictors have learnt a generator that they could not foresee."""
        words = len(self._lessons.generators(STREAK))
        lessons = course_length(words)
        if not lessons or lessons * self._period * self._stride > COURSE_INSTRUCTIONS:
            return False
        self.has_studied = True
        self._learn(lessons, self._lessons.generators)
        return len(self._lessons.generators(STREAK)) < words

    def _learn(self, lessons: int, pending: Callable[[int], list[int]]) -> None:
        """Watch up to so many steps, until no place is `pending` for want of a streak of right votes."""
        for _ in range(lessons):
            if not pending(1 if self._is_slow() else STREAK):
                break
            before = self._places.observe(self._words)
            self._measure(self._stride)
            self._teach(before, self._places.observe(self._words))

    def _divide(self, parts: Division) -> Plan | None:
        """Look for loops and calls within an iteration that do not need what cannot be foreseen."""
        for _ in range(DIVISIONS):
            if not self._set_segments(tuple(self._costly(parts))):
                return None
            if self._rehearse(scout=False):
                return self._plan(scout=False)
            hits = dict(zip(self._walker.route.segments, self._walker.tallies, strict=True))
            if plan := self._scout():
                return plan
            parts = tuple(
                inner
                for part, tally in hits.items()
                for inner in ((part,) if 2 * tally.skipped > tally.recorded else self._outline.parts_of(part))
            )
            if parts == tuple(hits):
                return None
        return None

    def _is_slow(self) -> bool:
        return self._period >= SLOW_STRETCH_INSTRUCTIONS

    def _measure(self, crossings: int) -> float:
        self._period = self._follow(crossings).executed / crossings
        return self._period
