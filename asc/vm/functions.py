"""Follows the guest's fixed code without running it."""

from collections.abc import Iterable

from asc.vm.decoder import Decoder, Step
from asc.vm.layout import WORD_MASK
from asc.vm.memory import BadAddress
from asc.vm.translator.graph import reachable
from isa.semantics.traits import Flow

Steps = dict[int, Step]


def fixed_step(decoder: Decoder, pc: int) -> Step | None:
    try:
        step = None if decoder.is_writable(pc) else decoder.step_at(pc)
    except BadAddress:
        return None
    return None if pc in decoder.volatile else step  # its last bytes may lie in a writable mapping


def steps_from(decoder: Decoder, root: int, most: int) -> Steps:
    """What can run from an address until its function returns."""
    steps: Steps = {}

    def visit(pc: int) -> Iterable[int]:
        if len(steps) >= most or (step := fixed_step(decoder, pc)) is None:
            return ()
        steps[pc] = step
        return step.successors

    reachable([root], visit)
    return steps


def callee(decoder: Decoder, call: Step) -> int | None:
    """None for a call through a pointer."""
    if call.traits.flow is Flow.JUMP:
        return call.target
    upper = fixed_step(decoder, call.pc - 4)
    if upper and upper.instruction.name == "auipc" and upper.destination == call.instruction.rs1:
        return (upper.target + call.instruction.imm) & WORD_MASK
    return None
