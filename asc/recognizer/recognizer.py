"""Runs the guest while it looks for a plan, and keeps the cost of looking within a budget."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from asc.findings import Finding
from asc.options import Options
from asc.recognizer.outline import Outline
from asc.recognizer.survey import Candidate, Survey
from asc.recognizer.trial import Rejected, Trial
from asc.speculation.follower import Follower
from asc.speculation.plan import Plan

FIRST_LOOK_INSTRUCTIONS = 1 << 21  # between surveys when a phase has just begun; it then doubles,
LAST_LOOK_INSTRUCTIONS = 1 << 28  # up to about 50 ms
LEAST_CROSSINGS = 8  # a trial takes some six periods, so the run so far must have had room for more
ALLOWANCE_SECONDS = 0.08  # of overhead, which any run may spend on looking,
ALLOWANCE_SHARE = 0.01  # plus this much of its time
SAVINGS_SHARE = 0.1  # and of the time that speculation has saved
RETRY_COST_FACTOR = 50  # a candidate that failed waits this many times what it cost,
RETRY_GROWTH = 3  # or this many times its last wait
OUTER_LOOK_SECONDS = 0.1  # between looks for a loop around one that keeps starting again


@dataclass
class _Record:
    trials: int = 0
    wait: float = 0.0
    due: float = 0.0


class Recognizer:
    def __init__(self, follower: Follower, options: Options) -> None:
        self._follower, self._options, self._now = follower, options, follower.now
        self._guest, self._state = follower.guest, follower.guest.state
        self._records: dict[int, _Record] = defaultdict(_Record)
        self._look_again()
        self._interval = FIRST_LOOK_INSTRUCTIONS
        self._began = self._next_outer_look = self._now()
        self._spent = self._saved = self._overhead_at_plan = 0.0
        self.rate = 1e9  # the main VM's instructions a second
        self.findings: dict[int, Finding] = {}
        self.failures: dict[str, str] = {}  # the tracebacks of predictors that raised

    def search(self) -> tuple[Plan, Finding] | None:
        """Run the guest for a while. If that finds a plan, the guest is left at a crossing."""
        began, instructions = self._now(), self._state.instructions
        self._follower.run_free(self._interval)
        self.rate = max(self._state.instructions - instructions, 1) / (self._now() - began)
        self._interval = min(2 * self._interval, LAST_LOOK_INSTRUCTIONS)
        overhead = self._overhead()
        found = None
        for candidate in self._due_candidates():
            if found := self._try(candidate):
                break
        self._overhead_at_plan = self._overhead()
        self._spent += self._overhead_at_plan - overhead
        return found

    def retire(self, plan: Plan, saved_seconds: float, objection: str | None) -> None:
        finding, cost = self.findings[plan.route.head], self._overhead() - self._overhead_at_plan
        finding.objection = objection
        if plan.ensemble:
            finding.shares = plan.ensemble.shares
            self.failures |= plan.ensemble.failures
        self._interval = FIRST_LOOK_INSTRUCTIONS
        if saved_seconds > 2 * cost:
            self._saved += saved_seconds
            self._records[plan.route.head].wait = 0.0
        else:
            self._spent += max(0.0, cost - saved_seconds)
            self._postpone(plan.route.head, cost if objection else 0.0)

    def has_outer_candidate(self, plan: Plan) -> bool:
        if self._now() < self._next_outer_look:
            return False
        self._next_outer_look = self._now() + OUTER_LOOK_SECONDS
        return any(
            candidate.period > plan.period and not self._records[candidate.head].trials
            for candidate in self._due_candidates()
        )

    def _due_candidates(self) -> Iterator[Candidate]:
        if self._code_version != self._state.memory.code_version:
            self._look_again()
        if self._may_spend():
            for candidate in list(self._survey.candidates()):
                is_due = self._records[candidate.head].due <= self._now()
                if (
                    is_due
                    and candidate.period * LEAST_CROSSINGS <= self._state.instructions
                    and self._may_spend()
                ):
                    yield candidate

    def _try(self, candidate: Candidate) -> tuple[Plan, Finding] | None:
        head, loop, period = candidate
        record, overhead = self._records[head], self._overhead()
        finding = self.findings.setdefault(head, Finding(head, not loop, loop.body if loop else frozenset()))
        trial = Trial(candidate, self._follower, self._outline, self._options, finding)
        record.trials += 1
        try:
            plan = trial.run(int(max(8 * period, self._state.instructions / 8)), record.trials - 1)
        except Rejected as rejection:
            if self._guest.running:
                finding.objection = str(rejection)
            self._postpone(head, self._overhead() - overhead)
            return None
        finally:
            self.failures |= trial.ensemble.failures if trial.ensemble else {}
        finding.recognized, finding.objection, finding.scouted = True, None, plan.ensemble is None
        finding.segments = tuple(segment.start for segment in plan.route.segments)
        self._next_outer_look = self._now() + OUTER_LOOK_SECONDS
        return plan, finding

    def _postpone(self, head: int, cost: float) -> None:
        record = self._records[head]
        record.wait = max(RETRY_COST_FACTOR * cost, RETRY_GROWTH * record.wait, 0.001)
        record.due = self._now() + record.wait

    def _may_spend(self) -> bool:
        allowance = (
            ALLOWANCE_SECONDS + ALLOWANCE_SHARE * (self._now() - self._began) + SAVINGS_SHARE * self._saved
        )
        return self._guest.running and self._spent < allowance and not self._state.memory.guarded_code

    def _overhead(self) -> float:
        """Time in which the guest did not advance."""
        return self._now() - self._follower.running_seconds

    def _look_again(self) -> None:
        self._code_version = self._state.memory.code_version
        self._outline = Outline(self._guest.machine)
        self._survey = Survey(self._state, self._outline)
