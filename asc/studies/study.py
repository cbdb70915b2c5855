"""What the studies share: rows that are saved as they finish, progress, and notices that come once."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from tqdm import tqdm

from asc.execution.guest import LIMIT_STATUS
from asc.result import Result
from asc.studies import intervals, tables
from asc.studies.folder import Folder
from asc.studies.workload import Workload
from asc.version import VERSION
from isa.assembler.errors import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = TypeVar("Row", bound=Mapping[str, Any])

FIGURE_FORMATS = ("pdf", "png")
MOST_REPEATS = 1000
QUOTED_LINES = 5  # of what a failing guest wrote to stderr
LOG_PROGRESS_SECONDS = 5.0  # between updates of the progress bar when stderr is not a terminal


class Study(ABC, Generic[Row]):
    name: ClassVar[str]
    columns: ClassVar[Sequence[tables.Column]]
    varying: ClassVar[Sequence[str]]  # the keys whose values differ between repeats

    def __init__(self, workloads: Sequence[Workload], rows_each: int, repeats: int) -> None:
        if not 1 <= repeats <= MOST_REPEATS:
            raise ValueError(f"the repeats must be from 1 to {MOST_REPEATS:,}, not {repeats}")
        self.repeats = repeats
        self.workloads, self._total = workloads, rows_each * len(workloads)
        self.rows: list[Row] = []
        self.notes: list[str] = []  # what a reader of the rows must know
        if repeats > 1:
            self.notes.append(
                f"Each figure is the median of {repeats} runs with successive seeds, "
                f"and its interval holds the true median with {intervals.confidence(repeats):.0%} confidence."
            )
        self._said: set[str] = set()

    @abstractmethod
    def rows_of(self, workload: Workload) -> Iterator[Row]:
        """Each is made by `summary`."""

    @abstractmethod
    def figure_names(self) -> list[str]: ...

    @abstractmethod
    def figures(self) -> "Iterator[Figure]":
        """In the order of their names, as far as there are rows."""

    def conduct(self, out: str | os.PathLike[str] | None = None, progress: bool = True) -> list[Row]:
        figures = [f"{name}.{kind}" for name in self.figure_names() for kind in FIGURE_FORMATS]
        folder = None if out is None else Folder(out, [f"{self.name}.csv", f"{self.name}.json", *figures])
        pause = 0.1 if sys.stderr.isatty() else LOG_PROGRESS_SECONDS
        try:
            with tqdm(total=self._total, unit="row", mininterval=pause, disable=not progress) as bar:
                for workload in self.workloads:
                    bar.set_description(workload.name)
                    for row in self.rows_of(workload):
                        self.rows.append(row)
                        if folder:
                            self._save_rows(folder)
                        bar.update()
        finally:
            if folder and self.rows:
                self._save_rows(folder)
                self._save_figures(folder)
        return self.rows

    def summary(self, repeats: Sequence[Row]) -> Row:
        return cast(Row, intervals.summary(repeats, self.varying))

    def overview(self) -> list[str]:
        """Tables over all the programs."""
        return []

    def report(self) -> str:
        return tables.as_text(self.columns, self.rows, self.overview(), self.notes)

    def say_once(self, notice: str) -> None:
        """Notices with the same first line count as one."""
        if (headline := notice.partition("\n")[0]) not in self._said:
            self._said.add(headline)
            tqdm.write(f"asc-study: {notice}", file=sys.stderr)

    def heed(self, workload: Workload, result: Result) -> Result:
        """Pass on what a user would have seen of a run that went wrong."""
        for warning in result.warnings:
            self.say_once(warning)
        if result.exit_code not in (0, LIMIT_STATUS):
            cause = result.fault or (result.stderr or b"").decode(errors="replace")
            lines = map(printable, cause.splitlines()[-QUOTED_LINES:])
            self.say_once("\n  ".join([f"{workload.name} ends with status {result.exit_code}", *lines]))
        return result

    def _save_rows(self, folder: Folder) -> None:
        first = self.workloads[0]
        about = {
            "study": self.name,
            "version": VERSION,
            "complete": len(self.rows) == self._total,
            "args": list(map(str, first.args)),
            "seed": first.seed,
            "repeats": self.repeats,
            "notes": self.notes,
        }
        folder.write(f"{self.name}.csv", tables.as_csv(self.rows))
        folder.write(f"{self.name}.json", tables.as_json(about | {"rows": self.rows}))

    def _save_figures(self, folder: Folder) -> None:
        from asc.studies.figures import render, style

        with style():
            for name, figure in zip(self.figure_names(), self.figures(), strict=False):
                for kind in FIGURE_FORMATS:
                    folder.write(f"{name}.{kind}", render(figure, kind))


def describe_link(workload: Workload) -> str:
    return f"{workload.latency * 1e6:g} us and {workload.bandwidth / 1e9:g} GB/s for each message"
