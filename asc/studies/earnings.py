"""What each predictor earns, over all the programs of an ablation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from asc.studies.tables import Column, Rows, table

Speedups = Mapping[str, Mapping[str, float]]  # by program, and then by configuration


def earnings(rows: Rows) -> list[str]:
    """Two tables, if more than one program is complete."""
    by_program: dict[str, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row["weights"] == "multiplicative":
            by_program[row["program"]][row["configuration"]] = row["simulated_speedup"]
    labels = list(next(iter(by_program.values()), ()))
    speedups = {program: own for program, own in by_program.items() if len(own) == len(labels)}
    if len(speedups) < 2:
        return []
    without = [label for label in labels if label.startswith("without ")]
    others = [label for label in labels if label not in without]
    tables = [f"Speedup* with all, with the published four, and with each alone\n{_matrix(speedups, others)}"]
    if without:
        tables.append(f"Speedup* with all, and without each\n{_matrix(speedups, ['all', *without])}")
    return tables


def _matrix(speedups: Speedups, labels: Sequence[str]) -> str:
    means = {label: geometric_mean(own[label] for own in speedups.values()) for label in labels}
    rows = [{"program": program, **own} for program, own in (*speedups.items(), ("geometric mean", means))]
    columns = (Column(label, label.removeprefix("only ").removeprefix("without "), ".2f") for label in labels)
    return table([Column("program", "program"), *columns], rows)
