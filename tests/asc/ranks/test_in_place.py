"""Real ranks write in place. Whenever one dies or stops, the state is still the sequential one."""

import contextlib
import gc
import json
import os
import random
import threading
import time
from pathlib import Path
from signal import SIGKILL, SIGSTOP

import pytest

from asc.inplace import crew
from asc.inplace.context import Context
from asc.kernels.inplace import formats as p
from tests import endings
from tests.asc.commands.support import MPIEXEC, ending, needs_two_cores, with_stats
from tests.asc.inplace.conftest import SWEEPS
from tests.endings import run_exactly

STEPS = 1500
GRID_ROW_BYTES = 2048

pytestmark = [pytest.mark.usefixtures("counted_clock"), needs_two_cores]


def shared_memory():
    gc.collect()
    with open("/proc/self/maps") as maps:
        mapped = [line for line in maps if "memfd:asc-" in line]
    links = []
    for descriptor in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(descriptor))
    return mapped + [link for link in links if "memfd:asc-" in link]


@pytest.fixture(autouse=True)
def no_shared_memory_is_left(request, run):
    before = shared_memory()
    yield
    assert not run.ranks()
    assert len(shared_memory()) <= len(before)


@pytest.fixture
def trap(sweeps, monkeypatch, injected_failure):
    """Arranges for the worker to meet a fate after it has logged a page, at its first store there."""

    def set_trap(fate, row):
        monkeypatch.setenv("TRAP_PAGE", str(sweeps.symbols["grid"] + row // 2 * 2 * GRID_ROW_BYTES))
        monkeypatch.syspath_prepend(Path(__file__).with_name("site"))  # ranks get the path of this process
        monkeypatch.setenv("TRAP_FATE", fate)
        monkeypatch.setattr(crew, "STALL_SECONDS", 0.05)

    return set_trap


@pytest.mark.parametrize("answer_delay", ["", "0.5"])
def test_ranks_of_a_launcher_share_the_main_vms_memory(sweeps, monkeypatch, answer_delay):
    monkeypatch.setenv("ANSWER_DELAY", answer_delay)
    words = SWEEPS, "--no-memo", "--repeatable", "--", "jacobi", 300
    done, stats = with_stats(*words, launcher=[MPIEXEC, "-n", "3"])
    assert ending(done, stats) == ending(*with_stats("--sequential", *words))
    assert all(stats["hits_by_worker"]), json.dumps(stats)


@pytest.mark.parametrize("name", ["scratch_rows", "stray_store", "system_call"])
def test_a_real_worker_runs_beside_the_main_vm(sweeps, name):
    assert run_exactly(sweeps, [name, STEPS], cores=2).hits_by_worker[0] > 0


@pytest.mark.parametrize(("fate", "seed"), [("die", 0), ("die", 1), ("hang", 2)])
def test_a_worker_is_lost_between_a_log_entry_and_its_store(sweeps, trap, fate, seed):
    trap(fate, random.Random(seed).randrange(130, 180))
    result = run_exactly(sweeps, ["drift", STEPS], cores=2)
    assert any("lost in a job" in warning for warning in result.warnings)


def test_without_the_roll_back_the_state_is_wrong(sweeps, trap, monkeypatch):
    def forget_log(self, rescue=crew.RankCrew.rescue):
        rescue(self)
        self.context.mailbox.jobs[0][p.JOB_LOG_BYTES] = 0

    trap("die", 170)
    monkeypatch.setattr(crew.RankCrew, "rescue", forget_log)
    sequential, spoilt = (endings.run(sweeps, ["drift", STEPS], cores=cores) for cores in (1, 2))
    assert spoilt.state_digest != sequential.state_digest


@pytest.mark.parametrize(("number", "seed"), [(SIGKILL, 0), (SIGKILL, 1), (SIGSTOP, 2), (SIGSTOP, 3)])
def test_a_worker_is_signalled_at_a_seeded_moment(sweeps, monkeypatch, injected_failure, number, seed):
    rng, signalled = random.Random(seed), []
    hits, delay = rng.randrange(1, 100), rng.uniform(0, 0.0005)

    def strike(job):
        time.sleep(delay)
        os.kill(job[p.JOB_PROCESS], number)

    def on_pause(guest, _):
        if jobs and jobs[0][p.JOB_HITS] >= hits and not signalled:
            monkeypatch.setattr(crew, "COUNTED_WAIT_SECONDS", 1.0)  # not while the worker starts
            signalled.append(threading.Thread(target=strike, args=[jobs[0]]))
            signalled[0].start()

    def attach(self, mailbox, original=Context.attach):
        original(self, mailbox)
        jobs.extend(mailbox.jobs)

    jobs = []
    monkeypatch.setattr(Context, "attach", attach)
    run_exactly(sweeps, ["drift", STEPS], cores=2, on_pause=on_pause)
    signalled.pop().join()
    jobs.clear()
