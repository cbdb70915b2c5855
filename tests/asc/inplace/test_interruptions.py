"""Handlers, checkpoints and mapped files see only states of the sequential run, also amid rounds."""

import os
import signal
from array import array
from pathlib import Path

import pytest

import asc
from asc.inplace.fork_join import ForkJoin
from tests.endings import ending, run, run_exactly, skipped_share
from tests.toolchain import needs_gcc

STEPS, CELLS = 650, 96 * 512
OWN_SIGNALS = 2 * (STEPS // 64)  # a fault and a timer's expiry in each period
IN_PLACE = {"simulate": True, "cores": 4}

pytestmark = [needs_gcc, pytest.mark.usefixtures("counted_clock")]


@pytest.fixture(scope="module")
def program():
    return asc.load(Path(__file__).with_name("interrupted.c"))


@pytest.fixture(autouse=True)
def in_place_only(monkeypatch, tmp_path):
    """So that no hit comes of an entry."""
    monkeypatch.setattr(ForkJoin, "covers_the_run", True)
    monkeypatch.chdir(tmp_path)


def signal_after_hits(number, sent):
    """An `on_pause` that sends a signal whenever workers have had more hits, and lists those counts."""

    def send(guest, _):
        if guest.running and guest.hits > max(sent, default=0):
            sent.append(guest.hits)
            os.kill(os.getpid(), number)

    return send


def test_faults_and_timers_are_handled_where_the_sequential_run_handles_them(program):
    result = run_exactly(program, [STEPS], **IN_PLACE)
    assert result.stdout.split()[:2] == [b"%d" % OWN_SIGNALS, b"0"]
    assert skipped_share(result) > 0.2


def test_a_signal_from_outside_finds_no_store_that_ran_ahead(program):
    on_pause = signal_after_hits(signal.SIGUSR1, sent := [])
    result = run(program, [STEPS], forward_signals=True, on_pause=on_pause, **IN_PLACE)
    signals, disorders, _ = map(int, result.stdout.split())
    assert len(sent) > 1 and signals > OWN_SIGNALS
    assert disorders == 0


def test_a_run_that_is_saved_amid_rounds_resumes_exactly(program):
    on_pause = signal_after_hits(signal.SIGTERM, [])
    first = run(program, [STEPS], checkpoint="job", on_pause=on_pause, **IN_PLACE)
    assert first.suspended and any(first.hits_by_worker)
    last = asc.run(resume="job", capture=True, memo=False, **IN_PLACE)
    assert any(last.hits_by_worker)
    assert ending(last) == ending(run(program, [STEPS], sequential=True))


def test_stores_made_in_place_reach_a_shared_file(program):
    (cells := Path("cells")).write_bytes(bytes(8 * CELLS))
    result = run(program, [STEPS, cells], **IN_PLACE)
    assert all(result.hits_by_worker)
    assert array("q", cells.read_bytes()).tolist() == [STEPS] * CELLS
