"""Times a run as a user would: a whole process, which must import everything and start its ranks."""

import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import cloudpickle

from asc.host.exiting import exit_at_once, unwinding_on_termination
from asc.result import Result
from asc.studies.workload import Workload
from isa.image import DebugInfo


def timed_run(workload: Workload, **options: Any) -> Result:
    """Like `workload.run`, but the result's times are those of a new process."""
    image = replace(workload.image, symbols={}, debug_info=DebugInfo())
    request = cloudpickle.dumps((replace(workload, image=image), options))  # with classes from a notebook
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    with open(os.memfd_create("result"), "w+b") as answer:
        command = [sys.executable, "-P", "-m", __name__, str(answer.fileno())]
        began = time.perf_counter()
        status = subprocess.run(
            command, input=request, env=environment, pass_fds=[answer.fileno()]
        ).returncode
        seconds = time.perf_counter() - began
        if status:
            raise ChildProcessError(f"a run of {workload.name} was ended, with status {status}")
        answer.seek(0)
        outcome: Result | Exception = pickle.load(answer)
    if isinstance(outcome, Exception):
        raise outcome
    return replace(outcome, wall_seconds=seconds)


def _serve(descriptor: int) -> None:
    outcome: Result | Exception
    workload, options = pickle.load(sys.stdin.buffer)
    starting_seconds = time.process_time()
    try:
        result: Result = workload.run(**options)
        outcome = replace(result, cpu_seconds=starting_seconds + result.cpu_seconds, image=None)
    except Exception as error:
        outcome = error
    with open(descriptor, "wb") as answer:
        pickle.dump(outcome, answer)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt), unwinding_on_termination():
        _serve(int(sys.argv[1]))
        exit_at_once(0)
    exit_at_once(128 + signal.SIGINT)
