"""A floating-point total need not be foreseen while it is only added to, and the sum is bit-exact."""

import struct
from array import array

import pytest

from asc.kernels.loader import kernel_source
from asc.speculation.messages import Job, Tag
from asc.speculation.replica import Feed
from asc.speculation.worker import Worker
from asc.vm import layout, machine
from asc.vm.regions import planner
from isa.assembler import assemble
from tests.asc.speculation.crossings import AMPLE, Run, update

# The terms are 1 / (s11 + 3): a double in fa0, and a single in fa1. `keep` saves and restores fs0.
PROGRAM = """
_start: la s0, data; li s11, 0; li t0, 1; fcvt.d.l fs2, t0; fcvt.d.l fs0, t0; fcvt.s.l fs1, t0
head:   addi t0, s11, 3; fcvt.d.l fa0, t0; fdiv.d fa0, fs2, fa0; fcvt.s.d fa1, fa0
        j 1f
1:      {adding}
        call keep
        {later}
        addi s11, s11, 1; li t0, 1000000; bne s11, t0, head
done:   li a0, 0; li a7, 93; ecall
keep:   addi sp, sp, -16; fsd fs0, 0(sp); j 1f
1:      fcvt.d.l fs0, s11; j 1f
1:      fld fs0, 0(sp); addi sp, sp, 16; ret
        .data; .balign 8
data:   .dword 0, 0
"""
FS0, FS1, START, LAST = 40, 41, 3000, 3040
REGISTER = "fadd.d fs0, fs0, fa0"
MEMORY = "fld ft0, 0(s0); fadd.d ft1, fa0, ft0; fsd ft1, 0(s0)"
SINGLES = "fsub.s fs1, fs1, fa1; flw ft2, 12(s0); fmadd.s ft3, fa1, fa1, ft2; fsw ft3, 12(s0)"
EVERYTHING = f"{SINGLES}; fnmsub.d fs0, fa0, fa0, fs0; {MEMORY}"
OVERLAPPING = """fld ft2, 0(s0); mv t1, s0; fld ft3, 0(t1); fadd.d ft2, ft2, fa0; fadd.d ft3, ft3, fa0
    fsd ft2, 0(s0); fsd ft3, 0(t1)"""
# The job's first iteration counts in the word where `keep` then saves a total.
COUNTS_ONCE = f"li t1, {START}; bne s11, t1, 2f; ld t3, -16(sp); addi t3, t3, 1; sd t3, -16(sp); 2:"
HUGE = "li t0, 0x7f50000000000000; fmv.d.x fa0, t0"
LARGEST, SIGNALLING_NAN = 0x7FEF_FFFF_FFFF_FFFF, 0x7FF0_0000_0000_0001


def bits(number):
    return int.from_bytes(struct.pack("<d", number), "little")


@pytest.fixture(autouse=True)
def early_translation(monkeypatch):
    """Only translated code logs terms."""
    monkeypatch.setattr(planner, "HOT_EXECUTIONS", 1)
    monkeypatch.setattr(machine, "PATIENCE_INSTRUCTIONS", 10_000)


def count_hits(adding, later="", change=lambda run: None):
    """Of a job whose totals are stale. `change` alters the true state where the job starts."""
    image = assemble(PROGRAM.format(adding=adding, later=later))
    run, truth, worker = Run(image), Run(image), Worker(kernel_source().wait())
    logged = (1 << layout.REGISTERS) - (1 << layout.FLOAT_REGISTERS) | layout.LOGS_MEMORY
    worker.take(
        Tag.ROUTE, run.walker.route._replace(written_pages=run.writable_pages(), logged=logged).pack()
    )
    update(worker, Feed(run.state))
    registers = array("Q", run.state.words)
    worker.speculate(Job(0, 0, START, AMPLE, registers.tobytes()), bool)
    for one in (run, truth):
        one.follower.follow(0, START, AMPLE)
        change(one)
    guess = array("Q", run.state.words)
    guess[FS0], guess[FS1] = registers[FS0], registers[FS1]
    batch = worker.speculate(Job(START, START, LAST, AMPLE, guess.tobytes()), bool)
    leg = run.follower.follow(START, LAST, AMPLE, batch)
    run.follower.follow(leg.reached, LAST, AMPLE)
    truth.follower.follow(START, LAST, AMPLE)
    assert run.snapshot() == truth.snapshot()
    return leg.hits


@pytest.mark.parametrize(
    ("adding", "later", "hits"),
    [
        (EVERYTHING, "", 1),
        (f"{REGISTER}; {REGISTER}; {MEMORY}; {MEMORY}", "fcvt.d.l ft0, s11", 1),
        (MEMORY, "sd s11, 0(s0)", 1),
        (REGISTER, "fld fs0, -16(sp); j 1f; 1: fadd.d fs0, fs0, fa0", 1),
        (REGISTER, "flt.d t1, fs0, fa0", 0),
        (REGISTER, "lw t1, -12(sp)", 0),
        (MEMORY, "fmv.x.d t1, ft0", 0),
        (MEMORY, "fadd.d ft1, ft1, fa0", 0),
        (MEMORY, "lbu t1, 3(s0)", 0),
        (MEMORY, "ld t1, 0(s0); addi t1, t1, 1; sd t1, 0(s0)", 0),
        (MEMORY, OVERLAPPING, 0),
        (f"{REGISTER}; {COUNTS_ONCE}", "", 0),
        (f"fsflags zero; {REGISTER}; frflags t1", "", 0),
        ("fadd.d fs0, fs0, fa0, rtz", "", 0),
        ("fsub.d fs0, fa0, fs0", "", 0),
    ],
)
def test_a_stale_total_hits_only_if_it_was_just_added_to(adding, later, hits):
    assert count_hits(adding, later) == hits


@pytest.mark.parametrize(
    ("adding", "place", "value"),
    [
        pytest.param(f"{SINGLES}; {MEMORY}; {HUGE}; {REGISTER}", FS0, LARGEST - (1 << 48), id="overflow"),
        pytest.param(EVERYTHING, FS0, SIGNALLING_NAN, id="NaN"),
        pytest.param(EVERYTHING, FS1, bits(1.0), id="unboxed single"),
        pytest.param(EVERYTHING, layout.STATUS, 2 << 5 | 1, id="rounding down"),
    ],
)
def test_a_sum_that_would_raise_a_flag_or_round_otherwise_misses_and_is_undone(adding, place, value):
    def change(run):
        run.state.words[layout.STATUS] = 1
        run.state.words[place] = value

    assert count_hits(adding.replace(HUGE, f"srli t1, s11, 11; beqz t1, 2f; {HUGE}; 2:"), "", change) == 0
