"""Finding the linear predictor's rules in recent transitions, newest last."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from predictors.bits import HALF_BITS, HALF_MASK, WORD_BITS
from predictors.congruences import fit_affine
from predictors.rules import Affine, Drift, Halves, Rule, Shape, as_double

Transition: TypeAlias = tuple[list[int], list[int]]
_Pairs: TypeAlias = list[tuple[int, int]]

DOUBLE_RANGE = (2.0**-64, 2.0**64)  # Magnitudes of real doubles; integers and pointers read as far smaller.
DOUBLE_STEP_BITS = 24  # Significant bits in a double's step, at most. A longer one is a result of rounding.
EXTRA_SAMPLES = 3  # Transitions, beyond one an input: for the offset, a check, and an even pivot's top bits.


def fit_alone(word: int, history: Sequence[Transition], spare: int) -> Rule | None:
    """Fit `word` to its own last value, confirmed by `spare` transitions more than determine the rule.

    Of the rules that fit, take the one that holds farthest back, and of those the simplest.
    """
    pairs = [(before[word], after[word]) for before, after in history[-2 - spare :]]
    rules = _candidates(word, pairs, spare)
    return max(rules, key=lambda rule: _run(rule, word, history), default=None)


def fit_together(
    targets: Sequence[int], sources: Sequence[int], history: Sequence[Transition], bits: int
) -> dict[int, Affine]:
    """Fit those of `targets` that are affine in `sources`, modulo 2**bits."""
    recent = history[-len(sources) - EXTRA_SAMPLES :]
    shapes = {word: _shapes([after[word] for _, after in recent], bits) for word in targets}
    targets = [word for word in targets if shapes[word]]
    if not targets:
        return {}
    samples = [[before[s] for s in sources] + [after[t] for t in targets] for before, after in recent]
    rules = {}
    for word, fit in zip(targets, fit_affine(samples, len(sources), bits, spare=1), strict=True):
        if fit is not None:
            terms = tuple(term for term in zip(sources, fit.coefficients, strict=True) if term[1])
            rules[word] = Affine(terms, fit.offset, shapes[word][0])
    return rules


def is_double(word: int) -> bool:
    return DOUBLE_RANGE[0] < abs(as_double(word)) < DOUBLE_RANGE[1]


def _run(rule: Rule, word: int, history: Sequence[Transition]) -> int:
    """Count the latest transitions that all obey `rule`."""
    for length, (before, after) in enumerate(reversed(history)):
        if rule.next(before) != after[word]:
            return length
    return len(history)


def _shapes(values: Sequence[int], bits: int) -> list[Shape]:
    """List the shapes of that many bits which can hold all of `values`."""
    if bits == WORD_BITS:
        return [Shape.WHOLE]
    narrow = (Shape.SIGN_EXTENDED, Shape.ZERO_EXTENDED)
    return [shape for shape in narrow if all(shape.wrap(value) == value for value in values)]


def _candidates(word: int, pairs: _Pairs, spare: int) -> Iterator[Rule]:
    """Yield the rules that fit, simplest first."""
    if (step := _double_step(pairs[-1 - spare :])) is not None:
        yield Drift(word, step)
    for fit in (_constant_step, _line):
        whole, low = fit(pairs, WORD_BITS, spare), fit(pairs, HALF_BITS, spare)
        rules: list[Rule] = [Affine(((word, whole[0]),), whole[1], Shape.WHOLE)] if whole else []
        if low:
            used = pairs[-1 - spare :] if fit is _constant_step else pairs
            for shape in _shapes([after for _, after in used], HALF_BITS):
                rules.append(Affine(((word, low[0]),), low[1], shape))
            if high := fit([(x >> HALF_BITS, y >> HALF_BITS) for x, y in pairs], HALF_BITS, spare):
                rules.append(Halves(word, low, high))
        if whole and low and whole[0] != low[0] and not spare and len(rules) > 2:
            # Two points lie on some 64-bit line. If they are 32-bit values, that is likely a coincidence.
            del rules[0]
        yield from rules


def _constant_step(pairs: _Pairs, bits: int, spare: int) -> tuple[int, int] | None:
    steps = {(after - before) % (1 << bits) for before, after in pairs[-1 - spare :]}
    return (1, steps.pop()) if len(steps) == 1 and len(pairs) > spare else None


def _line(pairs: _Pairs, bits: int, spare: int) -> tuple[int, int] | None:
    if len(pairs) < 2 + spare:
        return None
    (x0, y0), (x1, y1), (x2, y2) = pairs[0], pairs[1], pairs[-1]
    if ((x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)) & HALF_MASK:
        return None  # Not collinear even in the low half: the cheap way out for an unpredictable word.
    [fit] = fit_affine(pairs, 1, bits, spare)
    return None if fit is None else (fit.coefficients[0], fit.offset)


def _double_step(pairs: _Pairs) -> float | None:
    if not is_double(pairs[-1][1]):
        return None
    step, *others = (as_double(after) - as_double(before) for before, after in pairs)
    if not 0 < abs(step) < DOUBLE_RANGE[1] or any(other != step for other in others):
        return None
    numerator = abs(step.as_integer_ratio()[0])
    return step if (numerator // (numerator & -numerator)).bit_length() <= DOUBLE_STEP_BITS else None
