"""Jumps through tables, and branches that become conditional moves."""

import random

import pytest

from asc.vm import layout
from asc.vm.regions.planner import DISPATCH_LIMIT, HOT_EXECUTIONS
from asc.vm.translator import branches
from tests.asc.vm.rig import REFERENCE, TRANSLATED_WAYS, Rig, assert_keeps_in_step

CASES = [f"case{n}" for n in range(8)]
pytestmark = [
    pytest.mark.usefixtures("empty_cache"),
    pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str),
]


def translated_with_odds(source, way, usual):
    """The branches with the `usual` labels are taken five times in six, and all others half of the time."""
    rig = Rig.of(source, way, up_front=False)
    for word in rig.heat(rig.code):
        rig.words[word] += HOT_EXECUTIONS // 2 << layout.TAKEN_SHIFT
    for label in usual:
        rig.words[Rig._counter(rig.symbols[label])] += HOT_EXECUTIONS // 3 << layout.TAKEN_SHIFT
    rig.machine.library.translate_hot_code([rig.machine.library])
    return rig


@pytest.mark.parametrize(("padding", "regions"), [(0, len(CASES) + 1), (DISPATCH_LIMIT, 1)])
def test_each_case_of_a_jump_table_has_its_own_copy_of_a_short_dispatch(padding, regions, way):
    cases = "\n".join(f"{case}: addi a0, a0, {n}; slli a0, a0, 1; j next" for n, case in enumerate(CASES))
    source = f"""
    _start: li a2, 100
    next:   addi a2, a2, -1;  beqz a2, done;  {"xori a0, a0, 9;" * padding}
            andi t0, a2, 7;  slli t0, t0, 3;  la t1, table;  add t0, t0, t1;  ld t0, 0(t0);  jr t0
    done:   ecall
    {cases}
    .data;  .balign 8;  table: .dword {", ".join(CASES)}"""
    rig = Rig.of(source, way)
    assert_keeps_in_step(rig, Rig.of(source, REFERENCE), random.Random(0))
    assert sum(rig.symbols["next"] in region.steps for region in rig.machine.library.regions) == regions
    assert not any(rig.times_interpreted(rig.symbols[case]) for case in CASES)


def test_arms_that_each_have_the_loops_test_are_both_run(way, monkeypatch):
    source = """
    _start: li s0, 30
    outer:  addi a0, s0, 2;  mv a1, sp
    lap:    sd a0, -8(a1);  addi a1, a1, -8;  andi t0, a0, 1;  bnez t0, odd
            srli a0, a0, 1;  addi a3, a3, 1;  addi t1, a0, -1
    first:  bnez t1, lap
            addi a4, a4, 1;  j next
    odd:    sh1add a0, a0, a0;  addi a0, a0, 1;  sltiu t2, a0, 500
    second: bnez t2, lap
            addi a5, a5, 1
    next:   addi s0, s0, -1;  bnez s0, outer;  ecall"""
    choices, choose = [], branches._choose
    monkeypatch.setattr(branches, "_choose", lambda *given: choices.append(given[1]) or choose(*given))
    rig = translated_with_odds(source, way, usual=("first", "second"))
    assert_keeps_in_step(rig, Rig.of(source, REFERENCE), random.Random(0))
    assert choices and all(choice.may_leave for choice in choices)
    assert rig.x[14] and rig.x[15]


ARMS_WITH_BRANCHES = {
    "an arm that ends in a choice of its own": """
        lap:      andi t0, s0, 1;  andi t1, s0, 6;  bnez t0, odd
                  addi a1, a1, 1
        usually:  bnez t1, next
                  addi a2, a2, 1;  j next
        odd:      addi a3, a3, 1
        usually2: bnez t1, next
                  addi a4, a4, 1""",
    "a counted loop that one arm leaves": """
        lap:      andi t0, s0, 3;  li t2, 0
        inner:    addi t2, t2, 1;  bltu t0, t2, out
                  andi t1, s0, 6
        usually:  bnez t1, next
                  sd t2, -8(sp);  j inner
        out:      andi t1, s0, 12
        usually2: bnez t1, next
                  sd t2, -16(sp)""",
}


@pytest.mark.parametrize("name", ARMS_WITH_BRANCHES)
def test_arms_that_other_code_needs_keep_in_step(name, way):
    source = f"_start: li s0, 100\n{ARMS_WITH_BRANCHES[name]}\nnext: addi s0, s0, -1;  bnez s0, lap;  ecall"
    rig = translated_with_odds(source, way, usual=("usually", "usually2"))
    assert_keeps_in_step(rig, Rig.of(source, REFERENCE), random.Random(0))
