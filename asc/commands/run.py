"""`asc-run`."""

import argparse
import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack

import asc
import cluster
from asc.commands.arguments import add_model_options, new_parser, run_command, split_arguments
from asc.commands.progress import Progress, closing_line

NAME = "asc-run"


def main() -> None:
    run_command(NAME, _run)


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        NAME,
        "Run a sequential RISC-V program, faster for having more cores. The result is the sequential one.",
        usage="%(prog)s PROGRAM [options] [-- ARGS...]",
    )
    add = parser.add_argument
    add(
        "program", metavar="PROGRAM", nargs="+", help="assembly, C sources, or a static RV64 Linux executable"
    )
    add("--cores", metavar="N", type=int, help="use up to N cores, the main VM's included (default: all)")
    add("--sequential", action="store_true", help="run the plain VM: no learning, cache or MPI")
    add("--simulate", action="store_true", help="run the N cores in virtual time, on this machine")
    add_model_options(parser)
    add("--verify", action="store_true", help="also execute every skipped stretch, and compare")
    add("--repeatable", action="store_true", help="fix the guest's clock, process id and random bytes")
    add(
        "--explain",
        action="store_true",
        help="say what was recognized and skipped, and what stood in the way",
    )
    add("--stats", metavar="FILE", help="write the run's counts and costs as JSON")
    return parser


def _run(arguments: Sequence[str]) -> int:
    ours, theirs = split_arguments(arguments)
    options = _parser().parse_intermixed_args(ours)
    if options.stats:
        _check_stats_path(options.stats, options.program)
    environment = cluster.without_launcher(os.environ)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin on the workers' cores
    progress = Progress() if os.isatty(2) and os.environ.get("TERM") != "dumb" else None
    with ExitStack() as stack:
        if progress:
            stack.callback(progress.erase)
        result = asc.run(
            options.program,
            theirs,
            cores=options.cores,
            sequential=options.sequential,
            simulate=options.simulate,
            predictors=options.predictors,
            latency=options.latency / 1e6,
            bandwidth=options.bandwidth * 1e9,
            verify=options.verify,
            repeatable=options.repeatable,
            cflags=shlex.split(options.cflags),
            environment=environment,
            digest=bool(options.stats),
            notify=_say,
            on_pause=progress.on_pause if progress else None,
        )
    if result.image:
        _report(result, options, on_terminal=bool(progress))
    return result.exit_code


def _report(result: asc.Result, options: argparse.Namespace, on_terminal: bool) -> None:
    for message in filter(None, (*result.warnings, result.fault)):
        _say(message)
    if options.explain:
        from asc.explain import explain

        print(explain(result), file=sys.stderr)
    if on_terminal:
        _say(closing_line(result))
    if model := result.simulation:
        _say(
            f"simulated speedup on {result.cores:,} cores: {model.modelled_speedup:.2f}x modelled, "
            f"{model.modelled_speedup_with_startup:.2f}x with start-up, {model.cycle_speedup:.2f}x in cycles"
        )
    if options.stats:
        import json

        with open(options.stats, "w") as file:
            print(json.dumps(result.stats(), indent=2), file=file)


def _check_stats_path(path: str, programs: Sequence[str]) -> None:
    """Refuse now what would fail, or do harm, after the run."""
    folder = os.path.dirname(path) or os.curdir
    if os.path.isdir(path) or not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise ValueError(f"--stats cannot write the file {path}")
    if os.path.realpath(path) in map(os.path.realpath, programs) or path.endswith((".s", ".S", ".asm", ".c")):
        raise ValueError(f"--stats would overwrite the program {path}; give it a file of its own")


def _say(message: str) -> None:
    print(f"{NAME}: {message}", file=sys.stderr)
