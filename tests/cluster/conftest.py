import contextlib
import os
import signal

import pytest

import cluster
from tests.cluster.support import MARK, SERVE, Run, wait_until


@pytest.fixture
def run(monkeypatch):
    """Fails the test if it leaves a process or shared memory behind."""
    run = Run()
    monkeypatch.setenv(MARK, run.mark)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # it would hide output that a fork repeats
    yield run
    try:
        wait_until(run.is_clean)
    finally:
        for pid in run.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@pytest.fixture
def start(run):
    with contextlib.ExitStack() as stack:

        def start(workers, serve=SERVE):
            ranks = cluster.start(workers, serve)
            stack.callback(ranks.close)
            return ranks

        yield start
