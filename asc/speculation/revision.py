"""Teaches a plan's predictors again when a word's step has changed, which is cheaper than a new trial.

That happens when a double that is added to passes a power of two, or a new phase draws more random numbers.
"""

from collections.abc import Sequence

import numpy as np

from asc.execution.clock import LESSON_SECONDS
from asc.speculation.follower import Follower, Leg, Outcome
from asc.speculation.plan import Plan, patience

MOST_LESSONS = 12  # in which any rule shows, but for a generator's bits


class Reviser:
    def __init__(self, plan: Plan, follower: Follower) -> None:
        self._plan, self._follower = plan, follower
        self._words = np.asarray(follower.guest.state.arena.words)
        self._has_failed = False

    def revise(self, miss: Leg, culprits: Sequence[int]) -> Leg:
        """Go on from a miss step by step, until its culprits are foreseen. Return the last leg."""
        plan, leg = self._plan, miss._replace(outcome=Outcome.ARRIVED)
        is_blamed = np.isin(plan.places.indices, culprits)
        if not plan.ensemble or self._has_failed or not is_blamed.any():
            return leg
        for _ in range(MOST_LESSONS):
            before = plan.places.observe(self._words)
            leg = self._follower.follow(leg.reached, leg.reached + plan.stride, patience(plan.period))
            if leg.outcome is not Outcome.ARRIVED:
                return leg
            self._follower.clock.count(LESSON_SECONDS)
            # A member that is right about one step would be forgiven for being wrong about many.
            if plan.ensemble.learn(before, plan.places.observe(self._words), reweigh=False)[is_blamed].all():
                return leg
        self._has_failed = True
        return leg
