"""Decides which loops get a trial and when, and keeps the plans that come of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse

from asc.execution.allowance import GRACE_SECONDS, MAIN_VM_SHARE, SPARE_SHARE, Allowance, Backoff
from asc.options import Options
from asc.recognizer.choice import Choice
from asc.recognizer.laboratory import Interrupted, Laboratory, Rejected
from asc.recognizer.loop_trial import LoopTrial
from asc.recognizer.outline import Outline
from asc.recognizer.recursion_trial import RecursionTrial
from asc.recognizer.survey import LONG_PERIOD_INSTRUCTIONS, Candidate, Survey
from asc.recognizer.translation_budget import TranslationBudget
from asc.recognizer.trial import Limits
from asc.speculation.findings import Finding, Objection
from asc.speculation.follower import Outcome
from asc.speculation.messages import Route
from asc.speculation.plan import Plan, patience
from asc.vm.layout import SP

FIRST_LOOK_INSTRUCTIONS = 1 << 21  # between surveys when a phase has just begun; it then grows by a quarter,
LAST_LOOK_INSTRUCTIONS = 1 << 27  # up to about 30 ms
MAIN_VM_WEIGHT = 3  # its time counts so many times as much as a worker's, since the guest waits
FAILED_STUDIES = 2  # long courses on what looked like a generator, after which a loop gets no more
LONG_RUN_INSTRUCTIONS = 1 << 28  # the loop around a longer run has little more to offer,
FEW_ITERATIONS = 32  # unless the run has too few iterations to be shared out evenly


@dataclass
class _Record:
    backoff: Backoff
    plan: Plan | None = None
    has_run: bool = False  # on its plan
    tried: Candidate | None = None  # as it was at its last trial
    trials: int = 0
    was_interrupted: bool = False
    failed_studies: int = 0
    culprits: int = 0  # that were known when its last plan ended
    choice: Choice = field(default_factory=Choice)


class Recognizer:
    def __init__(
        self,
        laboratory: Laboratory,
        outline: Outline,
        translation: TranslationBudget,
        options: Options,
        is_in_place: Callable[[int], bool],
    ) -> None:
        """`is_in_place` says whether a loop has a plan in place, which takes over its header's counter."""
        self._laboratory, self._options, self._is_in_place = laboratory, options, is_in_place
        self._follower = follower = laboratory.follower
        self._guest, self._state, self._now = follower.guest, follower.guest.state, follower.now
        self._offered: set[int] = set()  # the heads of the plans that memoizing has had a look at
        self.outline, self._translation = outline, translation
        self._surveys, self._trials = Allowance(self._now, MAIN_VM_SHARE), Allowance(self._now, SPARE_SHARE)
        self._forget_code()
        self._interval, self._next_look = FIRST_LOOK_INSTRUCTIONS, 0
        self._planned_at, self._overhead_at_plan = self._now(), 0.0
        self.findings: dict[int, Finding] = {}
        self.failures: dict[str, str] = {}  # the tracebacks of predictors that raised

    def next_interval(self) -> int:
        """The instructions for which the guest should run before the next search."""
        interval, self._interval = self._interval, min(self._interval * 5 // 4, LAST_LOOK_INSTRUCTIONS)
        return interval

    def search(self, may_speculate: bool = True) -> Plan | None:
        """Try a loop that the guest is in. If one has a plan, take the guest to where that can begin."""
        if not self._guest.running:
            return None
        if not self._laboratory.has_started and self._guest.machine.affords_tracking(self._now()):
            self._laboratory.start_workers()
        candidates = self._look() if may_speculate or self._interval < LAST_LOOK_INSTRUCTIONS else []
        if not may_speculate:
            return None
        if (candidate := self._next_to_try(candidates)) and self._laboratory.is_ready():
            self._try(candidate, candidates)
            self._interval = min(self._interval, 4 * FIRST_LOOK_INSTRUCTIONS)
            candidates = self._look() if self._records[candidate.head].plan else []
        return next((self._resume(one) for one in candidates if self._has_plan(one)), None)

    def await_next_run(self, plan: Plan, instructions: int | None) -> bool:
        """A run of a plan's loop has taken so many, if its start was seen. True if another soon begins.

        If its runs are short, the loops around it get their trials first.
        """
        instructions = instructions or LONG_RUN_INSTRUCTIONS
        self._records[plan.route.head].has_run = True
        if (
            instructions < max(LONG_RUN_INSTRUCTIONS, FEW_ITERATIONS * plan.period)
            and self._guest.progress >= self._next_look
        ):
            self._next_look = self._guest.progress + self.next_interval()
            outer = [one for one in self._look() if one.period > plan.period]
            if self._next_to_try([one for one in outer if not self._records[one.head].trials]):
                return False
        wait = max(min(instructions, 2 * LONG_PERIOD_INSTRUCTIONS), instructions // 3, 1)
        return self._guest.running and self._follower.follow(0, 0, wait).outcome is Outcome.ARRIVED

    def choice_for(self, plan: Plan) -> Choice:
        return self._records[plan.route.head].choice

    def retire(
        self, plan: Plan, saved_seconds: float, objection: Objection | None, is_outdated: bool
    ) -> None:
        """The plan is kept for its loop's next run, unless there is something against it."""
        head, cost = plan.route.head, self._follower.overhead() - self._overhead_at_plan
        record, self.findings[head].objection = self._records[head], objection
        if plan.ensemble:
            self.findings[head].shares = plan.ensemble.shares
            self.failures |= plan.ensemble.failures
        self._interval = FIRST_LOOK_INSTRUCTIONS
        self._survey.count_afresh()
        self._surveys.saved = self._trials.saved = self._trials.saved + saved_seconds - cost
        record.plan, record.has_run = None if objection or is_outdated else plan, True
        if objection:
            gain = (saved_seconds - cost) / (self._now() - self._planned_at)
            record.choice.note_objection(plan.route.segments, objection, gain)
        knew_culprits, record.culprits = record.culprits, len(self.findings[head].culprits)
        if record.choice.is_searching or (objection is Objection.MISPREDICTED and not knew_culprits):
            record.trials = 0  # the next trial has something new to go on
        elif saved_seconds > 2 * cost:
            record.backoff.wait = 0.0
        else:  # workers that were kept busy in vain count too
            record.backoff.fail(2 * cost + (self._now() - self._planned_at) / 3 if objection else 0.0)

    def _look(self) -> list[Candidate]:
        if self._code_version != self._state.memory.code_version:
            self._forget_code()
        if not self._guest.running or self._state.memory.guarded_code or self._surveys.left < 0:
            return []
        began = self._now()
        candidates = self._survey.candidates()
        self._surveys.spent += self._now() - began
        if candidates is None:
            self._interval = min(self._interval, 4 * FIRST_LOOK_INSTRUCTIONS)
        return candidates or []

    def _has_plan(self, candidate: Candidate) -> bool:
        record = self._records[candidate.head]
        return record.plan is not None and record.backoff.is_due

    def _next_to_try(self, candidates: Sequence[Candidate]) -> Candidate | None:
        """Loops with short iterations from the outside in, and then the others from the inside out."""
        planned = next(
            (at for at, one in enumerate(candidates) if self._records[one.head].plan), len(candidates)
        )
        if planned < len(candidates) and not self._records[candidates[planned].head].has_run:
            return None
        outer = candidates[:planned]
        for candidate in (*filterfalse(_is_long, outer), *filter(_is_long, reversed(outer))):
            record = self._records[candidate.head]
            if not record.plan and self._is_due(candidate, record):
                return candidate
        return None

    def _is_due(self, candidate: Candidate, record: _Record) -> bool:
        """Half of the allowance is kept for new loops, so that one phase cannot use up the next one's."""
        last = record.tried if record.trials else None
        is_new = last is None
        if last and len(candidate.inner) > len(last.inner):  # another loop within it may make a segment
            finding = self.findings.get(candidate.head)  # a loop that was passed over has none
            is_new = _is_long(candidate) or not finding or finding.objection is Objection.SYSTEM_CALL
        if last and record.trials < 4:  # iterations that have become much longer may have become worth it
            is_new |= candidate.has_come_round and candidate.period > 3 * last.period
        if self._trials.left < 0 or not (
            is_new or (record.backoff.is_due and self._trials.left > self._trials.spent)
        ):
            return False
        if candidate.loop and candidate.has_come_round and not self.outline.has_come_round(candidate.loop):
            record.trials, record.tried = record.trials + 1, candidate
            record.backoff.fail()
            return False
        return _is_long(candidate) or self._translation.affords({candidate.head})

    def _cost_so_far(self) -> float:
        return MAIN_VM_WEIGHT * self._follower.overhead() + self._laboratory.worker_seconds

    def _try(self, candidate: Candidate, candidates: Sequence[Candidate]) -> None:
        head, loop, record = candidate.head, candidate.loop, self._records[candidate.head]
        finding = self.findings.setdefault(head, Finding(head, not loop, loop.body if loop else frozenset()))
        kind, before = LoopTrial if loop else RecursionTrial, self._cost_so_far()
        trial = kind(
            candidate,
            self._limits(candidate, candidates),
            self._laboratory,
            self.outline,
            self._options,
            finding,
        )
        try:
            if not (_is_long(candidate) or candidate.has_short_runs):
                self._translation.count_crossings({head})
            record.plan, record.has_run, record.backoff.due = trial.run(), False, 0.0
        except Rejected as rejection:
            record.failed_studies += trial.has_studied
            record.choice.settle()
            if self._guest.running:
                finding.objection = rejection.objection
            record.backoff.fail(self._cost_so_far() - before)
        except Interrupted:
            if not record.was_interrupted:  # it does not count as a trial
                record.was_interrupted = True
                return
            record.backoff.fail(self._cost_so_far() - before)  # or alternating phases use up the allowance
        finally:
            self._survey.count_afresh()
            self._trials.spent += self._cost_so_far() - before
            self.failures |= trial.ensemble.failures if trial.ensemble else {}
            self._follower.watcher.tried(head, trial.ensemble)
        record.trials, record.tried = record.trials + 1, candidate

    def _limits(self, candidate: Candidate, candidates: Sequence[Candidate]) -> Limits:
        """A loop with few iterations would keep fewer workers busy than a plan within it does."""
        record, others = self._records[candidate.head], self._records.values()
        return Limits(
            self._patience(candidate.period),
            (self._trials.left + SPARE_SHARE * GRACE_SECONDS) * self._follower.rate,
            record.failed_studies < FAILED_STUDIES,
            2 * self._laboratory.workers * any(other.plan for other in others),
            frozenset(
                pc for one in candidates if one.loop and not one.has_short_runs for pc in one.loop.exits
            ),
            record.choice.shunned,
        )

    def _patience(self, period: float) -> int:
        """A stale word on the stack may name a loop that has ended. Nothing else gets help meanwhile."""
        return int(max(8 * period, min(self._guest.progress / 8, 64 * period + LONG_PERIOD_INSTRUCTIONS)))

    def _resume(self, candidate: Candidate) -> Plan | None:
        record, follower = self._records[candidate.head], self._follower
        plan, head = record.plan, candidate.head
        assert plan
        if self._guest.memoizer and head not in self._offered:  # a plan may last for the rest of the run
            self._offered.add(head)
            follower.look_back(is_urgent=True)
        if not plan.starts_anywhere:
            follower.walker.set_route(Route(head, 0 if candidate.loop else plan.route.depth))
            wait = self._patience(plan.period) if candidate.loop else patience(plan.period)
            if follower.follow(0, 0, wait).outcome is not Outcome.ARRIVED:
                record.plan = plan if candidate.loop else None
                record.backoff.fail()
                return None
        if candidate.loop:
            plan = replace(plan, route=plan.route._replace(depth=self._state.x[SP]))
        follower.walker.set_route(plan.route)
        finding = self.findings[head]
        finding.recognized, finding.objection = True, None
        finding.segments = tuple(segment.start for segment in plan.route.segments)
        self._planned_at, self._overhead_at_plan = self._now(), follower.overhead()
        return plan if self._guest.running else None

    def _forget_code(self) -> None:
        self._code_version = self._state.memory.code_version
        now = self._now  # a closure over self would keep the guest's memory alive
        self._records: dict[int, _Record] = defaultdict(lambda: _Record(Backoff(now, SPARE_SHARE)))
        self._survey = Survey(self._guest, self.outline, self._is_in_place)


def _is_long(candidate: Candidate) -> bool:
    return candidate.period >= LONG_PERIOD_INSTRUCTIONS
