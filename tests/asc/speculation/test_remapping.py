"""An entry outlives a change of the mappings, unless that touches what it accessed."""

import pytest

from asc.kernels.loader import kernel_source
from asc.speculation.messages import Job, Tag
from asc.speculation.replica import Feed
from asc.speculation.worker import Worker
from asc.vm.layout import PAGE
from asc.vm.memory import Protection
from isa.assembler import assemble
from tests.asc.speculation.crossings import AMPLE, Run, update

PROGRAM = """
_start: la s0, claimed; la s1, guarded; la s2, written; li s11, 0
head:   ld t0, 0(s0); ld t1, 0(s1); sd s11, 0(s2)
        addi s11, s11, 1; li t0, 1000; bne s11, t0, head
done:   li a0, 0; li a7, 93; ecall
        .bss; .balign 4096
claimed: .space 4096
guarded: .space 4096
written: .space 4096
"""
FAR = 1 << 33
SEGMENTATION_FAULT = 139


@pytest.mark.parametrize(
    ("where", "protection", "hits", "exit_code"),
    [
        (FAR, Protection.READ | Protection.WRITE, 1, None),
        ("guarded", Protection.READ, 1, None),
        (FAR, Protection.READ | Protection.EXECUTE, 0, None),
        ("claimed", Protection.NONE, 0, SEGMENTATION_FAULT),
        ("guarded", Protection.NONE, 0, SEGMENTATION_FAULT),
        ("written", Protection.READ, 0, SEGMENTATION_FAULT),
    ],
)
def test_an_entry_holds_only_if_its_accesses_still_would(where, protection, hits, exit_code):
    image = assemble(PROGRAM)
    run, worker = Run(image), Worker(kernel_source().wait())
    worker.take(
        Tag.ROUTE, run.walker.route._replace(written_pages=(image.symbols["guarded"] // PAGE,)).pack()
    )
    update(worker, Feed(run.state))
    batch = worker.speculate(Job(0, 0, 10, AMPLE, run.state.words.tobytes()), bool)
    change = run.state.memory.map if where == FAR else run.state.memory.protect
    change(image.symbols.get(where, FAR), PAGE, protection)
    leg = run.follower.follow(0, 10, AMPLE, batch)
    run.follower.follow(leg.reached, 10, AMPLE)
    assert (leg.hits, run.guest.exit_code) == (hits, exit_code)
