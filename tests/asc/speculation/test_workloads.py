"""The C workloads, small and on simulated cores, end in the sequential state, and most skip a good share."""

import pytest

import asc
import programs
from asc.loading.compiler import find_compiler
from isa.image import ProgramError
from tests.endings import run_exactly, skipped_share

# Each runs for a few tenths of a second.
GAINING = {
    "collatz.c": [1_500_000],
    "factor.c": [200_000_033**2],
    "threesum.c": [1400],
    "collatz_stats.c": [1_500_000],
    "primes.c": [1_500_000],
    "ising.c": [2500],
    "integrate.c": [40_000],
    "montecarlo.c": [150_000],
    "shuffled_list.c": [4000],
    "table.c": [800],
    "mm2.c": [450],
    "mandelbrot.c": [400],
    "nqueens.c": [13],
    "heat.c": [200],
    "conjugate_gradient.c": [40, 32],
    "floyd_warshall.c": [700],
    "lattice_boltzmann.c": [40],
}
OTHERS = {
    "spmv.c": [20, 10_000],
    "hashchain.c": [30_000_000],
    "wordsort.c": [30_000],
    "gauss.c": [400],
    "paths.c": [15],
}
GOOD_SHARE = 0.3  # of all instructions; in so short a run, much goes by before a loop is recognized

pytestmark = pytest.mark.usefixtures("counted_clock")


@pytest.fixture(scope="module", autouse=True)
def compiler():
    try:
        find_compiler()
    except ProgramError as absence:
        pytest.skip(str(absence))


def simulate(name, args):
    result = run_exactly(asc.load(programs.path(name)), args, simulate=True, cores=8)
    assert result.exit_code == 0
    return result


@pytest.mark.parametrize("name", GAINING)
def test_a_workload_skips_a_good_share_and_ends_in_the_sequential_state(name):
    assert skipped_share(simulate(name, GAINING[name])) > GOOD_SHARE


@pytest.mark.parametrize("name", OTHERS)
def test_any_other_workload_ends_in_the_sequential_state(name):
    simulate(name, OTHERS[name])
