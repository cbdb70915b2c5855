"""Medians of repeated runs, with intervals that assume no distribution: a speedup often has two modes."""

import math
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

LEAST_CONFIDENCE = 0.95


def summary(repeats: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> dict[str, Any]:
    """The first row, with the median for each key, and its bounds as KEY_low and KEY_high.

    >>> summary([{"a": 3}, {"a": 9}, {"a": 4}], ["a"])
    {'a': 4, 'a_low': 3, 'a_high': 9}
    """
    row = dict(repeats[0])
    for key in keys if len(repeats) > 1 else ():
        row[key] = row[f"{key}_low"] = row[f"{key}_high"] = None
        if values := sorted(each[key] for each in repeats if each[key] is not None):
            left_out = _left_out(len(values))
            row[key] = type(values[0])(median(values))
            row[f"{key}_low"], row[f"{key}_high"] = values[left_out], values[-1 - left_out]
    return row


def bounds(row: Mapping[str, Any], key: str) -> tuple[Any, Any]:
    return row.get(f"{key}_low", row[key]), row.get(f"{key}_high", row[key])


def confidence(count: int) -> float:
    """That the interval from so many runs holds the true median. It reaches 95% from six on."""
    return _coverage(count, _left_out(count))


def _left_out(count: int) -> int:
    """How many of the lowest values lie outside the interval, and as many of the highest."""
    left_out = 0
    while _coverage(count, left_out + 1) >= LEAST_CONFIDENCE:
        left_out += 1
    return left_out


def _coverage(count: int, left_out: int) -> float:
    return 1 - 2 * sum(math.comb(count, below) for below in range(left_out + 1)) / (1 << count)
