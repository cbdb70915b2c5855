"""Times real runs on two cores, from the command to a worker's first hit, and from there to the exit."""

import resource
import subprocess
import sys
import time

import asc
import programs
from asc.guest import Guest
from asc.host.exiting import exit_at_once
from asc.vm.layout import Stop

RUNS = 3  # the first of which may have to translate
HIT_INSTRUCTIONS = 1 << 22  # more than the recognizer's rehearsals skip
MOST_INSTRUCTIONS = 2e10


def measure() -> dict[str, float]:
    runs = []
    for _ in range(RUNS):
        spawned = time.monotonic()  # which is the same in all processes
        answer = subprocess.check_output([sys.executable, "-P", "-m", __name__])
        ended = time.monotonic()
        rank_seconds, began, *hit = map(float, answer.split())
        runs += [(began - spawned, moment - began, ended - moment, rank_seconds) for moment in hit]
    names = "process_seconds", "first_hit_seconds", "stop_seconds", "rank_seconds"
    return dict(zip(names, map(min, zip(*runs, strict=True)), strict=False))


def _run_to_first_hit() -> None:
    moments: list[float] = []

    def note(guest: Guest, _: Stop) -> None:
        if not moments:
            moments.append(time.monotonic())
        elif guest.skipped > HIT_INSTRUCTIONS and guest.instruction_limit:
            moments.append(time.monotonic())
            guest.instruction_limit = 0

    program = programs.path("collatz.s")
    asc.run(
        program,
        cores=2,
        memo=False,
        capture=True,
        digest=False,
        instruction_limit=MOST_INSTRUCTIONS,
        on_pause=note,
    )
    ranks = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(ranks.ru_utime + ranks.ru_stime, *moments)
    exit_at_once(0)


if __name__ == "__main__":
    _run_to_first_hit()
