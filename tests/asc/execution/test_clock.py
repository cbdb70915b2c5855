"""The two clocks, and runs on the counted one."""

import ast
import itertools
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

import asc
from asc import api
from asc.execution import clock
from asc.execution.clock import INSTRUCTION_SECONDS, CountedClock, CpuClock
from tests.endings import run

POLICY = ("recognizer", "speculation", "memo", "simulation", "session.py")


@pytest.fixture
def host(monkeypatch):
    """Times that pass only when the test says so."""
    host = SimpleNamespace(cpu=5.0, wall=70.0, translating_seconds=0.0)
    monkeypatch.setattr(
        clock, "time", SimpleNamespace(thread_time=lambda: host.cpu, perf_counter=lambda: host.wall)
    )
    return host


def test_the_cpu_clock_has_work_and_waits_but_neither_sleep_nor_translation(host):
    cpu = CpuClock(host)
    host.cpu, host.wall, host.translating_seconds = 8.0, 100.0, 1.0
    cpu.count(50.0)
    assert cpu.now() == 2.0
    with cpu.waiting(6.0) as time_left:
        host.cpu, host.wall = 9.0, 104.0
        assert time_left() == 2.0
    assert cpu.now() == 6.0


def test_the_counted_clock_has_only_what_it_is_told_and_outwaits_a_slow_worker(host):
    counted = CountedClock()
    counted.count(1.0)
    counted.spend(2.0)
    with counted.waiting(0.001) as time_left:
        host.cpu, host.wall = 9.0, 80.0
        assert time_left() > 0
    assert counted.now() == 3.0


@pytest.mark.parametrize("kind", [CpuClock, lambda _: CountedClock()])
def test_a_stopped_clock_stands_still_even_through_an_error(kind, host):
    one = kind(host)
    one.spend(1.0)
    with pytest.raises(KeyError), one.stopped() as moment:
        host.cpu += 4.0
        one.count(4.0)
        raise KeyError
    assert one.now() == moment == 1.0


def test_a_guest_counts_its_instructions(counted_clock):
    guest = api.start(asc.assemble("_start: j _start"))
    guest.advance(1 << 22)
    assert guest.clock.now() == pytest.approx(guest.state.instructions * INSTRUCTION_SECONDS, rel=0.01)


def test_an_unknown_clock_is_refused(monkeypatch):
    monkeypatch.setenv("ASC_CLOCK", "sundial")
    with pytest.raises(ValueError, match="ASC_CLOCK must be cpu or counted, not 'sundial'"):
        run("hello.s")


def test_no_policy_reads_the_hosts_time():
    files = [
        file
        for name in POLICY
        for file in Path(asc.__file__).parent.glob(name if "." in name else f"{name}/*.py")
    ]
    imports = {
        (file.name, getattr(node, "module", None) or node.names[0].name)
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    assert ("walker.py", "asc.execution.clock") in imports
    assert [name for name, module in imports if module == "time"] == []


def test_a_counted_run_is_the_same_on_an_erratic_host(counted_clock, loaded_kernels, monkeypatch):
    def outcome():
        result = run("collatz.s", [1_000_000], memo=True, simulate=True, cores=4)
        assert any(result.hits_by_worker)
        return result.hits_by_worker, result.speculated, result.memoized, result.simulation

    monkeypatch.setattr("asc.vm.regions.store.Store.load", lambda *_: None)  # both runs start cold
    expected, rng = outcome(), random.Random(0)
    moments = itertools.accumulate(rng.expovariate(10) for _ in itertools.count())
    for name in ("thread_time", "perf_counter"):
        monkeypatch.setattr(clock.time, name, lambda: next(moments))
    assert outcome() == expected
