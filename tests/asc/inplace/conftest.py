from pathlib import Path

import pytest

import asc
from asc.loading.compiler import find_compiler
from isa.image import ProgramError

SWEEPS = Path(__file__).with_name("sweeps.c")


@pytest.fixture(scope="session")
def sweeps():
    try:
        find_compiler()
    except ProgramError as absence:
        pytest.skip(str(absence))
    return asc.load(SWEEPS)
