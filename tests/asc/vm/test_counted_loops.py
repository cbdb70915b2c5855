"""A fast loop works out its laps in advance, whatever the branch that ends it compares."""

from itertools import product

import pytest

from asc.vm.layout import WORD_MASK
from tests.asc.vm.rig import REFERENCE, TRANSLATED_WAYS, Rig

A0, A1, A2 = 10, 11, 12
STEPS = ["addi a0, a0, 3", "addi a0, a0, -1", "addiw a0, a0, 2", "addiw a0, a0, -5", "add a0, a0, a2"]
CENTRES = [0, 1 << 31, -(1 << 31), 1 << 32, 1 << 63]


@pytest.mark.parametrize("name", ["beq", "bne", "blt", "bge", "bltu", "bgeu"])
def test_a_loop_ends_where_the_interpreter_ends_it(name):
    endings = [f"{name} a0, a1, 1b", f"{name} a1, a0, 1b", f"{name} a0, a1, 2f; j 1b"]
    loops = [f"1: {step}; {ending}; 2: ecall" for step, ending in product(STEPS, endings)]
    source = "_start:\n" + "\n".join(f"loop{number}: {loop}" for number, loop in enumerate(loops))
    rig, reference = Rig.of(source, TRANSLATED_WAYS[0]), Rig.of(source, REFERENCE)
    for number, centre, first, bound in product(range(len(loops)), CENTRES, (-30, 0, 29), (-31, -1, 0, 30)):
        for each in (rig, reference):
            each.state.pc, each.x[A2] = each.symbols[f"loop{number}"], (bound % 7 - 3) & WORD_MASK
            each.x[A0], each.x[A1] = (centre + first) & WORD_MASK, (centre + bound) & WORD_MASK
        rig.run(400)
        reference.run(rig.state.instructions - reference.state.instructions)
        assert list(rig.state.words) == list(reference.state.words), loops[number]
        assert rig.state.instructions == reference.state.instructions


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
def test_a_link_register_can_be_computed_with(way):
    source = """_start: li a0, 40;  addi a1, sp, -400
    loop:   jal t0, 1f
    1:      addi t0, t0, 1001;  addi t0, t0, 500;  ld t1, (a1);  add t1, t1, t0;  sd t1, (a1)
            addi a1, a1, 8;  addi a0, a0, -1;  bnez a0, loop;  ecall"""
    rig, reference = Rig.of(source, way), Rig.of(source, REFERENCE)
    assert rig.run() is reference.run()
    assert rig.snapshot() == reference.snapshot()
