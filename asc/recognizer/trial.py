"""What all trials share: snapshots of the guest, and rehearsals of a division into glue and segments."""

import math
from abc import ABC, abstractmethod
from collections.abc import Container
from typing import NamedTuple, NoReturn

from asc.kernels.entries import formats as f
from asc.options import SCOUT, Options
from asc.recognizer.laboratory import Laboratory, Rejected
from asc.recognizer.outline import Outline
from asc.recognizer.survey import Candidate
from asc.speculation.experiments import Rehearsal, Verdict
from asc.speculation.findings import Finding, Objection
from asc.speculation.follower import Outcome
from asc.speculation.messages import Division, Job, Route
from asc.speculation.plan import NO_PLACES, Plan
from predictors.ensemble import Ensemble

STRETCH_INSTRUCTIONS = 100_000  # one step of the predictors: enough to meet an iteration's rarer paths
SPARE_INSTRUCTIONS = 1 << 24  # beyond four times its expected length, an experiment may run for so many
INTERPRETED_INSTRUCTIONS = 1 << 20  # to rehearse so short an iteration, translating would take longer
INSTRUCTIONS_PER_BYTE = 20  # a result costs this much to record, send, apply and pass on to the replicas
LEAST_OUTPUT_BYTES = 1 << 10  # so little may be no result at all, but stack that a rare path touches
LEAST_COVER = 0.6  # of a rehearsed step, which its entries must skip
LEAST_SEGMENT_SHARE = 0.1  # of the step; a smaller part stays glue
ENTRY_SECONDS = 4e-7  # to send, check and apply one; a segment that runs in less stays glue


class Limits(NamedTuple):
    """What a loop's earlier trials and plans, and the allowance, mean for its next trial."""

    patience: int  # instructions for which to wait for a crossing
    affordable_instructions: float  # that a worker may run for lessons
    may_study: bool  # whether what looks like a generator gets a long course of lessons
    least_iterations: int  # that must be left of a loop with long ones
    likely_stops: frozenset[int]  # the exits of the loops that may be tried next
    shunned: Container[Division]  # their rehearsals have proved misleading


class Trial(ABC):
    def __init__(
        self,
        candidate: Candidate,
        limits: Limits,
        laboratory: Laboratory,
        outline: Outline,
        options: Options,
        finding: Finding,
    ) -> None:
        self._candidate, self._limits, self._laboratory = candidate, limits, laboratory
        self._outline, self._options, self._finding = outline, options, finding
        self._follower, self._state = laboratory.follower, laboratory.follower.guest.state
        self._route, self._period, self._stride = Route(candidate.head), candidate.period, 1
        self._registers = b""  # of the snapshot
        self._longest_segment = math.inf
        self._culprits: tuple[int, ...] = ()
        self._sums: frozenset[int] | None = None  # once a probe has found them
        self.has_studied = self._has_sums = False
        self.ensemble: Ensemble | None = None

    @abstractmethod
    def run(self) -> Plan:
        """The guest runs on meanwhile. Raises Rejected or Interrupted."""

    def _go_to_head(self) -> None:
        self._follower.walker.set_route(Route(self._candidate.head))
        if self._follower.follow(0, 0, self._limits.patience).outcome is not Outcome.ARRIVED:
            raise Rejected(Objection.TOO_SELDOM)

    def _set_period(self, period: float) -> None:
        self._period, self._stride = period, max(1, round(STRETCH_INSTRUCTIONS / period))

    def _job(self, first_step: int, last_step: int) -> Job:
        """From the snapshot."""
        budget = int(4 * last_step * self._stride * self._period) + SPARE_INSTRUCTIONS
        start, last = first_step * self._stride, last_step * self._stride
        return Job(0, start, last, budget, self._registers, stride=self._stride)

    def _rehearse(self, segments: Division, steps: int, guess: Job | None) -> Verdict:
        route = self._route._replace(segments=segments)
        is_interpreted = self._period < INTERPRETED_INSTRUCTIONS and (guess is None or self._sums is not None)
        options = self._longest_segment, is_interpreted and not route.logged, self._sums or frozenset()
        rehearsal = Rehearsal(route, self._job(0, steps), guess, *options)
        verdict = self._laboratory.run(rehearsal)
        if not verdict.is_complete:
            raise Rejected(Objection.ENDS_TOO_SOON if verdict.is_final else Objection.TOO_SELDOM)
        self._culprits, self._has_sums = verdict.culprits or self._culprits, verdict.has_sums
        return verdict

    def _costly(self, parts: Division) -> Division:
        """The parts that take a good share of a step, and are long enough to be worth an entry."""
        usable = tuple(part for part in dict.fromkeys(parts) if len(part.ends) <= f.MOST_ENDS)
        if not self._is_worth_an_entry(self._period):
            return ()
        costly = []
        for first in range(0, len(usable), f.MOST_SEGMENTS):
            verdict = self._rehearse(segments := usable[first : first + f.MOST_SEGMENTS], 1, None)
            least = LEAST_SEGMENT_SHARE * verdict.period * self._stride
            for segment in segments:
                tally = verdict.tallies.get(segment.start)
                if tally and tally.instructions > least:
                    costly += [segment] * self._is_worth_an_entry(tally.instructions / tally.entries)
        return tuple(costly[: f.MOST_SEGMENTS])

    def _is_worth_an_entry(self, instructions: float) -> bool:
        return instructions > max(f.SHORTEST_SEGMENT, self._follower.rate * ENTRY_SECONDS)

    def _pays(self, verdict: Verdict, segments: Division) -> bool:
        """Each entry of a segment carries all its scratch memory, which a whole job would pay for once."""
        tallies = verdict.tallies.values()
        entries, recorded, skipped, size = map(sum, zip(*tallies, (0, 0, 0, 0), strict=True))
        is_cheap = size <= affordable_bytes(skipped, entries) or self._longest_segment < math.inf
        return skipped * verdict.cover >= LEAST_COVER * recorded > 0 and (is_cheap or not segments)

    def _scout(self, segments: Division) -> Plan | None:
        """A plan in which workers run the glue alone up to where their jobs start, if that works."""
        if not segments or SCOUT not in self._options.predictors or segments in self._limits.shunned:
            return None
        if not self._pays(self._rehearse(segments, 2, self._job(1, 2)), segments):
            return None
        return Plan(self._planned_route(segments), self._stride, self._period, NO_PLACES, None)

    def _planned_route(self, segments: Division) -> Route:
        return self._route._replace(
            segments=segments, has_sums=bool(self._has_sums or self._sums or self._route.logged)
        )

    def _give_up(self) -> NoReturn:
        self._finding.culprits.update(self._culprits)
        raise Rejected(Objection.DEPENDENT)


def affordable_bytes(instructions: float, entries: int = 1) -> float:
    return entries * LEAST_OUTPUT_BYTES + instructions / INSTRUCTIONS_PER_BYTE
