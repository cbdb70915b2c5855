"""C programs on two cores, against the plain VM and their native builds."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import NamedTuple

from benchmarks.harness import TWO_CORES, Harness, benchmark, new_parser
from benchmarks.tables import CHANGE, MEGABYTES, SECONDS, SHARE, TIMES, at_least, at_most, heading, row
from benchmarks.timing import agreement, race
from benchmarks.workloads import GAINING, LONG_SECONDS, NOTHING_TO_GAIN, Workload

CEILING_PROGRAMS = 3  # it hardly depends on the program
MEMORY_PROGRAMS = ("primes.c", "table.c", "mandelbrot.c")  # one of each: totals, output, growing data
MEMORY_NOISE_MEGABYTES = 2.0  # two equal runs differ by about this


class Figures(NamedTuple):
    sequential_seconds: float
    speedup: float
    against_native: float | None
    cpu_ratio: float
    cells: tuple[str, ...]


def main() -> None:
    parts = ["default", "model", "long", "memory"]
    parser = new_parser(__doc__, GAINING | NOTHING_TO_GAIN, parts)
    with benchmark(parser) as harness:
        skipped, defaults = harness.options.skip, {}
        if "default" not in skipped:
            defaults = _table(harness, "default sizes", harness.workloads, {})
        if defaults and "model" not in skipped:
            _model(harness, defaults)
        if "long" not in skipped:
            seconds = {one: figures.sequential_seconds for one, figures in defaults.items()}
            workloads = [harness.lengthened(one, LONG_SECONDS, seconds.get(one)) for one in harness.workloads]
            _judge(harness, _table(harness, "long runs", workloads, defaults))
        elif defaults:
            harness.report_ceiling()
        if "memory" not in skipped:
            _memory(harness)


def _table(
    harness: Harness, title: str, workloads: list[Workload], known: Mapping[Workload, Figures]
) -> dict[Workload, Figures]:
    times, ratios = (
        ("Native", "`--sequential`", "`--cores 2 --no-memo`"),
        ("Speedup", "Against native", "CPU time"),
    )
    heading(f"Two cores, {title}", "Program", *times, *ratios, "Output")
    results = {}
    for index, workload in enumerate(workloads):
        measures_ceiling = not known and index < CEILING_PROGRAMS
        results[workload] = known.get(workload) or _race(harness, workload, measures_ceiling)
        row(workload, *results[workload].cells)
    return results


def _race(harness: Harness, workload: Workload, measures_ceiling: bool) -> Figures:
    peers = {"native": harness.native(workload, harness.options.peer_repetitions)}
    readings = harness.race_two_cores(workload, peers, measures_ceiling)
    one, two = readings["sequential"], readings["two cores"]
    native = readings["native"].seconds if "native" in readings else None
    ratios = one.seconds / two.seconds, native and native / two.seconds, two.cpu_seconds / one.cpu_seconds
    cells = (*map(SECONDS, (native, one.seconds, two.seconds)), *map(TIMES, ratios), agreement(readings))
    return Figures(one.seconds, *ratios, cells)


def _judge(harness: Harness, results: Mapping[Workload, Figures]) -> None:
    def among(names: Container[str | None]) -> dict[str, Figures]:
        return {str(one): figures for one, figures in results.items() if one.shipped_name in names}

    targets, ceiling = harness.targets, harness.report_ceiling()
    if short := [str(one) for one, figures in results.items() if figures.sequential_seconds < LONG_SECONDS]:
        print(f"These took under {LONG_SECONDS:.0f} s sequentially: {', '.join(short)}.")
    for group, members in (("Workloads that can gain", among(GAINING)), ("Other programs", among([None]))):
        shares = {name: one.speedup / ceiling for name, one in members.items()}
        targets.judge_mean(f"{group}, share of the ceiling", shares, at_least(0.88, SHARE))
        targets.judge_worst(f"{group}, share of the ceiling", shares, at_least(0.75, SHARE))
        shares = {name: one.against_native / ceiling for name, one in members.items() if one.against_native}
        targets.judge_mean(f"{group}, share of the ceiling against native", shares, at_least(0.7, SHARE))
    slowdowns = {name: 1 / one.speedup - 1 for name, one in among(NOTHING_TO_GAIN).items()}
    targets.judge_worst("Time where there is little to gain", slowdowns, at_most(0.03, CHANGE))
    cpu_ratios = {str(one): figures.cpu_ratio for one, figures in results.items()}
    targets.judge_worst("CPU time of all ranks", cpu_ratios, at_most(1.25, TIMES))


def _model(harness: Harness, measured: Mapping[Workload, Figures]) -> None:
    heading("The model at two cores", "Program", "Measured", "Simulated, with start-up", "Error")
    errors = {}
    for workload, figures in measured.items():
        modelled = harness.simulated(workload, 2)["modelled_speedup_with_startup"]
        errors[str(workload)] = abs(modelled / figures.speedup - 1)
        row(workload, TIMES(figures.speedup), TIMES(modelled), CHANGE(modelled / figures.speedup - 1))
    harness.targets.judge_worst("The model's error at two cores", errors, at_most(0.1, SHARE))


def _memory(harness: Harness) -> None:
    """The native build's growth stands for the guest's own."""
    scalable = [one for one in harness.workloads if one.size]
    workloads = [one for one in scalable if one.shipped_name in MEMORY_PROGRAMS] or scalable[:1]
    heading("Peak memory, and on ten times the work", "Program", "Native", "Main VM", "All ranks")
    excess = {}
    for workload in workloads:
        shorter, longer = _peaks(harness, workload), _peaks(harness, workload.scaled(10))
        native, _, all_ranks = (after - before for before, after in zip(shorter, longer, strict=True))
        excess[str(workload)] = all_ranks - native
    bound = at_most(MEMORY_NOISE_MEGABYTES, MEGABYTES)
    harness.targets.judge_worst("Growth of all ranks' memory, beyond the guest's own", excess, bound)


def _peaks(harness: Harness, workload: Workload) -> tuple[float, float, float]:
    harness.warm_up(workload)
    contenders = {
        "two cores": harness.asc(workload, *TWO_CORES),
        "native": harness.native(workload, 1),
    }
    watched = {name: replace(one, repetitions=1, watches_memory=True) for name, one in contenders.items()}
    ours, native = race(watched).values()
    peaks = native.all_megabytes, ours.main_megabytes, ours.all_megabytes
    row(workload, *map(MEGABYTES, peaks))
    return peaks


if __name__ == "__main__":
    main()
