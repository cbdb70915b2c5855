"""What more cores give: measured where they exist, and simulated beyond."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NotRequired, TypedDict

from asc.kernels.loader import kernel_source
from asc.options import DEFAULT_PREDICTORS, Options, usable_cores
from asc.result import Result
from asc.simulation.costs import Costs, present_costs
from asc.studies.power import PowerModel
from asc.studies.stopwatch import timed_run
from asc.studies.study import Study, describe_link
from asc.studies.tables import Column
from asc.studies.workload import Workload
from predictors import Spec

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
    # With more than one repeat
    speedup_low: NotRequired[float]
    speedup_high: NotRequired[float]
    modelled_speedup_low: NotRequired[float | None]
    modelled_speedup_high: NotRequired[float | None]
    cycle_speedup_low: NotRequired[float | None]
    cycle_speedup_high: NotRequired[float | None]
    seconds_low: NotRequired[float]
    seconds_high: NotRequired[float]
    cpu_seconds_low: NotRequired[float]
    cpu_seconds_high: NotRequired[float]
    bytes_moved_low: NotRequired[int]
    bytes_moved_high: NotRequired[int]
    skipped_share_low: NotRequired[float]
    skipped_share_high: NotRequired[float]
    modelled_joules_low: NotRequired[float]
    modelled_joules_high: NotRequired[float]
    green_up_low: NotRequired[float]
    green_up_high: NotRequired[float]
    sequential_seconds_low: NotRequired[float]
    sequential_seconds_high: NotRequired[float]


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
    varying = (*(column.key for column in columns[2:]), "modelled_joules", "sequential_seconds")

    def __init__(
        self,
        workloads: Sequence[Workload],
        predictors: Sequence[Spec] = DEFAULT_PREDICTORS,
        cores: Sequence[int] = CORES,
        power: PowerModel = POWER,
        repeats: int = 1,
        simulate: bool = False,
    ) -> None:
        """With `simulate`, the counts that are measured are simulated too."""
        if not cores:
            raise ValueError("no core counts were given")
        self._members, self._power = tuple(predictors), power
        for count in (min(cores), max(cores)):  # refuse now what a late run would
            Options(count, simulate=True, predictors=self._members)
        real = usable_cores()
        measured = [(count, False) for count in set(cores) if count <= real]
        simulated = [(count, True) for count in set(cores) if count > (1 if simulate else real)]
        self._points = sorted(measured + simulated)
        super().__init__(workloads, len(self._points), repeats)
        self._warming_cores = min(max(cores), real)
        self.notes += [
            "Speedups are against a sequential run: whole process, translation cache warm.",
            f"Rows beyond {real} cores can only be simulated, with {describe_link(workloads[0])}.",
            f"Green-up is the sequential run's energy over this one's, in a model: {power}.",
        ]
        self._costs = present_costs(self.say_once) if simulated else Costs()

    def rows_of(self, workload: Workload) -> Iterator[ScalingRow]:
        kernel_source().wait()
        timed_run(workload, cores=self._warming_cores, predictors=self._members)  # for the translation cache
        repeats = [(each, timed_run(each, sequential=True)) for each in workload.repeated(self.repeats)]
        # A timed run has no debug information, so it cannot say where a fault is.
        self.heed(workload, workload.run(sequential=True) if repeats[0][1].fault else repeats[0][1])
        for point in self._points:
            yield self.summary([self._run(each, baseline, *point) for each, baseline in repeats])

    def _run(self, workload: Workload, baseline: Result, cores: int, is_simulated: bool) -> ScalingRow:
        if is_simulated:
            result = workload.run(cores=cores, simulate=True, predictors=self._members)
            result = _with_virtual_times(result, baseline, self._costs.rank_seconds)
        else:
            result = timed_run(workload, cores=cores, predictors=self._members)
        if (result.exit_code, result.stdout) != (baseline.exit_code, baseline.stdout):
            self.say_once(
                f"{workload.name} gave different results in two runs; does it change its own input?"
            )
        return self._row(workload, self.heed(workload, result), baseline)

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


def _with_virtual_times(result: Result, baseline: Result, rank_seconds: float) -> Result:
    """The times that the simulated machine would show, in place of what simulating it took."""
    model = result.simulation
    assert model
    starting_ranks = (
        (result.cores - 1) * rank_seconds if result.bytes_moved or any(result.hits_by_worker) else 0.0
    )
    extra = max(0.0, model.modelled_cpu_seconds - model.sequential_seconds)
    return replace(
        result,
        wall_seconds=baseline.wall_seconds / model.modelled_speedup_with_startup,
        cpu_seconds=baseline.cpu_seconds + extra + starting_ranks,
    )
