"""The plain VM on C programs, beside their native builds and qemu."""

from collections.abc import Mapping
from dataclasses import replace

from benchmarks.harness import Harness, benchmark, new_parser
from benchmarks.tables import CHANGE, MEGABYTES, SECONDS, TIMES, Targets, at_least, at_most, heading, row
from benchmarks.timing import Reading, agreement, race
from benchmarks.workloads import C_WORKLOADS, Workload

Readings = Mapping[str, Reading]


def main() -> None:
    with benchmark(new_parser(__doc__, C_WORKLOADS, ["qemu"])) as harness:
        heading(
            "The plain VM",
            *("Program", "Native", "qemu", "`--sequential`", "Time against native"),
            *("Speed against qemu", "First run, extra", "Memory, extra", "Output"),
        )
        results = {}
        for workload in harness.workloads:
            results[workload] = readings = _race(harness, workload)
            seconds = {name: reading.seconds for name, reading in readings.items()}
            row(
                workload,
                *(SECONDS(seconds.get(name)) for name in ("native", "qemu", "asc")),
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
    native = harness.native(workload, options.repetitions)
    contenders = {
        "first run": replace(ours, repetitions=1, prepare=keep_only_the_build),  # it warms the cache too
        "asc": replace(ours, watches_memory=True),
        "native": replace(native, watches_memory=True),
    }
    if "qemu" not in options.skip:
        contenders["qemu"] = harness.qemu(workload)
    return race(contenders)


def _first_run_seconds(readings: Readings) -> float:
    return readings["first run"].seconds - readings["asc"].seconds


def _extra_megabytes(readings: Readings) -> float:
    return readings["asc"].all_megabytes - readings["native"].all_megabytes


def judge_time_against_native(targets: Targets, ratios: Mapping[Workload, float]) -> None:
    shipped = {str(one): ratio for one, ratio in ratios.items() if one.shipped_name}
    others = {str(one): ratio for one, ratio in ratios.items() if not one.shipped_name}
    targets.judge_mean("Shipped programs, `--sequential` against native", shipped, at_most(1.1, TIMES))
    targets.judge_mean("Other programs, `--sequential` against native", others, at_most(1.3, TIMES))
    targets.judge_worst("`--sequential` against native", shipped | others, at_most(2, TIMES))


def _judge(harness: Harness, results: Mapping[Workload, Readings]) -> None:
    def time_against(peer: str) -> dict[Workload, float]:
        return {one: run["asc"].seconds / run[peer].seconds for one, run in results.items() if peer in run}

    targets, qemu = harness.targets, {str(one): ratio for one, ratio in time_against("qemu").items()}
    judge_time_against_native(targets, time_against("native"))
    targets.judge_mean("Speed against qemu", {name: 1 / qemu[name] for name in qemu}, at_least(2.5, TIMES))
    targets.judge_worst("Time against qemu", {name: qemu[name] - 1 for name in qemu}, at_most(0.1, CHANGE))
    for what, figure, bound in (
        ("Extra time of a first run", _first_run_seconds, at_most(1.5, SECONDS)),
        ("Memory beyond the native build's", _extra_megabytes, at_most(250, MEGABYTES)),
    ):
        targets.judge_worst(what, {str(one): figure(run) for one, run in results.items()}, bound)


if __name__ == "__main__":
    main()
