"""The ledger's verdicts on made-up legs, in counted time."""

from types import SimpleNamespace

import pytest

from asc.execution.clock import CountedClock
from asc.speculation.findings import Objection
from asc.speculation.follower import Leg, Outcome
from asc.speculation.ledger import (
    APPLYING_SECONDS,
    AUDIT_JOBS,
    FRUITLESS_SECONDS,
    MISSES_IN_A_ROW,
    WARM_UP_AUDITS,
    Ledger,
)

RATE = 1e9
JOB_SECONDS = 0.02  # long enough for AUDIT_JOBS of them to bring an audit


class Books:
    """A main VM and its workers, as the ledger sees them. Amounts are in JOB_SECONDS."""

    def __init__(self, has_rivals=False, is_on_probation=False):
        self.clock, self._running_seconds = CountedClock(), 0.0
        self._pool = SimpleNamespace(worker_seconds=0.0)
        follower = SimpleNamespace(
            rate=RATE, now=self.clock.now, overhead=lambda: self.clock.now() - self._running_seconds
        )
        self.ledger = Ledger(follower, self._pool, has_rivals, is_on_probation)

    def enter(self, skipped=1.0, overhead=0.0, applying=0.0, misses=0, has_batch=True):
        """Meanwhile a worker and the main VM have each run for one job's time."""
        self.clock.count((1 + overhead) * JOB_SECONDS)
        self._running_seconds += JOB_SECONDS
        self._pool.worker_seconds += JOB_SECONDS
        executed, skipped = (round(jobs * JOB_SECONDS * RATE) for jobs in (1, skipped))
        size = round(applying * JOB_SECONDS / APPLYING_SECONDS) if has_batch else None
        self.ledger.enter(Leg(Outcome.ARRIVED, 1, executed, skipped, int(skipped > 0), misses), size)

    def verdict(self, *legs):
        """Enter these in turn. Return the objection, if one comes, and after how many."""
        for count in range(20 * AUDIT_JOBS):
            self.enter(**legs[count % len(legs)])
            if self.ledger.objection:
                return self.ledger.objection, count + 1
        return None


def test_a_plan_that_pays_meets_no_objection_and_is_credited_with_what_it_skips():
    books = Books(has_rivals=True, is_on_probation=True)
    assert books.verdict({"overhead": 0.1}) is None
    assert books.ledger.saved_seconds == pytest.approx(20 * AUDIT_JOBS * JOB_SECONDS)


def test_misses_in_a_row_need_no_audit():
    assert Books().verdict({"skipped": 0, "misses": 1}) == (Objection.MISPREDICTED, MISSES_IN_A_ROW)


def test_a_hit_ends_a_row_of_misses():
    assert Books().verdict(*[{"skipped": 0, "misses": 1}] * (MISSES_IN_A_ROW - 1), {"skipped": 6}) is None


@pytest.mark.parametrize("cost", ["overhead", "applying"])
def test_a_loss_is_stopped_at_the_first_audit_and_a_small_gain_after_warming_up(cost):
    assert Books().verdict({cost: 2}) == (Objection.COSTLY_DATA, AUDIT_JOBS)
    assert Books().verdict({cost: 0.9}) == (Objection.COSTLY_DATA, (WARM_UP_AUDITS + 1) * AUDIT_JOBS)


def test_filling_the_replicas_is_not_held_against_a_plan():
    books = Books()
    books.enter(overhead=1000)
    assert books.verdict({}) is None


def test_workers_must_earn_their_time():
    assert Books().verdict({"skipped": 0.22}) == (Objection.FRUITLESS, (WARM_UP_AUDITS + 1) * AUDIT_JOBS)
    objection, legs = Books().verdict({"skipped": 0, "has_batch": False})
    assert (objection, legs) == (Objection.FRUITLESS, pytest.approx(FRUITLESS_SECONDS / JOB_SECONDS, abs=1))


def test_a_poor_yield_is_enough_unless_another_division_may_do_better():
    steady, missing = [{"skipped": 0.5}], [{"skipped": 0, "misses": 1}, {}]
    assert Books().verdict(*missing) is None
    assert Books(has_rivals=True).verdict(*missing) == (Objection.MISPREDICTED, AUDIT_JOBS)
    assert Books(has_rivals=True).verdict(*steady) is None
    assert Books(has_rivals=True, is_on_probation=True).verdict(*steady)[0] == Objection.FRUITLESS
