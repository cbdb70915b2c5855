"""Runs of rounds.s through `asc-run`, at the test's pace."""

import functools
import json
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.asc.commands.support import ASC_RUN, PATIENCE_SECONDS, asc_run, ending
from tests.cluster.support import wait_until

PROGRAM = Path(__file__).with_name("rounds.s")
ROUNDS = 4  # every run makes a multiple of this, so that few sequential runs serve them all


@functools.cache
def sequential_ending(rounds):
    with tempfile.NamedTemporaryFile() as stats:
        done = asc_run(PROGRAM, "--sequential", "--stats", stats.name, input="x" * rounds)
        return ending(done, json.load(stats))


class Game:
    """A run whose guest has begun, and waits to be told to play a round."""

    def __init__(self, run, launcher=()):
        self.ranks = run.ranks
        self.rounds, self._errors = 0, Path("errors.txt")
        self._stats = Path("stats.json")
        self._stats.unlink(missing_ok=True)
        command = [*launcher, ASC_RUN, shutil.copy(PROGRAM, "."), "--no-memo", "--stats", self._stats]
        with self._errors.open("w") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            self._process = subprocess.Popen(command, bufsize=0, **pipes)
        self._output = b""
        self._catch_up()

    @property
    def errors(self):
        return self._errors.read_text()

    def begin_round(self):
        self._process.stdin.write(b"x")
        self.rounds += 1

    def play(self, rounds):
        for _ in range(rounds):
            self.begin_round()
        self._catch_up()

    def play_until(self, condition):
        wait_until(lambda: condition() or self.play(1))

    def finish(self):
        """Check that the run ends as the sequential one does, and return its statistics."""
        self.play(-self.rounds % ROUNDS)
        output = self._output + self._process.communicate(timeout=PATIENCE_SECONDS)[0]
        assert self._stats.exists(), self.errors
        stats = json.loads(self._stats.read_text())
        done = subprocess.CompletedProcess((), self._process.returncode, output.decode())
        assert ending(done, stats) == sequential_ending(self.rounds)
        return stats

    def _catch_up(self):
        while self._output.count(b"\n") <= self.rounds:
            assert select.select([self._process.stdout], [], [], PATIENCE_SECONDS)[0], self.errors
            self._output += (more := self._process.stdout.read(4096))
            assert more, self.errors


def check_that_all_contribute(game, workers):
    """The game must run on the counted clock, which waits for the workers."""
    game.play(1)
    hits = game.finish()["hits_by_worker"]
    assert (len(hits), all(hits), game.errors) == (workers, True, ""), hits
