"""The verdicts on a plan's accounts."""

import pytest

from asc.inplace.ledger import VARIANTS, SweepLedger, Verdict
from asc.inplace.plan import Accounts, SweepPlan
from asc.kernels.inplace import formats as p

MILLION = 10**6


def accounts(milliseconds, executed, skipped=0, jobs=0, alone=0, **obstacles):
    """In millions of instructions, each of which takes a millisecond on one core."""
    counts = [0] * p.OBSTACLES
    for name, count in obstacles.items():
        counts[getattr(p, name.upper())] = count
    hits = max(0, jobs - sum(counts))
    millions = (number * MILLION for number in (executed, skipped, milliseconds, alone, alone))
    return Accounts(10, jobs, hits, *millions, counts)


@pytest.fixture
def plan():
    return SweepPlan(0x1000, memoryview(bytearray(8 * p.PLAN_WORDS)).cast("Q"))


@pytest.fixture
def ledger(plan):
    plan.words[p.PLAN_STEP] = 1
    ledger = SweepLedger(plan, period=1000, may_vary=True)
    assert ledger.audit(accounts(1, 1, alone=1)) is Verdict.KEEP
    return ledger


def test_jobs_are_sized_by_the_measured_speed(ledger, plan):
    assert (plan.words[p.PLAN_SHORTEST_JOB], plan.words[p.PLAN_USUAL_JOB]) == (4000, 300_000)


def test_a_plan_that_pays_is_proven(ledger):
    assert ledger.audit(accounts(5, 4, 4, jobs=20)) is Verdict.PENDING
    assert ledger.audit(accounts(50, 45, 45, jobs=200)) is Verdict.KEEP
    assert ledger.is_proven and ledger.saved_seconds == pytest.approx(0.04)


def test_waiting_for_workers_to_start_is_no_strike(ledger):
    assert {ledger.audit(accounts(50, 49, alone=49)) for _ in range(50)} == {Verdict.KEEP}


def test_a_busy_host_ends_a_plan_but_one_bad_moment_does_not(ledger):
    good, bad = accounts(50, 45, 45, jobs=200), accounts(50, 40, 5, jobs=100, late=80)
    assert {ledger.audit(one) for one in [good, bad, bad, bad, good] * 5} == {Verdict.KEEP}
    assert Verdict.DROP in [ledger.audit(bad) for _ in range(20)]
    assert ledger.obstacle == p.LATE


def test_a_plan_that_loses_much_in_long_runs_ends_at_its_second_audit(ledger):
    twice_as_slow = accounts(200, 60, 40, jobs=2)
    assert [ledger.audit(twice_as_slow) for _ in range(2)] == [Verdict.KEEP, Verdict.DROP]


def test_conflicts_lead_through_every_variant(ledger, plan):
    tried = [(plan.words[p.PLAN_PATTERN], plan.words[p.PLAN_STEP])]
    while ledger.audit(accounts(1, 1, jobs=4, conflict=4)) is Verdict.VARY:
        tried.append((plan.words[p.PLAN_PATTERN], plan.words[p.PLAN_STEP]))
    assert tried == list(VARIANTS)


def test_a_wrong_start_is_met_with_a_longer_warm_up(ledger, plan):
    assert ledger.audit(accounts(1, 1, jobs=4, mispredicted=4)) is Verdict.VARY
    assert (plan.words[p.PLAN_PATTERN], plan.words[p.PLAN_STEP]) == (p.FROM_STORES, 2)


def test_a_dependence_ends_a_plan_at_once(ledger):
    assert ledger.audit(accounts(1, 1, dependent=4)) is Verdict.DROP


def test_rounds_that_workers_have_slowed_do_not_make_a_plan_look_good(ledger):
    no_gain = accounts(90, 45, 45, jobs=200)._replace(
        alone_instructions=MILLION, alone_nanoseconds=3 * MILLION
    )
    assert Verdict.DROP in [ledger.audit(no_gain) for _ in range(20)]


def test_a_slow_first_timing_does_not_make_the_next_plan_look_good(ledger, plan):
    retry = SweepLedger(plan, period=1000, may_vary=True, former_seconds=ledger.baseline_seconds)
    retry.audit(accounts(3, 1, alone=1)._replace(alone_nanoseconds=3 * MILLION))
    retry.audit(accounts(135, 45, 45, jobs=200))
    assert retry.saved_seconds < 0


@pytest.mark.parametrize(("inner_gain", "is_kept"), [(1.1, True), (1.8, False)])
def test_an_outer_plan_must_beat_those_within_it(ledger, plan, inner_gain, is_kept):
    plan.words[p.PLAN_INNER_GAIN] = round(inner_gain * p.RATIO_UNIT)
    verdicts = [ledger.audit(accounts(60, 60, 20, jobs=20)) for _ in range(20)]
    assert (Verdict.DROP not in verdicts) == is_kept


@pytest.mark.parametrize(
    ("step_bytes", "conflict", "uses_snapshot"), [(4000, 0, True), (4000, 1, False), (8, 0, False)]
)
def test_a_snapshot_is_for_sure_plans_that_write_much(ledger, plan, step_bytes, conflict, uses_snapshot):
    plan.words[p.PLAN_STEP_BYTES], plan.words[p.PLAN_STEP_INSTRUCTIONS] = step_bytes, 1000
    ledger.audit(accounts(50, 45, 45, jobs=200, conflict=conflict))
    assert plan.words[p.PLAN_USES_SNAPSHOT] == uses_snapshot
