"""Talking to the test workers, and finding what a run has left behind."""

import contextlib
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

from tests.cluster.workers import PID

SERVE = "tests.cluster.workers:obey"
ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 30  # only a failing test waits this long
MARK = "CLUSTER_TEST_RUN"


def take(ranks):
    message = ranks.receive(PATIENCE_SECONDS)
    assert message is not None, ranks.failure
    return message.worker, message.tag, bytes(message.payload)


def worker_pids(ranks):
    ranks.broadcast(PID, b"")
    return [int(pid) for _, _, pid in sorted(take(ranks) for _ in range(ranks.workers))]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


class Run:
    """Marks processes through their environment, so that other runs on the machine do not count."""

    def __init__(self):
        self.mark = uuid.uuid4().hex
        self._segments_before = _segments()

    def processes(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self.mark.encode() in (process / "environ").read_bytes():
                    found.append(int(process.name))
        return found

    def is_clean(self):
        return not self.processes() and _segments() <= self._segments_before

    def program(self, *arguments, launcher=(), **options):
        """Start one scenario of programs.py."""
        command = [*launcher, sys.executable, "-m", "tests.cluster.programs", *map(str, arguments)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, cwd=ROOT, text=True, **pipes, **options)


def _segments():
    return {name for name in os.listdir("/dev/shm") if name.startswith(("mpich_", "ucx_"))}
