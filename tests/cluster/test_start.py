import os
import random
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import cluster
from tests.cluster.support import (
    ROOT,
    SERVE,
    check_order,
    check_passing,
    network_sockets,
    take,
    wait_until,
    worker_pids,
)
from tests.cluster.workers import ECHO, ENVIRONMENT, FILL, FLOOD, RAISE


def test_import_loads_neither_mpi_nor_numpy():
    check = "import sys, cluster; print({'mpi4py', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], cwd=ROOT, text=True) == "set()\n"


@pytest.mark.parametrize("workers", [1, 3, 8])
def test_sends_and_broadcasts_keep_one_order(start, workers):
    ranks = start(workers)
    check_order(ranks, seed=workers)
    assert (ranks.receive(0), ranks.backlog, ranks.failure) == (None, 0, None)


@pytest.mark.parametrize("workers", [1, 3])
def test_large_messages_move_while_main_is_away(start, workers):
    ranks = start(workers)
    payload = os.urandom(1 << 20) * 70
    ranks.send(workers - 1, ECHO, payload)
    assert ranks.backlog > 0
    wait_until(lambda: ranks.backlog == 0)
    wait_until(lambda: ranks._received)
    assert take(ranks) == (workers - 1, ECHO, payload)


@pytest.mark.parametrize("route", [[0, 0], [3, 1, 0, 2, 2, 3, 0]])
def test_workers_send_to_each_other(start, route):
    ranks = start(max(route) + 1)
    check_passing(ranks, route)
    check_passing(ranks, route, ballast=os.urandom(3 << 20))


@pytest.mark.parametrize(("sender", "number"), [(0, signal.SIGKILL), (2, signal.SIGSTOP)])
def test_a_lost_receiver_costs_bounded_memory_and_holds_nothing_up(start, sender, number):
    ranks = start(4)
    os.kill(worker_pids(ranks)[1], number)
    ranks.send(sender, FLOOD, bytes([1]))
    peak_kilobytes = int(take(ranks)[2])
    assert peak_kilobytes < 500_000  # of 1,000 MB sent
    check_passing(ranks, [sender, 3, sender])


def test_a_buffer_may_be_reused_after_sending(start):
    ranks = start(1)
    buffer = bytearray(10 << 20)
    ranks.send(0, ECHO, memoryview(buffer).cast("Q"))
    buffer[-1] = 1
    assert take(ranks)[2] == bytes(10 << 20)


@pytest.mark.parametrize("count", [0, 3, 3000])
def test_parts_arrive_as_one_buffer(start, count):
    ranks = start(2)
    rng = random.Random(count)
    parts = [memoryview(rng.randbytes(rng.choice([8, 4096, 40_000]))).cast("Q") for _ in range(count)]
    ranks.broadcast(ECHO, [b"", *parts])
    assert [take(ranks)[2] for _ in range(2)] == [b"".join(parts)] * 2


def test_close_counts_every_rank_and_is_idempotent(start, run):
    ranks = start(3, "tests.cluster.workers:burn")
    for _ in range(3):
        take(ranks)
    assert ranks.close() == ranks.close() >= 0.9
    assert run.processes() == []
    ranks.broadcast(ECHO, b"too late")
    assert (ranks.receive(1), ranks.backlog, ranks.failure) == (None, 0, None)


@pytest.mark.parametrize("culprit", [0, 1])
def test_an_exception_travels_to_main_and_spares_the_others(start, capfd, culprit):
    ranks = start(3)
    ranks.send(culprit, RAISE, b"")
    wait_until(lambda: ranks.failure)
    assert f"ValueError: worker {culprit} was told to" in ranks.failure
    ranks.send(2, ECHO, b"alive")
    assert take(ranks) == (2, ECHO, b"alive")
    assert capfd.readouterr() == ("", "")


def test_a_missing_module_is_a_failure(start):
    ranks = start(1, "no_such_module:serve")
    wait_until(lambda: ranks.failure)
    assert "No module named 'no_such_module'" in ranks.failure


def test_a_missing_launcher_is_a_failure(start, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)
        ranks = start(1)
    ranks.send(0, ECHO, b"")
    wait_until(lambda: ranks.failure)
    assert "install the mpich package" in ranks.failure


def test_ranks_that_cannot_start_say_why(start, monkeypatch, tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError('a broken installation')")
    monkeypatch.syspath_prepend(tmp_path)
    ranks = start(1)
    wait_until(lambda: ranks.failure)
    assert "a broken installation" in ranks.failure


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_lost_workers_do_not_hold_up_the_rest(start, number):
    ranks = start(8)
    for pid in worker_pids(ranks)[1:7]:
        os.kill(pid, number)
    for _ in range(100):
        ranks.broadcast(ECHO, b"x" * 7000)
        assert sorted(take(ranks)[0] for _ in range(2)) == [0, 7]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_workers_below_a_lost_one_miss_nothing(start, number):
    check_order(start(8), seed=number, victims=[1, 2], number=number)


def test_a_continued_worker_catches_up_and_its_children_get_no_message_twice(start):
    ranks = start(4)
    parent = worker_pids(ranks)[1]
    os.kill(parent, signal.SIGSTOP)
    ranks.broadcast(ECHO, b"missed")
    assert {take(ranks)[0] for _ in range(3)} == {0, 2, 3}
    os.kill(parent, signal.SIGCONT)
    assert take(ranks) == (1, ECHO, b"missed")
    check_order(ranks, seed=0)


def test_a_worker_that_dies_while_sending_spares_the_rest(start):
    ranks = start(3)
    relay, victim, _ = worker_pids(ranks)
    for _ in range(10):
        ranks.send(1, FILL, b"30000000")
    take(ranks)
    os.kill(relay, signal.SIGSTOP)
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{victim}").exists())
    os.kill(relay, signal.SIGCONT)
    for _ in range(20):
        ranks.send(2, ECHO, b"alive")
        while take(ranks)[0] != 2:
            pass
    assert Path(f"/proc/{relay}").exists()


def test_a_stopped_worker_gets_its_messages_when_continued(start):
    ranks = start(1)
    (pid,) = worker_pids(ranks)
    os.kill(pid, signal.SIGSTOP)
    ranks.send(0, ECHO, bytes(20 << 20))
    assert ranks.receive(0.05) is None
    assert ranks.backlog > 0
    os.kill(pid, signal.SIGCONT)
    assert take(ranks)[2] == bytes(20 << 20)


@pytest.mark.parametrize("workers", [1, 3])
def test_the_death_of_worker_0_is_a_failure(start, workers):
    ranks = start(workers)
    os.kill(worker_pids(ranks)[0], signal.SIGKILL)
    wait_until(lambda: ranks.failure)
    ranks.broadcast(ECHO, bytes(10 << 20))
    assert "gone" in ranks.failure
    assert (ranks.receive(1), ranks.backlog) == (None, 0)


def test_no_process_has_a_network_socket(start, run, monkeypatch):
    monkeypatch.setenv("MPIEXEC_USE_PORT", "1")
    monkeypatch.setenv("UCX_TLS", "tcp")
    worker_pids(start(3))
    assert len(run.processes()) == 5  # guard, launcher and ranks
    assert not network_sockets(run.processes())
    with socket.socket() as listener:  # shows that one would be noticed
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        assert network_sockets([os.getpid()])


def test_files_in_the_current_directory_shadow_nothing(start, monkeypatch, tmp_path):
    for name in ("cluster", "mpi4py", "socket"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("")
    monkeypatch.setenv("PYTHONPATH", ".")
    monkeypatch.setenv("PATH", "")
    assert len(worker_pids(start(1))) == 1


def test_workers_get_one_blas_thread(start, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    ranks = start(1)
    ranks.send(0, ENVIRONMENT, b"OPENBLAS_NUM_THREADS")
    assert take(ranks)[2] == b"1"


def test_bad_arguments_are_named(start):
    with pytest.raises(ValueError, match="at least one worker"):
        cluster.start(0, SERVE)
    with pytest.raises(ValueError, match="module:function"):
        cluster.start(1, "module.function")
    ranks = start(1)
    with pytest.raises(ValueError, match="no worker 1"):
        ranks.send(1, ECHO, b"")
    with pytest.raises(ValueError, match="a tag must be"):
        ranks.broadcast(-1, b"")
