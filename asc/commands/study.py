"""`asc-study`."""

import argparse
import json
import math
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace

from asc.commands.arguments import add_model_options, new_parser, run_command, say, split_arguments
from asc.execution.guest import Guest
from asc.studies.power import PowerModel
from asc.studies.workload import Workload
from asc.vm.layout import Stop

NAME = "asc-study"


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy loads: its threads would spin
    run_command(NAME, _study)


def cores(text: str) -> list[int]:
    return [int(count) for count in text.split(",")]


def instructions(text: str) -> float:
    return math.inf if text == "all" else float(text)


def _parser() -> argparse.ArgumentParser:
    from asc.studies import ablation, scaling

    parser = new_parser(NAME, "Find out which predictor earns its place, and what more cores would give.")
    studies = parser.add_subparsers(dest="study", metavar="STUDY", required=True, prog=NAME)

    def add_study(name: str, summary: str, suite: Sequence[str] = ()) -> argparse.ArgumentParser:
        usage = "%(prog)s PROGRAM... [options] [-- ARGS...]"
        study = studies.add_parser(name, help=summary, description=summary, usage=usage, allow_abbrev=False)
        add = study.add_argument
        text = (
            "each is one program, and each gets the ARGS"
            + " (default: shipped ones of every kind)" * bool(suite)
        )
        add("programs", metavar="PROGRAM", nargs="*" if suite else "+", default=suite, help=text)
        add("--out", metavar="DIR", help="write CSV, JSON and figures there")
        add("--seed", metavar="N", type=int, default=0, help="of all that is drawn at random (default: 0)")
        add("--repeats", metavar="N", type=int, default=1, help="runs for each row, which give it intervals")
        add_model_options(study)
        return study

    add = add_study(
        "ablate", "compare predictors: each alone, each left out, and together", ablation.SUITE
    ).add_argument
    add("--cores", metavar="N", type=int, default=ablation.CORES, help="to simulate (default: %(default)s)")
    add(
        "--instructions",
        metavar="N",
        type=instructions,
        help="simulate the first N of each program, or 'all' (default: 1e9)",
    )
    add = add_study(
        "scale", "speedup and energy: measured where the cores exist, else simulated"
    ).add_argument
    add(
        "--cores",
        metavar="N,N",
        type=cores,
        default=",".join(map(str, scaling.CORES)),
        help="the numbers of cores (default: %(default)s)",
    )
    add("--simulate", action="store_true", help="also simulate the numbers of cores that are measured")
    for part, what in (("busy", "a busy core"), ("idle", "an idle core"), ("host", "the rest of a host")):
        watts = getattr(PowerModel, f"{part}_watts")
        add(f"--{part}-watts", metavar="W", type=float, default=watts, help=f"of {what} (default: {watts:g})")
    summary = "measure this machine anew for the simulator, and print its costs as JSON"
    studies.add_parser("calibrate", help=summary, description=summary)
    return parser


def _study(arguments: Sequence[str]) -> int:
    from asc.simulation.costs import calibrate
    from asc.studies.ablation import SUITE, Ablation
    from asc.studies.api import load_workloads
    from asc.studies.recording import FURTHEST_INSTRUCTIONS
    from asc.studies.scaling import Scaling

    ours, theirs = split_arguments(arguments)
    options = _parser().parse_args(ours)
    if options.study == "calibrate":
        print(json.dumps(vars(calibrate(lambda notice: say(f"{NAME}: {notice}"))), indent=2))
        return 0
    link = options.latency / 1e6, options.bandwidth * 1e9
    workloads = load_workloads(
        options.programs, theirs, shlex.split(options.cflags), b"", options.seed, *link
    )
    study: Ablation | Scaling
    if options.study == "ablate":
        study = Ablation(workloads, options.predictors, options.cores, options.instructions, options.repeats)
    else:
        power = PowerModel(options.busy_watts, options.idle_watts, options.host_watts)
        study = Scaling(
            workloads, options.predictors, options.cores, power, options.repeats, options.simulate
        )
    if options.programs is not SUITE:  # which reads no input
        stdin = _standard_input(
            workloads, getattr(options, "instructions", math.inf) or FURTHEST_INSTRUCTIONS
        )
        study.workloads = [replace(workload, stdin=stdin) for workload in workloads]
    try:
        study.conduct(options.out)
    finally:
        if study.rows:
            print(study.report())
    return 0


class _WantsInput(Exception):
    pass


def _standard_input(workloads: Sequence[Workload], instruction_limit: float) -> bytes:
    """All of it, for every run. A terminal or a pipe may never end, so it is read only if a guest asks."""
    if not sys.stdin.isatty() and sys.stdin.seekable():
        return sys.stdin.buffer.read()
    for workload in workloads:
        print(f"{NAME}: running {workload.name} once, to see if it reads standard input", file=sys.stderr)
        try:
            workload.run(sequential=True, instruction_limit=instruction_limit, on_pause=_stop_at_input)
        except _WantsInput:
            print(f"{NAME}: it does; reading that to its end (Ctrl-D on a terminal)", file=sys.stderr)
            return sys.stdin.buffer.read()
    return b""


def _stop_at_input(guest: Guest, stop: Stop) -> None:
    if stop is Stop.SYSTEM_CALL and guest.process.stream_of_call() == 0:
        raise _WantsInput
