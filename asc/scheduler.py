"""The main loop: recognize, then predict, dispatch, check, fast-forward and learn."""

from collections import Counter

from asc.execution.guest import Guest, Verifying
from asc.inplace.crew import Crew
from asc.inplace.fork_join import ForkJoin
from asc.options import Options
from asc.recognizer.laboratory import Laboratory
from asc.recognizer.outline import Outline
from asc.recognizer.recognizer import Recognizer
from asc.recognizer.translation_budget import TranslationBudget
from asc.speculation.course import Course
from asc.speculation.findings import Finding, Objection
from asc.speculation.follower import Follower, Outcome
from asc.speculation.ledger import Ledger
from asc.speculation.plan import Plan
from asc.speculation.pool import Pool
from asc.speculation.replica import Feed
from asc.speculation.supply import Supply
from asc.speculation.watcher import Watcher


class Scheduler:
    def __init__(
        self, guest: Guest, pool: Pool, crew: Crew, options: Options, verifier: Verifying | None
    ) -> None:
        self._guest, self.pool = guest, pool
        self.follower = Follower(guest, crew.kernels, verifier)
        self.hits_by_worker: Counter[int] = Counter()
        self._supply = Supply(self.follower, pool, Feed(guest.state))
        is_real = not (guest.clock.is_counted or options.simulate)
        outline, translation = Outline(guest, has_idle_core=is_real), TranslationBudget(guest, is_real)
        self.fork_join = ForkJoin(guest, crew, outline, translation, options)
        self._runner = runner = _Runner(self.follower, self.fork_join, verifier)
        laboratory = Laboratory(
            self.follower, pool, self._supply, runner.run, crew.dismiss, self.fork_join.needs_the_workers
        )
        self.recognizer = Recognizer(laboratory, outline, translation, options, runner.is_planned)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """One for each loop: from the mechanism that skipped more of it, or else that knows more."""
        findings = dict(self.recognizer.findings)
        for finding in self.fork_join.recognizer.findings:
            other = findings.get(finding.head)
            says_more = finding.objection and (not other or other.objection == Objection.TOO_MUCH_DATA)
            if finding.skipped > (other.skipped if other else 0) or says_more:
                findings[finding.head] = finding
        return tuple(findings.values())

    def watch(self, watcher: Watcher) -> None:
        self.follower.watcher = watcher
        watcher.join(self.follower)

    def run(self) -> None:
        """Whatever this raises, the guest is left in a state of the sequential run."""
        try:
            while self._guest.running:
                if plan := self._recognize():
                    self._speculate(plan)
        finally:
            self.fork_join.close()
            self.follower.abandon()
            self.recognizer.outline.close()

    def _recognize(self) -> Plan | None:
        self._runner.run(self.recognizer.next_interval())
        return self.recognizer.search(may_speculate=not self.fork_join.covers_the_run)

    def _speculate(self, plan: Plan) -> None:
        """Until the plan's loop has ended for good, or the plan does not pay."""
        self.fork_join.crew.dismiss()
        self.follower.watcher.set_plan(plan)
        course = Course(
            plan, self.follower, self.pool, self._supply, self.recognizer.findings[plan.route.head]
        )
        allocator, choice = course.allocator, self.recognizer.choice_for(plan)
        ledger = Ledger(self.follower, self.pool, choice.is_open, choice.is_searching)
        goes_on = course.enter()
        while goes_on and not ledger.objection:
            allocator.collect(course.index)
            for round in allocator.predict(course.index):
                allocator.dispatch(round)
            stage = allocator.next_stage()
            leg = course.check_and_fast_forward(stage)
            ledger.enter(leg, len(stage.batch.packed) if stage.batch else None)
            self.hits_by_worker[stage.worker] += leg.hits
            outcome = course.learn(stage, leg)
            if outcome is Outcome.LEFT:
                goes_on = self.recognizer.await_next_run(plan, course.end_run())
                course.begin_run()
            else:
                goes_on = outcome is Outcome.ARRIVED
        allocator.start_over(0)
        self._supply.pause()
        self.recognizer.retire(plan, ledger.saved_seconds, ledger.objection, course.is_outdated)
        self.follower.watcher.set_plan(None)


class _Runner:
    """Runs the guest while no plan for entries is in use."""

    def __init__(self, follower: Follower, fork_join: ForkJoin, verifier: Verifying | None) -> None:
        self._guest, self._follower = follower.guest, follower
        self._fork_join, self._verifier = fork_join, verifier

    def is_planned(self, header: int) -> bool:
        return any(finding.head == header for finding in self._fork_join.planned_findings)

    def run(self, budget: int) -> None:
        self._fork_join.drop_outdated_plans()
        self._follower.run_free(budget, self._advance)
        # A plan may last for the rest of the run, so memoizing gets a look first.
        sweeps = self._fork_join.recognizer
        is_urgent, sweeps.has_new_long_plan = sweeps.has_new_long_plan, False
        self._follower.look_back(is_urgent)

    def _advance(self, budget: int) -> None:
        """One slice, in which each run of a planned loop is forked, checked and joined in native code."""
        if not self._fork_join.has_plans:
            self._fork_join.learn(self._guest.advance(budget))
            return
        if self._verifier:
            self._verifier.catch_up()
        stop = self._fork_join.advance(budget)
        if self._verifier:
            self._verifier.compare()
        self._follower.watcher.forked(self._fork_join)
        self._fork_join.learn(self._guest.settle(stop))
