"""A run that is stopped and resumed ends as the whole run does."""

import os
import random
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import asc
from tests.asc.checkpoint.support import (
    HERE,
    NAME,
    Kill,
    at_pause,
    files,
    kill,
    resume,
    resume_until_killed,
    suspend,
    terminate,
)
from tests.toolchain import needs_gcc

OPTIONS = {"repeatable": True, "capture": True, "stdin": b"typed" * 10, "environment": {}}
SPECULATING = {"sequential": False, "cores": 4, "simulate": True}


@pytest.fixture(scope="module")
def job():
    return asc.load(HERE / "job.c")


def ending(result):
    return result.exit_code, result.stdout, result.stderr, result.instructions, result.state_digest, files()


def whole_run(job, args):
    """Its ending, and the number of its pauses. Only the input is left afterwards."""
    pauses = []
    Path("input").write_text("the input of the job")
    result = asc.run(job, args, sequential=True, on_pause=lambda *_: pauses.append(1), **OPTIONS)
    assert (result.exit_code, result.stderr) == (3, b"")
    whole = ending(result)
    shutil.rmtree("work")
    for name in ("table", "record"):
        os.unlink(name)
    return whole, len(pauses)


@needs_gcc
@pytest.mark.parametrize("seed", range(4))
def test_terminations_and_kills_at_seeded_moments(job, seed):
    (whole, pauses), moments = whole_run(job, [12, 50]), random.Random(seed)
    suspend(moments.randrange(pauses // 3), job, [12, 50], **OPTIONS)
    for _ in range(2):
        resume_until_killed(moments.randrange(pauses // 3), capture=True)
        resume_until_killed(moments.randrange(pauses // 3), capture=True)
        suspend(moments.randrange(pauses // 4), resume=NAME, capture=True)
    assert ending(resume(capture=True)) == whole
    assert ending(resume(capture=True)) == whole  # the finished run is taken back too


@needs_gcc
def test_speculating_runs_are_saved_and_resumed(job, loaded_kernels, counted_clock):
    whole, _ = whole_run(job, args := [3, 250_000])

    def stop_after(instructions, action):
        def look(guest, stop):
            if guest.skipped > instructions:
                action()

        return {"on_pause": look, **SPECULATING}

    first = asc.run(job, args, checkpoint=NAME, **stop_after(10**7, terminate), **OPTIONS)
    assert first.suspended
    with pytest.raises(Kill):
        resume(capture=True, **stop_after(10**8, kill))
    last = resume(capture=True)
    assert (ending(last), last.speculated) == (whole, first.speculated)


@needs_gcc
def test_periodic_saves_work_in_any_thread_and_a_folder_can_move(job):
    whole, pauses = whole_run(job, [4, 50])
    with ThreadPoolExecutor(1) as pool, pytest.raises(Kill):
        options = {"checkpoint": NAME, "checkpoint_every": 1e-6, "on_pause": at_pause(pauses * 2 // 3, kill)}
        pool.submit(asc.run, job, [4, 50], sequential=True, **options, **OPTIONS).result()
    shutil.copytree(".", "../moved", symlinks=True, copy_function=shutil.copy)
    before = files()
    os.chdir("../moved")
    assert ending(resume(capture=True, checkpoint_every=600)) == whole
    os.chdir("../job")
    assert files() == before


def test_a_checkpoint_of_format_1_is_resumed():
    shutil.copy(HERE / "format_1.checkpoint", NAME)
    Path("digits").write_text("014965")
    result = resume()
    assert (Path("digits").read_text(), result.exit_code, result.instructions) == ("0149656941", 139, 129)
    assert "squares.s:9 in loop: ld a0, 0(zero)" in result.fault


def test_the_guest_never_sees_the_sigterm_and_the_interpreter_keeps_its_handler():
    handles = "la a1, action; li a0, 15; li a7, 134; ecall; li a0, 7; 1: li a7, 93; ecall"
    image, before = (
        asc.assemble(f"{handles}\n.data\naction: .dword 1b, 0, 0"),
        signal.getsignal(signal.SIGTERM),
    )
    suspend(0, image, forward_signals=True)
    assert signal.getsignal(signal.SIGTERM) is before
    assert (os.stat(NAME).st_mode & 0o777, os.listdir()) == (0o600, [NAME])
    assert resume().exit_code == 7


def test_a_console_keeps_its_input_and_its_generators():
    steps = "li a7, 5\necall\nli a7, 1\necall\nli a0, 0\nli a7, 41\necall\nli a7, 1\necall\n"
    image = asc.assemble(f"{steps * 3}li a7, 10\necall\n")
    options = OPTIONS | {"stdin": b"1\n2\n3\n"}
    whole = ending(asc.run(image, sequential=True, **options))
    suspend(4, image, **options)
    assert ending(resume(capture=True)) == whole


@pytest.mark.parametrize("repeatable", [False, True])
def test_a_sleep_is_suspended_without_the_guest_noticing(repeatable):
    image = asc.assemble("la a0, time; li a7, 101; ecall; li a7, 93; ecall\n.data\ntime: .dword 0, 50000000")
    whole = asc.run(image, sequential=True)
    suspend(0, image, repeatable=repeatable)
    result = resume()
    assert (result.exit_code, result.instructions) == (0, whole.instructions)
