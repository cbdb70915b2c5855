"""The main loop: recognize, then predict, dispatch, look up, fast-forward and learn."""

from collections import Counter

from asc.findings import Finding, Objection
from asc.guest import Guest
from asc.inplace.crew import Crew
from asc.inplace.fork_join import ForkJoin
from asc.options import Options
from asc.recognizer.recognizer import Recognizer
from asc.speculation.allocator import Allocator
from asc.speculation.follower import Follower, Leg, Outcome
from asc.speculation.ledger import Ledger
from asc.speculation.plan import Plan, patience
from asc.speculation.pool import Pool
from asc.speculation.replica import Feed
from asc.speculation.revision import Reviser
from asc.speculation.verifier import Verifier
from asc.speculation.watcher import Watcher


class Scheduler:
    def __init__(
        self, guest: Guest, pool: Pool, crew: Crew, options: Options, verifier: Verifier | None
    ) -> None:
        self._guest, self.pool, self._feed = guest, pool, Feed(guest.state)
        self.follower = Follower(guest, crew.kernels, verifier)
        self.hits_by_worker: Counter[int] = Counter()
        self.recognizer = Recognizer(self.follower, options)
        self.fork_join, self._verifier = ForkJoin(guest, crew, self.recognizer.outline, options), verifier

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
                self.fork_join.drop_outdated_plans()
                self.follower.run_free(self.recognizer.next_interval(), self._advance)
                self.follower.look_back()
                if not self.fork_join.covers_the_run and (recognized := self.recognizer.search()):
                    self.fork_join.crew.dismiss()
                    self.follower.watcher.set_plan(recognized[0])
                    self._speculate(*recognized)
                    self.follower.watcher.set_plan(None)
        finally:
            self.fork_join.close()
            self.follower.abandon()
            self.recognizer.outline.close()

    def _advance(self, budget: int) -> None:
        """One slice, in which each run of a planned loop is forked, checked and joined in native code."""
        if not self.fork_join.has_plans:
            self.fork_join.learn(self._guest.advance(budget))
            return
        if self._verifier:
            self._verifier.catch_up()
        stop = self.fork_join.advance(budget)
        if self._verifier:
            self._verifier.compare()
        self.follower.watcher.forked(self.fork_join)
        self.fork_join.learn(self._guest.settle(stop))

    def _speculate(self, plan: Plan, finding: Finding) -> None:
        choice = self.recognizer.choice_for(plan)
        ledger = Ledger(self.follower, self.pool, choice.is_open, choice.is_searching)
        allocator = Allocator(plan, self.follower, self.pool, self._feed)
        reviser = Reviser(plan, self.follower)
        index, loop_began, saw_start = 0, self._guest.state.instructions, False
        while not ledger.objection:
            leg = self._step(index, allocator, ledger, finding, plan.stride)
            if plan.is_outdated(leg.executed + leg.skipped, leg.reached - index):
                break
            if leg.outcome is Outcome.MISSED:
                allocator.note_miss(leg.reached)
                leg = reviser.revise(leg, self.follower.walker.culprits)
                allocator.start_over(leg.reached)
            index = leg.reached
            if leg.outcome is Outcome.ARRIVED:
                continue
            allocator.note_trip(index, self._guest.state.instructions - loop_began, saw_start)
            if leg.outcome is Outcome.LOST or not self._loop_starts_again(plan, loop_began):
                break
            index, loop_began, saw_start = 0, self._guest.state.instructions, True
        allocator.start_over(0)
        self.recognizer.retire(plan, ledger.saved_seconds, ledger.objection)

    def _step(self, index: int, allocator: Allocator, ledger: Ledger, finding: Finding, stride: int) -> Leg:
        """Go through the batch that starts here, or else as far as the next one."""
        last, quota, batch, worker = stage = allocator.next_stage(index)
        leg = self.follower.follow(index, last, patience(allocator.period), batch, quota, stride)
        ledger.enter(leg, len(batch.packed) if batch else None)
        self.follower.watcher.followed(batch, leg)
        allocator.learn(index, stage, leg)
        self.hits_by_worker[worker] += leg.hits
        culprits = self.follower.walker.culprits if leg.misses else ()
        allocator.avoid_claims(culprits)
        finding.add(leg.executed, leg.skipped, culprits)
        if leg.misses and leg.outcome is Outcome.ARRIVED and leg.skipped < leg.executed:
            return leg._replace(outcome=Outcome.MISSED)
        return leg

    def _loop_starts_again(self, plan: Plan, loop_began: int) -> bool:
        """Wait for that about as long as the loop ran, unless one around it should be tried."""
        if not self._guest.running or self.recognizer.has_outer_candidate(plan):
            return False
        wait = min(self._guest.state.instructions - loop_began, patience(0) // 4)
        return self.follower.follow(0, 0, max(wait, 1)).outcome is Outcome.ARRIVED
