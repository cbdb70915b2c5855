"""The trial of a loop: learn to predict it, then skip whole stretches of it, or else their costly parts."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from itertools import pairwise

import numpy as np

from asc.execution.clock import LESSON_SECONDS
from asc.kernels.entries.formats import MOST_SEGMENTS
from asc.options import SCOUT
from asc.recognizer.laboratory import Rejected
from asc.recognizer.lessons import Lessons, course_length
from asc.recognizer.outline import Loop
from asc.recognizer.survey import LONG_PERIOD_INSTRUCTIONS
from asc.recognizer.trial import INTERPRETED_INSTRUCTIONS, LEAST_COVER, Trial, affordable_bytes
from asc.speculation.entry import address_of
from asc.speculation.experiments import Dependences, Observation, Probe
from asc.speculation.findings import Objection
from asc.speculation.messages import Division, Job, Route
from asc.speculation.plan import Places, Plan
from asc.speculation.slicing import Slicing
from asc.vm import layout

MOST_PLACES = 64  # that the predictors take
MOST_CARRIED_PLACES = 1 << 13  # with more, an iteration works on the whole result of the one before
MOST_SCRATCH_BYTES = 16 << 20  # that an iteration may write again and again
PROBED_STEPS = 3
SLOW_STEP_INSTRUCTIONS = 1 << 22  # each further step of a trial would cost more than a wrong verdict
STREAK = 2  # right votes running, after which a place counts as foreseen
QUICK_LESSONS = 8  # transitions in which counters and linear congruences show
DIVISIONS = 4  # how far down the loops and calls of an iteration a search for segments goes
SAMPLED_INSTRUCTIONS = 1 << 21  # of each long segment, in a rehearsal
SLICED_STEPS, SLICED_INSTRUCTIONS = 24, 1 << 23  # in which to look for the call that updates a generator
SLICED_BYTES = 1 << 16  # that such a loop writes, at most
LEAST_TERM_INSTRUCTIONS = 24  # for each logged term, or adding them up would take as long as computing them


class LoopTrial(Trial):
    _places: Places
    _unforeseen: list[int]

    def run(self) -> Plan:
        if self._candidate.has_short_runs:
            raise Rejected(Objection.SHORT_RUNS)
        if self._period < LONG_PERIOD_INSTRUCTIONS:
            return self._try_iterations()
        try:
            return self._try_within_an_iteration()
        except Rejected as rejection:
            is_affordable = 2 * QUICK_LESSONS * self._candidate.period < self._limits.affordable_instructions
            is_hopeless = len(self._culprits) > MOST_PLACES or rejection.objection is Objection.ENDS_TOO_SOON
            is_wanted = self._candidate.has_come_round and not self._limits.least_iterations
            if is_hopeless or not (is_affordable and is_wanted):
                raise
        self._period, self._longest_segment = self._candidate.period, math.inf
        return self._try_iterations()

    def _take_snapshot(self) -> None:
        self._registers = self._laboratory.take_snapshot()
        self._route = Route(self._loop.header, self._state.x[layout.SP], self._loop.exits)

    def _try_within_an_iteration(self) -> Plan:
        """Long iterations are not waited for. The inner loops in which the guest was seen are the segments.

        A scout leaves out the rest of the present one, and the rehearsal runs only the start of later ones.
        """
        if not (inner := self._candidate.inner):
            raise Rejected(Objection.TOO_SELDOM)
        self._take_snapshot()
        self._period, self._longest_segment = (
            max(inner.values()) + 4 * SAMPLED_INSTRUCTIONS,
            SAMPLED_INSTRUCTIONS,
        )
        if wanted := self._limits.least_iterations:
            route = self._route._replace(segments=tuple(inner)[:MOST_SEGMENTS])
            if len(self._laboratory.run(Observation(route, self._job(0, wanted), ()))) < wanted:
                raise Rejected(Objection.ENDS_TOO_SOON)
        segments = self._costly(tuple(inner))
        self._route = self._route._replace(guarded=layout.WORD_MASK)
        if not (plan := self._scout(segments)) and (laxer := self._route.without_guards_on(self._culprits)):
            self._route = laxer
            plan = self._scout(segments)
        plan = plan or self._give_up()
        return replace(plan, period=self._candidate.period, starts_anywhere=True)

    def _try_iterations(self) -> Plan:
        self._go_to_head()
        self._take_snapshot()
        self._set_period(self._period)
        self._examine(self._probe())
        if plan := self._propose():
            return plan
        if self._found.cover < LEAST_COVER and not self._unforeseen:
            raise Rejected(Objection.SYSTEM_CALL)
        return (self._study() and self._propose()) or (self._slice() and self._propose()) or self._give_up()

    def _probe(self) -> Dependences:
        """Short steps are interpreted first, which shows their length and spares most loops a translation."""
        is_interpreted = self._period < INTERPRETED_INSTRUCTIONS and not self._route.logged
        for _ in range(3):
            stride, job = self._stride, self._job(0, PROBED_STEPS - self._is_slow)
            found = self._laboratory.run(Probe(self._route, job, self._limits.likely_stops, is_interpreted))
            self._set_period(max(1.0, found.period))
            is_exact = not is_interpreted or max(found.carried, default=0) < layout.STATE_WORDS
            if is_exact and (stride <= 2 * self._stride <= 4 * stride or (found.is_final and stride == 1)):
                break
            is_interpreted &= is_exact  # only translated code tells a counter in memory from an input
        self._stride = stride
        if found.steps < 2:
            raise Rejected(Objection.ENDS_TOO_SOON if found.is_final else Objection.TOO_SELDOM)
        return found

    def _examine(self, found: Dependences) -> None:
        """Have the predictors learn the words that one step passes to the next."""
        self._found, self._route = found, self._route._replace(written_pages=found.written_pages)
        self._sums, length = found.sums, self._period * self._stride
        if len(found.carried) > MOST_CARRIED_PLACES:
            self._give_up()
        if found.scratch_bytes > MOST_SCRATCH_BYTES or (
            found.output_bytes > affordable_bytes(length) and not self._route.logged
        ):
            raise Rejected(Objection.TOO_MUCH_DATA)
        suspects = (place for place in self._suspects if not self._is_logged(place))
        masks = dict.fromkeys(suspects, layout.WORD_MASK) | found.carried
        if generator := self._route.generator:
            scouted = {*generator.places, *generator.counters}
            masks = {place: mask for place, mask in masks.items() if place not in scouted}
        self._is_complete = len(masks) <= MOST_PLACES
        indices = sorted(place for place in masks if self._is_complete or place < layout.REGISTERS)
        self._finding.places = tuple(indices)
        if self.has_studied and self._is_complete:
            known = self._places.indices.tolist()
            if set(known).issuperset(indices):  # a long course of lessons is not thrown away
                self._places = self._places._replace(
                    masks=np.array([masks.get(at, 0) for at in known], np.uint64)
                )
                self._unforeseen = [place for place in self._unforeseen if place in masks]
                self._culprits = tuple(self._unforeseen)
                return
        self._places = Places(np.array(indices, np.int64), np.array([masks[at] for at in indices], np.uint64))
        self._lessons = Lessons(self._places, self._options)
        self.ensemble = self._lessons.ensemble
        self._learn(QUICK_LESSONS - 3 * self._is_slow, self._lessons.unforeseen)

    def _learn(self, lessons: int, pending: Callable[[int], list[int]]) -> None:
        """Teach up to so many steps, until no place is `pending` for want of a streak of right votes."""
        is_interpreted = lessons * self._stride * self._period < 2 * INTERPRETED_INSTRUCTIONS
        places, taught = tuple(self._places.indices.tolist()), self._lessons.count
        rows = self._laboratory.run(
            Observation(self._route, self._job(0, (taught + lessons) * bool(places)), places, is_interpreted)
        )
        if not rows:
            raise Rejected(Objection.ENDS_TOO_SOON)
        states = np.array(rows, np.uint64)
        self._origin = states[0]
        for before, after in pairwise(
            states[taught:] & self._places.masks
        ):  # a repeat would be known by heart
            if not pending(1 if self._is_slow else STREAK):
                break
            self._lessons.teach(before, after)
            self._follower.clock.count(LESSON_SECONDS)
        self._unforeseen = self._lessons.unforeseen()
        self._culprits = tuple(self._unforeseen)

    def _study(self) -> bool:
        """True if the predictors have learnt a generator that they could not foresee."""
        words = len(self._lessons.generators(STREAK))
        lessons = course_length(words) * self._limits.may_study
        if not lessons or lessons * self._period * self._stride > self._limits.affordable_instructions:
            return False
        self.has_studied = True
        self._learn(lessons, self._lessons.generators)
        return len(self._lessons.generators(STREAK)) < words

    def _slice(self) -> bool:
        """True if a scout can move on what the predictors cannot, by repeating one call."""
        unforeseen = frozenset(self._unforeseen if self._is_complete else self._found.carried)
        steps = min(SLICED_STEPS, int(SLICED_INSTRUCTIONS / (self._period * self._stride)))
        if SCOUT not in self._options.predictors or steps < PROBED_STEPS or not self._limits.may_study:
            return False
        if max(unforeseen, default=0) < layout.STATE_WORDS or self._found.scratch_bytes > SLICED_BYTES:
            return False
        self.has_studied = True
        if generator := self._laboratory.run(Slicing(self._route, self._job(0, steps), unforeseen)):
            self._route = self._route._replace(generator=generator)
            self._examine(self._found)
        return generator is not None

    def _propose(self) -> Plan | None:
        """Whole stretches cost least, unless a stream's buffer is flushed now and then, or a log is long."""
        logging = copy(self)
        if self._suspects:  # a sum whose terms are often zero can pass for a constant in a few lessons
            whole = logging._log_sums() or self._keep_whole() or self._lead_whole()
        else:
            whole = self._keep_whole() or logging._log_sums() or self._lead_whole()
        if self._found.cover < LEAST_COVER:  # a call that makes system calls may hold a loop that makes none
            return self._divide(self._loop.parts) or self._divide(tuple(self._candidate.inner))
        if not whole:
            return self._divide(self._loop.parts)
        found = logging._found if whole.route.logged else self._found
        if found.has_cursor or found.output_bytes > affordable_bytes(self._period * self._stride):
            return self._divide(self._loop.parts) or whole
        return whole

    def _keep_whole(self) -> Plan | None:
        return self._plan(()) if self._may_be_whole and not self._unforeseen else None

    def _lead_whole(self) -> Plan | None:
        """A step of warming up mends a word that only the iteration before decides, such as its f(x)."""
        if (
            self._may_be_whole
            and not self._is_slow
            and self._pays(self._rehearse((), 3, self._guess(lead=1)), ())
        ):
            return replace(self._plan(()), lead=self._stride)
        return None

    def _divide(self, parts: Division) -> Plan | None:
        """Look for loops and calls within an iteration that do not need what cannot be foreseen."""
        for _ in range(DIVISIONS):
            if not (segments := self._costly(parts)):
                return None
            verdict = self._rehearse(segments, 2, self._guess(lead=0))
            if segments not in self._limits.shunned and self._pays(verdict, segments):
                return self._plan(segments)
            if plan := self._scout(segments):
                return plan
            hit = {
                start for start, tally in verdict.tallies.items() if 2 * tally.skipped > tally.instructions
            }
            parts = tuple(
                inner
                for part in segments
                for inner in ((part,) if part.start in hit else self._outline.parts_of(part))
            )
            if parts == segments:
                return None
        return None

    def _log_sums(self) -> Plan | None:
        """What cannot be foreseen may be floating-point sums, whose terms a worker can log."""
        carried, body = self._found.carried, self._outline.steps(self._loop.body)
        updated = (step.destination for step in body if step.destination in step.sources)
        floats = {*carried, *self._suspects, *updated}.intersection(
            range(layout.FLOAT_REGISTERS, layout.REGISTERS)
        )
        logged = sum(1 << place for place in floats)
        logged |= layout.LOGS_MEMORY * (max(carried, default=0) >= layout.STATE_WORDS)
        if not logged or self._found.cover < LEAST_COVER:
            return None
        self._route = self._route._replace(logged=logged)
        found = self._probe()
        if len(found.carried) >= len(carried) and floats.isdisjoint(self._suspects):
            return None
        if found.output_bytes * LEAST_TERM_INSTRUCTIONS > layout.TERM_BYTES * self._period * self._stride:
            return None
        self._examine(found)
        return self._keep_whole() or self._lead_whole()

    def _is_logged(self, place: int) -> bool:
        bit = 1 << place if place < layout.REGISTERS else layout.LOGS_MEMORY
        return bool(self._route.logged & bit)

    def _guess(self, lead: int) -> Job:
        """From the predicted state one step after the snapshot."""
        assert self.ensemble
        places = self._places
        forecast = self.ensemble.forecast(self._origin & places.masks, [1])
        self._follower.clock.count(LESSON_SECONDS)
        values = forecast.states & places.masks | self._origin & ~places.masks
        job = self._job(1 + lead, 2 + lead)
        job = job._replace(origin=self._stride, lag=self._stride)
        return job._replace(places=places.indices.tobytes(), values=values.tobytes())

    def _plan(self, segments: Division) -> Plan:
        route = self._planned_route(segments)
        return Plan(route, self._stride, self._period, self._places, self.ensemble)

    @property
    def _suspects(self) -> list[int]:
        """The places that earlier trials and plans could not foresee. A probe may miss their rare changes."""
        return [place for place, _ in self._finding.culprits.most_common(8) if _is_state(place)]

    @property
    def _loop(self) -> Loop:
        assert self._candidate.loop
        return self._candidate.loop

    @property
    def _may_be_whole(self) -> bool:
        return self._is_complete and self._found.cover >= LEAST_COVER and () not in self._limits.shunned

    @property
    def _is_slow(self) -> bool:
        return self._period >= SLOW_STEP_INSTRUCTIONS


def _is_state(place: int) -> bool:
    return place < layout.REGISTERS or address_of(place) >= 0
