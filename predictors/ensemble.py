"""The weighted ensemble: members guess, their bits are voted, and the truth reweighs them."""

import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from predictors.bits import frozen, repeated
from predictors.member import Member
from predictors.protocol import Factory, Words
from predictors.weights import WORD_PENALTY, Ballot, Weights

UNBOUNDED = sys.maxsize
STEP_REACH = 2048  # Steps that a member without `leap` is walked, at most: tens of milliseconds.

Result = TypeVar("Result")


@dataclass(frozen=True)
class Forecast:
    """The voted states, a row for each distance, and the same from each member that was asked."""

    states: Words
    guesses: Mapping[str, Words]


class Ensemble:
    """Predictors that vote on each bit. One that fails is dropped, and its traceback is in `failures`.

    >>> from predictors import DEFAULT, resolve
    >>> ensemble = Ensemble(resolve(DEFAULT), words=1)
    >>> [ensemble.learn(np.uint64([i]), np.uint64([i + 1])).tolist() for i in range(4)]
    [[False], [False], [True], [True]]
    >>> ensemble.forecast(np.uint64([4]), [1, 10**7]).states.tolist()
    [[5], [10000004]]
    """

    def __init__(self, factories: Mapping[str, Factory], words: int, multiplicative: bool = True) -> None:
        if words < 0:
            raise ValueError(f"a state cannot have {words} words")
        self.words = words
        self.failures: dict[str, str] = {}
        self._multiplicative = multiplicative
        self._members: dict[str, Member] = {}
        for name, factory in factories.items():
            if member := self._attempt(name, Member, factory, words):
                self._members[name] = member
        self._weights = Weights(len(self._members), words)
        self._ballots: dict[tuple[int, ...], Ballot] = {}

    @property
    def weights(self) -> dict[str, NDArray[np.float64]]:
        """Each member's part of the vote, by word and bit. The parts of a bit add up to 1."""
        values = self._weights.values()
        return dict(zip(self._members, values / values.sum(axis=0), strict=True))

    @property
    def shares(self) -> dict[str, float]:
        """Each member's part of the vote, averaged over the bits."""
        return {name: float(parts.sum()) / max(parts.size, 1) for name, parts in self.weights.items()}

    @property
    def reach(self) -> int:
        """The largest distance at which every member that matters at present is heard."""
        members = list(self._members.values())
        return UNBOUNDED if all(members[index].leaps for index in self._panel(walk=True)) else STEP_REACH

    def learn(self, before: Words, after: Words, reweigh: bool = True) -> NDArray[np.bool_]:
        """Learn one transition. Return, for each word, whether the vote would have predicted it."""
        right: NDArray[np.bool_] = self.observe(before, after, reweigh).states[0] == after
        return right

    def observe(self, before: Words, after: Words, reweigh: bool = True) -> Forecast:
        """Learn one transition. Return the one-step forecast that all members made before they saw it."""
        before, after = self._checked(before), self._checked(after)
        guesses = np.empty((len(self._members), 1, self.words), np.uint64)
        for guess, (name, member) in zip(guesses, self._members.items(), strict=True):
            self._attempt(name, _guess_and_learn, member, before, after, guess)
        if failed := self._drop_failed():
            guesses = np.delete(guesses, failed, axis=0)
        if not self._members:
            return Forecast(repeated(before, 1), {})
        states = self._ballot(tuple(range(len(guesses)))).vote(guesses)
        if reweigh:
            self._reweigh(slice(None), guesses[:, 0] ^ after)
        return Forecast(states, dict(zip(self._members, guesses, strict=True)))

    def forecast(self, state: Words, distances: ArrayLike) -> Forecast:
        """Vote the states at `distances` from `state`. Beyond `reach`, only members that leap take part."""
        state = self._checked(state)
        steps = np.asarray(distances, np.int64)
        if steps.ndim != 1 or steps.min(initial=0) < 0:
            raise ValueError("distances must be a 1-D array of integers, none negative")
        steps = frozen(steps)
        panel = self._panel(walk=steps.max(initial=0) <= STEP_REACH)
        if not panel:
            return Forecast(repeated(state, len(steps)), {})
        ballot, members = self._ballot(panel), list(self._members.items())
        guesses = np.empty((len(panel), len(steps), self.words), np.uint64)
        asked = {}
        for voter in ballot.voters():
            name, member = members[panel[voter]]
            guess = self._attempt(name, member.forecast, state, steps)
            if guess is None:
                self._drop_failed()
                return self.forecast(state, steps)
            guesses[voter] = guess
            asked[name] = guesses[voter]
        return Forecast(ballot.vote(guesses), asked)

    def score(self, forecast: Forecast, row: int, truth: Words) -> NDArray[np.bool_]:
        """Reweigh the members that made one row of a forecast. Return, for each word, if it was right."""
        truth = self._checked(truth)
        asked = {
            index: forecast.guesses[name][row]
            for index, name in enumerate(self._members)
            if name in forecast.guesses
        }
        if asked:
            self._reweigh(list(asked), np.array(list(asked.values())) ^ truth)
        right: NDArray[np.bool_] = forecast.states[row] == truth
        return right

    def _panel(self, walk: bool) -> tuple[int, ...]:
        """Choose who takes part in a forecast: all that leap, and others only if worth their walk."""
        leaps = [member.leaps for member in self._members.values()]
        leapers = tuple(index for index, leaping in enumerate(leaps) if leaping)
        if not walk or len(leapers) == len(leaps):
            return leapers
        if not leapers or not self._multiplicative:
            return tuple(range(len(leaps)))
        debts = self._weights.word_debts.tolist()
        # To win a word is to be ahead of all that leap, and at most one miss from a clean record.
        bars = [min(WORD_PENALTY + 1, *word) for word in zip(*(debts[i] for i in leapers), strict=True)]
        return tuple(i for i, leaping in enumerate(leaps) if leaping or any(map(int.__lt__, debts[i], bars)))

    def _ballot(self, panel: tuple[int, ...]) -> Ballot:
        if panel not in self._ballots:
            self._ballots[panel] = Ballot(self._weights.values().take(panel, axis=0))
        return self._ballots[panel]

    def _reweigh(self, members: list[int] | slice, errors: Words) -> None:
        if self._multiplicative:
            self._weights.update(members, errors)
            self._ballots.clear()

    def _checked(self, state: Words) -> Words:
        """Return a copy that no member can change."""
        if not isinstance(state, np.ndarray) or state.dtype != np.uint64 or state.shape != (self.words,):
            raise ValueError(f"a state must be a 1-D uint64 array of {self.words} words, not {state!r}")
        return frozen(state)

    def _attempt(self, name: str, call: Callable[..., Result], *arguments: object) -> Result | None:
        try:
            return call(*arguments)
        except (Exception, SystemExit):
            self.failures[name] = traceback.format_exc()
            return None

    def _drop_failed(self) -> list[int]:
        """Remove the members that have just failed, and return the positions that they had."""
        failed = [(index, name) for index, name in enumerate(self._members) if name in self.failures]
        for index, name in reversed(failed):
            del self._members[name]
            self._weights.remove(index)
            self._ballots.clear()
        return [index for index, _ in failed]


def _guess_and_learn(member: Member, before: Words, after: Words, guess: Words) -> None:
    guess[0] = member.predict(before)
    member.learn(before, after)
