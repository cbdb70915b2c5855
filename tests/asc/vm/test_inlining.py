"""A loop's calls of a short function become copies of it, which the guest must not notice."""

import random

import pytest

from asc.vm import layout
from asc.vm.layout import PAGE, Stop
from asc.vm.regions.leaves import LEAF_LIMIT
from tests.asc.vm.rig import (
    READ_EXECUTE,
    READ_WRITE,
    TRANSLATED_WAYS,
    Rig,
    assert_keeps_in_step,
    machine_code,
)

pytestmark = pytest.mark.usefixtures("empty_cache")
FAR = 0x20_0000

# No branch counts as taken when these are translated, so each leads out of the copy.
LEAVES = {
    "straight": "addi a1, a1, 3; fdiv.d fa4, fa0, fa0; fadd.d fa0, fa4, fa1; ret",
    "a rare way": "andi t0, s0, 3; beqz t0, 1f; addi a1, a1, 1; ret; 1: addi a2, a2, 1; ret",
    "a rare call": "andi t0, s0, 3; beqz t0, 1f; ret; 1: mv t1, ra; jal 2f; jr t1; 2: addi a2, a2, 1; ret",
    "a frame": "addi sp, sp, -16; sd ra, 0(sp); li ra, 7; add a1, a1, ra; ld ra, 0(sp); addi sp, sp, 16; ret",
    "a stack that moves": "addi sp, sp, -16; ret",
    "a return past the next instruction": "andi t0, s0, 4; add ra, ra, t0; ret",
}


def pair(leaf, way=TRANSLATED_WAYS[0]):
    source = f"""
    .option norvc
    _start: li s0, 200
    lap:    sd s0, -8(sp);  jal leaf;  addi a3, a3, 1;  jal leaf;  addi a4, a4, 1;  sd a1, -16(sp)
            addi s0, s0, -1;  bnez s0, lap
            ecall
    leaf:   {leaf}"""
    return Rig.of(source, way), Rig.of(source, way._replace(translated=False))


def is_inlined(rig):
    return any(rig.symbols["leaf"] in region.inlined for region in rig.machine.library.regions)


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
@pytest.mark.parametrize("name", LEAVES)
def test_a_copy_keeps_in_step_with_the_interpreter(name, way):
    rig, reference = pair(LEAVES[name], way)
    assert is_inlined(rig)
    assert_keeps_in_step(rig, reference, random.Random(0))
    masks = layout.UNTOUCHED, layout.UNWRITTEN, layout.READ, layout.SAVED
    assert [rig.words[mask] for mask in masks] == [reference.words[mask] for mask in masks]


@pytest.mark.parametrize(
    ("leaf", "stop"),
    [
        (
            "addi a1, a1, 1; slti t0, s0, 9; slli t0, t0, 40; add t0, t0, sp; ld a2, -8(t0); ret",
            Stop.BAD_LOAD,
        ),
        ("slti t0, s0, 9; slli t0, t0, 40; add ra, ra, t0; ret", Stop.BAD_FETCH),
    ],
)
def test_a_fault_in_a_copy_is_the_functions_own(leaf, stop):
    rig, reference = pair(leaf)
    assert is_inlined(rig)
    assert rig.run() is reference.run() is stop
    assert rig.snapshot() == reference.snapshot()
    assert stop is Stop.BAD_LOAD or rig.machine.last_jump == reference.machine.last_jump


def test_a_function_that_is_watched_is_called_again():
    rig, reference = rigs = pair(LEAVES["straight"])
    for each in rigs:
        each.machine.count_crossings({each.symbols["leaf"]})
        each.words[layout.slot_offset(each.symbols["leaf"]) // 8 + layout.SLOT_COUNTDOWN] = 100
        assert each.run() is Stop.WATCH
    assert rig.snapshot() == reference.snapshot()
    assert not is_inlined(rig)


@pytest.mark.parametrize("leaf", ["nop;" * LEAF_LIMIT + "ret", "1: beqz a0, 2f; j 1b; 2: ret", "ecall; ret"])
def test_a_function_that_is_long_or_loops_or_traps_is_called(leaf):
    assert not is_inlined(pair(leaf)[0])


def test_a_function_whose_last_bytes_are_writable_is_called():
    leaf = FAR + PAGE - 6
    rig = Rig(TRANSLATED_WAYS[0])
    rig.place(FAR, caller := machine_code(f".option norvc; 1: jal .+{leaf - FAR}; bnez a0, 1b"), READ_EXECUTE)
    rig.memory.map(FAR + PAGE, PAGE, READ_EXECUTE | READ_WRITE)
    rig.memory.load(leaf, machine_code(".option norvc; addi a0, a0, -1; ret"))
    rig.translate(range(FAR, FAR + len(caller)))
    assert [region.inlined for region in rig.machine.library.regions] == [frozenset()]
