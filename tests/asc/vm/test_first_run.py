"""What a first run translates, and how it does so on idle cores."""

import subprocess
import sys
from concurrent.futures import wait

import pytest

import asc
from asc.vm import layout, machine
from asc.vm.layout import Stop
from asc.vm.regions import backlog
from asc.vm.regions.planner import INTERPRETED_SECONDS, price
from tests.asc.vm.rig import TRANSLATED_WAYS, Rig

pytestmark = pytest.mark.usefixtures("empty_cache")

LOOP = "_start: li a1, {}; loop: addi a0, a0, 3; middle: addi a1, a1, -1; bnez a1, loop; end: {} ecall"
EXIT = "li a0, 7; li a7, 93;"


def laps_that_cost(share):
    return round(share * price(range(3)) / (3 * INTERPRETED_SECONDS))


def loop(laps):
    return Rig.of(LOOP.format(laps, ""), TRANSLATED_WAYS[0], up_front=False)


@pytest.fixture
def processes(monkeypatch):
    """Those that are started. The first job starts one."""
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(backlog, "START_SECONDS", 0)
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1])
    return started


@pytest.fixture
def waiting(processes):
    """A rig whose loop is with another process."""
    rig = loop(1000)
    rig.machine.hasten_translation(idle_cores=1)
    rig.heat(range(rig.symbols["loop"], rig.symbols["end"]))
    rig.machine.library.translate_hot_code([])
    yield rig
    rig.machine.close()


def await_other_process(rig):
    wait([task._future for task, _ in rig.machine.library.pending.values()])


def assert_runs_translated(rig):
    assert (rig.run(), rig.x[10]) == (Stop.SYSTEM_CALL, 3000)
    assert rig.times_interpreted(rig.symbols["loop"]) == 0


@pytest.mark.parametrize(("share", "is_translated"), [(0.7, False), (1.5, True)])
def test_code_is_translated_once_it_has_cost_a_share_of_the_price(share, is_translated, monkeypatch):
    monkeypatch.setattr(machine, "PATIENCE_INSTRUCTIONS", 1000)
    rig = loop(laps_that_cost(share * machine.FIRST_RUN_SHARE))
    assert rig.run() is Stop.SYSTEM_CALL
    assert bool(rig.machine.library.regions) == is_translated


def test_another_process_translates_and_the_running_thread_installs(waiting, processes, monkeypatch):
    monkeypatch.setattr(backlog, "translate", None)  # this process cannot
    library = waiting.machine.library
    await_other_process(waiting)
    assert not library.regions
    library.collect()
    assert_runs_translated(waiting)
    waiting.machine.close()
    assert [process.returncode is not None for process in processes] == [True]
    assert_runs_translated(loop(1000))


def test_a_region_under_way_comes_to_count_what_is_watched_meanwhile(waiting):
    middle = waiting.symbols["middle"]
    waiting.machine.count_crossings({middle})
    assert [middle in region.counted for region in waiting.machine.library.regions] == [True]
    assert not waiting.machine.library.pending
    waiting.words[layout.slot_offset(middle) // 8 + layout.SLOT_COUNTDOWN] = 500
    assert (waiting.run(), waiting.state.pc, waiting.x[10]) == (Stop.WATCH, middle, 1500)


@pytest.mark.parametrize("executable", ["/bin/false", "/no/such/python"])
def test_a_process_that_fails_costs_time_only(executable, monkeypatch, request):
    monkeypatch.setattr(sys, "executable", executable)
    rig = request.getfixturevalue("waiting")
    await_other_process(rig)
    rig.machine.library.collect()
    assert_runs_translated(rig)


@pytest.mark.parametrize(
    ("options", "clock", "count"),
    [({}, "cpu", 1), ({"sequential": True}, "cpu", 0), ({"cores": 1}, "cpu", 0), ({}, "counted", 0)],
)
def test_only_a_run_with_idle_cores_starts_a_translator_and_none_outlives_it(
    options, clock, count, processes, monkeypatch
):
    monkeypatch.setenv("ASC_CLOCK", clock)
    monkeypatch.setattr("asc.session.usable_cores", lambda: 2)
    monkeypatch.setattr("asc.api.usable_cores", lambda: 2)
    monkeypatch.setattr("asc.session.HEAD_START_SECONDS", float("inf"))
    monkeypatch.setattr(backlog.Task, "take_back", lambda task: bool(task.result()))  # it waits instead
    assert asc.run(asc.assemble(LOOP.format(1_000_000, EXIT)), memo=False, **options).exit_code == 7
    assert [process.returncode is not None for process in processes] == [True] * count


def test_a_run_takes_on_the_tracked_form_once_it_is_long_and_later_runs_at_once():
    def hastened():
        rig = loop(1000)
        rig.translate(rig.code)
        rig.machine.hasten_translation(idle_cores=1)
        return rig.machine

    assert not hastened().affords_tracking(0.0)
    assert not hastened().affords_tracking(0.0)
    assert hastened().affords_tracking(machine.LONGEST_WAIT_SECONDS)
    assert hastened().affords_tracking(0.0)
