"""Exact affine fits modulo a power of two, where even numbers have no inverse."""

from collections.abc import Sequence
from typing import NamedTuple


class Fit(NamedTuple):
    """output = offset + sum(coefficient * input)."""

    coefficients: list[int]
    offset: int


def fit_affine(samples: Sequence[Sequence[int]], inputs: int, bits: int, spare: int) -> list[Fit | None]:
    """Fit each output to the inputs, modulo 2**bits. A sample is its `inputs` inputs, then its outputs.

    A fit counts only if `spare` more samples agree with it than it took to determine it.

    >>> fit_affine([(0, 1), (2, 7), (4, 13)], inputs=1, bits=8, spare=1)
    [Fit(coefficients=[3], offset=1)]
    """
    mask = (1 << bits) - 1
    *others, origin = samples
    # Differences from one sample take the offset out of the equations.
    rows = [[(value - base) & mask for value, base in zip(row, origin, strict=True)] for row in others]
    pivots, checks = _eliminate(rows, inputs, mask)
    fits: list[Fit | None] = []
    for output in range(inputs, len(origin)):
        agreed = len(checks) >= spare and not any(row[output] for row in checks)
        coefficients = _substitute(pivots, inputs, output, bits) if agreed else None
        if coefficients is None:
            fits.append(None)
        else:
            offset = origin[output] - sum(c * x for c, x in zip(coefficients, origin, strict=False))
            fits.append(Fit(coefficients, offset & mask))
    return fits


def _eliminate(
    rows: list[list[int]], inputs: int, mask: int
) -> tuple[list[tuple[int, list[int]]], list[list[int]]]:
    """Return the pivots, as (column, row), and the remaining rows, whose inputs are all zero.

    The entry with the fewest trailing zeros divides all the others, so it is always a valid pivot.
    """
    pivots = []
    while entries := [
        (row[column] & -row[column], column, index)
        for index, row in enumerate(rows)
        for column in range(inputs)
        if row[column]
    ]:
        power, column, index = min(entries)
        pivot = rows.pop(index)
        pivots.append((column, pivot))
        # Scaling a row by an odd number loses nothing, and saves computing an inverse.
        odd = pivot[column] // power
        for row in rows:
            factor = row[column] // power
            row[:] = [(odd * value - factor * base) & mask for value, base in zip(row, pivot, strict=True)]
    return pivots, rows


def _substitute(pivots: list[tuple[int, list[int]]], inputs: int, output: int, bits: int) -> list[int] | None:
    coefficients = [0] * inputs
    for column, row in reversed(pivots):
        rest = row[output] - sum(c * x for c, x in zip(coefficients, row, strict=False))
        power = row[column] & -row[column]
        if rest % power:
            return None
        modulus = (1 << bits) // power
        value = rest // power * pow(row[column] // power, -1, modulus) % modulus
        # An even pivot leaves the top bits open. Real coefficients tend to be near zero.
        coefficients[column] = value - modulus if 2 * value > modulus else value
    return coefficients
