"""Programs whose iterations only look independent end in the sequential state, although speculations hit."""

from pathlib import Path

import pytest

from asc.options import usable_cores
from tests.endings import run_exactly

PROGRAMS = sorted((Path(__file__).parent / "lookalikes").glob("*.s"))
SIMULATED_ITERATIONS = 20_000  # about 0.2 s
REAL_ITERATIONS = 110_000  # about 1.2 s, since workers take half a second to join
GROWTH = (1, 2, 4)  # on a fast or busy machine a run can be over before any speculation is ready
SEGMENTATION_FAULT = 139

each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)

pytestmark = pytest.mark.usefixtures("loaded_kernels")


def check(program, iterations, **options):
    for growth in GROWTH:
        result = run_exactly(program, [iterations * growth], **options)
        # A program exits with 1 if the dependence that it hides never came into play.
        assert result.exit_code == (SEGMENTATION_FAULT if program.stem == "fault" else 0)
        if result.hits or program.stem == "rewritten_code":
            break
    assert (result.hits > 0) is (program.stem != "rewritten_code")  # no guard covers writable code


@each_program
def test_a_simulated_run_ends_in_the_sequential_state(program):
    check(program, SIMULATED_ITERATIONS, simulate=True, cores=16)


@each_program
@pytest.mark.alone
@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_a_real_run_ends_in_the_sequential_state(program):
    check(program, REAL_ITERATIONS, cores=2, verify=True)
