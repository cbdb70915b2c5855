import numpy as np
import pytest

from predictors import DEFAULT, resolve
from predictors.evaluation import evaluate
from tests.predictors.broken import RaisesLate, Stepper
from tests.predictors.trajectories import counter, noise


def test_figures_on_a_worked_example():
    # Ties go to weatherman. On the first word it misses 1 + 2 + 1 bits, and "plus one" none.
    states = np.uint64([[0, 8], [1, 8], [2, 8], [3, 8], [3, 8]])
    result = evaluate({**resolve(["weatherman"]), "plus one": Stepper}, states, multiplicative=False)
    bits = 4 * 128
    assert (result.transitions, result.state_accuracy, result.bit_error_rate) == (4, 0.25, 4 / bits)
    # In the last step "plus one" misses bits 0 to 2; weatherman is better on bit 2, and equal on bit 1.
    assert result.member_bit_error_rates == {"weatherman": 4 / bits, "plus one": 7 / bits}
    assert result.regret == (4 - 2) / bits


def test_multiplicative_weights_have_less_regret():
    states = np.hstack([counter(200), counter(200, 24, 4096)])
    weighted, equal = (evaluate(resolve(DEFAULT), states, choice) for choice in (True, False))
    assert weighted.state_accuracy == 197 / 199
    assert weighted.regret < equal.regret / 10


def test_noise_cannot_be_predicted():
    result = evaluate(resolve(DEFAULT), noise(200, 2))
    assert result.state_accuracy == 0
    assert result.bit_error_rate == pytest.approx(0.5, abs=0.02)


def test_a_failed_member_is_reported_and_not_ranked():
    result = evaluate({"bad": RaisesLate}, counter(10))
    assert (list(result.failures), result.member_bit_error_rates, result.regret) == (["bad"], {}, 0)


@pytest.mark.parametrize("states", [counter(1), counter(5).ravel(), np.zeros((5, 1)), noise(5, 0)])
def test_a_malformed_trajectory_is_refused(states):
    with pytest.raises(ValueError, match="2-D uint64 array"):
        evaluate(resolve(DEFAULT), states)
