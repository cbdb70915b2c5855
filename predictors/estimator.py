"""Any scikit-learn classifier or regressor as a predictor."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import get_tags

from predictors.bits import pack, unpack
from predictors.protocol import Words

HISTORY = 256  # Transitions that a fit sees, at most.
GROWTH = 4  # A refit waits until the transitions have grown by one part in this many...
LONGEST_WAIT = 64  # ...or by this many, so that a new phase is noticed.


class EstimatorPredictor:
    """Fits copies of `estimator` from the bits of one state to the bits of the next.

    Bits that never varied are left out on both sides. An estimator with several outputs is fitted once,
    and any other once for each distinct bit. Until `warm_up` transitions are in, it predicts no change.

    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> nearest = EstimatorPredictor(1, KNeighborsClassifier(1))
    >>> for before, after in [(7, 9), (9, 2), (2, 7)]:
    ...     nearest.learn(np.uint64([before]), np.uint64([after]))
    >>> nearest.predict(np.uint64([9])).tolist()
    [2]
    """

    def __init__(self, words: int, estimator: Any, warm_up: int = 1) -> None:
        self._estimator = clone(estimator)
        parameters = self._estimator.get_params()
        unseeded = [key for key in parameters if key.endswith("random_state") and parameters[key] is None]
        self._estimator.set_params(**dict.fromkeys(unseeded, 0))  # Predictors are deterministic.
        self._history: deque[tuple[Words, Words]] = deque(maxlen=HISTORY)
        self._seen = 0
        self._next_fit = warm_up
        self._fit: _Fit | None = None

    def learn(self, before: Words, after: Words) -> None:
        self._history.append((before.copy(), after.copy()))
        self._seen += 1
        if self._seen >= self._next_fit:
            bits = unpack(np.array(self._history))
            self._fit = _Fit(self._estimator, bits[:, 0], bits[:, 1])
            self._next_fit = self._seen + min(self._seen // GROWTH + 1, LONGEST_WAIT)

    def predict(self, state: Words) -> Words:
        return state.copy() if self._fit is None else pack(self._fit.predict(unpack(state)))


class _Fit:
    """Models fitted to one history, with a row of bits for each transition."""

    def __init__(self, estimator: Any, inputs: NDArray[np.uint8], outputs: NDArray[np.uint8]) -> None:
        self._latest = outputs[-1]
        self._features, self._targets = _varying(inputs), _varying(outputs)
        self._models = []
        if len(self._features) and len(self._targets):
            # Bits that always agree, such as those of a sign extension, are learnt once.
            labels, self._label_of = np.unique(outputs[:, self._targets], axis=1, return_inverse=True)
            together = get_tags(estimator).target_tags.multi_output and labels.shape[1] > 1
            features = inputs[:, self._features].astype(np.float64)
            self._models = [clone(estimator).fit(features, y) for y in ([labels] if together else labels.T)]

    def predict(self, bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
        result: NDArray[np.uint8] = self._latest.copy()
        if self._models:
            features = bits[None, self._features].astype(np.float64)
            labels = np.concatenate([model.predict(features).ravel() for model in self._models])
            result[self._targets] = labels[self._label_of.ravel()] > 0.5
        return result


def _varying(bits: NDArray[np.uint8]) -> NDArray[np.intp]:
    return np.flatnonzero((bits != bits[0]).any(axis=0))
