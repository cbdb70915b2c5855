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
    ("options", "in_place"),
    [
        pytest.param({"simulate": True, "cores": 16}, False, id="simulated entries"),
        pytest.param({"cores": 2, "verify": True}, False, id="real entries", marks=needs_two_cores),
        pytest.param({"simulate": True, "cores": 3}, True, id="in place where it can"),
    ],
)
def test_a_run_ends_in_the_sequential_state(program, options, in_place, request):
    if not in_place:
        request.getfixturevalue("entries_only")
    result = run_exactly(program, [ITERATIONS], **options)
    # A program exits with 1 if the dependence that it hides never came into play.
    assert result.exit_code == (SEGMENTATION_FAULT if program.stem == "fault" else 0)
    assert any(result.hits_by_worker) is (program.stem != "rewritten_code")  # no guard covers writable code
