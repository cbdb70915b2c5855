"""Stopping a run at a chosen pause."""

import os
import signal
from itertools import count
from pathlib import Path

import pytest

import asc

HERE = Path(__file__).parent
NAME = "job.checkpoint"


class Kill(BaseException):
    """Leaves the files as SIGKILL would between two system calls."""


def at_pause(moment, action):
    pauses = count()
    return lambda guest, stop: next(pauses) == moment and action()


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


def kill():
    raise Kill


def suspend(moment, *program, **options):
    """Run until a SIGTERM at a pause."""
    options = {"sequential": True, "checkpoint": NAME, **options}
    result = asc.run(*program, on_pause=at_pause(moment, terminate), **options)
    assert (result.exit_code, result.suspended) == (143, True)
    return result


def resume(**options):
    return asc.run(resume=NAME, **{"sequential": True, **options})


def resume_until_killed(moment, **options):
    with pytest.raises(Kill):
        resume(on_pause=at_pause(moment, kill), **options)


def files():
    """All in the working directory but the checkpoint."""
    return {
        str(path): (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else _contents(path))
        for path in Path().rglob("*")
        if path.name != NAME
    }


def _contents(path):
    return path.read_bytes() if path.is_file() else None
