"""Running `asc-run` as a user's shell would."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

from asc.options import usable_cores

ASC_RUN, MPIEXEC = (os.path.join(sysconfig.get_path("scripts"), name) for name in ("asc-run", "mpiexec"))
PATIENCE_SECONDS = 120  # only a failing test waits this long
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
needs_two_cores = pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")

ECHO = """
_start: li a0, 0
        la a1, buffer
        li a2, 4096
        li a7, 63
        ecall
        blez a0, done
        mv a2, a0
        li a0, 1
        li a7, 64
        ecall
        j _start
done:   li a0, 5
        li a7, 93
        ecall
        .bss
buffer: .zero 4096
"""
BAD_LOAD = "_start:\n  li a1, 8\n  ld a0, 0(a1)\n"


def asc_run(*words, launcher=(), **options):
    command = [*launcher, ASC_RUN, *map(str, words)]
    options.setdefault("input", "")
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options)


def with_stats(*words, **options):
    done = asc_run("--stats", "stats.json", *words, **options)
    assert Path("stats.json").exists(), done.stderr
    return done, json.loads(Path("stats.json").read_text())


def ending(done, stats):
    return done.stdout, done.returncode, stats["instructions"], stats["state_digest"]


def shell(line):
    """The line finds the command in $0."""
    return asc_run(launcher=["bash", "-c", line])


def write(name, text):
    Path(name).write_text(text)
    return name
