"""Chooses the registers that a block gets in host registers as well as in the arena.

A value that makes the round trip through memory arrives several cycles late, and such delays add up.
"""

from collections.abc import Collection, Iterable
from functools import reduce
from operator import and_, or_

from asc.vm.layout import REGISTERS
from asc.vm.native.core import PASSED, RETURNED, Core, register_type
from asc.vm.translator.frames import Frames
from asc.vm.translator.graph import Block, Graph
from isa.semantics.values import Value, Variable

CARRY_LIMIT = 6  # registers; the host would spill more, which costs a second store


class Copies:
    """The guest's registers, with locals that mirror some of them. The arena is always up to date."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._locals: dict[int, Variable] = {}
        self._valid: Collection[int] = ()

    def assume(self, numbers: Collection[int]) -> None:
        """For the code that follows, these locals and no others are valid."""
        self._valid = numbers

    def assume_used(self, block: Block) -> None:
        """A block that has been emitted has filled the locals of all its registers."""
        used = {number for step in block for number in (step.destination, *step.sources)}
        self._valid = {*self._valid, *used} - {0}

    def provide(self, numbers: Collection[int]) -> None:
        """Fill the locals that the target of a jump assumes."""
        for number in numbers:
            if number not in self._valid:
                self.get(number)

    def receive(self, numbers: Collection[int], values: Iterable[Value]) -> None:
        self.assume(numbers)
        for number, value in zip(numbers, values, strict=True):
            self._local(number).set(value)

    def get(self, number: int) -> Value:
        if number in self._valid:
            return self._local(number).get()
        self._local(number).set(value := self._core.register(number).get())
        return value

    def set(self, number: int, value: Value) -> None:
        self._core.register(number).set(value)
        self._local(number).set(value)

    def _local(self, number: int) -> Variable:
        if number not in self._locals:
            self._locals[number] = Variable(self._core.code, register_type(number))
        return self._locals[number]


def find_carried(graph: Graph, frames: Frames) -> dict[int, list[int]]:
    """For each block, what will be read and is at hand on every way in, or on some if it is read at once."""
    masks = {start: _read_and_written(block) for start, block in graph.blocks.items()}
    live = _find_live(graph, masks)

    def at_hand(start: int) -> int:
        if (last := graph.blocks[start][-1]).is_call:
            return _mask((*RETURNED, *frames.granted(last.next_pc)))
        return reduce(or_, masks[start], carried[start])

    carried, before = dict(live), None
    while carried != before:
        before = dict(carried)
        for start in graph.blocks:
            ways = [at_hand(source) for source in graph.sources[start]] or [_mask(PASSED)]
            carried[start] &= reduce(and_, ways) | (reduce(or_, ways) & masks[start][0])
    return {start: _choose(mask, masks[start][0]) for start, mask in carried.items()}


def _read_and_written(block: Block) -> tuple[int, int]:
    read = written = 0
    for step in block:
        read |= _mask(step.sources) & ~written
        written |= 1 << step.destination
    return read & ~1, written & ~1


def _choose(candidates: int, read_at_once: int) -> list[int]:
    numbers = [number for number in range(REGISTERS) if candidates >> number & 1]
    return sorted(numbers, key=lambda number: not read_at_once >> number & 1)[:CARRY_LIMIT]


def _find_live(graph: Graph, masks: dict[int, tuple[int, int]]) -> dict[int, int]:
    """The registers that may be read before the next call, or be handed on by it."""
    live, before = dict.fromkeys(graph.blocks, 0), None
    while live != before:
        before = dict(live)
        for start, block in reversed(graph.blocks.items()):
            if block[-1].is_return:
                later = _mask(RETURNED)
            elif block[-1].is_call or not block[-1].successors:
                later = _mask(PASSED)
            else:
                later = reduce(or_, (live[successor] for successor in graph.edges[start]), 0)
            read, written = masks[start]
            live[start] = read | (later & ~written)
    return live


def _mask(registers: Iterable[int]) -> int:
    return sum({1 << number for number in registers})
