"""Decides which futures the workers run from, and for how long.

Jobs abut, and each worker has a second one queued. The main VM never waits for one to finish: it takes
what is done and runs the rest, while that worker goes on to its next. So the load balances itself.
"""

import math
from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from asc.cache.entry import page_of
from asc.speculation.follower import Follower, Leg
from asc.speculation.messages import Job, Tag
from asc.speculation.plan import Plan, patience
from asc.speculation.pool import Pool
from asc.speculation.replica import Feed
from predictors.ensemble import Forecast

# A miss, or the end of the loop, wastes about one round of jobs, and each round costs ROUND_SECONDS.
# Their sum is least when jobs last sqrt(2 * ROUND_SECONDS * the time since the last such loss).
ROUND_SECONDS = 0.0005
SHORTEST_JOB_SECONDS = 0.002
LONGEST_JOB_SECONDS = 0.1
MAIN_SECONDS_PER_JOB = 60e-6  # a round must also be long enough for the main VM to deal with all its jobs
COPY_BYTES_PER_SECOND = 1e9  # from the main VM's memory to a replica's, page faults included
FEED_SHARE = 0.25  # of the time so far, for each worker, which the first update of a plan may take
IDLE_SECONDS = 0.003  # between looks for workers, when there are none

_job_numbers = count()


class Assignment(NamedTuple):
    worker: int
    job: Job
    forecast: Forecast | None  # on the first job of each round, whose row is 0


class Allocator:
    def __init__(self, plan: Plan, follower: Follower, pool: Pool, feed: Feed) -> None:
        self._plan, self._follower, self._pool, self._feed = plan, follower, pool, feed
        self._state = follower.guest.state
        self._words = np.asarray(self._state.arena.words)
        self._queue: deque[Assignment] = deque()
        self._frontier = 0  # the crossing at which the last job ends
        self._anchor = 0, self._words[plan.places]  # a crossing, and the words that are expected there
        self._workers = 1
        self._steady_since = pool.now()
        self._is_fed = False
        self.period = plan.period
        self.trip: int | None = None  # the crossings that the loop made when it last ran from start to end
        self._main_share = 1.0  # the main VM's part of a loop's last round, relative to a worker's
        pool.broadcast(Tag.ROUTE, plan.route.pack())

    @property
    def job_seconds(self) -> float:
        balanced = math.sqrt(2 * ROUND_SECONDS * (self._pool.now() - self._steady_since))
        balanced *= 1 + 2 / self._workers  # with few workers, the main VM's part of a round is not lost
        bounded = min(max(balanced, SHORTEST_JOB_SECONDS), LONGEST_JOB_SECONDS)
        return max(bounded, MAIN_SECONDS_PER_JOB * self._workers)

    @property
    def has_jobs(self) -> bool:
        return bool(self._queue)

    def dispatch(self, index: int) -> None:
        """Top up the workers' queues. The main VM is at crossing `index`."""
        if len(self._queue) > self._workers or not (workers := self._pool.available()):
            return
        self._workers = len(workers)
        if not self._can_feed():
            return
        for update in self._feed.updates():
            self._pool.broadcast(Tag.UPDATE, update)
        steps = self._steps(self.job_seconds)
        if not self._queue:
            self._anchor = index, self._words[self._plan.places]
            lead = steps
            if self.trip and 0 < (left := (self.trip - index) // self._plan.stride) < 4 * steps * len(
                workers
            ):
                lead = max(1, round(left * self._main_share / (self._main_share + len(workers))))
                steps = (left - lead) // len(workers) + 1
            self._frontier = index + lead * self._plan.stride
        while len(self._queue) <= len(workers) and self._assign(index, workers, steps):
            pass

    def take(self, index: int) -> Assignment | None:
        """The job that starts at this crossing, if there is one."""
        if not self._queue or self._queue[0].job.start != index:
            return None
        assignment = self._queue.popleft()
        if assignment.forecast and self._plan.ensemble:
            self._plan.ensemble.score(assignment.forecast, 0, self._words[self._plan.places])
        return assignment

    def horizon(self, index: int) -> int:
        """The crossing to which the main VM runs when no job starts where it is."""
        return (
            self._queue[0].job.start if self._queue else index + self._steps(IDLE_SECONDS) * self._plan.stride
        )

    def learn(self, index: int, leg: Leg, assignment: Assignment | None) -> None:
        if leg.reached > index:
            self.period = (self.period + (leg.executed + leg.skipped) / (leg.reached - index)) / 2
        if assignment and self.trip and assignment.job.last > self.trip and leg.skipped:
            # What the main VM had to run of the last job, it should have run first.
            self._main_share = min(
                4.0, self._main_share * (0.98 + leg.executed / (leg.executed + leg.skipped) / 2)
            )

    def avoid_claims(self, culprits: Sequence[int]) -> None:
        """Tell the workers of pages that they took for constant."""
        if pages := {page for place in culprits if (page := page_of(place)) is not None}:
            self._pool.broadcast(Tag.ROUTE, self._plan.route._replace(written_pages=tuple(pages)).pack())

    def start_over(self, after_miss: bool) -> None:
        self._pool.cancel([(worker, job) for worker, job, _ in self._queue])
        self._queue.clear()
        if after_miss:
            self._steady_since = self._pool.now()

    def _steps(self, seconds: float) -> int:
        return max(1, round(seconds * self._follower.rate / (self.period * self._plan.stride)))

    def _can_feed(self) -> bool:
        if not self._is_fed:
            seconds = self._feed.pending_bytes() / COPY_BYTES_PER_SECOND
            self._is_fed = (
                seconds <= FEED_SHARE * self._workers * self._state.instructions / self._follower.rate
            )
            self._steady_since = self._pool.now()
        return self._is_fed and not self._state.memory.guarded_code

    def _assign(self, index: int, workers: Sequence[int], steps: int) -> bool:
        """Give each worker one more job. False if there is none to give."""
        plan, ensemble = self._plan, self._plan.ensemble
        if ensemble:
            steps = max(1, min(steps, ensemble.reach // (len(workers) + 1)))
        length = steps * plan.stride
        end = self._frontier + len(workers) * length
        starts = range(
            self._frontier, min(end, self.trip) if self.trip and index < self.trip else end, length
        )
        if not starts:
            return False
        registers, budget = self._state.words.tobytes(), patience(self.period * length)
        forecast, places = None, b""
        if ensemble:
            distances = (np.arange(starts.start, starts.stop, length) - self._anchor[0]) // plan.stride
            forecast, places = ensemble.forecast(self._anchor[1], distances), plan.places.tobytes()
            self._anchor = starts[-1], forecast.states[-1]
        for row, (worker, start) in enumerate(zip(workers, starts, strict=False)):
            origin, values = (start, forecast.states[row].tobytes()) if forecast else (index, b"")
            job = Job(next(_job_numbers), origin, start, start + length, budget, registers, places, values)
            self._queue.append(Assignment(worker, job, None if row else forecast))
            self._pool.submit(worker, job)
        self._frontier = starts[-1] + length
        return True
