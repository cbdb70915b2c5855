"""Lanes as stacked areas, and the time axis under them."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from asc.profiling.timeline import Lane

HEIGHT = 100  # of a drawing, in its own units. A column is one wide.
MOST_TICKS = 5  # fit a phone
LAST_TICK = 0.85  # of the axis; a later one would have no room for its label


class Area(NamedTuple):
    kind: str
    path: str  # of SVG, from the bottom to the top of this kind; those before it in the stack cover the rest


class Tick(NamedTuple):
    percent: float
    label: str


def stack(lane: Lane, kinds: Sequence[str], seconds: float, fills_columns: bool = False) -> list[Area]:
    """In the order of painting. A height is a share of the column's time, or else of what the column has."""
    length = lane.column_seconds
    columns = range(math.ceil(seconds / length))
    present = {kind: lane.kinds[kind] for kind in kinds if kind in lane.kinds}
    if fills_columns:
        wholes = [sum(amounts.get(column, 0.0) for amounts in present.values()) for column in columns]
    else:
        wholes = [min(length, seconds - column * length) for column in columns]
    tops, areas = [0.0] * len(columns), []
    for kind, amounts in present.items():
        tops = [tops[column] + amounts.get(column, 0.0) / (wholes[column] or 1.0) for column in columns]
        areas.append(Area(kind, _outline(tops)))
    return areas[::-1]


def _outline(tops: Sequence[float]) -> str:
    levels = groupby(round(HEIGHT * (1 - min(top, 1.0))) for top in tops)
    return f"M0 {HEIGHT}{''.join(f'V{level}h{len(list(run))}' for level, run in levels)}V{HEIGHT}z"


def ticks(seconds: float) -> list[Tick]:
    if not seconds:
        return []
    power = 10 ** math.floor(math.log10(seconds / MOST_TICKS))
    step = next(power * factor for factor in (1, 2, 5, 10) if seconds <= MOST_TICKS * power * factor)
    moments = (step * number for number in range(math.ceil(LAST_TICK * seconds / step)))
    return [Tick(round(100 * moment / seconds, 2), duration(moment)) for moment in moments]


def duration(seconds: float) -> str:
    """
    >>> [duration(seconds) for seconds in (0, 0.0123, 2.5, 7200)]
    ['0 s', '12.3 ms', '2.5 s', '7,200 s']
    """
    if 0 < seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"
