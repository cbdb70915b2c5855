"""The statistical predictors: each must win where it should."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import ExtraTreeClassifier

from predictors import resolve
from predictors.estimator import HISTORY, EstimatorPredictor
from predictors.evaluation import evaluate
from predictors.logistic import Logistic
from tests.predictors.trajectories import noise, teach

CYCLE = np.tile(np.uint64([3, 14, 15, 92, 65]), 12)[:, None]


def test_mean_beats_weatherman_on_a_rare_flicker():
    states = np.uint64([[255 if i % 5 == 4 else 0] for i in range(100)])
    rates = evaluate(resolve(["weatherman", "mean"]), states).member_bit_error_rates
    assert rates["mean"] < 0.6 * rates["weatherman"]


def test_logistic_generalizes_to_unseen_states():
    def step(x):
        return (x >> 1) & (x >> 2) | (x & 1) << 7

    logistic, inputs = Logistic(1), noise(250) & np.uint64(255)
    for state in inputs[:200]:
        logistic.learn(state, step(state))
    assert np.mean([logistic.predict(state) == step(state) for state in inputs[200:]]) > 0.9


@pytest.mark.parametrize("name", ["logistic", "tree"])
def test_a_cycle_is_learnt(name):
    assert evaluate(resolve([name]), CYCLE).state_accuracy > 0.7


@pytest.mark.parametrize("estimator", [LogisticRegression(C=100), Ridge(0.01), ExtraTreeClassifier()])
def test_the_adapter_takes_any_kind_of_estimator(estimator):
    predictor = EstimatorPredictor(1, estimator)
    teach(predictor, CYCLE[:12])
    np.testing.assert_array_equal([predictor.predict(state) for state in CYCLE[:5]], CYCLE[1:6])


def test_the_adapter_refits_seldom_and_on_a_bounded_history():
    sizes = []

    class Counting(Ridge):
        def fit(self, features, labels):
            sizes.append(len(features))
            return super().fit(features, labels)

    teach(EstimatorPredictor(1, Counting()), noise(1000) & np.uint64(15))
    assert max(sizes) == HISTORY
    assert len(sizes) < 40
