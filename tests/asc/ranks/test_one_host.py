import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.asc.commands.support import MPIEXEC
from tests.asc.ranks.support import ROUNDS, Game, check_that_all_contribute
from tests.cluster.support import network_sockets

PICKLING = "from mpi4py import MPI; MPI.COMM_WORLD.bcast({})"  # shows that the log would notice


def test_eight_ranks_all_contribute_and_pickle_nothing(run, counted_clock, monkeypatch):
    log = Path("pickles.txt").absolute()
    monkeypatch.setenv("PICKLE_LOG", str(log))
    check_that_all_contribute(Game(run, [MPIEXEC, "-n", "8"]), workers=7)
    assert not log.exists(), log.read_text()

    subprocess.run([MPIEXEC, "-n", "2", sys.executable, "-c", PICKLING], check=True)
    assert {line.split()[0] for line in log.read_text().splitlines()} == {"dumps", "loads"}


def test_a_plain_run_has_no_network_socket_and_pickles_nothing(run, counted_clock, monkeypatch):
    monkeypatch.setenv("PICKLE_LOG", os.path.abspath("pickles.txt"))
    monkeypatch.setenv("IMITATED_CORES", "4")
    game, held = Game(run), set()
    for _ in range(ROUNDS - 1):
        game.play(1)
        held.update(network_sockets(run.processes()))
    assert len(game.ranks()) == 3
    check_that_all_contribute(game, workers=3)
    assert not held
    assert not Path("pickles.txt").exists()


@pytest.mark.skipif(not shutil.which("ompi_info"), reason="Open MPI is not installed")
def test_open_mpi(run, counted_clock):
    mpirun = Path(shutil.which("ompi_info")).with_name("mpirun")
    launcher = [mpirun, "--allow-run-as-root", "--oversubscribe", "-n", "3"]
    check_that_all_contribute(Game(run, launcher), workers=2)
