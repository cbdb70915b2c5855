"""Decides which futures the workers run from, and for how long.

Jobs abut and go out in rounds, so that each worker has a second one queued. With few workers the main VM
never waits: it takes what is done of a job and runs the rest, while that worker goes on to its next.
With many it deals only with teams, and waits for them. What a job leaves undone goes out again.
"""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asc.execution.clock import LESSON_SECONDS
from asc.speculation.agenda import ENDLESS, Agenda, Jobs
from asc.speculation.entry import Batch, page_of
from asc.speculation.follower import Alarm, Follower, Leg, Outcome
from asc.speculation.messages import Round, Tag, unpack_words
from asc.speculation.plan import Plan, patience
from asc.speculation.pool import Pool
from asc.speculation.supply import Supply
from asc.vm.layout import STATE_WORDS
from predictors.ensemble import Forecast

# A miss, or the end of the loop, wastes about one round of jobs, and each round costs ROUND_SECONDS.
# Their sum is least when jobs last sqrt(2 * ROUND_SECONDS * the time since the last such loss).
ROUND_SECONDS = 0.0005
SHORTEST_JOB_SECONDS = 0.0008
LEVEL_SECONDS = 0.0004  # for each level of the tree of workers
LONGEST_JOB_SECONDS = 0.1
LAST_JOB_SECONDS = 0.0003  # near a known end, jobs may be this short
CLOSING_ROUNDS = 3  # and a round of teams takes no more than one part in so many of what is left
SHORT_LOOP_ROUNDS = 4  # with few workers, a loop that is no longer than this is shared out all at once
QUOTA_JOBS = 2  # one that has run this many times its expected length gives the rest back
ROW_QUOTA_INSTRUCTIONS = 20_000  # for each job of its round, at least: the main VM pays for every such gap
WAIT_JOBS = 10  # a team that takes longer may have lost a worker
TEAMS = 8  # the main VM spends 0.1 ms on each, in each round
LONG_TRIP_INSTRUCTIONS = 1 << 28  # beside which it costs little to learn again which pages a loop writes
LEAD_GROWTH = 4  # at a miss within so many jobs of the last: scratch memory may be stale from long ago
LONG_LEAD_INSTRUCTIONS = 1 << 24  # one this long grows no more
JOB_LEADS = 8  # a job is at least so many times as long as its lead
JOB_BYTES = 4 << 20  # of results; a longer report would not fit in the host's caches
IDLE_SECONDS = 0.003  # between looks for workers, when there are none


class Stage(NamedTuple):
    """The main VM's next piece of the way."""

    last: int
    quota: float
    batch: Batch | None = None
    worker: int = 0  # which made the batch, or led the team that did


class _Team(NamedTuple):
    round: Round
    rows: range

    @property
    def start(self) -> int:
        return self.round.starts[self.rows.start]


class Allocator:
    def __init__(self, plan: Plan, follower: Follower, pool: Pool, supply: Supply) -> None:
        self._plan, self._follower, self._pool = plan, follower, pool
        self._supply = supply
        self._state = follower.guest.state
        self._words = np.asarray(self._state.arena.words)
        self._teams: deque[_Team] = deque()  # those at work, in the order of their dispatch
        self._held: list[tuple[int, int, Batch]] = []  # a heap of collected batches: start, worker, batch
        self._forecasts: dict[int, Forecast] = {}  # by the crossing of their first rows
        self._workers: Sequence[int] = ()
        self._batch: Batch | None = None  # that was last collected
        self.period, self._lead = plan.period, plan.lead
        self._trip: int | None = None  # the crossings that the loop made when it last ran from start to end
        self._main_share = 1.0  # the main VM's part of a loop's last round, relative to a worker's
        self._streak, self._last_streak = 0.0, math.inf  # instructions skipped since a miss, and before it
        self._steady_since, self._longest_job = follower.now(), math.inf
        self._recall_seconds = 0.0  # that a worker has lately taken to end a job and report
        self.start_over(0)
        self._route = plan.route._replace(memoized_loops=tuple(follower.guest.machine.memoized_loops))
        pool.broadcast(Tag.ROUTE, [self._route.pack()])

    def observe(self, index: int) -> None:
        """Take stock of the workers, and of the predicted words at this crossing."""
        agenda, ensemble = self._agenda, self._plan.ensemble
        self._workers = self._pool.available()
        wanted = min(self._follower.rate * self._job_seconds(), self._longest_job)
        self._job_instructions = max(wanted, JOB_LEADS * self._lead * self.period)
        if self._last_streak < math.inf:  # after a miss, few more jobs go out than have lately come true
            width = max(self._streak, self._last_streak) / self._job_instructions
            self._workers = self._workers[: max(TEAMS, int(2 * width))]
        if index >= agenda.end:
            agenda.end = ENDLESS
        if ensemble and agenda.is_step(index):
            self._anchor = index, self._plan.places.observe(self._words)
            if forecast := self._forecasts.pop(index, None):
                ensemble.score(forecast, 0, self._anchor[1])

    def collect(self, index: int) -> None:
        """Fetch the batch that starts at this crossing, if any, and reserve the main VM's own share."""
        self.observe(index)
        while not self._holds(index) and self._must_collect(index):
            for round in self.predict(index):  # so that the workers go on while they are waited for
                self.dispatch(round)
            self._collect(index)
        _, self._worker, self._batch = heapq.heappop(self._held) if self._holds(index) else (0, 0, None)
        self._own = self._keep_own_part(index, self._batch)

    def predict(self, index: int) -> Iterator[Round]:
        """The rounds that can go out now. Each must be dispatched before the next is made."""
        plan, agenda, workers = self._plan, self._agenda, self._workers
        while (
            self._has_room()
            and workers
            and agenda.first() < agenda.end
            and self._supply.is_ready(len(workers))
        ):
            instructions, horizon = self._next_job_instructions(), ENDLESS
            if plan.ensemble and (reach := plan.ensemble.reach * plan.stride) < ENDLESS:
                instructions = min(instructions, reach * self.period / (2 * len(workers) + 1))
                horizon = self._anchor[0] + reach
            if not (jobs := list(agenda.hand_out(len(workers), instructions, horizon))):
                return
            yield self._make_round(index, jobs, max(instructions, self.period * plan.stride))

    def dispatch(self, round: Round) -> None:
        self._supply.send_updates()
        self._pool.submit(round)
        self._follower.watcher.submitted(round)
        leaders = range(0, len(round.workers), round.team_size)
        self._teams += (_Team(round, round.team_of(row)) for row in leaders)

    def next_stage(self) -> Stage:
        """From the crossing that was collected for, up to the next that others may cover."""
        held = (start for start, *_ in self._held[:1])
        last = min(self._agenda.first(), *(team.start for team in self._teams), *held, ENDLESS)
        return Stage(last, math.inf if self._batch else QUOTA_JOBS * self._own, self._batch, self._worker)

    def early_recall(self, index: int, stage: Stage) -> Alarm | None:
        """A long report takes a while to make, so its worker is asked before the main VM gets there."""
        if self._recall_seconds < ROUND_SECONDS / 2 or not self._teams or self._teams[0].start != stage.last:
            return None
        ahead = self._recall_seconds * self._follower.rate
        recall = partial(self._pool.recall, *self._teams[0])
        return Alarm((stage.last - index) * self.period - ahead, int(ahead / 4), recall)

    def learn(self, index: int, stage: Stage, leg: Leg) -> None:
        self._streak += leg.skipped
        if leg.reached > index:
            period = max(1.0, (leg.executed + leg.skipped) / (leg.reached - index))
            self.period = (self.period + period) / 2
            self._agenda.give_back(leg.reached, stage.last, period)
            if not self._teams:
                self._agenda.set_period(self.period)
        if leg.outcome is Outcome.LEFT and self._trip and leg.skipped:
            # What the main VM had to run of the last job, it should have run first.
            share = leg.executed / (leg.executed + leg.skipped)
            self._main_share = min(4.0, self._main_share * (0.997 + share / 2))

    def avoid_misses(self, culprits: Sequence[int]) -> None:
        """Tell the workers of pages and registers that they took for constant."""
        pages = {page for place in culprits if (page := page_of(place)) is not None}
        if (route := self._route.without_guards_on(culprits)) or pages:
            self._route = route or self._route
            self._pool.broadcast(Tag.ROUTE, [self._route._replace(written_pages=tuple(pages)).pack()])

    def note_miss(self, index: int) -> None:
        """A word that nobody predicts may be left over from the iterations before, which a lead runs."""
        self._steady_since = self._follower.now()
        is_soon = self._streak < LEAD_GROWTH * self._job_instructions
        plan, culprits = self._plan, self._follower.walker.culprits
        is_unpredicted = not np.isin(culprits, plan.places.indices).all()
        if is_unpredicted and not (self._lead or plan.route.segments):
            self._lead = plan.stride * (plan.stride * self.period < LONG_LEAD_INSTRUCTIONS / JOB_LEADS)
        elif is_soon and min(culprits, default=0) >= STATE_WORDS:
            self._lead *= LEAD_GROWTH if self._lead * self.period < LONG_LEAD_INSTRUCTIONS else 1
        self._streak, self._last_streak = 0.0, self._streak
        self.start_over(index)

    def note_trip(self, crossings: int, instructions: int, saw_start: bool) -> None:
        """The loop has been left. Its last iterations say less about its next run than its average does."""
        self._trip = crossings if saw_start else None
        self.period = max(1.0, instructions / crossings) if crossings else self.period
        self.start_over(0)
        if instructions > LONG_TRIP_INSTRUCTIONS:  # its next run may only read the pages that this one wrote
            self._pool.broadcast(Tag.ROUTE, [self._route._replace(forgets=True).pack()])

    def start_over(self, index: int) -> None:
        if self._teams:
            self._pool.cancel(self._teams)
        self._follower.watcher.dropped()
        for pending in (self._teams, self._held, self._forecasts):
            pending.clear()
        self._series = next(self._pool.round_numbers)
        self._agenda = Agenda(index, self._plan.stride, self.period)
        self._agenda.end = self._trip or ENDLESS

    def _job_seconds(self) -> float:
        steady_seconds = max(0.0, self._follower.now() - max(self._steady_since, self._supply.ready_at))
        balanced = math.sqrt(2 * ROUND_SECONDS * steady_seconds)
        balanced *= 1 + 2 / max(1, len(self._workers))  # with few, the main VM's part of a round is not lost
        return min(max(balanced, self._shortest_seconds()), LONGEST_JOB_SECONDS)

    def _shortest_seconds(self) -> float:
        """A round must outlast its way down the tree of workers and back."""
        return max(SHORTEST_JOB_SECONDS, LEVEL_SECONDS * math.log2(max(1, len(self._workers))))

    def _holds(self, index: int) -> bool:
        return bool(self._held) and self._held[0][0] == index

    def _must_collect(self, index: int) -> bool:
        if self._agenda.first() == index:
            return not self._has_room()
        return any(team.start == index for team in self._teams)

    def _has_room(self) -> bool:
        return not self._teams or self._teams[0].round is self._teams[-1].round

    def _keep_own_part(self, index: int, batch: Batch | None) -> float:
        """Reserve the work that the main VM does itself, at most. Return its instructions."""
        agenda, workers, own = self._agenda, len(self._workers), self._job_instructions
        if batch:
            is_next = agenda.first() < batch.reached + self._plan.stride
            if is_next and workers <= TEAMS:
                agenda.keep(QUOTA_JOBS * own)
        elif agenda.first() == index:
            if not (workers and self._supply.is_ready(workers)):
                own = self._follower.rate * IDLE_SECONDS
            elif self._is_near_end():
                own = agenda.instructions_left() * self._main_share / (self._main_share + workers)
            if workers > TEAMS:  # its share hardly counts, and the teams must not wait for it
                own = min(own, self._follower.rate * SHORTEST_JOB_SECONDS)
            agenda.keep(own)
        return own

    def _is_near_end(self) -> bool:
        rounds_of_few = 1 if self._teams else SHORT_LOOP_ROUNDS
        rounds = CLOSING_ROUNDS if len(self._workers) > TEAMS else rounds_of_few
        return self._agenda.instructions_left() < rounds * len(self._workers) * self._job_instructions

    def _next_job_instructions(self) -> float:
        if not self._is_near_end():
            return self._job_instructions
        rate, each = self._follower.rate, self._agenda.instructions_left() / len(self._workers)
        if len(self._workers) > TEAMS:  # the main VM cannot make up for uneven jobs, but later rounds can
            each = max(each / CLOSING_ROUNDS, min(each, rate * self._shortest_seconds()))
        return max(each, rate * LAST_JOB_SECONDS)

    def _make_round(self, index: int, jobs: Sequence[Jobs], instructions: float) -> Round:
        plan = self._plan
        starts = np.concatenate([np.arange(*abutting) for abutting in jobs])
        lasts = np.concatenate([np.r_[start + length : last : length, last] for start, last, length in jobs])
        places = values = b""
        origin, lead = index, ENDLESS
        if plan.ensemble:
            (origin, state), lead = self._anchor, self._lead
            crossings = np.r_[starts[0], np.maximum(starts - lead, origin)]  # the first is only for scoring
            forecast = plan.ensemble.forecast(state, (crossings - origin) // plan.stride)
            self._follower.clock.count(LESSON_SECONDS)
            self._forecasts[jobs[0].start] = forecast
            places = plan.places.indices.tobytes()
            values = plan.places.complete(forecast.states[1:], self._words).tobytes()
        number, workers = next(self._pool.round_numbers), np.array(self._workers[: len(starts)], np.int64)
        if len(workers) > TEAMS and (number - self._series) % 2 == 0:
            workers = workers[::-1]  # so that where iterations grow or shrink, nobody gets all the long ones
        tables = (
            self._state.words.tobytes(),
            places,
            workers.tobytes(),
            starts.tobytes(),
            lasts.tobytes(),
            values,
        )
        return Round(
            number,
            math.ceil(len(starts) / TEAMS),
            origin,
            lead,
            ENDLESS if plan.starts_anywhere else patience(instructions),
            max(int(QUOTA_JOBS * instructions), ROW_QUOTA_INSTRUCTIONS * len(workers)),
            plan.stride,
            index,
            self._series,
            *map(unpack_words, tables),
        )

    def _collect(self, index: int) -> None:
        round, rows = team = self._teams.popleft()
        seconds = max(round.quota / QUOTA_JOBS, self.period) / self._follower.rate
        cuts = len(self._workers) <= TEAMS and len(rows) == 1
        self._follower.watcher.collecting()
        began = self._follower.now()
        batches = self._pool.collect(
            round, rows, 0.0 if cuts else WAIT_JOBS * seconds, len(rows) * seconds / 2
        )
        self._follower.watcher.collected(batches)
        # If the main VM did not have to wait, the next recall may go out a little later.
        waited = self._follower.now() - began if cuts else 0.0
        self._recall_seconds = min(
            0.9 * self._recall_seconds + waited * (waited > ROUND_SECONDS / 2), seconds / 2
        )
        position, period = team.start, self.period
        for batch in sorted(batches, key=lambda batch: batch.start):
            self._give_back(team, position, batch.start, period)
            position, period = batch.reached, batch.period or period
            self._follower.note_rate_of(batch)
            if len(batch.packed) > JOB_BYTES / 8:
                self._longest_job = batch.instructions * JOB_BYTES / len(batch.packed)
            if batch.reached > batch.start:
                heapq.heappush(self._held, (batch.start, round.workers[rows.start], batch))
            if batch.is_final and batch.reached > index:
                self._agenda.end = min(self._agenda.end, batch.reached)
        self._give_back(team, position, ENDLESS, period)
        if position == round.lasts[-1]:
            self._agenda.set_period(period)

    def _give_back(self, team: _Team, start: int, last: int, period: float) -> None:
        """Return a team's part of these crossings to the agenda. Its rows need not abut."""
        starts, lasts = (
            table[team.rows.start : team.rows.stop] for table in (team.round.starts, team.round.lasts)
        )
        first, end = bisect_right(lasts, start), bisect_left(starts, last)
        if start < last and first < end:
            breaks = [row for row in range(first + 1, end) if starts[row] != lasts[row - 1]]
            for low, high in pairwise((first, *breaks, end)):
                self._agenda.give_back(max(start, starts[low]), min(last, lasts[high - 1]), period)
