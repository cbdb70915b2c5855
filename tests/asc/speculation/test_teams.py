"""The agenda deals each crossing once, and a team brings back what it did, whoever of it is lost."""

import os
import random
from itertools import count, pairwise
from signal import SIGCONT, SIGKILL, SIGSTOP
from types import SimpleNamespace

import pytest

from asc import session
from asc.kernels.entries import formats as f
from asc.kernels.loader import kernel_source
from asc.speculation import allocator, pool
from asc.speculation.agenda import ENDLESS, Agenda, Jobs
from asc.speculation.entry import Batch
from asc.speculation.gathering import KEPT_ROUNDS, Gatherer, Report, row_above
from asc.speculation.merging import Merger
from asc.speculation.messages import Round, Tag, pack_words, unpack_words
from asc.speculation.replica import Feed
from isa.assembler import assemble
from tests.asc.speculation.crossings import AMPLE, Run
from tests.cluster.conftest import run, start  # noqa: F401 (fixtures)
from tests.cluster.support import PATIENCE_SECONDS, wait_until
from tests.endings import run_exactly

SQUARES = """
_start: li s11, 0
head:   mul t1, s11, s11; add s1, s1, t1
        addi s11, s11, 1; li t0, 1000000; bne s11, t0, head
done:   li a0, 0; li a7, 93; ecall
"""
COUNTER = 27  # s11
JOB = 100  # crossings
WORKERS = 5  # worker 0 carries everybody's messages, so the others make the teams that lose one
LEADER, MEMBER = 1, 3


def new_round(number, workers, team_size, first=0, registers=b""):
    """Abutting jobs, in which the counter is predicted."""
    bounds = range(first, first + (len(workers) + 1) * JOB, JOB)
    tables = (pack_words(*words) for words in ([COUNTER], workers, bounds[:-1], bounds[1:], bounds[:-1]))
    return Round(
        number, team_size, first, 0, AMPLE, AMPLE, 1, first, 0, *map(unpack_words, (registers, *tables))
    )


def spans(batches):
    return sorted((batch.start, batch.reached) for batch in batches)


def test_jobs_are_whole_steps_and_what_is_given_back_goes_out_first():
    agenda = Agenda(index=3, stride=4, period=10)
    assert list(agenda.hand_out(3, 70, ENDLESS)) == [Jobs(3, 27, 8)]
    agenda.give_back(4, 19, period=20)
    assert list(agenda.hand_out(4, 70, ENDLESS)) == [Jobs(7, 19, 4), Jobs(27, 35, 8)]
    agenda.give_back(32, 35, period=10)  # less than a step
    assert agenda.first() == 35


def test_no_job_starts_past_the_end_or_the_horizon():
    agenda = Agenda(index=0, stride=1, period=10)
    agenda.end = 25
    assert list(agenda.hand_out(9, 100, horizon=10)) == [Jobs(0, 20, 10)]
    assert agenda.instructions_left() == 50
    assert list(agenda.hand_out(9, 100, ENDLESS)) == [Jobs(20, 30, 10)]
    assert (list(agenda.hand_out(9, 100, ENDLESS)), agenda.instructions_left()) == ([], 0)


@pytest.mark.parametrize("stride", [1, 3, 16])
def test_no_crossing_is_dealt_twice_or_forgotten(stride):
    rng, agenda, jobs = random.Random(stride), Agenda(5, stride, period=7), []
    for _ in range(300):
        wanted = rng.randint(1, 4)
        dealt = agenda.hand_out(wanted, rng.uniform(1, 900), ENDLESS)
        new = [job for first, last, size in dealt for job in pairwise([*range(first, last, size), last])]
        assert len(new) == wanted
        jobs += new
        first, last = jobs.pop(rng.randrange(len(jobs)))
        jobs += [(first, cut := rng.randrange(first, last, stride))] * (cut > first)
        agenda.give_back(cut, last, rng.uniform(1, 20))
    jobs += [rest[:2] for rest in agenda.hand_out(len(jobs) * 900, 1, ENDLESS)]
    assert min(jobs)[0] == 5
    assert all(one[1] == other[0] for one, other in pairwise(sorted(jobs)))


class Team:
    """Gatherers whose reports wait until they are delivered, in any order."""

    def __init__(self, size):
        self.size, self.under_way, self.at_main = size, [], []
        merger, link = Merger(kernel_source().wait()), SimpleNamespace(send=self._send)
        self.members = [Gatherer(link, merger) for _ in range(size)]

    def _send(self, tag, parts, to=None):
        assert tag == Tag.REPORT
        report = Report.unpack(b"".join(parts))
        if to is None:
            self.at_main.append(report)
        else:
            self.under_way.append((to, report))

    def finish(self, row, number=0, is_final=False):
        batch = Batch(bytearray(8 * f.BATCH_HEADER))
        words = batch.words
        words[f.BATCH_START], words[f.BATCH_REACHED] = row * JOB, (row + 1) * JOB
        words[f.BATCH_CLAIMS] = words[f.BATCH_WORDS] = f.BATCH_HEADER
        words[f.BATCH_INSTRUCTIONS], words[f.BATCH_IS_FINAL] = 1, is_final
        self.members[row].add_own(new_round(number, range(self.size), self.size), row, batch)

    def deliver(self):
        while self.under_way:
            to, report = self.under_way.pop()
            self.members[to].add(report)

    def reports(self):
        return [(number, is_whole, spans(batches)) for number, is_whole, batches in self.at_main]


@pytest.mark.parametrize("size", [1, 2, 9, 70])
def test_a_team_reports_once_for_each_round_in_whatever_order_its_members_finish(size):
    rng, team, numbers = random.Random(size), Team(size), [count() for _ in range(size)]
    for row in rng.sample([*range(size)] * 2, 2 * size):
        team.finish(row, next(numbers[row]))
        if rng.random() < 0.5:
            team.deliver()
    team.deliver()
    assert sorted(team.reports()) == [(number, True, [(0, size * JOB)]) for number in (0, 1)]
    assert [report.batches[0].instructions for report in team.at_main] == [size, size]


def test_nobody_waits_for_the_jobs_past_the_end_of_the_loop():
    team = Team(4)
    team.finish(0)
    team.finish(1, is_final=True)
    team.deliver()
    team.finish(2)
    team.deliver()
    assert team.reports() == [(0, True, [(0, 2 * JOB)])]


@pytest.mark.parametrize("lost", [0, 3, 8, 9])
def test_a_recall_brings_each_job_once_unless_a_lost_worker_held_it(lost):
    team = Team(11)
    living = [row for row in range(team.size) if row != lost]
    for row in living:
        team.finish(row)
    team.deliver()
    for row in living:
        team.members[row].recall(0)
    held = {lost} | {row for row in living if lost in (row_above(row, range(team.size)), 0)}
    returned = spans(batch for report in team.at_main for batch in report.batches)
    assert [row for first, last in returned for row in range(first // JOB, last // JOB)] == [
        row for row in living if row not in held
    ]
    assert [report.is_whole for report in team.at_main] == [False] * len(living)


def test_a_recall_that_comes_before_the_job_is_answered_after_it():
    team = Team(2)
    team.members[1].recall(0)
    assert not team.at_main
    team.finish(1)
    assert (team.reports(), team.under_way) == ([(0, False, [(JOB, 2 * JOB)])], [])


def test_a_round_that_is_never_completed_is_dropped():
    team, last = Team(2), KEPT_ROUNDS + 1
    for number in range(last + 1):
        team.finish(0, number)
    for number in (0, 1):
        team.members[0].recall(number)
    assert team.reports() == [(0, False, []), (1, False, [(0, JOB)])]


class Ranks:
    """A main VM and real workers, to which a test deals rounds."""

    def __init__(self, cluster, processes):
        image = assemble(SQUARES)
        self._main, self._truth, self._index, self._numbers = Run(image), Run(image), 0, count()
        self.pool = pool.RankPool(lambda: cluster, self._main.guest.clock)
        self.pool.broadcast(Tag.ROUTE, [self._main.walker.route.pack()])
        for update in Feed(self._main.state).updates():
            self.pool.broadcast(Tag.UPDATE, update)
        wait_until(lambda: len(self.pool.available()) == WORKERS)
        self.pids = processes.ranks()

    def play(self, workers, team_size, wait_seconds=PATIENCE_SECONDS):
        """Go through a round. Return the rows that each batch covered, once it has hit."""
        main, first, covered = self._main, self._index, []
        round = new_round(next(self._numbers), workers, team_size, first, main.state.words.tobytes())
        self.pool.submit(round)
        for leader in range(0, len(workers), team_size):
            batches = self.pool.collect(round, round.team_of(leader), wait_seconds, PATIENCE_SECONDS)
            for batch in sorted(batches, key=lambda batch: batch.start):
                main.follower.follow(self._index, batch.start, AMPLE)
                leg = main.follower.follow(batch.start, batch.reached, AMPLE, batch)
                assert (leg.reached, leg.misses) == (batch.reached, 0)
                self._index = leg.reached
                if not leg.executed and leg.skipped:
                    covered.append(range((batch.start - first) // JOB, (batch.reached - first) // JOB))
        self._truth.follower.follow(first, self._index, AMPLE)
        assert main.snapshot() == self._truth.snapshot()
        return covered


@pytest.fixture
def ranks(start, run, loaded_kernels, monkeypatch):  # noqa: F811
    monkeypatch.setattr(pool, "LONGEST_CUT_PATIENCE_SECONDS", 1.0)  # a busy machine must not look like a loss
    return Ranks(start(WORKERS, session.SERVE), run)


def test_each_team_of_real_ranks_returns_one_batch(ranks):
    assert ranks.play(range(WORKERS), team_size=5) == [range(5)]
    assert ranks.play(range(WORKERS), team_size=2) == [range(2), range(2, 4), range(4, 5)]
    assert ranks.play([0, 2, 3], team_size=3) == [range(3)]
    assert ranks.play([4, 2, 1, 0], team_size=2) == [range(2), range(2, 4)]


@pytest.mark.parametrize(
    ("victim", "number"), [(LEADER, SIGKILL), (MEMBER, SIGKILL), (LEADER, SIGSTOP), (MEMBER, SIGSTOP)]
)
def test_a_team_that_loses_a_worker_is_formed_again_without_it(ranks, victim, number):
    team, others = range(LEADER, WORKERS), [worker for worker in range(WORKERS) if worker != victim]
    assert ranks.play(team, team_size=4) == [range(4)]
    os.kill(ranks.pids[victim], number)
    covered = ranks.play(team, team_size=4, wait_seconds=0.2)
    assert all(team.index(victim) not in rows for rows in covered)
    wait_until(lambda: ranks.pool.available() == others)
    assert ranks.play(others, team_size=4) == [range(4)]
    if number == SIGSTOP:
        os.kill(ranks.pids[victim], SIGCONT)
        wait_until(lambda: victim in ranks.pool.available())
        assert ranks.play(team, team_size=4) == [range(4)]


def test_a_run_in_one_team_ends_in_the_sequential_state(run, counted_clock, monkeypatch):  # noqa: F811
    merged, collect = [], pool.RankPool.collect

    def note_merged(self, round, team, *seconds):
        batches = collect(self, round, team, *seconds)
        merged.extend(batch for batch in batches if batch.start < round.lasts[team.start] < batch.reached)
        return batches

    monkeypatch.setattr(pool.RankPool, "collect", note_merged)
    monkeypatch.setattr(allocator, "TEAMS", 1)
    monkeypatch.setattr(session, "usable_cores", lambda: 4)
    assert any(run_exactly("collatz.s", [500_000], cores=4).hits_by_worker)
    assert merged
