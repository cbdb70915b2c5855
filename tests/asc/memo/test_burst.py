"""A burst goes on while its leverage grows, and soon ends when that has levelled off."""

import pytest

from asc.memo.burst import MOST_STAKE_SECONDS, Burst

RATE = 5e9
STAKE = 0.0025
EXECUTED, SECONDS = 8000, 0.0005  # of a slice


def run(leverage_after, slices=2000, term=1000.0):
    """The burst, and how many slices it ran."""
    burst, count = Burst(RATE, term), 0
    while count < slices and burst.goes_on(STAKE):
        count += 1
        burst.note(EXECUTED, int(EXECUTED * leverage_after(count)), SECONDS)
    return burst, count


@pytest.mark.parametrize("leverage", [0, 0.5, 3, 20, 100])
def test_a_level_leverage_that_does_not_pay_loses_little(leverage):
    burst, _ = run(lambda _: leverage)
    assert STAKE <= -burst.gain < 5 * STAKE


def test_a_growing_leverage_is_followed_until_it_pays():
    burst, count = run(lambda count: count**2 / 8)
    assert count == 2000
    assert burst.gain > 0


def test_a_leverage_that_grows_but_never_pays_loses_no_more_than_the_most():
    burst, _ = run(lambda count: min(count, 150))
    assert -burst.gain <= MOST_STAKE_SECONDS + SECONDS


def test_only_a_narrow_gain_ends_with_its_term():
    assert run(lambda _: 1000, term=0.1)[1] == pytest.approx(0.1 / SECONDS, abs=2)
    assert run(lambda _: 100_000, term=0.1)[1] == 2000


def test_great_gains_do_not_keep_it_going_once_they_end():
    _, count = run(lambda count: 10**9 if count < 10 else 0)
    assert count < 60
