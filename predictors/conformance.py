"""Check that a predictor keeps to the protocol. How well it predicts is not judged."""

import argparse
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from tqdm import tqdm

from predictors.bits import WORD_MASK, frozen
from predictors.member import Member
from predictors.protocol import Factory, Words
from predictors.registry import PredictorError, resolve

LENGTH = 40  # States in a trial: enough for a 32-bit map over GF(2) to be learnt.
NEAR = (3, 0, 1, 17, 3, 2, 64)  # Distances that are also walked: unsorted, with a zero and a repeat.
FAR = 10**7  # The farthest that the runtime looks ahead.


class ConformanceError(AssertionError):
    """A predictor broke the protocol. The message says how, and on which states."""


def check(factory: Factory, progress: bool = True) -> None:
    """Raise `ConformanceError` unless the predictors that `factory` builds keep to the protocol."""
    trials = list(_trials())
    with tqdm(total=len(trials), unit="trial", leave=False, disable=not progress) as bar:
        for description, trajectory in trials:
            bar.set_description(description)
            _check_on(factory, description, [frozen(state) for state in trajectory])
            bar.update()


def _check_on(factory: Factory, description: str, states: Sequence[Words]) -> None:
    for rule in (_is_repeatable, _leaps_as_it_steps):
        try:
            rule(factory, states)
        except ConformanceError as error:
            raise ConformanceError(f"on {description}: {error}") from None
        except (Exception, SystemExit) as error:
            raise ConformanceError(f"on {description}:\n{traceback.format_exc().rstrip()}") from error


def _trials() -> Iterator[tuple[str, Words]]:
    def orbit(start: int, step: Callable[[int], int]) -> list[int]:
        values = [start]
        while len(values) < LENGTH:
            values.append(step(values[-1]) & WORD_MASK)
        return values

    counter = orbit(WORD_MASK - 20, lambda x: x + 3)
    generators = [
        orbit(1, lambda x: x * 6364136223846793005 + 1),
        orbit(1, lambda x: x * 48271 % (2**31 - 1)),
        orbit(1, lambda x: x >> 1 ^ (x & 1) * 0xB400),
    ]
    noise = np.random.default_rng(0).integers(1 << 64, size=(LENGTH, 64), dtype=np.uint64)
    yield "a counter that wraps", np.array([counter], np.uint64).T
    yield "constant words", np.array([[0, WORD_MASK]] * LENGTH, np.uint64)
    yield "a counter and three generators", np.array([counter, *generators], np.uint64).T
    yield "a counter that turns to noise", np.concatenate([np.array([counter], np.uint64).T, noise[:8, :1]])
    yield "64 words of noise", noise[:6]


def _is_repeatable(factory: Factory, states: Sequence[Words]) -> None:
    """Twins must agree, although one learns first and is also asked other questions."""
    first, second = Member(factory, len(states[0])), Member(factory, len(states[0]))
    answers = []
    for before, after in pairwise(states):
        first.predict(after)
        if first.leaps:
            first.forecast(after, frozen(np.array(NEAR)))
        answers.append(first.predict(before).copy())
        first.learn(before, after)
    for seen, (before, after) in enumerate(pairwise(states)):
        if not np.array_equal(second.predict(before), answers[seen]):
            raise ConformanceError(
                f"two instances disagree after the same {seen} transitions: a predictor must be "
                "deterministic, share nothing with other instances, and learn only in learn()"
            )
        second.learn(before, after)


def _leaps_as_it_steps(factory: Factory, states: Sequence[Words]) -> None:
    member = Member(factory, len(states[0]))
    if not member.leaps:
        return
    near = frozen(np.array(NEAR))
    for seen, (before, after) in enumerate(pairwise(states)):
        if not np.array_equal(member.forecast(before, near), member.iterate(before, near)):
            raise ConformanceError(
                f"after {seen} transitions, leap() to the distances {NEAR} differs from repeated predict()"
            )
        member.learn(before, after)
    member.forecast(states[-1], near[:0])
    far, next_to_far = member.forecast(states[-1], frozen(np.array([FAR, FAR + 1]))).copy()
    if not np.array_equal(member.predict(frozen(far)), next_to_far):
        raise ConformanceError(f"leap() to {FAR + 1} differs from leap() to {FAR} and one predict()")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m predictors.conformance", description=__doc__)
    parser.add_argument("predictors", nargs="+", metavar="PREDICTOR", help="a name, or file.py:ClassName")
    try:
        factories = resolve(parser.parse_args(arguments).predictors)
    except PredictorError as error:
        parser.error(str(error))
    status = 0
    for name, factory in factories.items():
        try:
            check(factory)
        except ConformanceError as error:
            print(f"{name} fails {error}")
            status = 1
        else:
            print(f"{name} conforms")
    return status


if __name__ == "__main__":
    sys.exit(main())
