"""Strides, addresses and bounds that a loop reloads from its frame, for want of registers.

While no store reaches them they are as constant as a register, and they get numbers after the registers'.
"""

from collections.abc import Mapping
from typing import Any

from asc.vm.decoder import Step
from asc.vm.layout import REGISTERS, SP
from asc.vm.memory import merge_ranges
from asc.vm.translator.finish import MOST_LAPS, find_finish
from asc.vm.translator.frames import Frames, Span
from asc.vm.translator.graph import Graph, Loop
from asc.vm.translator.iteration import Iteration
from asc.vm.translator.linear import constant, evaluate
from asc.vm.translator.registers import Registers
from isa.semantics.values import Value


class Spills:
    """A loop has none unless all its stores are predictable, and they make its count or more accesses so."""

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
        if not steady.issuperset(step.pc for step in self._stores):
            return
        if steady > plain.steady_accesses() or (
            find_finish(graph, loop, iteration) and not find_finish(graph, loop, plain)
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

    def limit_laps(self, registers: Registers, spare: Value, general: Any) -> Value:
        """The laps that may follow the first before a store reaches a spill. Escapes if the first does."""
        slots = merge_ranges(sorted(map(_span, self._loads.values())))
        for step in self._stores if slots else ():
            form = self.iteration.stride(address := self.iteration.addresses[step.pc])
            assert form is not None
            code = registers.core.code
            first, stride = (evaluate(each, code, registers.get) for each in (address, form))
            store = _Store(first - registers.get(SP), step.traits.access_bytes, stride)
            if (known := constant(form)) is None or abs(known) > MOST_LAPS:
                code.escape_if(store.distance > MOST_LAPS, general)
            spare = store.stop_short_of(slots, spare, general)
        return spare


class _Store:
    """Its addresses are offsets from sp, and wrap round as addresses do."""

    def __init__(self, first: Value, size: int, stride: Value) -> None:
        self._first, self._size, self._falls = first, size, stride.less_signed(0)
        self.distance = self._falls.select(-stride, stride)  # from one lap to the next

    def stop_short_of(self, slots: list[tuple[int, int]], spare: Value, general: Any) -> Value:
        """Usually it stays clear of all the slots at once, which takes one test."""
        code = spare.code

        def fewer() -> Value:
            laps = spare
            for low, high in slots:
                code.escape_if(self._reaches(low, high, code.constant(0)), general)
                room = self._falls.select(self._first - high, -self._first + (low - self._size))
                laps = laps.minimum(room // self.distance.maximum(1))
            return laps

        return code.unless_rare(self._reaches(slots[0][0], slots[-1][1], spare), fewer, lambda: spare)

    def _reaches(self, low: int, high: int, spare: Value) -> Value:
        way = self.distance * spare
        lowest = self._falls.select(self._first - way, self._first)
        return -lowest + (high - 1) < way + (self._size + high - low - 1)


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
