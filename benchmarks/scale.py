"""Simulated speedups on 64 to 16,384 cores, and the scaling plot."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from asc.studies import figures
from benchmarks.harness import Harness, benchmark, new_parser
from benchmarks.tables import SECONDS, TIMES, at_least, heading, row
from benchmarks.workloads import GAINING, LONG_SECONDS, Workload

PUBLISHED_CORES, PUBLISHED_SPEEDUP = 1024, 256
CORES = (64, 1024, 16_384)
# Each takes over a minute. Building ising.s's list and copying it cannot be shared out, and take a part of
# the run that falls with the side, so it is shown at the default side and at a large one.
PLOTTED = ("collatz.s 320000000", "ising.s 8 450")
UNPLOTTED = ("ising.s 240000",)

Point = tuple[Workload, int]
Stats = dict[str, float]


def main() -> None:
    parser = new_parser(__doc__, GAINING, ["workloads", "minute"])
    parser.add_argument("--jobs", type=int, default=1, help="simulations at once; their clocks are CPU time")
    parser.add_argument("--plot", metavar="PNG", type=Path, help="measure two cores too, and draw the plot")
    with benchmark(parser) as harness:
        if "workloads" not in harness.options.skip:
            _workloads(harness)
        if "minute" not in harness.options.skip:
            _minute(harness)


def _simulate(harness: Harness, title: str, points: Sequence[Point]) -> Iterator[tuple[Point, Stats]]:
    for workload, _ in points:
        harness.warm_up(workload)
    heading(title, "Program", "Sequential", "Cores", "Modelled", "With start-up", "In cycles")
    with ThreadPoolExecutor(harness.options.jobs) as threads:
        results = threads.map(lambda point: harness.simulated(*point), points)
        for (workload, cores), stats in zip(points, results, strict=True):
            speedups = (
                stats[key] for key in ("modelled_speedup", "modelled_speedup_with_startup", "cycle_speedup")
            )
            row(workload, SECONDS(stats["sequential_seconds"]), f"{cores:,}", *map(TIMES, speedups))
            yield (workload, cores), stats


def _workloads(harness: Harness) -> None:
    points = [(harness.lengthened(workload, LONG_SECONDS), 64) for workload in harness.workloads]
    results = _simulate(harness, "C programs, simulated", points)
    speedups = {str(workload): stats["modelled_speedup"] for (workload, _), stats in results}
    harness.targets.judge_mean("Modelled speedup at 64 cores", speedups, at_least(24, TIMES))


def _minute(harness: Harness) -> None:
    plotted, unplotted = (list(map(Workload.parse, names)) for names in (PLOTTED, UNPLOTTED))
    for workload in plotted:
        harness.warm_up(Workload.parse(workload.path.name))
    points = [(workload, cores) for workload in plotted for cores in CORES]
    points += [(workload, PUBLISHED_CORES) for workload in unplotted]
    results = dict(_simulate(harness, "Runs of a minute, simulated", points))
    for (workload, cores), stats in results.items():
        if cores >= PUBLISHED_CORES:
            least = results[workload, PUBLISHED_CORES]["modelled_speedup"]
            bound = at_least(2 * PUBLISHED_SPEEDUP if cores == PUBLISHED_CORES else least, TIMES)
            harness.targets.judge(
                f"{workload}, modelled at {cores:,} cores", stats["modelled_speedup"], bound
            )
    if harness.options.plot:
        _plot(harness, plotted, results)


def _plot(harness: Harness, workloads: Sequence[Workload], results: dict[Point, Stats]) -> None:
    """The measured points are at the default sizes, since start-up hardly shows on two cores."""
    heading("Default sizes, measured", "Program", "`--sequential`", "`--cores 2`", "Speedup")
    points: list[tuple[Workload, int, str, float, float | None]] = []
    for workload in workloads:
        default = Workload.parse(workload.path.name)
        one, two = (reading.seconds for reading in harness.race_two_cores(default, {}).values())
        row(default, SECONDS(one), SECONDS(two), TIMES(one / two))
        points += [(workload, 1, "measured", 1.0, 1.0), (workload, 2, "measured", one / two, None)]
        for cores in CORES:
            stats = results[workload, cores]
            speedups = stats["modelled_speedup_with_startup"], stats["modelled_speedup"]
            points.append((workload, cores, "simulated", *speedups))
    keys = "program", "cores", "kind", "speedup", "modelled_speedup"
    rows = [dict(zip(keys, (workload.path.name, *rest), strict=True)) for workload, *rest in points]
    with figures.style():
        figure = figures.speedup_figure(rows)
        published = PUBLISHED_CORES, PUBLISHED_SPEEDUP
        figure.axes[0].plot(*published, "k*", markersize=7)
        figure.axes[0].annotate("published", published, (6, -3), textcoords="offset points")
        harness.options.plot.write_bytes(figures.render(figure, "png"))


if __name__ == "__main__":
    main()
