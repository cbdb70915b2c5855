"""`asc-run`."""

import argparse
import math
import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack

import asc
import cluster
from asc.commands.arguments import add_model_options, new_parser, run_command, say, split_arguments
from asc.commands.progress import Progress, closing_line
from asc.host.environment import user_environment
from asc.linux.descriptors import inherited_descriptors
from asc.loading.languages import SOURCE_SUFFIXES
from asc.options import Options
from asc.output_file import (
    is_same_file,
    overwrites_checkpoint,
    overwrites_input,
    unfit_for_output,
    write_output,
)
from asc.session import SERVE

NAME = "asc-run"


def main() -> None:
    run_command(NAME, _run)


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        NAME,
        "Run a sequential RISC-V program, faster for having more cores. The result is the sequential one.",
        usage="%(prog)s PROGRAM [options] [-- ARGS...]\n       %(prog)s --resume FILE [options]",
    )
    add = parser.add_argument
    add(
        "program", metavar="PROGRAM", nargs="*", help="assembly, C sources, or a static RV64 Linux executable"
    )
    add("--cores", metavar="N", type=int, help="use up to N cores, the main VM's included (default: all)")
    add("--sequential", action="store_true", help="run the plain VM: no learning, cache or MPI")
    add("--simulate", action="store_true", help="run the N cores in virtual time, on this machine")
    add("--no-memo", action="store_true", help="speculate, but do not memoize the program's own past")
    add(
        "--memo-budget",
        metavar="MIB",
        type=_mebibytes,
        default=Options.memo_bytes,
        help=f"the memory that memoized entries may take (default: {Options.memo_bytes >> 20})",
    )
    add_model_options(parser)
    add("--stdin", metavar="FILE", help="give the program this file as its standard input")
    add("--checkpoint", metavar="FILE", help="save the run there now and then, and on SIGTERM, which ends it")
    add("--checkpoint-every", metavar="SECONDS", type=float, help="between two saves (default: 600)")
    add("--resume", metavar="FILE", help="go on from a checkpoint, and keep saving to it")
    add("--verify", action="store_true", help="also execute every skipped stretch, and compare")
    add("--repeatable", action="store_true", help="fix the guest's clock, process id and random bytes")
    add(
        "--explain",
        action="store_true",
        help="say where the time went, which loops ran ahead, and what stood in the way of the others",
    )
    add("--stats", metavar="FILE", help="write the run's counts and costs as JSON")
    add("--report", metavar="FILE", help="write a page of HTML that shows what each core did, and why")
    return parser


def _mebibytes(text: str) -> int:
    try:
        return math.floor(float(text) * (1 << 20))
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"expected a number of MiB, such as 64, not {text!r}") from None


def _run(arguments: Sequence[str]) -> int:
    ours, theirs = split_arguments(arguments)
    try:
        options = (parser := _parser()).parse_intermixed_args(ours)
        if not options.program and options.resume is None:
            parser.error("the following arguments are required: PROGRAM")
    except SystemExit:
        cluster.withdraw()
        raise
    if refusal := _stray_argument(options.program) or _unfit_outputs(options):
        if cluster.launched_ranks():  # only the main VM's host needs the files, and only it should speak
            if (ranks := cluster.join(SERVE)) is None:
                return 0
            ranks.close()
        raise ValueError(refusal)
    environment = user_environment()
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
            memo=not options.no_memo,
            memo_bytes=options.memo_budget,
            predictors=options.predictors,
            latency=options.latency / 1e6,
            bandwidth=options.bandwidth * 1e9,
            verify=options.verify,
            repeatable=options.repeatable,
            cflags=shlex.split(options.cflags),
            stdin=options.stdin,
            pass_fds=() if cluster.launched_ranks() else _users_descriptors(),
            environment=environment,
            forward_signals=True,
            checkpoint=options.checkpoint,
            checkpoint_every=options.checkpoint_every,
            resume=options.resume,
            digest=bool(options.stats),
            record=bool(options.report or options.explain),
            notify=_say,
            on_pause=progress.on_pause if progress else None,
        )
    if result.image:
        _report(result, options, on_terminal=bool(progress))
    return result.exit_code


def _users_descriptors() -> list[int]:
    """Even a step of one task may have a connection to srun."""
    return [number for number in inherited_descriptors() if str(number) != os.environ.get("PMI_FD")]


def _report(result: asc.Result, options: argparse.Namespace, on_terminal: bool) -> None:
    for message in filter(None, (*result.warnings, result.fault)):
        _say(message)
    if options.explain:
        from asc.explain import explain

        say(explain(result))
    if on_terminal:
        _say(closing_line(result))
    if model := result.simulation:
        _say(
            f"simulated speedup on {result.cores:,} cores: {model.modelled_speedup:.2f}x modelled, "
            f"{model.modelled_speedup_with_startup:.2f}x with start-up, {model.cycle_speedup:.2f}x in cycles"
        )
    if options.stats:
        import json

        write_output("--stats", options.stats, json.dumps(result.stats(), indent=2))
    if options.report:
        from asc.report.page import render

        write_output("--report", options.report, render(result))


def _stray_argument(programs: Sequence[str]) -> str | None:
    for word in programs[1:]:
        if not word.endswith(SOURCE_SUFFIXES):
            return f"{word} is not a source file; the program's own arguments go after --"
    return None


def _unfit_outputs(options: argparse.Namespace) -> str | None:
    stats, report, programs = options.stats, options.report, options.program
    if stats and report and is_same_file(stats, report):
        return f"--stats and --report both name {report}; give them a file each"
    for option, path in (("--stats", stats), ("--report", report)):
        if (
            refusal := unfit_for_output(option, path, programs)
            or overwrites_input(option, path, options.stdin)
            or overwrites_checkpoint(option, path, (options.checkpoint, options.resume))
        ):
            return refusal
    return None


def _say(message: str) -> None:
    say(f"{NAME}: {message}")
