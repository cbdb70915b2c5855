"""A worker that is killed, stopped or slow costs time only."""

import contextlib
import os
import random
import time
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest

import asc
from asc.execution.guest import LIMIT_STATUS
from asc.speculation.watcher import Watcher
from tests.asc.commands.support import MPIEXEC, needs_two_cores
from tests.asc.ranks.support import Game
from tests.cluster.support import SURVIVE_KILLS, wait_until

FATES = [(SIGKILL,), (SIGSTOP,), (SIGSTOP, SIGCONT)]
ROUND_SECONDS = 0.04
PATIENCE_INSTRUCTIONS = 10**11  # only a failing test runs so many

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


@pytest.mark.parametrize(("workers", "seed"), [(1, 0), (4, 2)])
def test_in_a_plain_run(run, monkeypatch, workers, seed):
    monkeypatch.setenv("IMITATED_CORES", str(workers + 1))
    game = Game(run)
    game.play_until(lambda: len(game.ranks()) == workers)
    harm(game, [pid for _, pid in sorted(game.ranks().items())], random.Random(seed))
    assert game.finish()["cores"] == workers + 1


def test_under_mpiexec(run):
    game = Game(run, [MPIEXEC, "-n", "5", *SURVIVE_KILLS])
    ranks = game.ranks()
    harm(game, [ranks[rank] for rank in range(1, 5)], random.Random(4))
    wait_until(lambda: len(game.ranks()) == len(ranks) - 1)  # so a worker was indeed lost
    assert game.finish()["cores"] == 5


@needs_two_cores
@pytest.mark.parametrize("number", [SIGKILL, SIGSTOP])
def test_after_its_first_hit(run, monkeypatch, entries_only, number):
    """On the CPU clock, an endless guest runs until that has come. Each skip is verified."""
    hits, victims = [], []
    monkeypatch.setattr(Watcher, "followed", lambda _, batch, leg: hits.append(leg.hits))

    def on_pause(guest, _):
        if any(hits) and not victims:
            victims.extend(run.ranks().values())
            os.kill(victims[0], number)
            guest.instruction_limit = guest.state.instructions + 5 * 10**8

    options = {"memo": False, "verify": True, "instruction_limit": PATIENCE_INSTRUCTIONS}
    result = asc.run("collatz.s", [10**12], cores=2, on_pause=on_pause, **options)
    assert (result.exit_code, len(victims)) == (LIMIT_STATUS, 1)
    assert result.hits_by_worker[0] > 0
