"""The assembly programs: against qemu, on two cores, and how soon the shortest one ends."""

from dataclasses import replace

from benchmarks.harness import Harness, benchmark, new_parser
from benchmarks.tables import CHANGE, SECONDS, SHARE, TIMES, at_least, at_most, heading, row
from benchmarks.timing import race
from benchmarks.workloads import Workload

UNPREDICTABLE = "hashchain.s"
OTHER_SIZES = {  # the work, and the arguments after the size
    "collatz.s": (1.37, ()),
    "ising.s": (4.2, ("23",)),  # a lattice of this side costs about a quarter of the default's
}
CEILING_PROGRAMS = 2  # it hardly depends on the program
HELLO_REPETITIONS = 11  # they cost little, and vary much


def main() -> None:
    parser = new_parser(__doc__, ["collatz.s", "ising.s", UNPREDICTABLE], ["other-sizes", "hello"])
    with benchmark(parser) as harness:
        _long_programs(harness)
        if "hello" not in harness.options.skip:
            _hello(harness)


def _long_programs(harness: Harness) -> None:
    targets, workloads, speedups = harness.targets, harness.workloads.copy(), {}
    for workload in harness.workloads:
        if workload.size and workload.path.name in OTHER_SIZES and "other-sizes" not in harness.options.skip:
            work, further_args = OTHER_SIZES[workload.path.name]
            workloads.append(replace(workload.scaled(work), further_args=further_args))
    heading("Assembly programs", "Program", "qemu", "`--sequential`", "`--cores 2`", "Speedup", "CPU time")
    for index, workload in enumerate(workloads):
        is_unpredictable = workload.shipped_name == UNPREDICTABLE
        meets_qemu = workload in harness.workloads and not is_unpredictable
        peers = {"qemu": harness.qemu(workload)} if meets_qemu else {}
        readings = harness.race_two_cores(workload, peers, measures_ceiling=index < CEILING_PROGRAMS)
        one, two, qemu = readings["sequential"], readings["two cores"], readings.get("qemu")
        speedup, cpu_ratio = one.seconds / two.seconds, two.cpu_seconds / one.cpu_seconds
        times = (qemu.seconds if qemu else None, one.seconds, two.seconds)
        row(workload, *map(SECONDS, times), TIMES(speedup), TIMES(cpu_ratio))
        if qemu:
            targets.judge(f"{workload}, speed against qemu", qemu.seconds / one.seconds, at_least(1.5, TIMES))
        if is_unpredictable:
            targets.judge(f"{workload}, time on two cores", 1 / speedup - 1, at_most(0.03, CHANGE))
            targets.judge(f"{workload}, CPU time on two cores", cpu_ratio, at_most(1.25, TIMES))
        else:
            speedups[str(workload)] = speedup
    ceiling = harness.report_ceiling()
    for name, speedup in speedups.items():
        targets.judge(f"{name}, share of the ceiling", speedup / ceiling, at_least(0.9, SHARE))


def _hello(harness: Harness) -> None:
    hello = harness.asc(Workload.parse("hello.s"))
    readings = race(
        {
            "cold": replace(hello, prepare=harness.empty_cache),
            "warm": replace(hello, repetitions=HELLO_REPETITIONS),
        }
    )
    harness.targets.judge("`hello.s`", readings["warm"].seconds, at_most(0.3, SECONDS))
    harness.targets.judge("`hello.s`, with an empty cache", readings["cold"].seconds, at_most(3, SECONDS))


if __name__ == "__main__":
    main()
