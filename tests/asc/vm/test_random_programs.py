"""Translated code ends in the interpreter's state, on generated programs."""

import random

import pytest

from tests.asc.vm.random_programs import Generator
from tests.asc.vm.rig import REFERENCE, TRANSLATED_WAYS, Rig, assert_keeps_in_step

PROGRAMS = 30


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_translated_code_keeps_in_step_with_the_interpreter(seed):
    source, rng = Generator(seed).program(), random.Random(seed)
    rig, reference = Rig.of(source, TRANSLATED_WAYS[seed % 2], up_front=False), Rig.of(source, REFERENCE)
    rig.translate(rig.code, rng=rng)
    assert_keeps_in_step(rig, reference, rng)
