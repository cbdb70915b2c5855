"""Markdown tables, printed a row at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import geometric_mean
from typing import NamedTuple


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(str(cell).replace("|", r"\|") for cell in cells), "|", flush=True)


@dataclass(frozen=True)
class Unit:
    pattern: str

    def __call__(self, figure: float | None) -> str:
        return "" if figure is None else self.pattern.format(figure)


SECONDS, TIMES, SHARE = Unit("{:.2f} s"), Unit("{:.2f}x"), Unit("{:.1%}")
CHANGE, MEGABYTES = Unit("{:+.1%}"), Unit("{:.0f} MB")


class Bound(NamedTuple):
    figure: float
    unit: Unit
    is_upper: bool


def at_most(figure: float, unit: Unit) -> Bound:
    return Bound(figure, unit, is_upper=True)


def at_least(figure: float, unit: Unit) -> Bound:
    return Bound(figure, unit, is_upper=False)


class Targets:
    """Collects verdicts for the closing table. A group of programs that was not run gets none."""

    def __init__(self) -> None:
        self._rows: list[tuple[str, ...]] = []

    def judge(self, what: str, figure: float, bound: Bound) -> None:
        is_met = figure <= bound.figure if bound.is_upper else figure >= bound.figure
        target = f"at {'most' if bound.is_upper else 'least'} {bound.unit(bound.figure)}"
        self._rows.append((what, bound.unit(figure), target, "met" if is_met else "**missed**"))

    def judge_mean(self, what: str, figures: Mapping[str, float], bound: Bound) -> None:
        if figures:
            self.judge(f"{what}, geometric mean of {len(figures)}", geometric_mean(figures.values()), bound)

    def judge_worst(self, what: str, figures: Mapping[str, float], bound: Bound) -> None:
        if figures:
            worst = (max if bound.is_upper else min)(figures, key=figures.__getitem__)
            self.judge(f"{what}, worst of {len(figures)} ({worst})", figures[worst], bound)

    def print(self) -> None:
        if self._rows:
            heading("Targets", "What", "Measured", "Target", "Verdict")
        for cells in self._rows:
            row(*cells)
