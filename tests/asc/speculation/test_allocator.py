"""Which jobs the allocator hands out, in counted time, to workers that are made up."""

from itertools import count, pairwise

import numpy as np
import pytest

from asc.execution.clock import INSTRUCTION_SECONDS
from asc.kernels.entries import formats as f
from asc.speculation.allocator import LONGEST_JOB_SECONDS, SHORTEST_JOB_SECONDS, TEAMS, Allocator
from asc.speculation.entry import Batch
from asc.speculation.follower import Leg, Outcome
from asc.speculation.messages import Tag
from asc.speculation.plan import Places, Plan
from asc.speculation.replica import Feed
from asc.speculation.supply import Supply
from isa.assembler import assemble
from tests.asc.speculation.crossings import Run

PERIOD = 1000  # instructions
CROSSING_SECONDS = PERIOD * INSTRUCTION_SECONDS

pytestmark = pytest.mark.usefixtures("counted_clock")


class Pool:
    """Its workers have done a set share of each job by the time that they are asked."""

    largest_replica_bytes, local_workers = float("inf"), ()

    def __init__(self, workers):
        self.workers, self.round_numbers = list(range(workers)), count()
        self.share = 1.0
        self.rounds, self.tags, self.waits, self.cancelled = [], [], [], []
        self._open, self.most_open = set(), 0

    def available(self):
        return self.workers

    def broadcast(self, tag, parts):
        self.tags.append(tag)

    def submit(self, round):
        self.rounds.append(round)
        self._open.add(round.number)
        self.most_open = max(self.most_open, len(self._open))

    def collect(self, round, team, wait_seconds, worth_seconds):
        self.waits.append(wait_seconds)
        if team.stop == len(round.workers):
            self._open.remove(round.number)
        batches = [Batch(bytearray(8 * f.BATCH_HEADER)) for _ in team]
        for row, batch in zip(team, batches, strict=True):
            start, last = round.starts[row], round.lasts[row]
            batch.words[f.BATCH_START], batch.words[f.BATCH_REACHED] = (
                start,
                start + int(self.share * (last - start)),
            )
        return batches

    def cancel(self, teams):
        self.cancelled += [round.number for round, _ in teams]
        self._open.clear()


class Loop:
    """A main VM that goes wherever the allocator sends it, and at which every batch hits."""

    def __init__(self, workers):
        run = Run(assemble("_start: nop\nhead: j head\ndone:"))
        run.follower.follow(0, 1 << 22, 1 << 24)  # which sets its rate, and makes the replicas worth filling
        self.clock, self.pool = run.guest.clock, Pool(workers)
        plan = Plan(run.walker.route, 1, PERIOD, Places(np.int64([]), np.uint64([])), None)
        self.allocator = Allocator(
            plan, run.follower, self.pool, Supply(run.follower, self.pool, Feed(run.state))
        )
        self.index = self.skipped = 0
        self._began = self.clock.now()

    def go(self, seconds):
        """On until so long after the beginning."""
        while self.clock.now() < self._began + seconds:
            stage = self.next_stage()
            assert stage.last > self.index and (not stage.batch or stage.batch.start == self.index)
            skipped = stage.batch.reached - self.index if stage.batch else 0
            executed = stage.last - self.index - skipped
            self.clock.count(
                max(executed, skipped / len(self.pool.workers) if skipped else 0) * CROSSING_SECONDS
            )
            leg = Leg(Outcome.ARRIVED, stage.last, executed * PERIOD, skipped * PERIOD, int(skipped > 0), 0)
            self.allocator.learn(self.index, stage, leg)
            self.index, self.skipped = stage.last, self.skipped + skipped
        return self

    def next_stage(self):
        self.allocator.collect(self.index)
        for round in self.allocator.predict(self.index):
            self.allocator.dispatch(round)
        return self.allocator.next_stage()

    def job_seconds(self, number):
        round = self.pool.rounds[number]
        return (round.lasts[0] - round.starts[0]) * CROSSING_SECONDS


@pytest.mark.parametrize("workers", [1, 3, 8, 20])
def test_all_workers_have_two_jobs_and_no_crossing_is_in_two(workers):
    pool = Loop(workers).go(0.1).pool
    jobs = sorted(job for round in pool.rounds for job in zip(round.starts, round.lasts, strict=True))
    assert all(one[1] <= other[0] for one, other in pairwise(jobs))
    assert all(sorted(round.workers) == pool.workers for round in pool.rounds)
    assert pool.most_open == 2
    assert pool.tags[:2] == [Tag.ROUTE, Tag.UPDATE]


def test_jobs_grow_to_a_limit_and_start_small_again_after_a_miss():
    loop = Loop(3).go(10)
    lengths = [loop.job_seconds(number) for number in range(len(loop.pool.rounds))]
    assert lengths == sorted(lengths)
    assert (lengths[0], lengths[-1]) == pytest.approx((SHORTEST_JOB_SECONDS, LONGEST_JOB_SECONDS), rel=0.3)
    loop.allocator.note_miss(loop.index)
    assert loop.pool.rounds[-1].number in loop.pool.cancelled
    loop.next_stage()
    assert loop.job_seconds(-1) == pytest.approx(lengths[0], rel=0.1)


def test_with_few_workers_the_main_vm_never_waits_and_runs_what_they_leave():
    loop = Loop(3)
    loop.pool.share = 0.5
    loop.go(0.1)
    assert set(loop.pool.waits) == {0}
    assert 0.3 < loop.skipped / loop.index <= 0.5


def test_many_workers_form_teams_that_are_waited_for_and_take_turns_at_the_front():
    pool = Loop(8 * TEAMS).go(0.02).pool
    assert {round.team_size for round in pool.rounds} == {8}
    assert min(pool.waits) > 0
    assert [round.workers[0] for round in pool.rounds[:3]] == [0, 8 * TEAMS - 1, 0]


def test_after_an_early_miss_few_jobs_go_out():
    loop = Loop(100)
    loop.next_stage()
    loop.allocator.note_miss(0)
    loop.next_stage()
    assert [len(loop.pool.rounds[number].workers) for number in (0, -1)] == [100, TEAMS]


def test_a_short_loop_of_known_length_is_shared_out_evenly_and_at_once():
    loop, crossings = Loop(3), 8000
    loop.allocator.note_trip(crossings, crossings * PERIOD, saw_start=True)
    own = loop.next_stage().last
    (round,) = loop.pool.rounds
    assert [0, *round.starts, round.lasts[-1]] == pytest.approx(range(0, crossings + 1, own), abs=3)
    assert own == pytest.approx(crossings / 4, abs=1)


@pytest.mark.parametrize("lack", [{"workers": []}, {"largest_replica_bytes": 0}])
def test_without_workers_or_room_for_replicas_the_main_vm_goes_on_alone(lack):
    loop = Loop(2)
    vars(loop.pool).update(lack)
    assert loop.go(0.05).index > 0
    assert (loop.pool.rounds, loop.pool.tags) == ([], [Tag.ROUTE])
