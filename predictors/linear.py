"""Linear regression in modular integers, where a fit is exact or is no fit."""

import numpy as np

from predictors.bits import HALF_BITS, WORD_BITS
from predictors.fitting import EXTRA_SAMPLES, Transition, fit_alone, fit_together
from predictors.protocol import Distances, Words
from predictors.rules import Affine, ClosedForm, Rule, Shape

GROUP = 8  # Words that are fitted to one another, at most: the cost is cubic.
HISTORY = GROUP + 1 + EXTRA_SAMPLES  # Transitions kept: enough for a group and a counter.
PATIENCE = 2  # Misses running that a rule survives. One stray state spoils two transitions.
RETRY = 8  # Misses between joint fits, for a word that a whole history did not explain.


class Linear:
    """Keeps a rule for each word, and looks for another only when it misses.

    >>> linear = Linear(2)
    >>> squares = [np.uint64([i, i * i]) for i in range(6)]
    >>> for before, after in zip(squares, squares[1:]):
    ...     linear.learn(before, after)
    >>> linear.leap(squares[-1], np.int64([1, 995])).tolist()
    [[6, 36], [1000, 1000000]]
    """

    def __init__(self, words: int) -> None:
        self._words = words
        self._history: list[Transition] = []
        self._rules: dict[int, Rule] = {}
        self._misses = [0] * words
        self._closed_form: ClosedForm | None = None

    def learn(self, before: Words, after: Words) -> None:
        old, new = before.tolist(), after.tolist()
        self._history = [*self._history[1 - HISTORY :], (old, new)]
        missed = []
        for word, guess in enumerate(self._next(old)):
            if guess == new[word]:
                self._misses[word] = 0
            else:
                self._misses[word] += 1
                missed.append(word)
        if missed:
            previous = dict(self._rules)
            self._refit(missed)
            if self._rules != previous:
                self._drop_open_rules()
                self._closed_form = None

    def predict(self, state: Words) -> Words:
        return np.array(self._next(state.tolist()), np.uint64)

    def leap(self, state: Words, distances: Distances) -> Words:
        if self._closed_form is None:
            self._closed_form = ClosedForm(self._rules, self._words)
        return self._closed_form.leap(state, distances)

    def _next(self, state: list[int]) -> list[int]:
        result = state.copy()
        for word, rule in self._rules.items():
            result[word] = rule.next(state)
        return result

    def _refit(self, missed: list[int]) -> None:
        # With two transitions nothing can be checked yet, and a guess is better than none.
        spare = 1 if len(self._history) > 2 else 0
        unexplained = []
        for word in missed:
            misses = self._misses[word]
            if rule := fit_alone(word, self._history, spare):
                self._rules[word] = rule
                continue
            if misses > PATIENCE:
                self._rules.pop(word, None)
            if spare and (misses <= HISTORY or misses % RETRY == 0):
                unexplained.append(word)
        for bits in (WORD_BITS, HALF_BITS):
            if unexplained:
                unexplained = self._refit_together(unexplained, bits)

    def _refit_together(self, targets: list[int], bits: int) -> list[int]:
        """Fit `targets` to their neighbours and a counter, and return those that are left."""
        steps, others = {}, []
        for word in range(self._words):
            rule = self._rules.get(word)
            if word in targets:
                others.append(word)
            elif self._is_source(word, bits):
                if isinstance(rule, Affine) and rule.counts(word):
                    steps[word] = rule.offset & -rule.offset
                else:
                    others.append(word)
        # Every counter is affine in the one whose step has the fewest trailing zeros.
        counter = sorted(filter(steps.__getitem__, steps), key=steps.__getitem__)[:1]
        found: dict[int, Affine] = {}
        for start in range(0, len(others), GROUP):
            group = others[start : start + GROUP]
            found |= fit_together([w for w in group if w in targets], counter + group, self._history, bits)
        self._rules |= found
        return [word for word in targets if word not in found]

    def _is_source(self, word: int, bits: int) -> bool:
        """Say whether the low `bits` of `word` move linearly, so that a rule which uses them can leap."""
        rule = self._rules.get(word)
        return rule is None or (isinstance(rule, Affine) and (rule.shape is Shape.WHOLE or bits == HALF_BITS))

    def _drop_open_rules(self) -> None:
        """Forget the rules that have lost their closed form because a source changed its kind."""
        self._rules = {
            word: rule
            for word, rule in self._rules.items()
            if not isinstance(rule, Affine) or all(self._is_source(s, rule.shape.bits) for s, _ in rule.terms)
        }
