"""The studies' figures, at the width of a paper's page."""

import io
import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import (
    EngFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
    StrMethodFormatter,
)

from asc.studies.intervals import bounds
from asc.studies.power import PowerModel
from asc.studies.tables import Rows

PAGE_INCHES = 7.0
MOST_CORE_TICKS = 6  # more would touch in a third of a page
FIGURE_ROOM = 0.5  # of the longest bar, for the figure beside it
LABEL_CHARACTERS = 32
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
)  # Okabe and Ito's, safe for all eyes
MARKERS = ("o", "s", "^", "D", "v")
GREY, STRIPE = "#555555", "#f2f2f2"

_ABLATION_PANELS = {
    "bit_error_rate": "Bit errors, %\n(replayed)",
    "state_accuracy": "States right, %\n(replayed)",
    "regret": "Regret, %\n(replayed)",
    "simulated_hit_rate": "Hit rate, %\n(simulated)",
    "simulated_speedup": "Speedup\n(simulated)",
    "simulated_wasted_cpu_seconds": "Wasted CPU, s\n(simulated)",
}
_SPEEDUP_PANELS = {
    "speedup": "Whole process",
    "modelled_speedup": "Without start-up (simulated)",
    "cycle_speedup": "In cycles, as published (simulated)",
}
_WEIGHTS = {"multiplicative": (-0.2, COLOURS[0]), "equal": (0.2, COLOURS[4])}  # a bar's offset and colour
_SHARES = ("bit_error_rate", "state_accuracy", "regret", "simulated_hit_rate")


def style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(
        {
            "font.size": 7.5,
            "axes.titlesize": 7.5,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "grid.color": "#e4e4e4",
            "legend.frameon": False,
            "lines.linewidth": 1.1,
            "lines.markersize": 4.5,
            "pdf.fonttype": 42,  # publishers refuse the default, Type 3
            "text.parse_math": False,  # a $ in a file's name stays one
            "text.usetex": False,
        }
    )


def render(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=250)
    return content.getvalue()


def ablation_figure(rows: Rows, extent: str) -> Figure:
    labels = list(dict.fromkeys(row["configuration"] for row in rows))
    figure = Figure((PAGE_INCHES, 1.2 + 0.22 * len(labels)), layout="constrained")
    figure.get_layout_engine().set(wspace=0.08)  # type: ignore[union-attr, call-arg]
    panels = figure.subplots(1, len(_ABLATION_PANELS), sharey=True)
    for axes, (key, title) in zip(panels, _ABLATION_PANELS.items(), strict=True):
        unit = 100 if key in _SHARES else 1
        for row in rows:
            shift, colour = _WEIGHTS[row["weights"]]
            _bar(axes, labels.index(row["configuration"]) + shift, row, key, unit, colour)
        ends = [unit * bound for row in rows if row[key] is not None for bound in bounds(row, key)]
        low, high = min([0, *ends]), max([0, *ends]) or 1
        axes.set_xlim(low, high + FIGURE_ROOM * (high - low))
        ticks = MaxNLocator(2, steps=[1, 2, 4, 5, 10]).tick_values(0, high)
        axes.set_xticks([tick for tick in ticks if 0 <= tick <= axes.get_xlim()[1]])
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.set_title(title)
        axes.tick_params(axis="y", length=0)
        for stripe in range(0, len(labels), 2):
            axes.axhspan(stripe - 0.5, stripe + 0.5, color=STRIPE, linewidth=0, zorder=0)
    panels[0].set_yticks(range(len(labels)), map(_shortened, labels))
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    figure.suptitle(
        f"{_shortened(rows[0]['program'])}: {extent} on {rows[0]['simulated_cores']:,} simulated cores"
    )
    handles = [Patch(color=colour, label=f"{weights} weights") for weights, (_, colour) in _WEIGHTS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
    return figure


def _bar(axes: Axes, y: float, row: Mapping[str, Any], key: str, unit: float, colour: str) -> None:
    """Its figure stands beside it, since the rates that matter most are too small to see."""
    text, end = "n/a", 0.0
    if row[key] is not None:
        value, low, high = (unit * each for each in (row[key], *bounds(row, key)))
        axes.barh(y, value, 0.4, color=colour)
        if low < high:
            axes.errorbar(value, y, xerr=[[value - low], [high - value]], color="black", lw=0.6, capsize=1)
        text, end = f"{value:.2g}" if abs(value) < 1 else f"{value:.3g}", max(0.0, high)
    axes.annotate(text, (end, y), (2, 0), textcoords="offset points", va="center_baseline", fontsize=5.5)


def speedup_figure(rows: Rows) -> Figure:
    programs = len({row["program"] for row in rows})
    figure = Figure((PAGE_INCHES, 2.9 + 0.04 * programs), layout="constrained")
    panels = figure.subplots(1, len(_SPEEDUP_PANELS), sharex=True, sharey=True)
    span = [1, max(2, *(row["cores"] for row in rows))]
    for axes, (key, title) in zip(panels, _SPEEDUP_PANELS.items(), strict=True):
        ideal = axes.plot(span, span, color=GREY, linewidth=0.7, label="ideal")
        handles = _plot(axes, rows, key, "Speedup over the sequential run" if axes is panels[0] else "")
        axes.set_title(title)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_locator(LogLocator(base=4 if span[1] > 16 else 2, numticks=10))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    figure.legend(handles=[*handles, *_kinds(), *ideal], loc="outside lower center", ncols=5)
    return figure


def costs_figure(rows: Rows, power: PowerModel) -> Figure:
    programs = len({row["program"] for row in rows})
    figure = Figure((PAGE_INCHES, 2.6 + 0.04 * programs), layout="constrained")
    cpu, moved, energy = figure.subplots(1, 3, sharex=True)
    handles = _plot(cpu, rows, "cpu_seconds", "CPU seconds, all cores")
    _plot(moved, rows, "bytes_moved", "Bytes moved")
    _plot(energy, rows, "green_up", "Green-up (modelled energy)")
    energy.axhline(1, color=GREY, linewidth=0.7)
    for axes, key in ((cpu, "cpu_seconds"), (moved, "bytes_moved"), (energy, "green_up")):
        axes.set_xlim(0.7, 1.4 * max(row["cores"] for row in rows))
        if values := [row[key] for row in rows if row[key]]:  # nothing at all may have moved
            axes.set_yscale("log")
            is_narrow = max(values) < 30 * min(values)
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,)))
            axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(EngFormatter("B") if axes is moved else StrMethodFormatter("{x:,g}"))
    figure.suptitle(f"Power model: {power}", fontsize=7, color=GREY)
    figure.legend(handles=[*handles, *_kinds()], loc="outside lower center", ncols=4)
    return figure


def _plot(axes: Axes, rows: Rows, key: str, label: str) -> list[Line2D]:
    """A line against the cores for each program, solid with filled marks as far as it was measured."""
    handles = []
    programs = dict.fromkeys(row["program"] for row in rows)
    for program, colour, marker in zip(programs, cycle(COLOURS), cycle(MARKERS)):
        own = [row for row in rows if row["program"] == program and row[key]]  # a log axis has no zero
        measured = [row for row in own if row["kind"] == "measured"]
        simulated = [row for row in own if row["kind"] == "simulated"]
        if measured and simulated and measured[-1]["cores"] < simulated[0]["cores"]:
            simulated.insert(0, measured[-1])
        filled: dict[str, Any] = {"color": colour, "marker": marker}
        axes.plot(*_points(simulated, key), **filled, markerfacecolor="white", linestyle="--")
        handles += axes.plot(*_points(measured, key), label=_shortened(program), **filled)
        for row in own:
            if (ends := bounds(row, key))[0] < ends[1]:
                axes.plot([row["cores"]] * 2, ends, color=colour, marker="_", linewidth=0.7)
    axes.set_xscale("log", base=2)
    doublings = math.ceil(math.log2(max(2, *(row["cores"] for row in rows))))
    step = math.ceil(doublings / (MOST_CORE_TICKS - 1))
    ticks = [1 << power for power in range(doublings % step, doublings + 1, step)]
    axes.set_xticks(ticks, [f"{tick >> 10}K" if tick >> 10 else str(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlabel="Cores", ylabel=label)
    axes.grid(True)
    return handles


def _points(rows: Rows, key: str) -> tuple[list[int], list[float]]:
    return [row["cores"] for row in rows], [row[key] for row in rows]


def _kinds() -> list[Line2D]:
    return [
        Line2D([], [], color=GREY, marker="o", label="measured"),
        Line2D([], [], color=GREY, marker="o", mfc="white", linestyle="--", label="simulated"),
    ]


def _shortened(text: str) -> str:
    """Paths differ at their ends, and configurations at their starts."""
    return text if len(text) <= LABEL_CHARACTERS else f"{text[:8]}\u2026{text[9 - LABEL_CHARACTERS :]}"
