"""Instruction counts are exact, and the machine can stop anywhere."""

import pytest

from asc.vm import layout
from asc.vm.layout import Stop
from asc.vm.machine import OVERSHOOT_INSTRUCTIONS
from tests.asc.vm.rig import REFERENCE, TRANSLATED_WAYS, WAYS, Rig

NESTED = """
_start: li s0, 300
outer:  li s1, 25
inner:  andi t0, s1, 1
        beqz t0, even
        addi a0, a0, 3
even:   addi s1, s1, -1
        bnez s1, inner
        jal leaf
        addi s0, s0, -1
        bnez s0, outer
        ecall
leaf:   xor a1, a1, a0
        ret
"""
NESTED_COUNT = 1 + 300 * (1 + 25 * 4 + 13 + 5)


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_whole_run_is_counted(way):
    rig = Rig.of(NESTED, way)
    assert rig.run() is Stop.SYSTEM_CALL
    assert (rig.state.instructions, rig.x[10]) == (NESTED_COUNT, 300 * 13 * 3)
    assert (rig.times_interpreted(rig.symbols["inner"]) == 0) == way.translated


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
def test_run_exactly_stops_where_the_interpreter_does(way):
    rig, reference = Rig.of(NESTED, way), Rig.of(NESTED, REFERENCE)
    for count in (0, 1, 2, 7, OVERSHOOT_INSTRUCTIONS, OVERSHOOT_INSTRUCTIONS + 1, 3001, 5000, 20011):
        assert rig.machine.run_exactly(count) is reference.run(count) is Stop.FUEL
        assert rig.snapshot() == reference.snapshot()
    assert rig.machine.run_exactly(NESTED_COUNT) is Stop.SYSTEM_CALL
    assert rig.state.instructions == NESTED_COUNT


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
@pytest.mark.parametrize(
    "source",
    ["1: j 1b", "1: addi a0, a0, 1; j 1b", "1: jal 1b", "la t0, 1f; 1: jr t0", "la ra, 1f; 1: ret", NESTED],
    ids=["jump", "loop", "call", "indirect", "return", "nested"],
)
def test_a_budget_is_overshot_only_a_little(source, way):
    rig = Rig.of(source, way)
    for budget in (1, 2, 100, 20_000):
        start = rig.state.instructions
        assert rig.run(budget) is Stop.FUEL
        assert budget <= rig.state.instructions - start <= budget + OVERSHOOT_INSTRUCTIONS


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
@pytest.mark.parametrize("label", ["outer", "inner", "even", "leaf"])
def test_a_countdown_stops_before_its_last_crossing(label, way):
    rigs = Rig.of(NESTED, way), Rig.of(NESTED, REFERENCE)
    for crossings in (1, 2, 3, 24, 25, 26, 101):
        for rig in rigs:
            pc = rig.symbols[label]
            rig.machine.count_crossings({pc})
            rig.words[layout.slot_offset(pc) // 8 + layout.SLOT_COUNTDOWN] = crossings
            assert (rig.run(), rig.state.pc) == (Stop.WATCH, pc)
        assert rigs[0].snapshot() == rigs[1].snapshot()


def test_hot_code_is_translated_unasked():
    rig = Rig.of(
        "li a0, 9000000; loop: addi a0, a0, -1; bnez a0, loop; ecall", TRANSLATED_WAYS[0], up_front=False
    )
    assert rig.run() is Stop.SYSTEM_CALL
    assert rig.state.instructions == 2 + 2 * 9_000_000
    assert any(rig.symbols["loop"] in region.steps for region in rig.machine.library.regions)
