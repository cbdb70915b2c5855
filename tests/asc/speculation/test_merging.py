"""Merged batches and composed entries do what their parts would, one after the other."""

import random
from array import array

import pytest

from asc.kernels.loader import kernel_source
from asc.speculation.follower import Outcome
from asc.speculation.gathering import row_above, rows_below
from asc.speculation.merging import Merger
from asc.speculation.messages import Job, Tag
from asc.speculation.replica import Feed
from asc.speculation.worker import Worker
from asc.vm import layout
from isa.assembler import assemble
from tests.asc.speculation.crossings import AMPLE, Run, sequential_crossings, update
from tests.asc.speculation.loops import ITERATIONS, Generator

JOBS = 4


def merge_and_follow(seed):
    """Return how many entries were composed away. Some workers know the future's memory, and some do not."""
    rng, image, kernels = random.Random(seed), assemble(Generator(seed).program()), kernel_source().wait()
    truth, run, oracle, worker = sequential_crossings(image), Run(image), Run(image), Worker(kernels)
    feed, composed = Feed(oracle.state), 0
    unclaimed = rng.choice([(), run.writable_pages()])
    worker.take(Tag.ROUTE, run.walker.route._replace(written_pages=unclaimed).pack())
    for index in range(0, ITERATIONS - 2 * JOBS, JOBS):
        epoch, knows_future, batches = run.state.memory.begin_epoch(), rng.random() < 0.7, []
        for start in range(index, index + JOBS):
            if knows_future or start == index:
                update(worker, feed)
            registers = array("Q", truth[start][1])
            registers[rng.choice([9, 18, 19])] ^= rng.choice([0, 0, 5])  # a sum need not be foreseen
            batch = worker.speculate(Job(start, start, start + 1, AMPLE, registers.tobytes()), bool)
            batches.append(batch.date(epoch, run.state.arena.words[layout.LAYOUT_VERSION]))
            oracle.follower.follow(0, 1, AMPLE)
        merged = Merger(kernels).merge(rng.sample(batches, JOBS))
        composed += count_entries(batches) - count_entries(merged)
        leg = run.follower.follow(index, index + JOBS, AMPLE, merged[0])
        if leg.outcome is Outcome.MISSED:
            run.follower.follow(leg.reached, index + JOBS, AMPLE)
        assert run.snapshot() == truth[index + JOBS], f"wrong at crossing {index + JOBS}"
    for each in (run, oracle):
        each.guest.process.close()
    return composed


def count_entries(batches):
    return sum(len(list(batch.entries())) for batch in batches)


@pytest.mark.parametrize("seeds", [range(first, first + 30) for first in range(200, 290, 30)], ids=str)
def test_merged_batches_end_in_the_sequential_state(seeds):
    assert sum(map(merge_and_follow, seeds)) > len(seeds)


@pytest.mark.parametrize("size", [1, 2, 8, 9, 64, 65, 700])
def test_a_team_is_a_tree_whose_branches_are_unbroken_ranges(size):
    team = range(100, 100 + size)

    def branch(row):
        assert all(row_above(other, team) == row for other in rows_below(row, team))
        return [row, *(member for other in rows_below(row, team) for member in branch(other))]

    assert row_above(team.start, team) is None
    assert branch(team.start) == list(team)
