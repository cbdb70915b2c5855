"""The plain VM on C programs, beside their native builds and qemu."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import geometric_mean

from benchmarks.harness import NATIVE_FLAGS, Harness, benchmark, new_parser
from benchmarks.tables import CHANGE, MEGABYTES, SECONDS, TIMES, at_least, at_most, heading, row
from benchmarks.timing import Reading, agreement, race
from benchmarks.workloads import C_WORKLOADS, Workload

VECTOR_FLAGS = ("-O3", "-march=native")
Readings = Mapping[str, Reading]


def main() -> None:
    with benchmark(new_parser(__doc__, C_WORKLOADS, ["qemu", "vectorized"])) as harness:
        heading(
            "The plain VM",
            *("Program", "Native", "Native, vectorized", "qemu", "`--sequential`", "Time against native"),
            *("Speed against qemu", "First run, extra", "Memory, extra", "Output"),
        )
        results = {}
        for workload in harness.workloads:
            results[str(workload)] = readings = _race(harness, workload)
            seconds = {name: reading.seconds for name, reading in readings.items()}
            row(
                workload,
                *(SECONDS(seconds.get(name)) for name in ("native", "vectorized", "qemu", "asc")),
                TIMES(seconds["asc"] / seconds["native"]),
                TIMES(seconds["qemu"] / seconds["asc"] if "qemu" in seconds else None),
                SECONDS(_first_run_seconds(readings)),
                MEGABYTES(_extra_megabytes(readings)),
                agreement(readings),
            )
        _judge(harness, results)


def _race(harness: Harness, workload: Workload) -> Readings:
    def keep_only_the_build() -> None:
        harness.empty_cache()
        harness.build(workload)

    options, ours = harness.options, harness.asc(workload, "--sequential")
    native = harness.native(workload, [*NATIVE_FLAGS, *options.cflags], options.repetitions)
    contenders = {
        "first run": replace(ours, repetitions=1, prepare=keep_only_the_build),  # it warms the cache too
        "asc": replace(ours, watches_memory=True),
        "native": replace(native, watches_memory=True),
    }
    if "vectorized" not in options.skip:
        flags = [*options.cflags, *VECTOR_FLAGS]
        contenders["vectorized"] = harness.native(workload, flags, options.peer_repetitions)
    if "qemu" not in options.skip:
        contenders["qemu"] = harness.qemu(workload)
    return race(contenders)


def _first_run_seconds(readings: Readings) -> float:
    return readings["first run"].seconds - readings["asc"].seconds


def _extra_megabytes(readings: Readings) -> float:
    return readings["asc"].all_megabytes - readings["native"].all_megabytes


def _judge(harness: Harness, results: Mapping[str, Readings]) -> None:
    def time_against(peer: str) -> dict[str, float]:
        return {name: run["asc"].seconds / run[peer].seconds for name, run in results.items() if peer in run}

    targets, qemu = harness.targets, time_against("qemu")
    if vectorized := time_against("vectorized"):
        mean = geometric_mean(vectorized.values())
        print(f"\nAgainst `gcc {' '.join(VECTOR_FLAGS)}`, the geometric mean of the time is {TIMES(mean)}.")
    targets.judge_mean("Time against native", time_against("native"), at_most(1.25, TIMES))
    targets.judge_worst("Time against native", time_against("native"), at_most(2.5, TIMES))
    targets.judge_mean("Speed against qemu", {name: 1 / qemu[name] for name in qemu}, at_least(2.5, TIMES))
    targets.judge_worst("Time against qemu", {name: qemu[name] - 1 for name in qemu}, at_most(0.1, CHANGE))
    for what, figure, bound in (
        ("Extra time of a first run", _first_run_seconds, at_most(1.5, SECONDS)),
        ("Memory beyond the native build's", _extra_megabytes, at_most(250, MEGABYTES)),
    ):
        targets.judge_worst(what, {name: figure(run) for name, run in results.items()}, bound)


if __name__ == "__main__":
    main()
