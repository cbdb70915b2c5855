"""Outer loops are skipped, and end in the sequential state whatever they hide."""

from pathlib import Path

import pytest

import asc
from tests.endings import run_exactly, skipped_share
from tests.toolchain import needs_gxx

pytestmark = [needs_gxx, pytest.mark.usefixtures("counted_clock", "entries_only")]


JOBS = {
    "leak": 40,
    "throw": 40,
    "scratch": 120,
    "sums": 200,
    "generator": 300,
    "twister": 16000,
    "pixels": 1000,
}


@pytest.mark.parametrize(("kind", "jobs"), JOBS.items())
def test_a_late_dependence_costs_only_a_miss(kind, jobs):
    program = asc.load(Path(__file__).with_name("outer_loops.cpp"))
    result = run_exactly(program, [kind, jobs, 1], simulate=True, cores=4)
    assert result.exit_code == 0
    assert skipped_share(result) > 0.15  # in so short a run, much goes by during the trials
