"""The simulated machine's constants, and what its messages cost."""

import subprocess
import uuid

import pytest

import asc
from asc import api
from asc.kernels.loader import kernel_source
from asc.options import Options, usable_cores
from asc.simulation.costs import Costs, present_costs
from asc.simulation.network import Network
from asc.simulation.pool import SimulatedPool
from asc.speculation.messages import Round, pack_words, unpack_words


@pytest.fixture
def uncalibrated(monkeypatch, loaded_kernels):
    monkeypatch.delenv("ASC_CALIBRATION")
    monkeypatch.setattr("asc.host.load.are_free", lambda _: True)
    monkeypatch.setattr("asc.simulation.costs.VERSION", uuid.uuid4().hex)  # so the cache has none


def test_this_machine_is_measured_once(uncalibrated):
    notices = []
    first, second = present_costs(notices.append), present_costs(notices.append)
    assert first == second != Costs()
    assert first.measured_cores == usable_cores()
    assert len(notices) == 1


@pytest.mark.parametrize("freedom", [[False], [True, False]])
def test_a_busy_machine_is_not_taken_for_a_slow_one(uncalibrated, monkeypatch, freedom):
    answers = iter(freedom * 2)
    monkeypatch.setattr("asc.host.load.are_free", lambda _: next(answers))
    done = subprocess.CompletedProcess([], 0, b'{"first_hit_seconds": 9}', b"")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: done)
    notices = []
    assert present_costs(notices.append) == present_costs(notices.append) == Costs()
    assert "too busy" in notices[-1]


def test_a_calibration_that_fails_leaves_the_defaults_and_says_so(uncalibrated, monkeypatch):
    monkeypatch.setattr(
        subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 1, b"", b"a\nb\n")
    )
    notices = []
    assert present_costs(notices.append) == Costs()
    assert notices[-1].startswith("the calibration failed: b;")


@pytest.mark.parametrize(
    "costs", [{"speed": 1}, {"host_cores": 0}, {"host_cores": 1.5}, {"poll_seconds": "1"}]
)
def test_a_bad_calibration_is_refused_by_name(costs, calibration):
    calibration(**costs)
    with pytest.raises(ValueError, match=f"ASC_CALIBRATION names .*{next(iter(costs))}"):
        asc.run("hello.s", simulate=True, cores=2)


def test_the_hosts_of_a_large_run_share_their_links():
    def last_arrival(host_cores):
        network = Network(1023, Costs(host_cores=host_cores, memory_bandwidth=1e15), Options(bandwidth=1e9))
        return [network.broadcast(0.0, 10**6, None) for _ in range(100)][-1].start

    assert last_arrival(host_cores=1024) < 0.01 < 0.2 < last_arrival(host_cores=64)


def test_a_broadcast_and_a_cancelled_round_cost_every_worker(counted_clock):
    guest, workers = api.start(asc.assemble("_start: j _start")), 20
    pool = SimulatedPool(guest, kernel_source().wait(), workers, Costs(), Options())
    rows = unpack_words(pack_words(*range(workers)))
    round = Round._make(rows if kind is memoryview else 5 for kind in Round.__annotations__.values())
    pool.submit(round)
    assert pool.messaging_seconds > 2 * workers * Costs().message_seconds
    sent = pool.bytes_moved
    pool.cancel([(round, round.team_of(row)) for row in range(0, workers, 5)])
    assert pool.bytes_moved > sent + workers * 64


def test_start_up_never_helps_and_counts_for_less_in_a_longer_run():
    short, long = (Costs().speedup_with_startup(seconds, seconds / 800, 1023) for seconds in (60, 600))
    assert 1 < short < long < 800
