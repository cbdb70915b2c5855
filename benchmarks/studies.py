"""The simulator and the ablation: how long they take, and how well the model fits two real cores."""

from benchmarks.harness import Harness, benchmark, new_parser
from benchmarks.tables import SECONDS, SHARE, TIMES, at_least, at_most, heading, row
from benchmarks.timing import measure
from benchmarks.workloads import Workload

CORES = (2, 64, 1024)


def main() -> None:
    with benchmark(new_parser(__doc__, ["collatz.s", "ising.s"], ["model", "ablation"])) as harness:
        if "model" not in harness.options.skip:
            figures = ("Modelled", "With start-up", "In cycles", "Time to simulate")
            heading("Simulated speedups", "Program", "`--sequential`", "Cores", "Measured", *figures)
            for workload in harness.workloads:
                _model(harness, workload)
        if "ablation" not in harness.options.skip:
            for workload in harness.workloads:
                harness.warm_up(workload)
                seconds = measure(harness.command(["asc-study", "ablate"], workload)).seconds
                harness.targets.judge(f"{workload}, a full ablation", seconds, at_most(60, SECONDS))


def _model(harness: Harness, workload: Workload) -> None:
    targets, costs = harness.targets, {}
    readings = harness.race_two_cores(workload, {})
    sequential = readings["sequential"].seconds
    measured = sequential / readings["two cores"].seconds
    for cores in CORES:
        stats = harness.simulated(workload, cores)
        modelled, with_startup, in_cycles = (
            stats[figure] for figure in ("modelled_speedup", "modelled_speedup_with_startup", "cycle_speedup")
        )
        costs[f"{cores:,} cores"] = stats["process_seconds"] / sequential
        speedups = map(TIMES, (measured if cores == 2 else None, modelled, with_startup, in_cycles))
        row(workload, SECONDS(sequential), f"{cores:,}", *speedups, SECONDS(stats["process_seconds"]))
        if cores == 2:
            error = abs(with_startup / measured - 1)
            targets.judge(f"{workload}, the model's error at 2 cores", error, at_most(0.1, SHARE))
        elif cores == 64:
            targets.judge(f"{workload}, modelled speedup at 64 cores", modelled, at_least(48, TIMES))
    targets.judge_worst(f"{workload}, time to simulate against `--sequential`", costs, at_most(3, TIMES))


if __name__ == "__main__":
    main()
