"""Every access is checked, and a fault leaves the state just before its instruction."""

import pytest

from asc.vm.layout import ADDRESS_SPACE, MEMORY, PAGE, WORD_MASK, Stop
from asc.vm.memory import Protection
from tests.asc.vm.rig import READ_WRITE, REFERENCE, TRANSLATED_WAYS, WAYS, Rig

LOW, HIGH = 0x50_0000, 0x50_0000 + 2 * PAGE  # writable, between holes
CONSTANTS = 0x60_0000  # a page that is only readable
TOP = ADDRESS_SPACE - PAGE  # the last page, writable
WILD = [0, ADDRESS_SPACE, LOW + ADDRESS_SPACE, LOW + 2**63, 2**63 - 4, 2**63, -1, -4, -8, -PAGE, -MEMORY]
A0, A1, A2 = 10, 11, 12

ACCESSES = {
    "lb a3, 0(a0)": 1,
    "lhu a3, 0(a0)": 2,
    "flw fa3, 0(a0)": 4,
    "ld zero, 0(a0)": 8,
    "sb a2, 0(a0)": 1,
    "sw a2, 0(a0)": 4,
    "fsd fa3, 0(a0)": 8,
    "mv sp, a0; sd a2, 0(sp)": 8,
}
every_way = pytest.mark.parametrize("way", WAYS, ids=str)


def rig_for(body, way):
    """The body runs a2 times, and a0 moves by a1 each time unless the body moves it."""
    step = "" if "addi a0" in body else "add a0, a0, a1"
    rig = Rig.of(f"_start: {body}; {step}; addi a2, a2, -1; bnez a2, _start; ecall", way)
    rig.place(LOW, bytes(range(256)) * ((HIGH - LOW) // 256))
    rig.memory.map(CONSTANTS, PAGE, Protection.READ)
    rig.memory.map(TOP, PAGE, READ_WRITE)
    return rig


def sweep(rig, address, stride=0, count=3):
    rig.state.pc = rig.symbols["_start"]
    rig.x[A0], rig.x[A1], rig.x[A2] = address & WORD_MASK, stride & WORD_MASK, count
    return rig.run()


@every_way
@pytest.mark.parametrize("access", ACCESSES)
def test_an_access_must_lie_wholly_in_a_mapping(access, way):
    rig, size, stores = rig_for(access, way), ACCESSES[access], " a2" in access or "fsd" in access
    fault = Stop.BAD_STORE if stores else Stop.BAD_LOAD
    for address in (LOW - size, LOW - 1, HIGH - size + 1, HIGH, ADDRESS_SPACE - size + 1, *WILD):
        for allowed in (ADDRESS_SPACE - size, LOW, LOW + PAGE - 1, HIGH - size):
            assert sweep(rig, allowed) is Stop.SYSTEM_CALL
        assert sweep(rig, address) is fault
        assert (rig.machine.fault_address, rig.x[A2]) == (address & WORD_MASK, 3)
    assert sweep(rig, CONSTANTS) is (fault if stores else Stop.SYSTEM_CALL)


STREAMS = [
    "ld a3, 0(a0); add a4, a4, a3",
    "sw a2, 0(a0)",
    "addi a0, a0, 8; sd a2, -8(a0)",
    "addi a0, a0, -3; lh a3, 1(a0); add a4, a4, a3",
    "sb a2, 0(a0); ld a3, 100(a0); sd a3, -60(a0); lw a4, -60(a0)",
    "fld fa0, 0(a0); fadd.d fa1, fa1, fa0; fcvt.s.d fa2, fa1; fsd fa1, 8(a0)",
    "slli t0, a2, 2; sub t0, a0, t0; lw a3, 2047(t0); sw a3, 0(a0)",
    "andi t0, a2, 4; beqz t0, 1f; sd a2, 0(a0); 1: addi a4, a4, 1",
    "amoadd.w a3, a2, (a0)",
    "lw a3, 8(a0); andi t0, a2, 2; beqz t0, 1f; ld a4, 104(a0); 1: lb a5, -24(a0)",
    "ld a3, 0(a0); andi t0, a2, 2; beqz t0, 1f; sw a2, 4(a0); 1: add a4, a4, a3",
]
STRIDES = [0, 1, 4, 8, 24, PAGE, CONSTANTS - LOW, ADDRESS_SPACE, 2**62, 2**63 - 1, 2**63, 2**63 + 8]


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
@pytest.mark.parametrize("body", STREAMS)
def test_a_stream_faults_where_the_interpreter_does(body, way):
    rig, reference, stops = rig_for(body, way), rig_for(body, REFERENCE), set()
    for stride in {sign * stride for stride in STRIDES for sign in (1, -1)}:
        for start in (LOW, LOW + 64, LOW + PAGE + 1, HIGH - 112, HIGH - 8, TOP + 2048):
            for count in (2, 500, 20_000):
                stop = sweep(reference, start, stride, count)
                assert sweep(rig, start, stride, count) is stop
                assert rig.snapshot() == reference.snapshot()
                if stop in (Stop.BAD_LOAD, Stop.BAD_STORE):
                    assert rig.machine.fault_address == reference.machine.fault_address
                stops.add(stop)
    assert len(stops) > 1


@every_way
def test_a_fault_keeps_what_came_before_it_and_can_be_resumed(way):
    rig = rig_for("addi a4, a4, 1; sd a4, 0(a0); fault: sd a4, 8(a0); addi a5, a5, 1", way)
    assert sweep(rig, HIGH - 80, stride=8, count=20) is Stop.BAD_STORE
    assert (rig.state.pc, rig.state.instructions) == (rig.symbols["fault"], 9 * 7 + 2)
    assert (rig.x[14], rig.x[15], rig.memory.read(HIGH - 8, 1)) == (10, 9, b"\x0a")
    rig.memory.map(HIGH, PAGE, READ_WRITE)
    assert (rig.run(), rig.state.instructions) == (Stop.SYSTEM_CALL, 20 * 7)


@every_way
def test_a_change_of_the_mappings_takes_effect_at_once(way):
    rig = rig_for("ld a3, 0(a0); sd a3, 8(a0)", way)
    assert sweep(rig, LOW) is Stop.SYSTEM_CALL
    rig.memory.protect(LOW, PAGE, Protection.READ)
    assert sweep(rig, LOW) is Stop.BAD_STORE
    rig.memory.unmap(LOW, PAGE)
    assert sweep(rig, LOW) is Stop.BAD_LOAD


@every_way
def test_a_jump_must_lead_to_code(way):
    rig = rig_for("jr a0", way)
    same_slot = rig.symbols["_start"] + (8 << 20)
    for target in (LOW, CONSTANTS, same_slot, *(address & WORD_MASK & ~1 for address in WILD)):
        assert sweep(rig, target) is Stop.BAD_FETCH
        assert (rig.state.pc, rig.machine.last_jump) == (target, rig.symbols["_start"])
