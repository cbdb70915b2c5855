"""Tries one candidate on the running guest: probes what its iterations share, and rehearses a speculation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator
from itertools import pairwise
from typing import NoReturn

import numpy as np

from asc.cache import formats as f
from asc.cache.entry import Batch, Entry, address_of
from asc.clock import LESSON_SECONDS
from asc.findings import Finding, Objection
from asc.options import SCOUT, Options
from asc.recognizer.lessons import Lessons
from asc.recognizer.outline import Outline
from asc.recognizer.probes import Probes
from asc.recognizer.survey import Candidate
from asc.speculation.follower import Follower, Leg, Outcome
from asc.speculation.messages import Division, Job, Route, Segment
from asc.speculation.plan import Places, Plan
from asc.speculation.speculator import Speculator
from asc.vm import layout
from asc.vm.layout import PAGE
from asc.vm.machine import PATIENCE_INSTRUCTIONS
from predictors.ensemble import Ensemble
from predictors.protocol import Words

STRETCH_INSTRUCTIONS = 100_000  # one step of the predictors: enough to meet an iteration's rarer paths
PROBE_INSTRUCTIONS = 1 << 26  # a tracked run on the main VM is cut after this many
REHEARSAL_SECONDS = 0.02  # and a rehearsal, which is all overhead, after this long
TRIAL_SECONDS = 0.06  # of overhead, past which a trial starts nothing new
MOST_PLACES = 64  # that the predictors take
MOST_CARRIED_PLACES = 2048  # with more, an iteration works on the whole result of the one before
INSTRUCTIONS_PER_BYTE = 20  # a result costs this much to record, send, apply and pass on to the replicas
LEAST_OUTPUT_BYTES = 1 << 10  # so little may be no result at all, but stack that a rare path touches
MOST_PROBE_BYTES = 1 << 18  # of scratch memory, which a longer stretch pays for only once
LEAST_COVER = 0.6  # of a rehearsed stretch, which its entries must skip
LEAST_SEGMENT_SHARE = 0.1  # of the stretch; a smaller part stays glue
LEAST_HOT_SHARE = 0.005  # of a probe; if more was interpreted, some of its code may be due for translation
ENTRY_SECONDS = 4e-7  # to send, check and apply one; a segment that runs in less stays glue
FASTEST_RATE = 1e10  # instructions a second
TIMING_INSTRUCTIONS = 1 << 22  # a run long enough to show the main VM's speed


class Rejected(Exception):
    def __init__(self, objection: Objection) -> None:
        self.objection = objection


class Trial(ABC):
    def __init__(
        self, candidate: Candidate, follower: Follower, outline: Outline, options: Options, finding: Finding
    ) -> None:
        self._candidate, self._follower, self._outline = candidate, follower, outline
        self._options, self._finding = options, finding
        self._walker, self._state = follower.walker, follower.guest.state
        self._words = np.asarray(self._state.arena.words)
        self._period, self._stride = candidate.period, 1
        self.has_studied = self._is_timed = False
        self._unforeseen: list[int] = []  # the places that the last vote got wrong
        self.ensemble: Ensemble | None = None

    def run(self, patience: int, may_study: bool, shunned: Container[Division]) -> Plan:
        """Ends at a crossing, unless it raises Rejected. `patience` is how long to wait for one.

        If it takes a generator to be at work and `may_study`, it gives the predictors a long course on that.
        It does not offer the `shunned` divisions, whose rehearsals have proved misleading.
        """
        self._patience, self._may_study, self._shunned = patience, may_study, shunned
        self._deadline = self._follower.overhead() + TRIAL_SECONDS
        self._walker.set_route(Route(self._candidate.head))
        self._follow(0)
        return self._search() or self._give_up()

    @abstractmethod
    def _search(self) -> Plan | None:
        """From a crossing of the head, at any depth."""

    def _find_places(self) -> None:
        """Find the words that one stretch writes and the next reads."""
        probes, history = self._probe_twice()
        if probes.carried_memory and self._interpreted_share > 0.5:
            self._translate()
            probes, history = self._probe_twice()
        suspects = {place for place, _ in self._finding.culprits.most_common(8) if _is_state(place)}
        carried = probes.read & probes.written
        if len(carried) > MOST_CARRIED_PLACES:
            self._unforeseen = [max(carried)]
            self._give_up()
        indices, masks = probes.places(suspects)
        self._is_complete = len(indices) <= MOST_PLACES
        self._cursors = probes.cursors(self._words)
        kept = self._is_complete | (indices < layout.REGISTERS)
        self._places = Places(indices[kept], masks[kept])
        self._finding.registers = tuple(self._words[: layout.FLOAT_REGISTERS].tolist())
        self._finding.places = tuple(self._places.indices.tolist())
        pages = {address_of(place) // PAGE for place in probes.written if place >= layout.STATE_WORDS}
        self._walker.set_route(self._walker.route._replace(written_pages=tuple(pages)))
        self._lessons = Lessons(self._places, self._options)
        self.ensemble = self._lessons.ensemble
        if max(self._finding.places, default=0) < layout.STATE_WORDS:  # then the probes were lessons too
            for before, after in pairwise(map(self._places.observe, history)):
                self._teach(before, after)

    def _probe_twice(self) -> tuple[Probes, list[Words]]:
        """Also gives the registers at the last crossings that lie a step apart."""
        start = self._registers()
        first, was_whole = self._probe(), self._stride == 1 and self._period >= STRETCH_INSTRUCTIONS
        middle, patience = self._registers(), self._state.arena.words[layout.PATIENCE]
        probes, end = Probes(first, self._probe()), self._registers()
        interpreted = (patience - self._state.arena.words[layout.PATIENCE]) % PATIENCE_INSTRUCTIONS
        self._interpreted_share = interpreted / probes.length
        if probes.output_bytes > _affordable_bytes(probes.length, 1):
            raise Rejected(Objection.TOO_MUCH_DATA)
        length = round(self._period * self._stride)
        self._makes_system_calls = probes.length < LEAST_COVER * min(length, PROBE_INSTRUCTIONS)
        if probes.length < length:
            probes.note_change(middle, end)
        return probes, [start, middle, end] if was_whole else [middle, end]

    def _registers(self) -> Words:
        return self._words[: layout.STATE_WORDS].copy()

    def _translate(self) -> None:
        """Only translated code tells a counter in memory from an input, so run until the loop is hot."""
        began = self._follower.overhead()
        self._follower.record(PATIENCE_INSTRUCTIONS, self._state.arena.words[layout.PATIENCE] + 1)
        self._follow(0)
        self._deadline += self._follower.overhead() - began

    def _probe(self) -> Entry:
        self._stride = max(1, round(STRETCH_INSTRUCTIONS / self._period))
        began = self._state.instructions
        batch, _ = self._record()
        length = self._state.instructions - began
        if self._candidate.loop:  # a few calls of a recursion say little about the rest
            self._period = length / self._stride
        if len(batch.packed) > MOST_PROBE_BYTES + length / INSTRUCTIONS_PER_BYTE:
            raise Rejected(Objection.TOO_MUCH_DATA)
        if (entry := next(batch.entries(), None)) is None:
            raise Rejected(Objection.SYSTEM_CALL)
        return entry

    def _record(self) -> tuple[Batch, int]:
        """Run one stretch in the tracked form, and say how many of its instructions that covered."""
        self._require_time()
        origin = self._state.instructions
        batch = self._follower.record(self._stride, PROBE_INSTRUCTIONS)
        tracked = self._state.instructions - origin
        if self._follower.was_too_slow:
            raise Rejected(Objection.COSTLY_TRACKING)
        self._follow(self._stride - batch.reached)
        return batch, tracked

    def _require_time(self) -> None:
        if self._follower.overhead() > self._deadline:
            self._give_up()

    def _give_up(self) -> NoReturn:
        self._finding.culprits.update(self._unforeseen)
        raise Rejected(Objection.DEPENDENT)

    def _teach(self, before: Words, after: Words) -> None:
        self._lessons.teach(before, after)
        self._follower.clock.count(LESSON_SECONDS)
        self._unforeseen = self._lessons.unforeseen()
        self._finding.unforeseen = tuple(sorted({*self._unforeseen, *self._cursors}))

    def _scout(self) -> Plan | None:
        is_allowed = SCOUT in self._options.predictors
        return self._plan(scout=True) if is_allowed and self._rehearse(scout=True) else None

    def _costly(self, parts: Division) -> Iterator[Segment]:
        """The parts that take a good share of a stretch, and are long enough to be worth an entry."""
        usable = [part for part in dict.fromkeys(parts) if len(part.ends) <= f.MOST_ENDS]
        for first in range(0, len(usable), f.MOST_SEGMENTS):
            segments = self._set_segments(tuple(usable[first : first + f.MOST_SEGMENTS]))
            _, total = self._record()
            for segment, (runs, recorded, _) in zip(segments, self._walker.tallies, strict=True):
                if recorded > LEAST_SEGMENT_SHARE * total and self._is_worth_an_entry(recorded / runs):
                    yield segment

    def _is_worth_an_entry(self, instructions: float) -> bool:
        if f.SHORTEST_SEGMENT < instructions < FASTEST_RATE * ENTRY_SECONDS and not self._is_timed:
            self._follow(math.ceil(TIMING_INSTRUCTIONS / self._period))  # which brings the rate up to date
            self._is_timed = True
        return instructions > max(f.SHORTEST_SEGMENT, self._follower.rate * ENTRY_SECONDS)

    def _rehearse(self, scout: bool, lead: int = 0) -> bool:
        """Speculate one step ahead on the main VM's own core, and see how much of that is then skipped."""
        assert self.ensemble
        if self._set_segments(self._walker.route.segments) in self._shunned:  # which clears their tallies
            return False
        stride, registers = self._stride, self._state.words.tobytes()
        start = stride + lead
        job = Job(0, start, start + stride, PROBE_INSTRUCTIONS, registers)
        if not scout:
            forecast = self.ensemble.forecast(self._places.observe(self._words), [1])
            self._follower.clock.count(LESSON_SECONDS)
            values = self._places.complete(forecast.states, self._words).tobytes()
            job = job._replace(origin=stride, places=self._places.indices.tobytes(), values=values)
        self._require_time()
        if self._interpreted_share > LEAST_HOT_SHARE:  # look for hot code at once: see `_translate`
            self._words[layout.PATIENCE], self._interpreted_share = 1, 0.0
        cut = self._follower.now() + REHEARSAL_SECONDS
        batch = Speculator(self._walker).run(job, lambda: self._follower.now() > cut)
        batch.date(self._state.memory.begin_epoch(), self._state.arena.words[layout.LAYOUT_VERSION])
        self._follow(start)
        leg = self._follower.follow(start, start + stride, self._patience, batch)
        self._finding.add(0, leg.skipped, self._walker.culprits if not self._walker.route.segments else ())
        if leg.outcome is not Outcome.MISSED:
            _require_arrival(leg)
        # Each entry of a segment carries all its scratch memory, which a whole job would pay for once.
        if self._walker.route.segments and len(batch.packed) > _affordable_bytes(leg.skipped, leg.hits):
            return False
        return leg.skipped >= LEAST_COVER * batch.instructions * stride / start > 0 and not batch.is_final

    def _set_segments(self, segments: Division) -> Division:
        self._walker.set_route(self._walker.route._replace(segments=segments[: f.MOST_SEGMENTS]))
        return self._walker.route.segments

    def _follow(self, crossings: int) -> Leg:
        return _require_arrival(self._follower.follow(0, crossings, self._patience))

    def _plan(self, scout: bool, lead: int = 0) -> Plan:
        ensemble = None if scout else self.ensemble
        return Plan(self._walker.route, self._stride, self._period, self._places, ensemble, lead)


def _require_arrival(leg: Leg) -> Leg:
    if leg.outcome is not Outcome.ARRIVED:
        raise Rejected(Objection.ENDS_TOO_SOON if leg.outcome is Outcome.LEFT else Objection.TOO_SELDOM)
    return leg


def _affordable_bytes(instructions: int, entries: int) -> float:
    return entries * LEAST_OUTPUT_BYTES + instructions / INSTRUCTIONS_PER_BYTE


def _is_state(place: int) -> bool:
    return place < layout.REGISTERS or address_of(place) >= 0
