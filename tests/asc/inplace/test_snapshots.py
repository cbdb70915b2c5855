"""A snapshot spares the workers their logs, and a rewind leads back to the sequential run."""

import pytest

from asc.inplace import recognizer
from asc.inplace.fork_join import ForkJoin
from asc.inplace.ledger import SweepLedger, Verdict
from asc.inplace.snapshots import SnapshotAccount
from asc.kernels.inplace import formats as p
from tests.endings import run_exactly

STEPS = 800

pytestmark = pytest.mark.usefixtures("counted_clock")


@pytest.fixture
def slices(monkeypatch):
    """For each slice, the bytes that were not logged, and whether it was rewound."""
    listed = []

    def settle(self, now, original=SnapshotAccount.settle):
        listed.append((self._context.words[p.SPARED_BYTES], original(self, now)))
        return listed[-1][1]

    monkeypatch.setattr(ForkJoin, "covers_the_run", True)
    monkeypatch.setattr(recognizer, "LONG_RUN_SECONDS", 0)  # a trial of the time steps would stop snapshots
    monkeypatch.setattr(SnapshotAccount, "settle", settle)
    return listed


def test_a_steady_sweep_runs_without_logs(sweeps, slices):
    run_exactly(sweeps, ["drift", STEPS], simulate=True, cores=2)
    assert sum(spared for spared, _ in slices) > STEPS * 192 * 2048 / 8
    assert not any(was_rewound for _, was_rewound in slices)


@pytest.mark.parametrize("name", ["system_call", "stray_store", "carried_scratch"])
def test_a_job_without_a_log_is_undone_by_a_rewind(sweeps, slices, name, monkeypatch):
    def tune(self, accounts, original=SweepLedger._tune):
        original(self, accounts)
        self._plan.words[p.PLAN_USES_SNAPSHOT] = 1  # even once its rounds fail

    monkeypatch.setattr(SweepLedger, "_tune", tune)
    monkeypatch.setattr(SweepLedger, "_vary", lambda _: Verdict.KEEP)
    result = run_exactly(sweeps, [name, STEPS], simulate=True, cores=3)
    assert any(was_rewound for _, was_rewound in slices)
    assert sum(finding.skipped for finding in result.findings) == result.speculated


def test_a_snapshot_that_outgrows_its_room_gives_way_to_logs(sweeps, slices):
    run_exactly(sweeps, ["flood", STEPS], simulate=True, cores=2)
    assert any(spared for spared, _ in slices)
