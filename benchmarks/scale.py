"""Simulated speedups on 16 to 1,024 cores, and the scaling plot."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from asc.simulation.costs import present_costs
from asc.studies import figures
from benchmarks.harness import Harness, benchmark, new_parser
from benchmarks.tables import SECONDS, TIMES, at_least, heading, row
from benchmarks.workloads import GAINING, LONG_SECONDS, Workload

LISTED_CORES, HOST_CORES = 16, 64
PUBLISHED_CORES, PUBLISHED_SPEEDUP = 1024, 256
PUBLISHED_PROGRAMS = "collatz.s", "ising.s"
SPREAD_RUNS = 10
MINUTE, TEN_MINUTES = 60.0, 600.0
PROBE_WORK = 0.2  # of a default size, from whose time that of a minute's run is worked out
SPEEDUPS = "modelled_speedup", "modelled_speedup_with_startup", "cycle_speedup"

Point = tuple[Workload, int]
Stats = dict[str, float]


def main() -> None:
    parser = new_parser(__doc__, GAINING, ["workloads", "spread", "minute"], simulates=True)
    parser.add_argument("--plot", metavar="PNG", type=Path, help="measure two cores too, and draw the plot")
    with benchmark(parser) as harness:
        for name, part in (("workloads", _workloads), ("spread", _spread), ("minute", _minute)):
            if name not in harness.options.skip:
                part(harness)


def _simulate(harness: Harness, title: str, points: Sequence[Point]) -> list[Stats]:
    heading(title, "Program", "Sequential", "Cores", "Modelled", "With start-up", "In cycles")
    outcomes, results = harness.in_parallel(lambda point: harness.simulated(*point), points), []
    for (workload, cores), stats in zip(points, outcomes, strict=True):
        speedups = (TIMES(stats[key]) for key in SPEEDUPS)
        row(workload, SECONDS(stats["sequential_seconds"]), f"{cores:,}", *speedups)
        results.append(stats)
    return results


def _workloads(harness: Harness) -> None:
    """Shipped programs run on a whole host, and others on 16 cores."""
    points = []
    for workload in (one for one in harness.workloads if one.kind != "little"):
        if times := harness.kept_times(workload):
            workload = replace(workload, work=times.work)
        else:
            harness.warm_up(workload)
            workload = harness.lengthened(workload, LONG_SECONDS)
        points.append((workload, HOST_CORES if workload.shipped_name else LISTED_CORES))
    results = list(zip(points, _simulate(harness, "Programs that can gain, simulated", points), strict=True))
    for cores, least in ((LISTED_CORES, 7), (HOST_CORES, 24)):
        speedups = {str(one): stats["modelled_speedup"] for (one, count), stats in results if count == cores}
        harness.targets.judge_mean(f"Modelled speedup at {cores} cores", speedups, at_least(least, TIMES))


def _spread(harness: Harness) -> None:
    harness.warm_up(workload := Workload.parse("ising.s").scaled(harness.options.scale))
    results = _simulate(harness, "Equal runs, simulated", [(workload, HOST_CORES)] * SPREAD_RUNS)
    speedups = {f"run {number}": stats["modelled_speedup"] for number, stats in enumerate(results, start=1)}
    harness.targets.judge_worst(f"{workload} at {HOST_CORES} cores", speedups, at_least(48, TIMES))


def _minute(harness: Harness) -> None:
    workloads = [_sized_for_a_minute(harness, Workload.parse(name)) for name in PUBLISHED_PROGRAMS]
    counts = (HOST_CORES, PUBLISHED_CORES) if harness.options.plot else (PUBLISHED_CORES,)
    points = [(workload, cores) for cores in counts for workload in workloads]
    results = dict(zip(points, _simulate(harness, "Runs of a minute, simulated", points), strict=True))
    speedups = [results[workload, PUBLISHED_CORES]["modelled_speedup"] for workload in workloads]
    for workload, speedup in zip(workloads, speedups, strict=True):
        what = f"{workload}, modelled at {PUBLISHED_CORES:,} cores"
        harness.targets.judge(what, speedup, at_least(2 * PUBLISHED_SPEEDUP, TIMES))
    harness.targets.judge(
        f"`{PUBLISHED_PROGRAMS[0]}` at ten minutes, with start-up, extrapolated from the minute's run",
        present_costs(print).speedup_with_startup(
            TEN_MINUTES, TEN_MINUTES / speedups[0], PUBLISHED_CORES - 1
        ),
        at_least(400, TIMES),
    )
    if harness.options.plot:
        _plot(harness, workloads, results)


def _sized_for_a_minute(harness: Harness, workload: Workload) -> Workload:
    harness.warm_up(workload)
    probe = workload.scaled(PROBE_WORK)
    return harness.lengthened(probe, MINUTE, harness.simulated(probe, 1)["sequential_seconds"])


def _plot(harness: Harness, workloads: Sequence[Workload], results: Mapping[Point, Stats]) -> None:
    """The measured points are at the default sizes, since start-up hardly shows on two cores."""
    heading("Default sizes, measured", "Program", "`--sequential`", "`--cores 2`", "Speedup")
    points: list[tuple[str, int, str, float | None, float | None, float | None]] = []
    for name in (workload.path.name for workload in workloads):
        default = Workload.parse(name).scaled(harness.options.scale)
        one, two = (reading.seconds for reading in harness.race_two_cores(default, {}).values())
        row(default, SECONDS(one), SECONDS(two), TIMES(one / two))
        points += [(name, 1, "measured", 1.0, 1.0, 1.0), (name, 2, "measured", None, one / two, None)]
    for (workload, cores), stats in results.items():
        modelled, with_startup, in_cycles = (stats[key] for key in SPEEDUPS)
        points.append((workload.path.name, cores, "simulated", modelled, with_startup, in_cycles))
    keys = "program", "cores", "kind", "modelled_speedup", "speedup", "cycle_speedup"
    with figures.style():
        figure = figures.speedup_figure([dict(zip(keys, point, strict=True)) for point in points])
        published, in_cycles_panel = (PUBLISHED_CORES, PUBLISHED_SPEEDUP), figure.axes[-1]
        star = in_cycles_panel.plot(*published, "k*", markersize=7, label=f"published: {PUBLISHED_SPEEDUP}x")
        in_cycles_panel.legend(handles=star, loc="lower right")
        harness.options.plot.write_bytes(figures.render(figure, "png"))


if __name__ == "__main__":
    main()
