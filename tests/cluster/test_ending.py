"""However a run ends, no process and no shared memory is left."""

import contextlib
import mmap
import os
import random
import signal
import time
from pathlib import Path

import pytest

from cluster import guard
from tests.cluster.support import PATIENCE_SECONDS, wait_until, worker_pids

START_UP_SECONDS = 0.2  # about how long three ranks take


@pytest.mark.parametrize(("line", "code"), [("return\n", 0), ("raise\n", 1)])
def test_main_exits_without_closing(run, line, code):
    main = run.program("with_stuck_workers")
    main.communicate(line, timeout=PATIENCE_SECONDS)
    assert main.returncode == code
    assert run.processes() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_mains_whole_group_is_signalled(run, number):
    with run.program("with_stuck_workers", process_group=0) as main:
        assert main.stdout.readline() == "stuck\n"
        os.killpg(main.pid, number)
    wait_until(run.is_clean)


@pytest.mark.parametrize("seed", range(6))
def test_main_is_killed_during_start_up(run, seed):
    with run.program("starting", 3) as main:
        assert main.stdout.readline() == "started\n"
        time.sleep(random.Random(seed).uniform(0, START_UP_SECONDS))
        main.kill()
    wait_until(run.is_clean)


@pytest.mark.parametrize("seed", range(10))
def test_close_after_a_signal_to_the_newest_process_during_start_up(start, run, seed):
    rng = random.Random(seed)
    ranks = start(3)
    time.sleep(rng.uniform(0, START_UP_SECONDS))
    with contextlib.suppress(ProcessLookupError):
        os.kill(max(run.processes()), rng.choice([signal.SIGKILL, signal.SIGSTOP]))
    time.sleep(rng.uniform(0, START_UP_SECONDS / 4))
    ranks.close()
    if ranks._guard.returncode:  # it was the newest, so nobody has waited for the others to die
        wait_until(run.is_clean)
    assert run.processes() == []


def test_close_when_every_process_is_stopped(start, run):
    ranks = start(3)
    worker_pids(ranks)
    for pid in run.processes():
        os.kill(pid, signal.SIGSTOP)
    ranks.close()
    assert run.processes() == []


def test_the_guard_is_killed_just_as_it_has_begun_the_launcher(start, run):
    guard = start(3)._guard
    children = Path(f"/proc/{guard.pid}/task/{guard.pid}/children")
    while guard.poll() is None and not children.read_text():  # a nap would miss the moment
        pass
    guard.kill()
    wait_until(run.is_clean)


def test_the_guard_is_killed(start, run):
    ranks = start(3)
    os.kill(worker_pids(ranks)[1], signal.SIGSTOP)
    ranks._guard.kill()
    wait_until(run.is_clean)
    wait_until(lambda: ranks.failure)
    assert "gone" in ranks.failure


def test_only_new_segments_that_nobody_holds_are_orphans(tmp_path, monkeypatch):
    monkeypatch.setattr(guard, "UCX_SEGMENTS", f"{tmp_path}/segment_*")
    for name in ("orphan", "open", "mapped"):
        (tmp_path / f"segment_{name}").write_bytes(bytes(mmap.PAGESIZE))
    guard.remove_orphans(since=time.time() + 1)
    assert len(list(tmp_path.glob("segment_*"))) == 3
    with (tmp_path / "segment_mapped").open("r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0)
    with mapping, (tmp_path / "segment_open").open("rb"):
        guard.remove_orphans(since=0)
    assert sorted(path.name for path in tmp_path.glob("segment_*")) == ["segment_mapped", "segment_open"]
