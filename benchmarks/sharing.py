"""What it costs to share a machine: the shortest phases, the memory of a large guest, and rival runs."""

import math
from dataclasses import replace

from asc.options import usable_cores
from benchmarks.harness import Harness, benchmark, new_parser
from benchmarks.tables import CHANGE, MEGABYTES, SECONDS, TIMES, Unit, at_least, at_most, heading, row
from benchmarks.timing import measure, race
from benchmarks.workloads import LONG_SECONDS, Workload

PHASE_SECONDS = 50e-6
TRIAL_SIDE, TRIAL_STEPS = 256, 20_000
TRIALS = 2  # the time of a cell depends on the side, through the caches
LARGE_GUEST_BYTES, LARGE_GUEST_STEPS = 4e9, 40
CELL_BYTES = 16  # heat.c has two grids of doubles
MICROSECONDS = Unit("{:.0f} µs")


def main() -> None:
    parser = new_parser(
        f"{__doc__} The programs are those of the last part.",
        ["heat.c", "conjugate_gradient.c", "spmv.c", "collatz.c"],
        ["phases", "memory", "rivals"],
    )
    with benchmark(parser) as harness:
        for name, part in {"phases": _short_phases, "memory": _memory, "rivals": _rivals}.items():
            if name not in harness.options.skip:
                part(harness)


def _heat(steps: float, side: float) -> Workload:
    return Workload.parse(f"heat.c {math.ceil(steps)} {round(side)}")


def _short_phases(harness: Harness) -> None:
    """The side is found by trial, so that the phases stay as short on any machine and any VM."""

    def phase_seconds(side: float) -> float:
        start_up, whole = (measure(harness.asc(_heat(n, side), "--sequential")) for n in (1, TRIAL_STEPS))
        return (whole.cpu_seconds - start_up.cpu_seconds) / TRIAL_STEPS

    side: float = TRIAL_SIDE
    harness.warm_up(_heat(TRIAL_STEPS, side), ())
    for _ in range(TRIALS):
        side *= math.sqrt(PHASE_SECONDS / phase_seconds(side))
    steps = LONG_SECONDS * harness.options.scale / PHASE_SECONDS
    workload = _heat(steps, side)
    contenders = {"sequential": harness.asc(workload, "--sequential"), "default": harness.asc(workload)}
    one, many = (reading.seconds for reading in race(contenders).values())
    heading("Short phases", "Program", "A phase", "`--sequential`", "Default", "Speedup")
    row(workload, MICROSECONDS(one / steps * 1e6), SECONDS(one), SECONDS(many), TIMES(one / many))
    harness.targets.judge("A stencil with phases of 50 µs, speedup", one / many, at_least(1.4, TIMES))


def _memory(harness: Harness) -> None:
    """The native build's memory stands for the guest's own. The CPU time shows whether workers ran."""
    workload = _heat(LARGE_GUEST_STEPS, math.sqrt(LARGE_GUEST_BYTES * harness.options.scale / CELL_BYTES))
    harness.warm_up(_heat(TRIAL_STEPS, TRIAL_SIDE), ())
    contenders = {
        "Native": harness.native(workload, 1),
        "`--sequential`": harness.asc(workload, "--sequential"),
        "Default": harness.asc(workload),
    }
    readings = race(
        {name: replace(one, repetitions=1, watches_memory=True) for name, one in contenders.items()}
    )
    heading(f"Peak memory (PSS) of {workload}", "Run", "All processes", "Wall time", "CPU time")
    for name, reading in readings.items():
        row(name, MEGABYTES(reading.all_megabytes), SECONDS(reading.seconds), SECONDS(reading.cpu_seconds))
    extra = (readings["Default"].all_megabytes - readings["Native"].all_megabytes) / usable_cores()
    harness.targets.judge("Memory beyond a large guest's own, for each core", extra, at_most(200, MEGABYTES))


def _rivals(harness: Harness) -> None:
    """One run for each core, so that none has a core to spare."""
    copies, slowdowns = usable_cores(), {}
    heading(f"{copies} runs at once", "Program", "`--sequential`", "Default", "Change")
    for workload in harness.workloads:
        harness.warm_up(workload, ())
        workload = harness.lengthened(workload, LONG_SECONDS)
        contenders = {"sequential": harness.asc(workload, "--sequential"), "default": harness.asc(workload)}
        readings = race({name: replace(one, copies=copies) for name, one in contenders.items()})
        plain, default = (reading.seconds for reading in readings.values())
        slowdowns[str(workload)] = slowdown = default / plain - 1
        row(workload, SECONDS(plain), SECONDS(default), CHANGE(slowdown))
    harness.targets.judge_worst(f"Time of {copies} runs at once", slowdowns, at_most(0.1, CHANGE))


if __name__ == "__main__":
    main()
