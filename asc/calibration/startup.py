"""Times real runs on two cores, from the command to a worker's first hit, and from there to the exit."""

import resource
import subprocess
import sys
import time

import asc
import programs
from asc.execution.guest import Guest
from asc.host.exiting import exit_at_once
from asc.vm.layout import Stop

RUNS = 3  # the first of which may have to translate

MOST_INSTRUCTIONS = 2e10


def measure() -> dict[str, float]:
    runs = []
    for _ in range(RUNS):
        spawned = time.monotonic()  # which is the same in all processes
        answer = subprocess.check_output([sys.executable, "-P", "-m", __name__])
        ended = time.monotonic()
        began, hit, instructions, rank_seconds = map(float, answer.split())
        if instructions < MOST_INSTRUCTIONS:
            runs.append((hit - began, instructions, began - spawned, ended - hit, rank_seconds))
    if not runs:
        return {}
    first_hit_seconds, instructions, process_seconds, stop_seconds, rank_seconds = min(runs)
    began, ended, _ = _run(instructions, sequential=True)
    return {
        "process_seconds": process_seconds,
        "first_hit_seconds": first_hit_seconds,
        "lost_seconds": max(0.0, first_hit_seconds - (ended - began)),
        "stop_seconds": stop_seconds,
        "rank_seconds": rank_seconds,
    }


def _run(most_instructions: float, sequential: bool) -> tuple[float, float, int]:
    """To a worker's first hit, or to the limit. Returns when it began and ended, and its instructions."""
    moments = []

    def note(guest: Guest, _: Stop) -> None:
        moments.append(time.monotonic())
        if guest.skipped:
            guest.instruction_limit = 0

    result = asc.run(
        programs.path("collatz.s"),
        cores=1 if sequential else 2,
        sequential=sequential,
        memo=False,
        capture=True,
        digest=False,
        instruction_limit=most_instructions,
        on_pause=note,
    )
    return moments[0], moments[-1], result.instructions


if __name__ == "__main__":
    outcome = _run(MOST_INSTRUCTIONS, sequential=False)
    ranks = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(*outcome, ranks.ru_utime + ranks.ru_stime)
    exit_at_once(0)
