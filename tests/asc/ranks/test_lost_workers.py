"""A worker that is killed, stopped or slow costs time only."""

import contextlib
import os
import random
import time
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest

from tests.asc.commands.support import MPIEXEC
from tests.asc.ranks.support import Game
from tests.cluster.support import SURVIVE_KILLS, wait_until

FATES = [(SIGKILL,), (SIGSTOP,), (SIGSTOP, SIGCONT)]
ROUND_SECONDS = 0.15

pytestmark = pytest.mark.usefixtures("injected_failure")


def harm(game, victims, rng):
    """Each victim meets another fate, at some moment of some round."""
    for pid, fate in zip(rng.sample(victims, len(victims)), rng.sample(FATES, len(FATES)), strict=False):
        game.play(rng.randrange(3))
        for number in fate:
            game.begin_round()
            time.sleep(rng.uniform(0, ROUND_SECONDS))
            with contextlib.suppress(ProcessLookupError):  # a death during start-up ends the others
                os.kill(pid, number)


@pytest.mark.parametrize(("workers", "seed"), [(1, 0), (1, 1), (4, 2), (4, 3)])
def test_in_a_plain_run(run, monkeypatch, workers, seed):
    monkeypatch.setenv("IMITATED_CORES", str(workers + 1))
    game = Game(run)
    game.play_until(lambda: len(game.ranks()) == workers)
    harm(game, [pid for _, pid in sorted(game.ranks().items())], random.Random(seed))
    assert game.finish()["cores"] == workers + 1


@pytest.mark.parametrize("seed", [4, 5])
def test_under_mpiexec(run, seed):
    game = Game(run, [MPIEXEC, "-n", "5", *SURVIVE_KILLS])
    ranks = game.ranks()
    harm(game, [ranks[rank] for rank in range(1, 5)], random.Random(seed))
    wait_until(lambda: len(game.ranks()) == len(ranks) - 1)  # so a worker was indeed lost
    assert game.finish()["cores"] == 5
