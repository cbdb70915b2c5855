"""Translated calls are host calls, which the guest must not notice."""

import pytest

from asc.vm.layout import Stop
from tests.asc.vm.rig import REFERENCE, TRANSLATED_WAYS, Rig

DEPTH = 400_000
DESCEND = """
descend: addi sp, sp, -16;  sd ra, 0(sp);  sd a0, 8(sp)
        beqz a0, bottom
        addi a0, a0, -1
        jal descend
        ld t0, 8(sp);  add a1, a1, t0
return: ld ra, 0(sp);  addi sp, sp, 16
        ret
"""
# Each with what it leaves in a1.
PROGRAMS = {
    "deep recursion": (
        f"_start: li a0, {DEPTH}; jal descend; ecall; {DESCEND} bottom: j return",
        DEPTH * (DEPTH + 1) // 2,
    ),
    "longjmp": (
        f"""_start: li s0, 300;  mv s1, sp
        again:  mv a0, s0;  jal descend;  ebreak
        caught: addi a1, a1, 1;  addi s0, s0, -1;  bnez s0, again;  ecall
        {DESCEND}
        bottom: mv sp, s1;  la ra, caught;  ret""",
        300,
    ),
    "return to an outer frame of the same call": (
        f"""_start: li a0, 100;  jal descend;  ecall
        {DESCEND}
        bottom: addi sp, sp, 16 * 90;  j return""",
        sum(range(91, 101)),
    ),
    "calls that never return": (
        f"_start: li a0, {DEPTH}; 1: jal 2f; ebreak; 2: addi a1, a1, 2; addi a0, a0, -1; bnez a0, 1b; ecall",
        2 * DEPTH,
    ),
    "returns without calls": (
        "_start: li a0, 1000; 1: la ra, 2f; ret; 2: addi a1, a1, 1; addi a0, a0, -1; bnez a0, 1b; ecall",
        1000,
    ),
    "coroutines": (
        """_start: li a0, 1000;  la ra, other
        1:      jalr ra, ra;  addi a0, a0, -1;  bnez a0, 1b;  ecall
        other:  addi a1, a1, 5;  jalr ra, ra;  j other""",
        5000,
    ),
    "a return to an odd address": (
        """_start: li a0, 1000
        1:      jal odd;  addi a0, a0, -1;  bnez a0, 1b;  ecall
        odd:    addi a1, a1, 1;  addi ra, ra, 1;  ret""",
        1000,
    ),
    "a return past the next instruction": (
        """_start: li a0, 1000
        1:      jal skip;  ebreak;  addi a0, a0, -1;  bnez a0, 1b;  ecall
        skip:   addi a1, a1, 1;  jr 4(ra)""",
        1000,
    ),
}


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_calls_and_returns_go_where_the_guest_says(name, way):
    source, result = PROGRAMS[name]
    rig, reference = Rig.of(source, way), Rig.of(source, REFERENCE)
    assert rig.run() is reference.run() is Stop.SYSTEM_CALL
    assert rig.x[11] == result
    assert rig.snapshot() == reference.snapshot()


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
def test_endless_recursion_overflows_only_the_guests_stack(way):
    source = f"_start: li a0, -1; jal descend; {DESCEND} bottom: ebreak"
    rig, reference = Rig.of(source, way), Rig.of(source, REFERENCE)
    assert rig.run() is reference.run() is Stop.BAD_STORE
    assert rig.snapshot() == reference.snapshot()
