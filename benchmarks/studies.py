"""How well the model fits real cores, and whether an ablation repeats."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from benchmarks.harness import Harness, Times, benchmark, new_parser
from benchmarks.tables import CHANGE, SECONDS, SHARE, TIMES, at_least, at_most, heading, row
from benchmarks.timing import measure
from benchmarks.workloads import GAINING, NOTHING_TO_GAIN, SWEEPS, Workload

ABLATED = "ising.s"
TOLERANCE = 0.1
MEMOIZED_SHARE = 0.01  # above which a run with default settings says nothing of one with --no-memo

Fit = tuple[Workload, Times, dict[str, float]]  # with the `--stats` of its simulation


def main() -> None:
    programs = ["collatz.s", "ising.s", *SWEEPS, *GAINING, *NOTHING_TO_GAIN]
    with benchmark(new_parser(__doc__, programs, ["model", "ablation"], simulates=True)) as harness:
        if "model" not in harness.options.skip:
            _model(harness)
        if "ablation" not in harness.options.skip:
            _ablation(harness, Workload.parse(ABLATED))


def _model(harness: Harness) -> None:
    columns = "`--sequential`", "Cores", "Measured", "Modelled, with start-up", "Error", "Time to simulate"
    heading("The model against real cores", "Program", *columns)
    ratios = []
    for workload, (work, sequential, parallel, cores), stats in _fits(harness):
        real, modelled = sequential / parallel, stats["modelled_speedup_with_startup"]
        ratios.append(modelled / real)
        figures = TIMES(real), TIMES(modelled), CHANGE(ratios[-1] - 1), SECONDS(stats["process_seconds"])
        row(replace(workload, work=work), SECONDS(sequential), cores, *figures)
    within, bias = sum(abs(ratio - 1) <= TOLERANCE for ratio in ratios), geometric_mean(ratios) - 1
    what = f"Programs on which the model is within {TOLERANCE:.0%}: {within} of {len(ratios)}"
    harness.targets.judge(what, within / len(ratios), at_least(0.9, SHARE))
    what = f"The model's bias, which is {'optimistic' if bias > 0 else 'pessimistic'}"
    harness.targets.judge(what, abs(bias), at_most(0.03, SHARE))


def _fits(harness: Harness) -> Iterator[Fit]:
    """Each simulation has the settings of the times that it is compared with."""
    kept = {one: times for one in harness.workloads if (times := harness.kept_times(one))}
    others = [one for one in harness.workloads if one not in kept]
    for workload, times, stats in _simulate(harness, kept, memo=True):
        if stats["memoized"] / stats["instructions"] < MEMOIZED_SHARE:
            yield workload, times, stats
        else:
            others.append(workload)
    yield from _simulate(harness, {one: _measure(harness, one) for one in others}, memo=False)


def _measure(harness: Harness, workload: Workload) -> Times:
    readings = harness.race_two_cores(workload, {})
    return Times(workload.work, readings["sequential"].seconds, readings["two cores"].seconds, 2)


def _simulate(harness: Harness, times: Mapping[Workload, Times], memo: bool) -> Iterator[Fit]:
    def fit(workload: Workload) -> Fit:
        own = times[workload]
        return workload, own, harness.simulated(replace(workload, work=own.work), own.cores, memo)

    return harness.in_parallel(fit, times)


def _ablation(harness: Harness, workload: Workload) -> None:
    def ablate(_: int) -> tuple[float, list[float]]:
        with tempfile.TemporaryDirectory() as out:
            seconds = measure(harness.command(["asc-study", "ablate", "--out", out], workload)).seconds
            rows = json.loads(Path(out, "ablate.json").read_text())["rows"]
        return seconds, [one["simulated_speedup"] for one in rows]

    (seconds, first), (_, second) = harness.in_parallel(ablate, range(2))
    difference = max(abs(one / other - 1) for one, other in zip(first, second, strict=True))
    harness.targets.judge(f"{workload}, a full ablation", seconds, at_most(60, SECONDS))
    harness.targets.judge(f"{workload}, the most that two ablations differ", difference, at_most(0.05, SHARE))


if __name__ == "__main__":
    main()
