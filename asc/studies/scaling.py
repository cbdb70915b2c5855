"""What more cores give: measured where they exist, and simulated beyond."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict

from asc.cache.native import kernel_source
from asc.options import DEFAULT_PREDICTORS, Options, usable_cores
from asc.result import Result
from asc.simulation.simulator import WORKER_START_SECONDS
from asc.studies.power import PowerModel
from asc.studies.stopwatch import timed_run
from asc.studies.study import Study, describe_link
from asc.studies.tables import Column
from asc.studies.workload import Workload

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CORES = (1, 2, 8, 64, 1024)
POWER = PowerModel()


class ScalingRow(TypedDict):
    program: str
    cores: int
    kind: str  # "measured" or "simulated"
    speedup: float  # of the whole process
    modelled_speedup: float | None  # without start-up
    cycle_speedup: float | None
    seconds: float
    cpu_seconds: float
    bytes_moved: int
    skipped_share: float
    modelled_joules: float
    green_up: float
    sequential_seconds: float


class Scaling(Study[ScalingRow]):
    name = "scale"
    columns = (
        Column("cores", "cores", ","),
        Column("kind", "kind"),
        Column("speedup", "speedup", ".2f"),
        Column("modelled_speedup", "no start-up", ".2f"),
        Column("cycle_speedup", "in cycles", ".2f"),
        Column("skipped_share", "skipped", ".1%"),
        Column("seconds", "seconds", ".2f"),
        Column("cpu_seconds", "CPU s", ".2f"),
        Column("bytes_moved", "bytes moved", ","),
        Column("green_up", "green-up", ".2f"),
    )

    def __init__(
        self,
        workloads: Sequence[Workload],
        predictors: Sequence[str] = DEFAULT_PREDICTORS,
        cores: Sequence[int] = CORES,
        power: PowerModel = POWER,
    ) -> None:
        if not cores:
            raise ValueError("no core counts were given")
        self._names, self._cores, self._power = tuple(predictors), sorted(set(cores)), power
        for count in (self._cores[0], self._cores[-1]):  # refuse now what a late run would
            Options(count, simulate=True, predictors=self._names)
        super().__init__(workloads, len(self._cores))
        self._real_cores = usable_cores()
        self.notes += [
            "Speedups are against a sequential run: whole process, one run each, translation cache warm.",
            f"Rows beyond {self._real_cores} cores are simulated, with {describe_link(workloads[0])}.",
            f"Green-up is the sequential run's energy over this one's, in a model: {power}.",
        ]

    def rows_of(self, workload: Workload) -> Iterator[ScalingRow]:
        kernel_source().wait()
        most_measured = max((count for count in self._cores if count <= self._real_cores), default=1)
        timed_run(workload, cores=most_measured, predictors=self._names)  # warms the translation cache
        baseline = timed_run(workload, sequential=True)
        # A timed run has no debug information, so it cannot say where a fault is.
        self.heed(workload, workload.run(sequential=True) if baseline.fault else baseline)
        for count in self._cores:
            if count <= self._real_cores:
                result = timed_run(workload, cores=count, predictors=self._names)
            else:
                result = _with_virtual_times(
                    workload.run(cores=count, simulate=True, predictors=self._names), baseline
                )
            if (result.exit_code, result.stdout) != (baseline.exit_code, baseline.stdout):
                self.say_once(
                    f"{workload.name} gave different results in two runs; does it change its own input?"
                )
            yield self._row(workload, self.heed(workload, result), baseline)

    def figure_names(self) -> list[str]:
        return ["scale", "scale-costs"]

    def figures(self) -> "Iterator[Figure]":
        from asc.studies.figures import costs_figure, speedup_figure

        yield speedup_figure(self.rows)
        yield costs_figure(self.rows, self._power)

    def _row(self, workload: Workload, result: Result, baseline: Result) -> ScalingRow:
        model = result.simulation
        return ScalingRow(
            program=workload.name,
            cores=result.cores,
            kind="simulated" if model else "measured",
            speedup=baseline.wall_seconds / result.wall_seconds,
            modelled_speedup=model.modelled_speedup if model else None,
            cycle_speedup=model.cycle_speedup if model else None,
            seconds=result.wall_seconds,
            cpu_seconds=result.cpu_seconds,
            bytes_moved=result.bytes_moved,
            skipped_share=result.speculated / max(result.instructions, 1),
            modelled_joules=self._joules(result),
            green_up=self._joules(baseline) / self._joules(result),
            sequential_seconds=baseline.wall_seconds,
        )

    def _joules(self, result: Result) -> float:
        return self._power.joules(result.cores, result.wall_seconds, result.cpu_seconds, result.bytes_moved)


def _with_virtual_times(result: Result, baseline: Result) -> Result:
    """The times that the simulated machine would show, in place of what simulating it took."""
    model = result.simulation
    assert model
    starting_ranks = (result.cores - 1) * WORKER_START_SECONDS if result.bytes_moved else 0.0
    extra = max(0.0, model.modelled_cpu_seconds - model.sequential_seconds)
    return replace(
        result,
        wall_seconds=baseline.wall_seconds / model.modelled_speedup_with_startup,
        cpu_seconds=baseline.cpu_seconds + extra + starting_ranks,
    )
