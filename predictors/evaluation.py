"""Replaying a recorded trajectory through an ensemble, to compare predictors."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from predictors.bits import WORD_BITS, unpack
from predictors.ensemble import Ensemble
from predictors.protocol import Factory, Words


@dataclass(frozen=True)
class Evaluation:
    """How well each state was predicted from the one before, by an ensemble that started fresh.

    The figures for members leave out those in `failures`.
    """

    transitions: int
    bit_error_rate: float
    state_accuracy: float
    """The share of states with every bit right."""
    regret: float
    """`bit_error_rate` less that of the best member for each bit, chosen in hindsight. It can be negative."""
    member_bit_error_rates: Mapping[str, float]
    shares: Mapping[str, float]
    """Each member's part of the vote at the end."""
    failures: Mapping[str, str]


def evaluate(factories: Mapping[str, Factory], trajectory: Words, multiplicative: bool = True) -> Evaluation:
    """Predict, then learn, each step of `trajectory`, which has a state in each row.

    >>> from predictors import resolve
    >>> evaluate(resolve(["linear"]), np.arange(11, dtype=np.uint64)[:, None]).state_accuracy
    0.9
    """
    if trajectory.ndim != 2 or trajectory.dtype != np.uint64 or len(trajectory) < 2 or not trajectory.size:
        raise ValueError(
            "a trajectory must be a 2-D uint64 array of at least two states and one word, "
            f"not {trajectory.dtype} of shape {trajectory.shape}"
        )
    transitions, words = len(trajectory) - 1, trajectory.shape[1]
    ensemble = Ensemble(factories, words, multiplicative)
    voted = np.empty_like(trajectory[1:])
    mistakes = {name: np.zeros(words * WORD_BITS, np.int64) for name in factories}
    for row, (before, after) in enumerate(pairwise(trajectory)):
        forecast = ensemble.observe(before, after)
        voted[row] = forecast.states[0]
        for name, guess in forecast.guesses.items():
            mistakes[name] += unpack(guess[0] ^ after)

    mistakes = {name: counts for name, counts in mistakes.items() if name not in ensemble.failures}
    errors = voted ^ trajectory[1:]
    bits, wrong = errors.size * WORD_BITS, int(np.bitwise_count(errors).sum())
    fewest = int(np.min(list(mistakes.values()), axis=0).sum()) if mistakes else wrong
    return Evaluation(
        transitions=transitions,
        bit_error_rate=wrong / bits,
        state_accuracy=float(np.mean(~errors.any(axis=1))),
        regret=(wrong - fewest) / bits,
        member_bit_error_rates={name: int(counts.sum()) / bits for name, counts in mistakes.items()},
        shares=ensemble.shares,
        failures=dict(ensemble.failures),
    )
