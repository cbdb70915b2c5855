"""Times a run as a user would: a whole process, which must import everything and start its ranks."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from asc.commands.arguments import run_command
from asc.result import Result
from asc.studies.workload import Workload
from isa.image import DebugInfo


def timed_run(workload: Workload, **options: Any) -> Result:
    """Like `workload.run`, but the result's times are those of a new process."""
    image = replace(workload.image, symbols={}, debug_info=DebugInfo())
    request = pickle.dumps((replace(workload, image=image), options))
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


def _serve(arguments: Sequence[str]) -> int:
    outcome: Result | Exception
    workload, options = pickle.load(sys.stdin.buffer)
    starting_seconds = time.process_time()
    try:
        result: Result = workload.run(**options)
        outcome = replace(result, cpu_seconds=starting_seconds + result.cpu_seconds, image=None)
    except Exception as error:
        outcome = error
    with open(int(arguments[0]), "wb") as answer:
        pickle.dump(outcome, answer)
    return 0


if __name__ == "__main__":
    run_command("asc-study", _serve)
