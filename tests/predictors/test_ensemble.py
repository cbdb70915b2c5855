import numpy as np
import pytest

from predictors import DEFAULT, PUBLISHED, resolve
from predictors.bits import pack, unpack
from predictors.ensemble import STEP_REACH, UNBOUNDED, Ensemble
from predictors.weights import Ballot
from tests.predictors.broken import FAILING, LeapsFlat, LeapsTooFar, Stepper
from tests.predictors.trajectories import counter, lcg64, noise, orbit, teach, total, xorshift64


@pytest.mark.parametrize("names", [DEFAULT, PUBLISHED])
@pytest.mark.parametrize(("start", "step"), [(0, 1), (2**32 - 3, 1), (4096, 24), (1000, -7)])
def test_no_carry_is_outvoted(names, start, step):
    assert np.all(teach(Ensemble(resolve(names), 1), counter(300, step, start))[2:])


def test_a_late_learner_takes_over():
    states = np.hstack([counter(100), orbit((1,), xorshift64, 100), total(100)])
    ensemble = Ensemble(resolve(DEFAULT), 3)
    right = np.array(teach(ensemble, states[:71]))
    assert right[68:, :2].all()
    assert ensemble.reach == UNBOUNDED
    np.testing.assert_array_equal(ensemble.forecast(states[70], range(30)).states[:, :2], states[70:, :2])


def test_weights_recover_after_any_number_of_misses():
    ensemble = Ensemble(resolve(["weatherman", "mean", "linear"]), 1)
    teach(ensemble, noise(1500))
    assert all((parts > 0).all() for parts in ensemble.weights.values())
    assert np.all(teach(ensemble, counter(10))[3:])
    assert sum(ensemble.shares.values()) == pytest.approx(1)
    assert ensemble.shares["linear"] > 0.99


def test_a_wrong_bit_halves_its_weight():
    ensemble = Ensemble({"plus one": Stepper, **resolve(["weatherman"])}, 1)
    ensemble.learn(np.uint64([0]), np.uint64([3]))
    assert ensemble.weights["weatherman"][0, :3] == pytest.approx([1 / 3, 1 / 2, 1 / 2])


def test_equal_weights_stay_equal_and_lose_the_counter():
    ensemble = Ensemble(resolve(PUBLISHED), 1, multiplicative=False)
    assert np.mean(teach(ensemble, counter(100))) < 0.8
    assert set(ensemble.shares.values()) == {0.25}


@pytest.mark.parametrize("seed", range(5))
def test_the_vote_is_the_weighted_majority(seed):
    weights = (1 << np.random.default_rng(seed).integers(6, size=(5, 3, 64))).astype(np.int32)
    weights[2, 1] = 1000
    weights[0] += 1 - weights.sum(axis=0) % 2  # An odd total cannot tie.
    guesses = noise(5 * 700, 3, seed).reshape(5, 700, 3)
    flat = weights.reshape(5, 1, -1)
    majority = pack(2 * (unpack(guesses) * flat).sum(axis=0) > flat.sum(axis=0))
    np.testing.assert_array_equal(Ballot(weights).vote(guesses), majority)


def test_only_the_winner_is_asked():
    states = np.hstack([counter(40), orbit((1,), lcg64, 40)])
    ensemble = Ensemble(resolve(DEFAULT), 2)
    teach(ensemble, states[:6])
    forecast = ensemble.forecast(states[5], [30, 0, 2])
    assert list(forecast.guesses) == ["linear"]
    np.testing.assert_array_equal(forecast.states, states[[35, 5, 7]])


def test_a_winner_without_leap_is_walked_once_and_limits_the_reach():
    calls = []

    class Counting(Stepper):
        def predict(self, state):
            calls.append(state)
            return super().predict(state)

    ensemble = Ensemble({**resolve(["weatherman"]), "walker": Counting}, 1)
    assert ensemble.reach == UNBOUNDED
    teach(ensemble, counter(4))
    calls.clear()
    assert ensemble.reach == STEP_REACH
    assert ensemble.forecast(np.uint64([0]), [50, 7, 50]).states.tolist() == [[50], [7], [50]]
    assert list(ensemble.forecast(np.uint64([0]), [STEP_REACH + 1]).guesses) == ["weatherman"]
    assert len(calls) == 50


def test_scoring_demotes_a_member_that_is_wrong_from_afar():
    ensemble = Ensemble({"far off": LeapsTooFar, **resolve(["linear"])}, 1)
    teach(ensemble, counter(3))
    for expected in (False, True):
        forecast = ensemble.forecast(np.uint64([0]), [5, 1000])
        assert ensemble.score(forecast, 1, np.uint64([1000])).tolist() == [expected]


@pytest.mark.parametrize(("factory", "cause"), FAILING.items())
def test_a_failing_member_is_dropped_and_reported(factory, cause):
    states = counter(10)
    ensemble = Ensemble({"bad": factory, **resolve(["linear"])}, 1)
    assert np.all(teach(ensemble, states)[3:])
    assert "Traceback" in ensemble.failures["bad"] and cause in ensemble.failures["bad"]
    assert list(ensemble.shares) == ["linear"]
    np.testing.assert_array_equal(states, counter(10))


def test_a_member_that_fails_in_a_forecast_is_replaced_at_once():
    ensemble = Ensemble({"bad": LeapsFlat, **resolve(["linear"])}, 1)
    teach(ensemble, counter(4))
    assert ensemble.forecast(np.uint64([3]), [10]).states.tolist() == [[13]]
    assert list(ensemble.failures) == ["bad"]


def test_without_members_nothing_changes():
    ensemble, state = Ensemble({}, 2), np.uint64([1, 2])
    assert ensemble.learn(state, np.uint64([1, 3])).tolist() == [True, False]
    forecast = ensemble.forecast(state, [4, 9])
    assert forecast.states.tolist() == [[1, 2], [1, 2]]
    assert ensemble.score(forecast, 0, state).all()
    assert (ensemble.reach, ensemble.shares) == (UNBOUNDED, {})


def test_a_state_may_have_no_words():
    ensemble = Ensemble(resolve(DEFAULT), 0)
    teach(ensemble, noise(30, 0))
    assert ensemble.forecast(np.uint64([]), [1, 2]).states.shape == (2, 0)
    assert not ensemble.failures


def test_a_callers_mistake_is_not_blamed_on_the_members():
    ensemble = Ensemble(resolve(DEFAULT), 2)
    with pytest.raises(ValueError, match="uint64 array of 2 words"):
        ensemble.learn(np.uint64([1]), np.uint64([2]))
    with pytest.raises(ValueError, match="negative"):
        ensemble.forecast(np.uint64([1, 2]), [-1])
    assert not ensemble.failures
