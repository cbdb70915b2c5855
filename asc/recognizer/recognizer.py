"""Runs the guest while it looks for a plan, and keeps the cost of looking within a budget."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from asc.findings import Finding, Objection
from asc.options import Options
from asc.recognizer.choice import Choice
from asc.recognizer.loop_trial import LoopTrial
from asc.recognizer.outline import Outline
from asc.recognizer.recursion_trial import RecursionTrial
from asc.recognizer.survey import Candidate, Survey
from asc.recognizer.translation_budget import TranslationBudget
from asc.recognizer.trial import Rejected
from asc.speculation.follower import Follower, Outcome
from asc.speculation.plan import Plan, patience

FIRST_LOOK_INSTRUCTIONS = 1 << 21  # between surveys when a phase has just begun; it then grows by a quarter,
LAST_LOOK_INSTRUCTIONS = 1 << 28  # up to about 50 ms
ALLOWANCE_SECONDS = 0.06  # of overhead, which any run may spend on looking,
ALLOWANCE_SHARE = 0.005  # plus this much of its time
SAVINGS_SHARE = 0.1  # and of the time that speculation has saved
RETRY_COST_FACTOR = 10  # a candidate that failed waits this many times what it cost,
RETRY_GROWTH = 3  # or this many times its last wait
FIRST_TRIAL_SECONDS = 0.06  # a loop that has never been tried may overdraw the allowance so far
LEAST_WAIT_INSTRUCTIONS = 1 << 24  # for a crossing in a trial, once the run is long enough to afford it
FAILED_STUDIES = 2  # long courses on what looked like a generator, after which a loop gets no more
LONG_PERIOD_SECONDS = 0.04  # a loop with iterations this long,
LONG_PERIOD_SHARE = 0.01  # and so much of the run so far, is tried last,
GAINING_SHARE = 0.2  # and not at all while this much of the run has been skipped
OUTER_LOOK_SECONDS = 0.001  # to the first look for a loop around one that starts again; the waits then grow


@dataclass
class _Record:
    trials: int = 0
    wait: float = 0.0
    due: float = 0.0
    failed_studies: int = 0
    period: float = 0.0  # at its last trial
    choice: Choice = field(default_factory=Choice)


class Recognizer:
    def __init__(self, follower: Follower, options: Options) -> None:
        self._follower, self._options, self._now = follower, options, follower.now
        self._guest, self._state = follower.guest, follower.guest.state
        self._records: dict[int, _Record] = defaultdict(_Record)
        self._promising: set[int] = set()  # heads whose last plan met no objection need no allowance
        self._offered: set[int] = set()  # the heads of the plans that memoizing has had a look at
        self.outline = Outline(self._guest.machine)
        self._translation = TranslationBudget(self._guest, not options.simulate)
        self._look_again()
        self._interval = FIRST_LOOK_INSTRUCTIONS
        self._began = self._planned_at = self._next_outer_look = self._now()
        self._overhead_at_start = self._overhead_at_plan = follower.overhead()
        self._earned = 0.0  # overhead that the savings of plans have paid for
        self._overrun = 0.0  # of long trials, which must not cost the loops within them their first
        self.findings: dict[int, Finding] = {}
        self.failures: dict[str, str] = {}  # the tracebacks of predictors that raised

    def next_interval(self) -> int:
        """The instructions for which the guest should run before the next search."""
        interval, self._interval = self._interval, min(self._interval * 5 // 4, LAST_LOOK_INSTRUCTIONS)
        return interval

    def search(self) -> tuple[Plan, Finding] | None:
        """Try the loops that the guest is in. If that finds a plan, the guest is left at a crossing."""
        with self._translation.charging():
            recognized = next(filter(None, map(self._try, self._due_candidates())), None)
        return recognized if recognized and not self._yields_to_memoizing(recognized[0]) else None

    def _yields_to_memoizing(self, plan: Plan) -> bool:
        """A plan may last for the rest of the run, so memoizing gets its turn before a loop's first."""
        if not self._guest.memoizer or plan.route.head in self._offered:
            return False
        self._offered.add(plan.route.head)
        self._follower.look_back(is_urgent=True)
        return self._follower.follow(0, 0, patience(plan.period) // 8).outcome is not Outcome.ARRIVED

    def choice_for(self, plan: Plan) -> Choice:
        return self._records[plan.route.head].choice

    def retire(self, plan: Plan, saved_seconds: float, objection: Objection | None) -> None:
        head, cost = plan.route.head, self._follower.overhead() - self._overhead_at_plan
        self.findings[head].objection = objection
        if plan.ensemble:
            self.findings[head].shares = plan.ensemble.shares
            self.failures |= plan.ensemble.failures
        self._interval = FIRST_LOOK_INSTRUCTIONS
        self._survey.count_afresh()
        self._earned += min(cost, saved_seconds) + SAVINGS_SHARE * max(0.0, saved_seconds - cost)
        self._promising.add(head)
        if objection:
            self._promising.remove(head)
            gain = (saved_seconds - cost) / (self._now() - self._planned_at)
            self.choice_for(plan).note_objection(plan.route.segments, objection, gain)
        if self.choice_for(plan).is_searching:
            self._records[head].trials = 0
        elif saved_seconds > 2 * cost:
            self._records[head].wait = 0.0
        else:
            self._postpone(head, cost if objection else 0.0)

    def has_outer_candidate(self, plan: Plan) -> bool:
        if self._now() < self._next_outer_look:
            return False
        self._next_outer_look = self._now() + (self._now() - self._planned_at) / 8
        return any(
            candidate.period > plan.period and not self._records[candidate.head].trials
            for candidate in self._due_candidates()
        )

    def _due_candidates(self) -> Iterator[Candidate]:
        if not self._guest.machine.affords_tracking(self._now()):
            return
        if self._code_version != self._state.memory.code_version:
            self._look_again()
        if self._guest.running and (self._promising or self._may_spend(is_first_trial=True)):
            is_gaining = self._guest.skipped > GAINING_SHARE * self._guest.progress
            for candidate in sorted(self._survey.candidates(), key=self._is_long):
                if is_gaining and self._is_long(candidate):
                    break
                record = self._records[candidate.head]
                # Iterations that have become much longer may have become worth it.
                is_due = record.due <= self._now() or (
                    record.trials < 4 and candidate.period > 3 * record.period
                )
                is_affordable = candidate.head in self._promising or (
                    self._may_spend(not record.trials) and self._may_translate(candidate)
                )
                if is_due and is_affordable and self._guest.running and not self._state.memory.guarded_code:
                    yield candidate

    def _may_translate(self, candidate: Candidate) -> bool:
        watched = {candidate.head, *(candidate.loop.exits if candidate.loop else ())}
        return not self._translation.is_spent and self._translation.affords(watched)

    def _is_long(self, candidate: Candidate) -> bool:
        """A trial runs several iterations in order, during which the loops within them get no help."""
        limits = LONG_PERIOD_SECONDS * self._follower.rate, LONG_PERIOD_SHARE * self._guest.progress
        return candidate.period > max(limits)

    def _try(self, candidate: Candidate) -> tuple[Plan, Finding] | None:
        head, loop, period = candidate
        record, overhead = self._records[head], self._follower.overhead()
        finding = self.findings.setdefault(head, Finding(head, not loop, loop.body if loop else frozenset()))
        kind = LoopTrial if loop else RecursionTrial
        trial = kind(candidate, self._follower, self.outline, self._options, finding)
        record.trials, record.period = record.trials + 1, period
        try:
            may_study = record.failed_studies < FAILED_STUDIES
            plan = trial.run(self._patience(period), may_study, record.choice.shunned)
        except Rejected as rejection:
            record.failed_studies += trial.has_studied
            record.choice.settle()
            if self._guest.running:
                finding.objection = rejection.objection
            self._postpone(head, cost := self._follower.overhead() - overhead)
            self._overrun += max(0.0, cost - FIRST_TRIAL_SECONDS)
            return None
        finally:
            self.failures |= trial.ensemble.failures if trial.ensemble else {}
            self._follower.watcher.tried(head, trial.ensemble)
        finding.recognized, finding.objection, finding.scouted = True, None, plan.ensemble is None
        finding.segments = tuple(segment.start for segment in plan.route.segments)
        self._planned_at, self._overhead_at_plan = self._now(), self._follower.overhead()
        self._next_outer_look = self._planned_at + OUTER_LOOK_SECONDS
        return plan, finding

    def _patience(self, period: float) -> int:
        """A stale word on the stack may name a loop that has ended. Nothing else gets help meanwhile."""
        return int(max(8 * period, min(self._guest.progress / 8, 64 * period + LEAST_WAIT_INSTRUCTIONS)))

    def _postpone(self, head: int, cost: float) -> None:
        record = self._records[head]
        record.wait = max(RETRY_COST_FACTOR * cost, RETRY_GROWTH * record.wait, 0.001)
        record.due = self._now() + record.wait

    def _may_spend(self, is_first_trial: bool) -> bool:
        allowance = ALLOWANCE_SECONDS + (FIRST_TRIAL_SECONDS + self._overrun) * is_first_trial
        allowance += ALLOWANCE_SHARE * (self._now() - self._began) + self._earned
        return self._follower.overhead() - self._overhead_at_start < allowance

    def _look_again(self) -> None:
        self._code_version = self._state.memory.code_version
        self._survey = Survey(self._guest, self.outline)
