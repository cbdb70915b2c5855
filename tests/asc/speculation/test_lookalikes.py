"""Programs whose iterations only look independent end in the sequential state, although speculations hit."""

from pathlib import Path

import pytest

from tests.asc.commands.support import needs_two_cores
from tests.endings import run_exactly

PROGRAMS = sorted((Path(__file__).parent / "lookalikes").glob("*.s"))
ITERATIONS = 20_000  # about 0.2 s
SEGMENTATION_FAULT = 139

pytestmark = pytest.mark.usefixtures("counted_clock")


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"simulate": True, "cores": 16}, id="simulated"),
        pytest.param({"cores": 2, "verify": True}, id="real", marks=needs_two_cores),
    ],
)
def test_a_run_ends_in_the_sequential_state(program, options):
    result = run_exactly(program, [ITERATIONS], **options)
    # A program exits with 1 if the dependence that it hides never came into play.
    assert result.exit_code == (SEGMENTATION_FAULT if program.stem == "fault" else 0)
    assert any(result.hits_by_worker) is (program.stem != "rewritten_code")  # no guard covers writable code
