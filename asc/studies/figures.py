"""The studies' figures, at the width of a paper's column or page."""

import io
from contextlib import AbstractContextManager
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    EngFormatter,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
    StrMethodFormatter,
)

from asc.studies.power import PowerModel
from asc.studies.tables import Rows

PAGE_INCHES = 7.0
COLUMN_INCHES = 3.4
CROWDED_CORES = 4096  # beyond this, upright labels run into each other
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
GREY = "#555555"

_ABLATION_PANELS = {
    "bit_error_rate": "Bit errors, %\n(replayed)",
    "state_accuracy": "States right, %\n(replayed)",
    "regret": "Regret, %\n(replayed)",
    "simulated_hit_rate": "Hit rate, %\n(simulated)",
    "simulated_speedup": "Speedup\n(simulated)",
    "simulated_wasted_cpu_seconds": "Wasted CPU, s\n(simulated)",
}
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
    figure = Figure((PAGE_INCHES, 1.2 + 0.2 * len(labels)), layout="constrained")
    panels = figure.subplots(1, len(_ABLATION_PANELS), sharey=True)
    for axes, (key, title) in zip(panels, _ABLATION_PANELS.items(), strict=True):
        for weights, shift, colour in (("multiplicative", -0.19, COLOURS[0]), ("equal", 0.19, COLOURS[4])):
            values = {
                labels.index(row["configuration"]): row[key] for row in rows if row["weights"] == weights
            }
            known = {y + shift: value for y, value in values.items() if value is not None}
            axes.barh(list(known), list(known.values()), 0.38, color=colour, label=f"{weights} weights")
        answered = {row["configuration"] for row in rows if row[key] is not None}
        for y in (y for y, label in enumerate(labels) if label not in answered):
            axes.text(0, y, " n/a", va="center", color=GREY, fontsize=6)
        axes.set_title(title)
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        if key in _SHARES:
            axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}"))
        if key == "simulated_speedup":
            axes.axvline(1, color=GREY, linewidth=0.7, linestyle=":")
    panels[0].set_yticks(range(len(labels)), map(_shortened, labels))
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    figure.suptitle(
        f"{_shortened(rows[0]['program'])}: {extent} on {rows[0]['simulated_cores']:,} simulated cores"
    )
    figure.legend(*panels[-1].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def speedup_figure(rows: Rows) -> Figure:
    programs = len({row["program"] for row in rows})
    figure = Figure((COLUMN_INCHES, 3.4 + 0.07 * programs), layout="constrained")
    axes = figure.subplots()
    span = [1, max(2, *(row["cores"] for row in rows))]
    axes.plot(span, span, color=GREY, linewidth=0.7)
    _plot(axes, rows, "modelled_speedup", "", linestyle=":", markersize=3)
    handles = _plot(axes, rows, "speedup", "Speedup over the sequential run")
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_locator(LogLocator(base=4 if span[1] > 16 else 2))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    handles += [
        Line2D([], [], color=GREY, linewidth=0.7, label="ideal"),
        *_kinds(),
        Line2D(
            [], [], color=GREY, linestyle=":", marker="o", ms=3, mfc="white", label="simulated, no start-up"
        ),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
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


def _plot(axes: Axes, rows: Rows, key: str, label: str, **look: Any) -> list[Line2D]:
    """A line against the cores for each program, solid with filled marks as far as it was measured."""
    handles = []
    programs = dict.fromkeys(row["program"] for row in rows)
    for program, colour, marker in zip(programs, cycle(COLOURS), cycle(MARKERS)):
        own = [row for row in rows if row["program"] == program and row[key]]  # a log axis has no zero
        measured = [row for row in own if row["kind"] == "measured"]
        simulated = own[max(0, len(measured) - 1) :]
        filled: dict[str, Any] = {"color": colour, "marker": marker}
        hollow: dict[str, Any] = {**filled, "markerfacecolor": "white", "linestyle": "--", **look}
        axes.plot(*_points(simulated, key), **hollow)
        handles += axes.plot(*_points(measured, key), label=_shortened(program), **filled)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.xaxis.set_major_locator(LogLocator(base=4 if max(row["cores"] for row in rows) > 16 else 2))
    axes.xaxis.set_minor_locator(NullLocator())
    if max(row["cores"] for row in rows) > CROWDED_CORES:
        axes.tick_params(axis="x", labelrotation=40)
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
