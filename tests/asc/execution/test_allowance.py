import pytest

from asc.execution.allowance import FIRST_WAIT_SECONDS, GRACE_SECONDS, WAIT_GROWTH, Allowance, Backoff


def test_an_allowance_that_is_used_up_comes_back_as_the_run_goes_on_or_saves_time():
    moments = [0.0]
    allowance = Allowance(lambda: moments[-1], 0.1, spent=0.1 * GRACE_SECONDS + 1)
    assert allowance.left == pytest.approx(-1)
    moments.append(allowance.moment_for(0.5))
    assert allowance.left == pytest.approx(0.5)
    allowance.saved = 5
    assert allowance.left == pytest.approx(1)


def test_waits_grow_and_keep_failures_within_their_share():
    moments = [0.0]
    backoff = Backoff(lambda: moments[-1], 0.01)
    assert backoff.is_due
    backoff.fail()
    backoff.fail()
    assert not backoff.is_due and backoff.due == WAIT_GROWTH * FIRST_WAIT_SECONDS
    backoff.fail(lost_seconds=2)
    moments.append(199)
    assert not backoff.is_due
    moments.append(200)
    assert backoff.is_due
