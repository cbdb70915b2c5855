"""A store to code takes effect at once, however the old code was being run."""

import pytest

from asc.vm.layout import PAGE, Form, Stop
from asc.vm.memory import Protection
from tests.asc.vm.rig import READ_EXECUTE, READ_WRITE, TRANSLATED_WAYS, WAYS, Rig, machine_code

ANYTHING = READ_WRITE | Protection.EXECUTE
PLAIN_WAYS = [way for way in WAYS if way.form is Form.PLAIN]
ADDING = "_start: li a0, 0; li a1, 50; loop: addi a0, a0, {}; addi a1, a1, -1; bnez a1, loop; ecall"
# Each round raises the immediate of the addition that follows.
PATCHING = """
_start: la s0, patched;  li s1, 5;  li s2, 1 << 20
round:  lw t0, 0(s0);  add t0, t0, s2;  sw t0, 0(s0)
        {fence}
        li a1, 100
patched: addi a0, a0, 0
        addi a1, a1, -1;  bnez a1, patched
        ebreak
        addi s1, s1, -1;  bnez s1, round
        ecall
"""


def total(rig):
    rig.state.pc = rig.symbols["_start"]
    assert rig.run() is Stop.SYSTEM_CALL
    return rig.x[10]


@pytest.mark.parametrize("way", PLAIN_WAYS, ids=str)
@pytest.mark.parametrize("fence", ["fence.i", "nop"])
def test_a_program_that_rewrites_itself(fence, way):
    rig = Rig.of(PATCHING.format(fence=fence), way, ANYTHING)
    while rig.run() is Stop.BREAKPOINT:
        rig.state.pc += 4
        rig.translate(rig.code)
    assert (rig.x[10], rig.state.instructions) == (100 * 15, 4 + 5 * 307)


def test_the_tracked_form_stops_before_a_store_to_code():
    rig = Rig.of(PATCHING.format(fence="nop"), TRANSLATED_WAYS[1], ANYTHING)
    assert (rig.run(), rig.machine.fault_address) == (Stop.BAD_STORE, rig.symbols["patched"])


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_write_by_the_kernel_to_code(way):
    rig = Rig.of(ADDING.format(1), way, ANYTHING)
    assert total(rig) == 50
    rig.memory.write(rig.code.start, machine_code(ADDING.format(2)))
    assert total(rig) == 100


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_code_that_is_made_writable_rewritten_and_made_executable(way):
    rig = Rig.of(ADDING.format(1), way)
    for addend in (2, 3, 1):
        total(rig)
        rig.memory.protect(rig.code.start, PAGE, READ_WRITE)
        rig.state.pc = rig.symbols["loop"]
        assert rig.run() is Stop.BAD_FETCH
        rig.memory.write(rig.code.start, machine_code(ADDING.format(addend)))
        rig.memory.protect(rig.code.start, PAGE, READ_EXECUTE)
        assert total(rig) == 50 * addend
        rig.translate(rig.code)
        assert total(rig) == 50 * addend


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_code_is_not_writable_by_default(way):
    rig = Rig.of("_start: auipc t0, 0; sw zero, 0(t0); ecall", way)
    assert (rig.run(), rig.state.instructions) == (Stop.BAD_STORE, 1)


@pytest.mark.parametrize("way", PLAIN_WAYS, ids=str)
def test_data_beside_code_is_ordinary(way):
    source = """_start: la t0, cell;  li a1, 50
    1: lw a0, 0(t0);  addi a0, a0, 2;  sw a0, 0(t0);  addi a1, a1, -1;  bnez a1, 1b;  ecall
    cell: .word 0"""
    assert total(Rig.of(source, way, ANYTHING)) == 100
