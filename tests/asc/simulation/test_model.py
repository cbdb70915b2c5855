"""The model cannot flatter."""

import pytest

import asc
from asc.execution.clock import INSTRUCTION_SECONDS
from asc.execution.guest import LIMIT_STATUS
from tests.endings import run, run_exactly
from tests.toolchain import needs_gcc

# Both halves run the same inner loop. In the first, each round starts from the hash that the last one left.
HALF_SEQUENTIAL = """
        .macro  hash
        li      t0, 20000
1:      srli    t1, t2, 29
        xor     t2, t2, t1
        mul     t2, t2, s3
        addi    t0, t0, -1
        bnez    t0, 1b
        .endm

_start: li      s3, 0x9e3779b97f4a7c15
        li      t2, 1
        li      s0, 2000
chain:  hash
        addi    s0, s0, -1
        bnez    s0, chain
        li      s0, 2000
apart:  mv      t2, s0
        hash
        beqz    t2, done
        addi    s0, s0, -1
        bnez    s0, apart
done:   li      a0, 0
        li      a7, 93
        ecall
"""

pytestmark = pytest.mark.usefixtures("counted_clock")


@pytest.mark.parametrize("cores", [2, 64, 1024])
@pytest.mark.parametrize(("program", "args"), [("collatz.s", [300_000]), ("ising.s", [3000, 12])])
def test_a_simulated_run_ends_in_the_sequential_state(program, args, cores):
    result = run_exactly(program, args, simulate=True, cores=cores)
    assert result.hits_by_worker[0] > 0
    assert result.simulation.modelled_speedup < cores


def test_a_large_guest_is_not_sent_to_the_workers_of_its_own_host(calibration, entries_only, monkeypatch):
    monkeypatch.setattr("asc.speculation.supply.LOCAL_COPIES_BYTES", 0)
    monkeypatch.setattr("asc.speculation.supply.LEAST_VIEWED_BYTES", 0)
    views = run_exactly("ising.s", [3000, 16], simulate=True, cores=4)
    calibration(host_cores=2)
    copies = run("ising.s", [3000, 16], simulate=True, cores=4)
    assert all(views.hits_by_worker) and all(copies.hits_by_worker)
    assert 2 * views.bytes_moved < copies.bytes_moved


def test_workers_that_beat_the_plain_vm_do_not_lift_it_past_the_core_count(monkeypatch):
    monkeypatch.setattr("asc.speculation.walker.TRACKED_INSTRUCTION_SECONDS", INSTRUCTION_SECONDS / 4)
    assert 1.3 < run("collatz.s", [600_000], simulate=True, cores=2).simulation.modelled_speedup < 2


def test_a_sample_of_the_skipped_stretches_stands_for_all(monkeypatch):
    monkeypatch.setattr("asc.simulation.baseline.CHECKED_INSTRUCTIONS", 1)
    result = run("collatz.s", [400_000], simulate=True, cores=4)
    expected = result.instructions * INSTRUCTION_SECONDS
    assert result.simulation.sequential_seconds == pytest.approx(expected, rel=0.05)


@needs_gcc
def test_a_sweep_in_place_pays_for_its_bytes(calibration):
    def speedup(**costs):
        calibration(**costs)
        return run("heat.c", [150], simulate=True, cores=4).simulation.modelled_speedup

    slow = speedup(moved_byte_seconds=1e-6), speedup(cache_bytes=0, memory_bandwidth=1e8)
    assert max(slow) < 0.8 * speedup()


def test_an_unpredictable_program_gains_nothing():
    result = run("hashchain.s", [20_000_000], simulate=True, cores=64)
    assert result.skipped == 0
    assert all(speedup <= 1.01 for name, speedup in result.stats().items() if "speedup" in name)


@pytest.mark.parametrize("cores", [8, 1024, 16_384])
def test_a_half_sequential_program_stays_under_two(cores):
    result = run(asc.assemble(HALF_SEQUENTIAL), simulate=True, cores=cores)
    assert any(result.hits_by_worker)
    assert result.simulation.cycle_speedup < 2
    assert result.simulation.modelled_speedup < 2


@pytest.mark.parametrize("slow", [{"latency": 0.05}, {"bandwidth": 1e4}])
def test_a_slower_network_gives_less(slow, entries_only):
    def speedup(**link):
        return run("collatz.s", [400_000], simulate=True, cores=16, **link).simulation.modelled_speedup

    assert speedup(**slow) < 0.7 * speedup()


@pytest.mark.parametrize("options", [{"sequential": True}, {"simulate": True, "cores": 4}])
def test_an_instruction_limit_ends_a_run_soon_after(options):
    result = run("collatz.s", instruction_limit=10**8, **options)
    assert result.exit_code == LIMIT_STATUS
    assert 10**8 <= result.instructions < 10**9
