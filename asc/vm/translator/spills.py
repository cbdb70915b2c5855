"""Strides, addresses and bounds that a loop reloads from its frame, for want of registers.

While no store reaches them they are as constant as a register, and they get numbers after the registers'.
"""

from collections.abc import Mapping
from typing import Any

from asc.vm.decoder import Step
from asc.vm.layout import REGISTERS, SP
from asc.vm.translator.finish import MOST_LAPS, find_finish
from asc.vm.translator.frames import Frames, Span
from asc.vm.translator.graph import Graph, Loop
from asc.vm.translator.iteration import Iteration
from asc.vm.translator.linear import constant, evaluate
from asc.vm.translator.registers import Registers
from isa.semantics.values import Value


class Spills:
    """They are used only if every store moves by a steady stride, and more accesses or the count follow."""

    def __init__(self, graph: Graph, loop: Loop, frames: Frames) -> None:
        steps = [step for node in loop.body for step in graph.blocks[node]]
        self._stores = [step for step in steps if step.traits.stores and step.instruction.rs1 != SP]
        self._loads: Mapping[int, Step] = {}  # one for each number
        self.iteration = plain = Iteration(graph, loop)
        if not (loads := _reloads(steps, frames.in_loop(loop.header).get(SP))):
            return
        slots = sorted(set(map(_span, loads)))
        numbers = {step.pc: REGISTERS + slots.index(_span(step)) for step in loads}
        iteration = Iteration(graph, loop, reloads=numbers)
        steady = iteration.steady_accesses()
        gains_count = find_finish(graph, loop, iteration) and not find_finish(graph, loop, plain)
        if steady.issuperset(step.pc for step in self._stores) and (
            gains_count or steady > plain.steady_accesses()
        ):
            self.iteration, self._loads = iteration, {numbers[step.pc]: step for step in loads}

    def load(self, registers: Registers) -> None:
        """On the way into the loop, once its frame has been checked."""
        registers.spills = {
            number: registers.core.memory(
                registers.get(SP) + step.instruction.imm, 8 * step.traits.access_bytes
            )
            .get()
            .signed()
            for number, step in self._loads.items()
        }

    def escape_if_stored_to(self, registers: Registers, spare_laps: Value, general: Any) -> None:
        """In the first lap, or in those that may follow it. Distances wrap round, as addresses do."""
        if not self._loads:
            return
        code, spans = registers.core.code, list(map(_span, self._loads.values()))
        low, high = min(span.low for span in spans), max(span.high for span in spans)
        last_byte = registers.get(SP) + (high - 1)
        for step in self._stores:
            form = self.iteration.stride(address := self.iteration.addresses[step.pc])
            assert form is not None
            first, stride = (evaluate(each, code, registers.get) for each in (address, form))
            size = (falls := stride.less_signed(0)).select(-stride, stride)
            if (known := constant(form)) is None or abs(known) > MOST_LAPS:
                code.escape_if(size > MOST_LAPS, general)
            lowest = falls.select(first - size * spare_laps, first)
            reach = size * spare_laps + (step.traits.access_bytes + high - low - 1)
            code.escape_if(last_byte - lowest < reach, general)


def _span(step: Step) -> Span:
    return Span(step.instruction.imm, step.instruction.imm + step.traits.access_bytes)


def _reloads(steps: list[Step], checked: Span | None) -> list[Step]:
    """The loads of integers from the checked part of the frame that no store through sp changes."""
    if checked is None or any(step.destination == SP for step in steps):
        return []
    in_frame = [step for step in steps if step.traits.access_bytes and step.instruction.rs1 == SP]
    stored = [_span(step) for step in in_frame if step.traits.stores]
    return [
        step
        for step in in_frame
        if step.instruction.name in ("ld", "lw")
        and checked.hull(span := _span(step)) == checked
        and not any(other.low < span.high and span.low < other.high for other in stored)
    ]
