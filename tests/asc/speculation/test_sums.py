"""A counter in memory need not be foreseen, as long as the stretch only adds to it."""

import pytest

from asc.kernels.loader import kernel_source
from asc.speculation.entry import place_of
from asc.speculation.messages import Job, Tag
from asc.speculation.replica import Feed
from asc.speculation.worker import Worker
from isa.assembler import assemble
from tests.asc.speculation.crossings import AMPLE, Run, update

PROGRAM = """
_start: la s0, data; li s11, 0
head:   {counting}
        call nothing
        {later}
        addi s11, s11, 1; li t0, 1000000; bne s11, t0, head
done:   li a0, 0; li a7, 93; ecall
nothing: ret
        .data; .balign 8
data:   .word 0x7ffffff0, 0xfffffff0
"""
DOUBLE = "ld t3, 0(s0); add t3, t3, s11; sd t3, 0(s0)"
HIGH_WORD = "lw t3, 4(s0); addw t4, s11, t3; sw t4, 4(s0)"
START, LAST = 300_000, 300_100


@pytest.mark.parametrize(
    ("counting", "later", "hits"),
    [
        (DOUBLE, "", 1),
        (DOUBLE, "li t3, 0", 1),
        (HIGH_WORD, "", 1),
        (f"{HIGH_WORD}; lw t3, 0(s0); addi t3, t3, -7; sw t3, 0(s0)", "li t3, 0", 1),
        ("lw t3, 0(s0); addi t3, t3, 1; sw t3, 0(s0)", "", 0),  # t3 is neither kind of sum
        (DOUBLE, "xor s1, s1, t3", 0),
        (DOUBLE, "lbu t3, 1(s0)", 0),
        (f"{DOUBLE}; li t3, 0", "lbu s1, 1(s0); sd s11, 0(s0)", 0),
        (DOUBLE, "sb zero, 0(s0)", 0),
        (HIGH_WORD, "addi t4, t4, 1", 0),
    ],
)
def test_a_stale_counter_hits_only_if_it_was_just_added_to(counting, later, hits):
    image = assemble(PROGRAM.format(counting=counting, later=later))
    run, truth, worker = Run(image), Run(image), Worker(kernel_source().wait())
    worker.take(Tag.ROUTE, run.walker.route._replace(written_pages=run.writable_pages()).pack())
    update(worker, Feed(run.state))
    worker.speculate(Job(0, 0, START, AMPLE, run.state.words.tobytes()), bool)  # only translated code sums
    run.follower.follow(0, START, AMPLE)
    batch = worker.speculate(Job(START, START, LAST, AMPLE, run.state.words.tobytes()), bool)
    leg = run.follower.follow(START, LAST, AMPLE, batch)
    run.follower.follow(leg.reached, LAST, AMPLE)
    truth.follower.follow(0, LAST, AMPLE)
    assert leg.hits == hits
    assert (place_of(image.symbols["data"]) in next(batch.entries()).read_places) != hits
    assert run.snapshot() == truth.snapshot()
    if "lbu" in later:  # a carry comes from the bytes below the one that is read
        assert next(batch.entries()).read_mask[place_of(image.symbols["data"])].all()
