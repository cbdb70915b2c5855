"""Habits of ordinary C programs that defeat plain prediction: they are skipped, and end as they should."""

from pathlib import Path

import numpy as np
import pytest

import asc
import programs
from asc.speculation.plan import Places
from tests.endings import run_exactly
from tests.toolchain import needs_gcc

FOLDER = Path(__file__).parents[3] / "benchmarks" / "programs"
GOOD_SHARE = 0.4


@needs_gcc
@pytest.mark.parametrize(
    ("name", "size", "is_whole"),
    [
        pytest.param(programs.path("option.c"), 8000, True, id="drand48 beside a floating-point sum"),
        # It outlasts the turn that a plan in place gets first, which keeps entries away for 0.25 s.
        pytest.param("birthday.c", 150_000, True, id="more draws in each phase"),
        pytest.param("roots.c", 200_000, True, id="a value from the iteration before"),
        pytest.param("search_tree.c", 3500, False, id="costly nodes of a recursion"),
    ],
)
def test_a_good_share_is_skipped(name, size, is_whole, counted_clock):
    program = asc.load(FOLDER / name, ["-O2"])
    result = run_exactly(program, [size], simulate=True, cores=8)
    best = max(result.findings, key=lambda finding: finding.skipped)
    assert best.skipped > GOOD_SHARE * result.instructions
    assert is_whole == (not best.segments)


@needs_gcc
def test_a_sum_whose_first_terms_are_zero_is_logged_after_it_has_missed(counted_clock):
    program = asc.load(programs.path("option.c"), ["-O2"])
    # So many variables move the first trial to a few options in a row that pay nothing.
    environment = {f"V{number}": "x" * 7 for number in range(120)}
    result = run_exactly(program, [8000], simulate=True, cores=8, environment=environment)
    best = max(result.findings, key=lambda finding: finding.skipped)
    assert best.culprits and not best.segments
    assert best.skipped > GOOD_SHARE * result.instructions


def test_predictors_neither_see_nor_change_the_other_half_of_a_word():
    places, words = Places(np.int64([1]), np.uint64([0xFFFF_FFFF])), np.uint64([9, 7 << 32 | 5])
    assert places.observe(words).tolist() == [5]
    assert places.complete(np.uint64([[1 << 32 | 6]]), words).tolist() == [[7 << 32 | 6]]
