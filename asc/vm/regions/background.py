"""Translates in other processes, on the cores that the guest leaves idle.

A thread would not do: building IR holds Python's lock, and nothing can stop LLVM when the run ends.
"""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import cast

from asc.vm.regions.job import Job, Translation


class Translators:
    """Each process has a thread here, which hands it one job at a time."""

    def __init__(self, most: int) -> None:
        self._threads = ThreadPoolExecutor(most, "translator", initializer=self._start_process)
        self._own = threading.local()
        self._lock = threading.Lock()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._is_closed = False

    def submit(self, job: Job) -> "Future[Translation | None]":
        """The result is None if the process has failed."""
        return self._threads.submit(self._translate, job)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in self._processes:
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            with suppress(BrokenPipeError), process:  # it closes the pipes, and waits
                pass

    def _start_process(self) -> None:
        """No job is taken until the process is ready, so the guest's thread may still do any of them."""
        self._own.pipes = None
        with self._lock, suppress(OSError):
            if not self._is_closed:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "asc.vm.regions"],
                    stdin=subprocess.PIPE,  # its closing tells the process that we are gone
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,  # a job that fails there is done again here, and raises
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                    process_group=0,  # or Ctrl-C would reach it
                )
                self._processes.append(process)
                self._own.pipes = process.stdin, process.stdout
        self._translate(None)

    def _translate(self, job: Job | None) -> Translation | None:
        if self._own.pipes:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                pickle.dump(job, self._own.pipes[0])
                self._own.pipes[0].flush()
                return cast("Translation | None", pickle.load(self._own.pipes[1]))
            self._own.pipes = None
        return None
