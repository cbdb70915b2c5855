"""`asc.run`: everything that `asc-run` does, from Python."""

import math
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

import cluster
from asc.execution.guest import Guest
from asc.host.environment import user_environment
from asc.kernels.loader import kernel_source
from asc.linux.process import Process
from asc.linux.relay import Relay, can_catch_signals
from asc.loading import load_program
from asc.options import DEFAULT_PREDICTORS, Options, listed, usable_cores
from asc.output_file import overwrites_checkpoint, overwrites_input, unfit_for_output, write_output
from asc.result import Result
from asc.session import SERVE, Session
from asc.vm.layout import Stop
from asc.vm.state import State
from isa.image import Image
from predictors import Spec

if TYPE_CHECKING:
    from asc.checkpoint.job import Job

Path = str | os.PathLike[str]
Program = Image | Path | Sequence[Path]


def run(
    program: Program | None = None,
    args: Sequence[object] = (),
    *,
    cores: int | None = None,
    sequential: bool = False,
    simulate: bool = False,
    memo: bool = True,
    memo_bytes: int = Options.memo_bytes,
    predictors: "Sequence[Spec] | Spec" = DEFAULT_PREDICTORS,
    multiplicative: bool = True,
    latency: float = Options.latency,
    bandwidth: float = Options.bandwidth,
    seed: int = 0,
    verify: bool = False,
    repeatable: bool = False,
    cflags: Sequence[str] = (),
    stdin: bytes | Path | None = None,
    capture: bool = False,
    pass_fds: Sequence[int] = (),
    environment: Mapping[str, str] | None = None,
    forward_signals: bool = False,
    checkpoint: Path | None = None,
    checkpoint_every: float | None = None,
    resume: Path | None = None,
    digest: bool = True,
    record: bool = False,
    report: Path | None = None,
    instruction_limit: float = math.inf,
    notify: Callable[[str], None] | None = None,
    on_pause: Callable[[Guest, Stop], None] | None = None,
) -> Result:
    """Run a program to its end. The options are those of `asc-run`; `latency` is in seconds, `bandwidth` in
    bytes a second. A predictor may be a class. `seed` moves a simulated run's first look for a loop.

    The guest has this process's standard streams and environment, unless `stdin`, `capture` or `environment`
    say otherwise; `stdin` is the input's bytes, or the path of its file. It also gets the descriptors in
    `pass_fds`, under their own numbers. With `forward_signals`, which only the main thread can ask for, it
    gets those of this process's signals that it handles, ignores or blocks.
    `notify` hears one-line notices, and `on_pause` is called several times a second and before a system call.
    A fault of the guest is part of the result; bad input raises ProgramError or ValueError.
    Soon after `instruction_limit` the guest is ended with status 152, as by SIGXCPU.
    `checkpoint` is saved every `checkpoint_every` seconds and, in the main thread, on SIGTERM, which ends the
    run. `resume` names a checkpoint to go on from, in place of a program.
    `record` keeps a timeline in the result; `report` does too, and writes its page to that file.
    """
    began, cpu_began = time.perf_counter(), time.process_time()
    with ExitStack() as stack:
        ranks = None
        if cluster.launched_ranks():
            if (ranks := cluster.join(SERVE)) is None:
                return Result(exit_code=0)
            stack.callback(ranks.close)
        for number in pass_fds:  # now, before a file of ours can take the number
            if not os.path.lexists(f"/proc/self/fd/{number}"):
                raise ValueError(f"pass_fds names the descriptor {number}, which is not open")
        page = None if report is None else os.fspath(report)
        if refusal := unfit_for_output("report", page, [os.fspath(file) for file in _files(program)]):
            raise ValueError(refusal)
        if isinstance(stdin, str | os.PathLike) and (refusal := overwrites_input("report", page, stdin)):
            raise ValueError(refusal)
        if forward_signals and not can_catch_signals():
            raise ValueError("forward_signals works only in the main thread")
        job = _open_job(stack, resume, checkpoint, checkpoint_every, page)
        resumed = job.resumed if job else None
        if resumed and (program or args or cflags or (repeatable and not resumed.is_repeatable)):
            raise ValueError(
                "a checkpoint has its own program and arguments, and is repeatable or not; give none of those"
            )
        names = listed(predictors)
        options = Options(
            cores,
            sequential,
            simulate,
            names,
            multiplicative,
            latency,
            bandwidth,
            verify,
            memo,
            memo_bytes,
            seed,
        )
        stack.enter_context(kernel_source().in_use())
        session = stack.enter_context(closing(Session(options, ranks, notify or print_notice)))
        image = resumed.image if resumed else load(program or [], cflags, notify or print_notice)
        repeatable = resumed.is_repeatable if resumed else repeatable
        streams = [open_stream(stack, content) for content in (stdin, *[b"" if capture else None] * 2)]
        descriptors = [stream.fileno() if stream else number for number, stream in enumerate(streams)]
        tracks_pages = session.speculates or verify
        guest = start(image, args, descriptors, environment, repeatable, tracks_pages, pass_fds)
        stack.callback(guest.process.close)
        guest.on_pause, guest.instruction_limit = on_pause, instruction_limit
        stack.callback(guest.machine.close)
        if not guest.clock.is_counted:
            guest.machine.hasten_translation(0 if simulate else min(session.cores, usable_cores()) - 1)
        guest.may_skip = not sequential
        relay = stack.enter_context(closing(Relay(guest.process)))
        saver = job.attach(guest, relay, capture, notify or print_notice) if job else None
        if forward_signals:
            if not repeatable and not resumed:
                relay.inherit_ignored()
            relay.forward_all()
        result = session.run(guest, records=record or bool(page))
        suspended = bool(saver and saver.has_suspended)
        guest.machine.close(has_ended=not (result.fault or suspended))
        stdout, stderr = (read_stream(stream) for stream in streams[1:])
    result = replace(
        result,
        stdout=stdout,
        stderr=stderr,
        speculated=guest.totals.speculated,
        memoized=guest.totals.memoized,
        suspended=suspended,
        wall_seconds=time.perf_counter() - began,
        cpu_seconds=result.cpu_seconds + time.process_time() - cpu_began,
        state_digest=guest.state.digest() if digest else None,
    )
    if page:
        from asc.report.page import render

        write_output("report", page, render(result))
    return result


def load(program: Program, cflags: Sequence[str] = (), notify: Callable[[str], None] | None = None) -> Image:
    """Read, assemble or compile a program."""
    return program if isinstance(program, Image) else load_program(_files(program), cflags, notify)


def _open_job(
    stack: ExitStack, resume: Path | None, checkpoint: Path | None, seconds: float | None, page: str | None
) -> "Job | None":
    source, target = (None if path is None else os.fspath(path) for path in (resume, checkpoint))
    if refusal := overwrites_checkpoint("report", page, (source, target)):
        raise ValueError(refusal)
    if source is None and target is None:
        if seconds is not None:
            raise ValueError("a time between checkpoints is given, but no file for them")
        return None
    from asc.checkpoint.job import Job

    return Job(stack, source, target, seconds)


def _files(program: Program | None) -> Sequence[Path]:
    if program is None or isinstance(program, Image):
        return []
    return [program] if isinstance(program, str | os.PathLike) else program


def start(
    image: Image,
    args: Sequence[object] = (),
    descriptors: Sequence[int] = (0, 1, 2),
    environment: Mapping[str, str] | None = None,
    repeatable: bool = False,
    tracks_pages: bool = True,
    pass_fds: Sequence[int] = (),
) -> Guest:
    """A guest that is about to run its first instruction."""
    if isinstance(args, str | bytes):
        raise ValueError(f"args is a list of arguments, such as [{args!r}], and not a string")
    state = State()
    if tracks_pages:
        state.memory.begin_epoch()
    stdin, stdout, stderr = descriptors
    process = _process_class(image)(
        image,
        state,
        [str(argument) for argument in args],
        environment=user_environment() if environment is None else environment,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        inherited=pass_fds,
        repeatable=repeatable,
    )
    return Guest(process)


def _process_class(image: Image) -> type[Process]:
    if not image.simulator:
        return Process
    from asc.console import ConsoleProcess

    return ConsoleProcess


def open_stream(stack: ExitStack, content: bytes | Path | None) -> BinaryIO | None:
    if content is None:
        return None
    if isinstance(content, str | os.PathLike):
        try:
            return stack.enter_context(open(content, "rb"))
        except OSError as error:
            raise ValueError(
                f"cannot read stdin from the file {os.fspath(content)!r}: {error.strerror}"
            ) from None
    stream = stack.enter_context(open(os.memfd_create("guest"), "w+b"))  # noqa: SIM115
    stream.write(content)
    stream.seek(0)
    return stream


def read_stream(stream: BinaryIO | None) -> bytes | None:
    if stream:
        stream.seek(0)
    return stream.read() if stream else None


def print_notice(notice: str) -> None:
    print(f"asc: {notice}", file=sys.stderr)
