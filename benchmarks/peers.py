"""Any program under ASC, beside gcc -O3 -march=native, gcc's parallelizer, clang's Polly and OpenMP."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean

from benchmarks.compilers import AUTOPAR, GCC, OPENMP, POLLY, Unavailable
from benchmarks.harness import Harness, benchmark, new_parser
from benchmarks.sequential import judge_time_against_native
from benchmarks.tables import CHANGE, SECONDS, TIMES, Targets, at_least, at_most, heading, row
from benchmarks.timing import Reading, RunFailure, agreement, race
from benchmarks.workloads import GAINING, LONG_SECONDS, NOTHING_TO_GAIN, SWEEPS, Workload

SEQUENTIAL, DEFAULT = "sequential", "ASC"
OURS = {SEQUENTIAL: ("--sequential",), DEFAULT: ()}
PEERS = {peer.name: peer for peer in (GCC, AUTOPAR, POLLY, OPENMP)}
CONTENDERS = [*PEERS, *OURS]
SWEEPS_WITH_A_TARGET = ("gauss.c", "spmv.c")


@dataclass
class Result:
    readings: dict[str, Reading] = field(default_factory=dict)
    absences: dict[str, str] = field(default_factory=dict)  # why a contender has no reading
    has_failed: bool = False

    def speedup(self, name: str, baseline: str) -> float | None:
        if name not in self.readings or baseline not in self.readings:
            return None
        return self.readings[baseline].seconds / self.readings[name].seconds

    def cpu_ratio(self) -> float | None:
        if DEFAULT not in self.readings or SEQUENTIAL not in self.readings:
            return None
        return self.readings[DEFAULT].cpu_seconds / self.readings[SEQUENTIAL].cpu_seconds

    def cell(self, name: str) -> str:
        if name in self.absences:
            return self.absences[name]
        return f"{SECONDS(self.readings[name].seconds)} ({self.readings[name].cpu_seconds:.2f})"


Results = Mapping[Workload, Result]


def main() -> None:
    parser = new_parser(__doc__, SWEEPS | GAINING | NOTHING_TO_GAIN)
    parser.set_defaults(peer_repetitions=3)
    parser.add_argument(
        "--contenders",
        metavar="A,B",
        type=_contenders,
        default=CONTENDERS,
        help=f"default: {','.join(CONTENDERS)}",
    )
    with benchmark(parser) as harness:
        options, results = harness.options, {}
        names = [name for name in options.contenders if name in OURS or options.peer_repetitions]
        heading("Wall time, and CPU time in parentheses", "Program", *names, "Speedup", "Output")
        for workload in harness.workloads:
            if SEQUENTIAL in names:
                workload = harness.lengthened(workload, LONG_SECONDS)
            results[workload] = result = compare(harness, workload, names)
            output = agreement(result.readings) if len(result.readings) > 1 else ""
            row(workload, *map(result.cell, names), TIMES(result.speedup(DEFAULT, SEQUENTIAL)), output)
        _means(results, names)
        judge(harness.targets, results)
    if failed := [str(workload) for workload, result in results.items() if result.has_failed]:
        sys.exit(f"\nASC failed on {', '.join(failed)}, which the means and the targets leave out.")


def _contenders(text: str) -> list[str]:
    chosen = {word.strip().lower() for word in text.split(",")}
    if unknown := chosen - {name.lower() for name in CONTENDERS}:
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is none of {', '.join(CONTENDERS)}")
    return [name for name in CONTENDERS if name.lower() in chosen]


def compare(harness: Harness, workload: Workload, names: Sequence[str]) -> Result:
    """Ours come first, since the others' outputs are compared with the first."""
    result, ours = Result(), [name for name in OURS if name in names]
    contenders = {name: harness.asc(workload, *OURS[name]) for name in ours}
    for name in filter(PEERS.__contains__, names):
        try:
            peer = harness.native(workload, harness.options.peer_repetitions, PEERS[name])
            contenders[name] = replace(peer, may_fail=True)
        except Unavailable as absence:
            result.absences[name] = absence.summary
            if absence.is_an_error:
                print(absence, file=sys.stderr)
    try:
        if ours:
            harness.warm_up(workload, OURS[ours[-1]])
        result.readings = race(contenders)
    except RunFailure as failure:
        print(failure, file=sys.stderr)
        result.has_failed = True
    if OURS.keys() <= result.readings.keys():
        harness.keep_times(workload, *(result.readings[name].seconds for name in OURS))
    for name in contenders.keys() - result.readings.keys():
        result.absences[name] = "" if result.has_failed and name in PEERS else "**failed**"
    return result


def _means(results: Results, names: Sequence[str]) -> None:
    """A contender's mean is over the programs that it ran, so each cell says how many those are."""

    def mean(group: Sequence[Result], name: str, baseline: str) -> str:
        speedups = [speedup for result in group if (speedup := result.speedup(name, baseline))]
        return f"{TIMES(geometric_mean(speedups))} ({len(speedups)})" if speedups else ""

    groups: dict[str, list[Result]] = {}
    for workload, result in results.items():
        groups.setdefault(workload.kind or "other", []).append(result)
    if len(groups) > 1:
        groups["all"] = list(results.values())
    columns = [(name, GCC.name) for name in names if name != GCC.name and GCC.name in names]
    columns += [(DEFAULT, SEQUENTIAL)] if OURS.keys() <= set(names) else []
    if columns:
        titles = (f"{name} against {baseline}" for name, baseline in columns)
        heading("Speedups: geometric means, and of how many programs", "Kind", *titles)
        for kind, group in groups.items():
            row(kind, *(mean(group, *column) for column in columns))


def judge(targets: Targets, results: Results) -> None:
    speedups = {one: up for one, result in results.items() if (up := result.speedup(DEFAULT, SEQUENTIAL))}

    def among(belongs: Callable[[Workload], bool]) -> dict[str, float]:
        return {str(one): speedup for one, speedup in speedups.items() if belongs(one)}

    listed = among(lambda one: one.kind == "sweep" and not one.shipped_name)
    targets.judge_mean("Listed sweeps, speedup", listed, at_least(1.55, TIMES))
    targets.judge_worst("Listed sweeps, speedup", listed, at_least(1.15, TIMES))
    for name, speedup in among(lambda one: one.shipped_name in SWEEPS_WITH_A_TARGET).items():
        targets.judge(f"{name}, speedup", speedup, at_least(1.55, TIMES))
    gaining = among(lambda one: one.shipped_name in GAINING)
    targets.judge_mean("Shipped programs with outer loops, speedup", gaining, at_least(1.75, TIMES))
    little = [one for one in speedups if one.kind == "little"]
    slowdowns = {str(one): 1 / speedups[one] - 1 for one in little}
    targets.judge_worst("Little to gain, time", slowdowns, at_most(0.03, CHANGE))
    cpu_ratios = {str(one): ratio for one in little if (ratio := results[one].cpu_ratio())}
    targets.judge_worst("Little to gain, CPU time", cpu_ratios, at_most(1.25, TIMES))
    ratios = {
        one: ratio for one, result in results.items() if (ratio := result.speedup(GCC.name, SEQUENTIAL))
    }
    judge_time_against_native(targets, ratios)


if __name__ == "__main__":
    main()
