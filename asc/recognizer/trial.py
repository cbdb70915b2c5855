"""Tries one candidate on the running guest: learns to predict it, then rehearses a speculation."""

from collections.abc import Container, Iterator
from itertools import pairwise
from typing import NoReturn

import numpy as np

from asc.cache import formats as f
from asc.cache.entry import Batch, Entry, address_of
from asc.findings import Finding
from asc.options import SCOUT, Options
from asc.recognizer.outline import Outline
from asc.recognizer.survey import Candidate
from asc.speculation.follower import Follower, Leg, Outcome
from asc.speculation.messages import Division, Job, Route, Segment
from asc.speculation.plan import Plan
from asc.speculation.speculator import Speculator
from asc.vm import layout
from asc.vm.layout import PAGE, SP
from predictors.ensemble import Ensemble
from predictors.protocol import Words

STRETCH_INSTRUCTIONS = 100_000  # one step of the predictors: enough to meet an iteration's rarer paths
PROBE_INSTRUCTIONS = 1 << 26  # a tracked run on the main VM is cut after this many
SLOW_STRETCH_INSTRUCTIONS = 1 << 22  # each further step of a trial would cost more than a wrong verdict
REHEARSAL_SECONDS = 0.02  # and a rehearsal, which is all overhead, after this long
TRIAL_SECONDS = 0.06  # of overhead, past which a trial starts nothing new
MOST_PLACES = 64  # that the predictors take
MOST_CARRIED_PLACES = 2048  # with more, an iteration works on the whole result of the one before
INSTRUCTIONS_PER_BYTE = 20  # a result costs this much to record, send, apply and pass on to the replicas
LEAST_OUTPUT_BYTES = 1 << 10  # so little may be no result at all, but stack that a rare path touches
MOST_PROBE_BYTES = 1 << 18  # of scratch memory, which a longer stretch pays for only once
GENERATOR_BITS = 10  # a word in which fewer change at each step is a count or an index, not a generator
QUICK_LESSONS = 6  # transitions in which counters and linear congruences show
LONG_LESSONS = (80, 150)  # for generators of 64 bits of state and, from the second trial on, of 128
CALL_INSTRUCTIONS = 50_000  # a recursion is divided where its calls are this long; shorter ones are all stack
DIVISIONS = 4  # how far down the loops and calls of an iteration a search for segments goes
LEAST_COVER = 0.6  # of a rehearsed stretch, which its entries must skip
LEAST_SEGMENT_SHARE = 0.1  # of the stretch; a smaller part stays glue


_FLOAT_REGISTERS = range(layout.FLOAT_REGISTERS, layout.REGISTERS)
TOO_MUCH_DATA = "it writes results faster than they could be sent between cores"


class Rejected(Exception):
    """The message says why, to a user."""


class Trial:
    def __init__(
        self, candidate: Candidate, follower: Follower, outline: Outline, options: Options, finding: Finding
    ) -> None:
        self._candidate, self._follower, self._outline = candidate, follower, outline
        self._options, self._finding = options, finding
        self._walker, self._state = follower.walker, follower.guest.state
        self._words = np.asarray(self._state.arena.words)
        self._period, self._stride = candidate.period, 1
        self._places = np.empty(0, np.int64)
        self._unforeseen: list[int] = []  # the places that the last vote got wrong
        self.ensemble: Ensemble | None = None

    def run(self, patience: int, long_lessons: list[int], shunned: Container[Division]) -> Plan:
        """Ends at a crossing, unless it raises Rejected. `patience` is how long to wait for one.

        If it takes a generator to be at work, it spends the first of `long_lessons` on that.
        It does not offer the `shunned` divisions, whose rehearsals have proved misleading.
        """
        self._shunned = shunned
        self._patience, self._deadline = patience, self._follower.overhead() + TRIAL_SECONDS
        self._find_route()
        is_complete = self._find_places()
        is_foreseen = self._learn(QUICK_LESSONS) and is_complete and () not in shunned
        is_plausible = self._is_slow() and not self._makes_system_calls  # and too slow for a rehearsal
        if is_foreseen and (is_plausible or self._rehearse(scout=False)):
            return self._plan(scout=False)
        if plan := self._divide():
            return plan
        if self._looks_random and long_lessons and not self._is_slow() and self._learn(long_lessons.pop(0)):
            self._set_segments(())
            self._deadline += TRIAL_SECONDS
            if plan := self._plan(scout=False) if self._rehearse(scout=False) else self._divide():
                return plan
        self._give_up()

    def _find_route(self) -> None:
        head, loop, _ = self._candidate
        self._walker.set_route(Route(head))
        self._follow(0)
        self._walker.set_route(Route(head, self._state.x[SP], loop.exits if loop else ()))
        while not loop and self._measure(8) < CALL_INSTRUCTIONS:
            self._walker.set_route(Route(head, self._walker.route.depth + 1))
            self._follow(0)
            self._walker.set_route(Route(head, self._state.x[SP]))

    def _find_places(self) -> bool:
        """Find the words that one stretch writes and the next reads. False if they are too many."""
        registers = self._words[: layout.STATE_WORDS].copy()
        first, was_whole = self._probe(), self._stride == 1
        history = [registers] if was_whole and self._period >= STRETCH_INSTRUCTIONS else []
        history.append(self._words[: layout.STATE_WORDS].copy())
        second = self._probe()
        written, also_written = first.written_places, second.written_places
        if 8 * len(also_written - written) > LEAST_OUTPUT_BYTES + second.length / INSTRUCTIONS_PER_BYTE:
            raise Rejected(TOO_MUCH_DATA)
        written |= also_written.intersection(range(layout.REGISTERS))
        read = second.read_places
        length = round(self._period * self._stride)
        self._makes_system_calls = second.length < LEAST_COVER * min(length, PROBE_INSTRUCTIONS)
        if second.length < length:
            # The probe was cut short, so a register that changed and is not known to be dead may be live.
            changed = set((history[-1] != self._words[: layout.STATE_WORDS]).nonzero()[0].tolist())
            read, written = read | (changed - also_written), written | changed
        suspects = {place for place, _ in self._finding.culprits.most_common(8) if _is_state(place)}
        places = sorted((read & written | suspects) - {layout.STATUS})
        if len(places) > MOST_CARRIED_PLACES:
            self._unforeseen = places[-1:]
            self._give_up()
        is_complete = len(places) <= MOST_PLACES
        self._places = np.array(
            places if is_complete else [p for p in places if p < layout.REGISTERS], np.int64
        )
        self._finding.registers = tuple(self._words[: layout.FLOAT_REGISTERS].tolist())
        self._finding.places = tuple(self._places.tolist())
        pages = {address_of(place) // PAGE for place in written if place >= layout.STATE_WORDS}
        self._walker.set_route(self._walker.route._replace(written_pages=tuple(pages)))
        self.ensemble = Ensemble(self._options.factories, len(self._places), self._options.multiplicative)
        self._streak = 0
        if self._places.max(initial=0) < layout.STATE_WORDS:  # then the probes were lessons too
            seen = [words[self._places] for words in (*history, self._words)]
            for before, after in pairwise(seen):
                self._teach(before, after)
        return is_complete

    def _probe(self) -> Entry:
        least_period = 0 if self._candidate.loop else CALL_INSTRUCTIONS  # a few short calls say little
        self._stride = max(1, round(STRETCH_INSTRUCTIONS / max(self._period, least_period)))
        began = self._state.instructions
        batch, _ = self._record()
        self._period = (self._state.instructions - began) / self._stride
        if len(batch.packed) > MOST_PROBE_BYTES + self._period * self._stride / INSTRUCTIONS_PER_BYTE:
            raise Rejected(TOO_MUCH_DATA)
        if (entry := next(batch.entries(), None)) is None:
            raise Rejected("it makes a system call at once")
        return entry

    def _record(self) -> tuple[Batch, int]:
        """Run one stretch in the tracked form, and say how many of its instructions that covered."""
        self._require_time()
        origin = self._state.instructions
        batch = self._follower.record(self._stride, PROBE_INSTRUCTIONS)
        tracked = self._state.instructions - origin
        if self._follower.was_too_slow:
            raise Rejected(
                "it reads and writes so much memory that keeping track would cost more than it gains"
            )
        self._follow(self._stride - batch.reached)
        return batch, tracked

    def _require_time(self) -> None:
        if self._follower.overhead() > self._deadline:
            self._give_up()

    def _give_up(self) -> NoReturn:
        self._finding.culprits.update(self._unforeseen)
        raise Rejected("each iteration needs results of those before it")

    def _learn(self, lessons: int) -> bool:
        """Watch up to so many steps. True once the vote has come true often enough to be tried."""
        for _ in range(lessons):
            if self._streak >= (1 if self._is_slow() else 2):
                break
            before = self._words[self._places]
            self._measure(self._stride)
            self._teach(before, self._words[self._places])
        return not self._unforeseen

    def _teach(self, before: Words, after: Words) -> None:
        assert self.ensemble
        self._unforeseen = self._places[~self.ensemble.learn(before, after)].tolist()
        self._looks_random = any(
            int(bits).bit_count() >= GENERATOR_BITS
            and place not in _FLOAT_REGISTERS
            and place in self._unforeseen
            for place, bits in zip(self._places.tolist(), before ^ after, strict=True)
        )
        self._finding.unforeseen = tuple(self._unforeseen)
        self._streak = 0 if self._unforeseen else self._streak + 1

    def _divide(self) -> Plan | None:
        """Look for loops and calls within an iteration that do not need what cannot be foreseen."""
        head, loop, _ = self._candidate
        parts = loop.parts if loop else (Segment(head),)
        for _ in range(DIVISIONS if loop else 1):
            if not self._set_segments(tuple(self._costly(parts))):
                return None
            if self._rehearse(scout=False):
                return self._plan(scout=False)
            hits = dict(zip(self._walker.route.segments, self._walker.tallies, strict=True))
            if SCOUT in self._options.predictors and self._rehearse(scout=True):
                return self._plan(scout=True)
            parts = tuple(
                inner
                for part, tally in hits.items()
                for inner in ((part,) if 2 * tally.skipped > tally.recorded else self._outline.parts_of(part))
            )
            if parts == tuple(hits):
                return None
        return None

    def _costly(self, parts: Division) -> Iterator[Segment]:
        """The parts that take a good share of a stretch, and are long enough to be worth an entry."""
        usable = [part for part in dict.fromkeys(parts) if len(part.ends) <= f.MOST_ENDS]
        for first in range(0, len(usable), f.MOST_SEGMENTS):
            segments = self._set_segments(tuple(usable[first : first + f.MOST_SEGMENTS]))
            _, total = self._record()
            for segment, (runs, recorded, _) in zip(segments, self._walker.tallies, strict=True):
                if recorded > LEAST_SEGMENT_SHARE * total and recorded > runs * f.SHORTEST_SEGMENT:
                    yield segment

    def _rehearse(self, scout: bool) -> bool:
        """Speculate one step ahead on the main VM's own core, and see how much of that is then skipped."""
        assert self.ensemble
        if self._set_segments(self._walker.route.segments) in self._shunned:  # which clears their tallies
            return False
        stride, registers = self._stride, self._state.words.tobytes()
        job = Job(0, stride, 2 * stride, PROBE_INSTRUCTIONS, registers)
        if not scout:
            values = self.ensemble.forecast(self._words[self._places], [1]).states[0]
            job = job._replace(origin=stride, places=self._places.tobytes(), values=values.tobytes())
        self._require_time()
        cut = self._follower.now() + REHEARSAL_SECONDS
        batch = Speculator(self._walker).run(job, lambda: self._follower.now() > cut)
        batch.date(self._state.memory.begin_epoch(), self._state.arena.words[layout.LAYOUT_VERSION])
        self._follow(stride)
        leg = self._follower.follow(stride, 2 * stride, self._patience, batch)
        self._finding.add(0, leg.skipped, self._walker.culprits if not self._walker.route.segments else ())
        if leg.outcome is not Outcome.MISSED:
            _require_arrival(leg)
        return leg.skipped >= LEAST_COVER * batch.instructions > 0 and not batch.is_final

    def _set_segments(self, segments: Division) -> Division:
        self._walker.set_route(self._walker.route._replace(segments=segments[: f.MOST_SEGMENTS]))
        return self._walker.route.segments

    def _is_slow(self) -> bool:
        return self._period >= SLOW_STRETCH_INSTRUCTIONS

    def _measure(self, crossings: int) -> float:
        self._period = self._follow(crossings).executed / crossings
        return self._period

    def _follow(self, crossings: int) -> Leg:
        return _require_arrival(self._follower.follow(0, crossings, self._patience))

    def _plan(self, scout: bool) -> Plan:
        return Plan(
            self._walker.route, self._stride, self._period, self._places, None if scout else self.ensemble
        )


def _require_arrival(leg: Leg) -> Leg:
    if leg.outcome is not Outcome.ARRIVED:
        raise Rejected("it ends too soon" if leg.outcome is Outcome.LEFT else "it comes round too seldom")
    return leg


def _is_state(place: int) -> bool:
    return place < layout.REGISTERS or address_of(place) >= 0
