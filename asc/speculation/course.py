"""The main VM's way through the runs of one plan's loop, and what it learns on the way."""

from asc.speculation.agenda import ENDLESS
from asc.speculation.allocator import Allocator, Stage
from asc.speculation.findings import Finding
from asc.speculation.follower import Follower, Leg, Outcome
from asc.speculation.plan import Plan, patience
from asc.speculation.pool import Pool
from asc.speculation.revision import Reviser
from asc.speculation.supply import Supply


class Course:
    def __init__(self, plan: Plan, follower: Follower, pool: Pool, supply: Supply, finding: Finding) -> None:
        self._plan, self._follower, self._finding = plan, follower, finding
        self._state = follower.guest.state
        self.allocator, self._reviser = Allocator(plan, follower, pool, supply), Reviser(plan, follower)
        self.index = 0  # of the next crossing
        self.is_outdated = False
        self._run_began, self._saw_start = self._state.instructions, False

    def enter(self) -> bool:
        """If the guest is amid an iteration, workers get the next ones while it ends. False if none comes."""
        if self._state.pc == self._plan.route.head:
            return True
        self.allocator.observe(0)
        for round in self.allocator.predict(0):
            self.allocator.dispatch(round)
        leg = self._follower.follow(0, 0, ENDLESS)
        self._finding.add(leg.executed, 0, ())
        self.allocator.period = max(self.allocator.period, leg.executed)
        return leg.outcome is Outcome.ARRIVED

    def check_and_fast_forward(self, stage: Stage) -> Leg:
        """Take those entries of the stage's batch whose guards hold, and run the rest."""
        wait, alarm = patience(self.allocator.period), self.allocator.early_recall(self.index, stage)
        leg = self._follower.follow(
            self.index, stage.last, wait, stage.batch, stage.quota, self._plan.stride, alarm
        )
        self._follower.watcher.followed(stage.batch, leg)
        return leg

    def learn(self, stage: Stage, leg: Leg) -> Outcome:
        """After a miss the predictors watch a few more steps, and the workers start over from there."""
        culprits = self._follower.walker.culprits if leg.misses else ()
        self.allocator.learn(self.index, stage, leg)
        self.allocator.avoid_misses(culprits)
        self._finding.add(leg.executed, leg.skipped, culprits)
        if self._plan.is_outdated(leg.executed + leg.skipped, leg.reached - self.index):
            self.is_outdated = True
            return Outcome.LOST
        mostly_missed = leg.outcome is Outcome.ARRIVED and leg.misses and leg.skipped < leg.executed
        if leg.outcome is Outcome.MISSED or mostly_missed:
            self.allocator.note_miss(leg.reached)
            leg = self._reviser.revise(leg, culprits)
            self.allocator.start_over(leg.reached)
        self.index = leg.reached
        return leg.outcome

    def end_run(self) -> int | None:
        """The loop has been left. Return the instructions of its run, if its start was seen."""
        instructions = self._state.instructions - self._run_began
        self.allocator.note_trip(self.index, instructions, self._saw_start)
        return instructions if self._saw_start else None

    def begin_run(self) -> None:
        self.index, self._run_began, self._saw_start = 0, self._state.instructions, True
