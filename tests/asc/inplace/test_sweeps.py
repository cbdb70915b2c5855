"""Sweeps are shared out in place, and those that only look independent still end in the sequential state."""

import pytest

from asc.inplace.fork_join import ForkJoin
from asc.speculation.findings import Objection
from tests.endings import run_exactly, skipped_share

STEPS = 500
SEGMENTATION_FAULT = 139
INDEPENDENT = [
    *("jacobi", "update", "two_loops", "backward", "flat", "shrinking", "shared_words", "scratch_rows"),
    *("tiles", "pivot", "rare_stores", "permuted", "count", "maximum", "remapped"),
    *("stale_register", "two_stores"),
]
LOOKALIKES = [
    *("gauss_seidel", "overlap", "repeated_index", "early_exit", "shortened", "system_call", "fault"),
    *("stray_store", "carried_scratch", "maximum_with_nans", "beside_code", "endless_rows"),
    "carried_register",
]

pytestmark = pytest.mark.usefixtures("counted_clock")


@pytest.fixture(autouse=True)
def in_place_only(monkeypatch):
    """So that no hit comes of an entry."""
    monkeypatch.setattr(ForkJoin, "covers_the_run", True)


@pytest.mark.parametrize("name", INDEPENDENT)
def test_three_workers_run_most_of_a_sweep(sweeps, name):
    result = run_exactly(sweeps, [name, STEPS], simulate=True, cores=4)
    assert result.exit_code == 0
    assert skipped_share(result) > 0.4
    assert all(result.hits_by_worker)


@pytest.mark.parametrize("cores", [2, 5])
@pytest.mark.parametrize("name", LOOKALIKES)
def test_a_lookalike_ends_in_the_sequential_state(sweeps, name, cores):
    result = run_exactly(sweeps, [name, STEPS], simulate=True, cores=cores)
    assert result.exit_code == (SEGMENTATION_FAULT if name == "fault" else 0)
    assert result.hits_by_worker[0] > 0


def test_the_weatherman_loses_the_speedup_and_keeps_the_result(sweeps):
    result = run_exactly(sweeps, ["jacobi", STEPS], simulate=True, cores=4, predictors=["weatherman"])
    assert result.skipped == 0


def test_each_loop_keeps_its_plan_from_run_to_run(sweeps):
    result = run_exactly(sweeps, ["two_loops", STEPS], simulate=True, cores=2)
    shares = [finding.skipped / result.instructions for finding in result.findings if finding.recognized]
    assert len(shares) == 2 and min(shares) > 0.15
    assert result.bytes_moved == 0


def test_a_dependent_sweep_is_given_up_with_its_cause(sweeps):
    result = run_exactly(sweeps, ["gauss_seidel", 2 * STEPS], simulate=True, cores=2)
    [finding] = [finding for finding in result.findings if finding.recognized and finding.culprits]
    assert finding.objection == Objection.DEPENDENT
