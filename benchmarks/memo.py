"""Memoization: what it gains on loops and on naive recursions, and what it costs where it gains nothing."""

from dataclasses import replace
from pathlib import Path

import asc
import programs
from benchmarks.harness import Harness, benchmark, new_parser
from benchmarks.tables import CHANGE, SECONDS, TIMES, at_least, at_most, heading, row
from benchmarks.timing import measure, race
from benchmarks.workloads import C_WORKLOADS, Workload
from isa.image import Image

TARGET_LOOPS = ("collatz.s", "collatz.c")
RECURSIONS = (programs.path("paths.c"), *sorted(Path(__file__).parent.glob("programs/recursions/*.c")))
LONG_SECONDS = 100.0  # of a sequential run of a recursion, at the sizes that the target is for
FIRST_SIZE = 10
TIMED_INSTRUCTIONS = 10**9  # of a sequential run, from which its whole time is estimated


def main() -> None:
    parser = new_parser(__doc__, ["collatz.s", "ising.s", *C_WORKLOADS], ["recursions", "workloads"])
    with benchmark(parser) as harness:
        if "recursions" not in harness.options.skip:
            _recursions(harness)
        if "workloads" not in harness.options.skip:
            _workloads(harness)


def _recursions(harness: Harness) -> None:
    """The sequential run is a slow peer. If it is left out, its time is an estimate, and marked so."""
    heading(
        "Naive recursions", "Program", "`--sequential`", "`--cores 1`", "Default", "Speedup", "By default"
    )
    speedups: dict[str, dict[str, float]] = {"`--cores 1`": {}, "default settings": {}}
    harness.warm_up(Workload.parse("hello.s"))
    for path in RECURSIONS:
        workload, estimate = _lengthened(harness, path)
        ours = {"one core": harness.asc(workload, "--cores", "1"), "default": harness.asc(workload)}
        measure(ours["default"])  # fills the translation cache
        peer = replace(harness.asc(workload, "--sequential"), repetitions=harness.options.peer_repetitions)
        readings = race(ours | {"sequential": peer})
        sequential = readings["sequential"].seconds if peer.repetitions else estimate
        seconds = [readings[name].seconds for name in ours]
        for figures, taken in zip(speedups.values(), seconds, strict=True):
            figures[str(workload)] = sequential / taken
        baseline = SECONDS(sequential) + ("" if peer.repetitions else ", estimated")
        row(workload, baseline, *map(SECONDS, seconds), *(TIMES(sequential / taken) for taken in seconds))
    for settings, figures in speedups.items():
        harness.targets.judge_worst(f"Recursions, speedup with {settings}", figures, at_least(100, TIMES))


def _lengthened(harness: Harness, path: Path) -> tuple[Workload, float]:
    """The least size at which a sequential run takes long enough, and an estimate of its seconds."""
    image, size, rate = asc.load(path, harness.options.cflags), FIRST_SIZE, 0.0
    while True:
        instructions = asc.run(image, [size], cores=1, capture=True, digest=False).instructions
        if not rate and instructions > TIMED_INSTRUCTIONS:
            rate = max(_rate(image, size) for _ in range(2))  # the first may have to translate
        if rate and instructions / rate >= LONG_SECONDS * harness.options.scale:
            return Workload((path,), (str(size),)), instructions / rate
        size += 1


def _rate(image: Image, size: int) -> float:
    """Of the plain VM, in instructions a second."""
    timed = asc.run(
        image, [size], sequential=True, capture=True, instruction_limit=TIMED_INSTRUCTIONS, digest=False
    )
    return timed.instructions / timed.cpu_seconds


def _workloads(harness: Harness) -> None:
    settings = {
        "sequential": ["--sequential"],
        "one": ["--cores", "1"],
        "no memo": ["--no-memo"],
        "default": [],
    }
    columns = "`--sequential`", "`--cores 1`", "`--no-memo`", "Default", "Speedup on one core", "On all cores"
    heading("Every workload", "Program", *columns)
    one_core, all_cores = {}, {}
    for workload in harness.workloads:
        harness.warm_up(workload)
        measure(harness.asc(workload.scaled(0.3)))  # a memoized loop has translations of its own
        readings = race({name: harness.asc(workload, *options) for name, options in settings.items()})
        sequential, one, no_memo, default = seconds = [reading.seconds for reading in readings.values()]
        one_core[str(workload)], all_cores[str(workload)] = one / sequential - 1, default / no_memo - 1
        row(workload, *map(SECONDS, seconds), TIMES(sequential / one), TIMES(no_memo / default))
        if workload.shipped_name in TARGET_LOOPS:
            harness.targets.judge(f"{workload}, speedup on one core", sequential / one, at_least(2.8, TIMES))
    harness.targets.judge_worst("Time of `--cores 1` against `--sequential`", one_core, at_most(0.03, CHANGE))
    harness.targets.judge_worst("Time by default against `--no-memo`", all_cores, at_most(0.03, CHANGE))


if __name__ == "__main__":
    main()
