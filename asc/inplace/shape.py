"""What a loop's code says without running: how it counts its iterations, and what it accumulates."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asc.kernels.inplace import formats as p
from asc.vm.decoder import Step
from asc.vm.translator.accumulators import SUM, SUM_OF_WORDS, find_accumulators
from isa.semantics.traits import Flow

_KINDS = {
    SUM: p.SUM,
    SUM_OF_WORDS: p.SUM_OF_WORDS,
    "max": p.MAX,
    "min": p.MIN,
    "fmax.d": p.MAX_OF_DOUBLES,
    "fmin.d": p.MIN_OF_DOUBLES,
    "fmax.s": p.MAX_OF_SINGLES,
    "fmin.s": p.MIN_OF_SINGLES,
}


class ExitTest(NamedTuple):
    """A branch that may leave a loop. If it does not, the loop goes on at `head`."""

    head: int
    left: int  # the registers that it compares
    right: int
    is_inclusive: bool  # whether the loop goes on when they are equal


def exit_tests(body: Sequence[Step]) -> Iterator[ExitTest]:
    inside = {step.pc for step in body}
    for step in body:
        if step.traits.flow is Flow.BRANCH and (step.target in inside) != (step.next_pc in inside):
            stays_if_taken, branch = step.target in inside, step.instruction
            is_taken_if_equal = branch.name in ("beq", "bge", "bgeu")
            head = step.target if stays_if_taken else step.next_pc
            yield ExitTest(head, branch.rs1, branch.rs2, is_taken_if_equal == stays_if_taken)


def reductions(body: Sequence[Step]) -> dict[int, int]:
    """The kind of each register that the loop only accumulates into, and does not otherwise look at."""
    return {register: _KINDS[operation] for register, operation in find_accumulators(body).items()}


def dead_registers(body: Sequence[Step], head: int) -> set[int]:
    """Those that the loop writes, and never reads before it has written them since `head`."""
    live: dict[int, frozenset[int]] = {step.pc: frozenset() for step in body}
    is_settled = False
    while not is_settled:
        is_settled = True
        for step in reversed(body):
            after = frozenset().union(*(live.get(pc, ()) for pc in step.successors))
            before = after - {step.destination} | set(step.sources)
            is_settled &= before == live[step.pc]
            live[step.pc] = before
    return {step.destination for step in body} - live[head] - {0}


def departures(body: Sequence[Step]) -> list[Step]:
    """Its calls, computed jumps and traps. The analyses here do not know what happens beyond those."""
    return [step for step in body if step.is_call or step.traits.flow in (Flow.INDIRECT, Flow.TRAP)]


def carried_registers(body: Sequence[Step]) -> set[int]:
    """Those that the loop only ever updates, so that no warm-up can mend a wrong guess."""
    overwritten = {step.destination for step in body if step.destination not in step.sources}
    return {step.destination for step in body} - overwritten
