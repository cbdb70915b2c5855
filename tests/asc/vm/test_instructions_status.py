"""What involves a trap or several instructions: reservations, control registers and the host's state."""

import math

import pytest

from asc.vm import layout
from asc.vm.layout import Stop
from tests.asc.vm.rig import WAYS, Rig

A0, A1, A2 = 10, 11, 12
INEXACT, DIVIDE_BY_ZERO, INVALID = 0x01, 0x08, 0x10
pytestmark = pytest.mark.parametrize("way", WAYS, ids=str)


def finish(source, way):
    rig = Rig.of(f"{source}; ecall", way)
    assert rig.run() is Stop.SYSTEM_CALL
    return rig


@pytest.mark.parametrize(
    ("source", "stop"),
    [
        ("ecall", Stop.SYSTEM_CALL),
        ("ebreak", Stop.BREAKPOINT),
        ("c.ebreak", Stop.BREAKPOINT),
        (".word 0", Stop.ILLEGAL),
        ("csrr a0, 0xc00", Stop.ILLEGAL),
        ("csrrwi a0, 0, 1", Stop.ILLEGAL),
        ("csrrs a0, 4, a0", Stop.ILLEGAL),
        ("lr.w a0, (a1)", Stop.MISALIGNED),
        ("sc.d a0, a0, (a2)", Stop.MISALIGNED),
        ("amoswap.d a0, a0, (a2)", Stop.MISALIGNED),
    ],
)
def test_a_trap_stops_before_its_instruction(source, stop, way):
    rig = Rig.of(f"li a0, 7; addi a1, sp, -14; addi a2, sp, -12; trap: {source}; ecall", way)
    assert (rig.run(), rig.state.pc, rig.state.instructions) == (stop, rig.symbols["trap"], 3)
    assert (rig.x[A0], rig.memory.read(rig.x[layout.SP] - 16, 16)) == (7, bytes(16))


@pytest.mark.parametrize(
    "source", ["fadd.d f0, f0, f0", "fcvt.d.w f0, a0, dyn", "fcvt.w.s a0, f0", "fcvt.d.s f0, f0, dyn"]
)
def test_an_invalid_frm_is_illegal_only_where_it_is_used(source, way):
    for mode in (5, 6, 7):
        rig = Rig.of(f"fsrmi {mode}; fmul.d f1, f1, f1, rtz; fmin.s f1, f1, f1; trap: {source}; ecall", way)
        assert (rig.run(), rig.state.pc) == (Stop.ILLEGAL, rig.symbols["trap"])


@pytest.mark.parametrize("width", ["w", "d"])
@pytest.mark.parametrize(
    ("before", "succeeds"),
    [
        ("lr.{0} a2, (sp)", True),
        ("lr.{0} a2, (sp); fscsr zero", True),
        ("lr.{0} a2, (sp); lr.{0} a2, (t0)", False),
        ("lr.{0} a2, (sp); sc.{0} a2, zero, (t0)", False),
        ("lr.{0} a2, (sp); sc.{0} a2, zero, (sp)", False),
    ],
)
def test_a_conditional_store_needs_its_reservation(before, succeeds, width, way):
    setup = "addi sp, sp, -16; addi t0, sp, 8; li a1, 5; fsrmi 2"
    rig = finish(f"{setup}; {before.format(width)}; fsflagsi 3; sc.{width} a0, a1, (sp); ld a1, (sp)", way)
    assert (rig.x[A0], rig.x[A1]) == ((0, 5) if succeeds else (1, 0))
    assert rig.words[layout.STATUS] == (3 if "fscsr" in before else 2 << 5 | 3)


ONE = "li t0, 1; fcvt.d.w f1, t0; fmv.d.x f0, zero"


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("fdiv.d f2, f1, f0; fmv.d f2, f0", DIVIDE_BY_ZERO),
        ("fdiv.d f2, f1, f0; fsflags zero; fdiv.d f2, f0, f0", INVALID),
        ("fdiv.d f2, f1, f0; fsflags zero; fdiv.d f2, f1, f0", DIVIDE_BY_ZERO),
        ("fdiv.d f2, f1, f0; fsrmi 1; fdiv.d f2, f0, f0, rup; fsrmi 0", DIVIDE_BY_ZERO | INVALID),
        ("frflags t1; flt.s t2, f0, f1; fsflags t1", 0),
        ("bnez t0, 1f; fdiv.d f2, f0, f0; 1: nop", 0),
        ("li t1, -1; slli t1, t1, 52; addi t1, t1, 1; fmv.d.x f2, t1; fneg.d f2, f2; fclass.d t1, f2", 0),
    ],
    ids=[
        "dead",
        "cleared",
        "repeated",
        "across modes",
        "quiet comparison",
        "skipped",
        "signalling NaN moved",
    ],
)
def test_flags_come_from_just_the_operations_that_run(source, flags, way):
    rig = finish(f"{ONE}; li s0, 3; loop: {source}; addi s0, s0, -1; bnez s0, loop", way)
    assert rig.words[layout.STATUS] == flags


@pytest.mark.parametrize("branch", ["beqz", "bnez"])
def test_a_nan_is_canonical_on_either_side_of_a_comparison(branch, way):
    rig = finish(
        f"""{ONE};  fdiv.d f2, f0, f0;  fadd.d f3, f2, f1;  fadd.d f4, f0, f0
        flt.d t0, f3, f1;  {branch} t0, 1f;  sd zero, -8(sp)
        1: fdiv.d f5, f0, f0;  flt.d t0, f4, f1;  {branch} t0, 2f;  sd zero, -8(sp);  2: nop""",
        way,
    )
    assert {rig.state.f[number] for number in (2, 3, 5)} == {0x7FF8 << 48}


def test_constants_are_rounded_as_frm_says(way):
    rig = finish(f"fsrmi 2; {ONE}; fsub.d f2, f1, f1; fsrmi 0; fsub.d f3, f1, f1", way)
    assert (rig.state.f[2], rig.state.f[3]) == (1 << 63, 0)


def test_the_guest_and_python_keep_their_own_environments(way):
    source = f"fsrmi 3; {ONE}; li t0, 3; fcvt.d.w f3, t0; ebreak; frflags a0; fdiv.d f2, f1, f3; ecall"
    rig, three = Rig.of(source, way), 3.0
    assert rig.run() is Stop.BREAKPOINT
    third = 1 / three
    assert third.hex() == "0x1.5555555555555p-2"
    rig.state.pc += 4
    assert (rig.run(), rig.x[A0], rig.words[layout.STATUS]) == (Stop.SYSTEM_CALL, 0, 3 << 5 | INEXACT)
    assert rig.state.f.cast("B").cast("d")[2] == math.nextafter(third, 1)


@pytest.mark.parametrize("between", ["flt.d a2, fa0, fa1", "feq.d a2, fa0, fa1", "fdiv.d fa2, fa0, fa1"])
def test_flags_are_seen_and_taken_back_between_two_accesses(between, way):
    one, quiet, signalling = 0x3FF << 52, 0x7FF8 << 48, 0x7FF4 << 48
    source = f"""_start: fmv.d.x fa0, a0;  fsflags zero
        frflags a1;  {between};  frflags a3;  {between};  fsflags a1;  frflags a4;  ecall"""
    rig, seen = Rig.of(source, way), []
    for number in (one, quiet, signalling):
        rig.state.pc, rig.x[10] = rig.symbols["_start"], number
        assert (rig.run(), rig.x[14]) == (Stop.SYSTEM_CALL, 0)
        seen.append(rig.x[13])
    assert seen == {"flt": [0, 16, 16], "feq": [0, 0, 16], "fdi": [8, 0, 16]}[between[:3]]
