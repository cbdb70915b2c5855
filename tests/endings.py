"""Running a program both ways, for the tests that compare how it ends."""

import random
from dataclasses import replace
from pathlib import Path

import asc

STDIN = random.Random(0).randbytes(4096)


def run(program, args=(), memo=False, environment=None, **options):
    """The environment and the program's path move the stack and the first look, so the host's stay out."""
    image = asc.load(program)
    image = replace(image, name=Path(image.name).name)
    options["environment"] = environment or {}
    return asc.run(image, args, stdin=STDIN, capture=True, repeatable=True, memo=memo, **options)


def ending(result):
    return {
        name: getattr(result, name)
        for name in ("exit_code", "fault", "stdout", "stderr", "instructions", "state_digest")
    }


def skipped_share(result):
    return result.skipped / result.instructions


def run_exactly(program, args, environment=None, **options):
    """The result with these options, once it is known to end as the sequential run does."""
    sequential = run(program, args, environment=environment, sequential=True)
    result = run(program, args, environment=environment, **options)
    assert ending(result) == ending(sequential)
    return result


def take_no_loop_in_place(monkeypatch):
    monkeypatch.setattr("asc.inplace.fork_join.ForkJoin._may_look", lambda *_: False)
    monkeypatch.setattr("asc.inplace.fork_join.ForkJoin.covers_the_run", False)
