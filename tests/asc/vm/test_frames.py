"""One check covers a frame in many blocks, and registers bypass the arena, without the guest noticing."""

import pytest

from asc.vm.layout import FP, PAGE, SP, Stop
from tests.asc.vm.rig import READ_WRITE, REFERENCE, TRANSLATED_WAYS, Rig

LOW, HIGH = 0x50_0000, 0x50_0000 + 2 * PAGE  # writable, between holes
A2 = 12

# Each runs a2 times, with sp and s0 near the edge of a mapping.
BODIES = {
    "a far slot on a rare path": "sd a2, 0(sp); andi t0, a2, 7; bnez t0, 1f; sd a2, 72(sp); 1: ld a3, 8(sp)",
    "no check on one way in": "andi t0, a2, 4; bnez t0, 1f; sd a2, 0(sp); 1: sd a2, -24(sp)",
    "a drifting stack": "sd a2, 0(sp); addi sp, sp, -8; bltz a2, 1f; 1: sd a2, 0(sp)",
    "a stack that is replaced": "sd a2, 0(sp); add sp, sp, a2; bltz a2, 1f; 1: sd a2, 8(sp)",
    "a callee that moves the stack": "sd a2, 0(sp); jal pop; sd a2, 8(sp)",
    "a frame pointer": "sw a2, -20(s0); andi t0, a2, 1; bnez t0, 1f; lw a3, -60(s0); 1: sd a3, -8(s0)",
    "a callee that moves the frame": "sw a2, -20(s0); jal pop; sw a2, -24(s0)",
    "a frame made from the stack": "sd a2, 0(sp); addi s0, sp, -16; bltz a2, 1f; 1: sd a2, -40(s0)",
    "after other work": "addi a4, a4, 1; ld t0, 0(sp); andi t0, t0, 56; add t0, t0, sp; ld a3, 8(t0)",
    "after a NaN": "fdiv.d fa0, fa1, fa1; ld t0, 0(sp); andi t0, t0, 8; add t0, t0, sp; ld a3, 8(t0)",
}


def rig_for(body, way):
    source = f"""
    _start: {body};  add a0, a0, a2;  addi a2, a2, -1;  bnez a2, _start;  ecall
    pop:    addi sp, sp, 16;  addi s0, s0, -16;  xori a0, a0, 5;  ret"""
    rig = Rig.of(source, way)
    rig.place(LOW, bytes(range(251)) * ((HIGH - LOW) // 251), READ_WRITE)
    return rig


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
@pytest.mark.parametrize("name", BODIES)
def test_a_frame_at_the_edge_faults_where_the_interpreter_does(name, way):
    rigs, stops = (rig_for(BODIES[name], way), rig_for(BODIES[name], REFERENCE)), set()
    for base in (LOW + PAGE, *range(LOW - 8, LOW + 128, 8), *range(HIGH - 128, HIGH + 32, 8)):
        for count in (3, 20):
            for rig in rigs:
                rig.state.pc, rig.x[SP], rig.x[FP], rig.x[A2] = rig.symbols["_start"], base, base, count
            stops.add(stop := rigs[1].run())
            assert rigs[0].run() is stop
            assert rigs[0].snapshot() == rigs[1].snapshot()
    assert Stop.SYSTEM_CALL in stops and len(stops) > 1


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
def test_a_region_that_is_entered_in_the_middle_checks_the_frame(way):
    rig = Rig.of("_start: sd a0, -8(sp); loop: sd a2, -16(sp); addi a2, a2, -1; bnez a2, loop; ecall", way)
    rig.x[A2] = 5
    assert rig.run() is Stop.SYSTEM_CALL
    rig.state.pc, rig.x[SP], rig.x[A2] = rig.symbols["loop"], LOW, 5
    assert (rig.run(), rig.machine.fault_address) == (Stop.BAD_STORE, LOW - 16)
