"""Chooses the registers that a block gets in host registers as well as in the arena.

A value that makes the round trip through memory arrives several cycles late, and such delays add up.
"""

from collections.abc import Collection, Iterable
from functools import reduce
from operator import and_, or_

from asc.vm.layout import REGISTERS
from asc.vm.native.core import PINNED, Core, register_type
from asc.vm.translator.graph import Block, Graph
from isa.semantics.values import Value, Variable

CARRY_LIMIT = 4  # registers; the host would spill more, which costs a second store


class Copies:
    """The guest's registers, with locals that mirror some. Only the pinned ones are stale in the arena."""

    def __init__(self, core: Core, carried: Collection[int]) -> None:
        self._core, self._carried = core, carried
        self._locals: dict[int, Variable] = {}
        self._valid: Collection[int] = ()

    def assume(self, numbers: Collection[int]) -> None:
        """For the code that follows, these locals and no others are valid."""
        self._valid = {*numbers, *PINNED}

    def assume_used(self, block: Block) -> None:
        """A block that has been emitted has filled the locals of its registers."""
        used = {number for step in block for number in (step.destination, *step.sources)}
        self._valid = {*self._valid, *used.intersection(self._carried)}

    def provide(self, numbers: Collection[int]) -> None:
        """Fill the locals that the target of a jump assumes."""
        for number in numbers:
            if number not in self._valid:
                self.get(number)

    def receive(self, pinned: Iterable[Value]) -> None:
        self.assume(())
        for number, value in zip(PINNED, pinned, strict=True):
            self._local(number).set(value)

    def get(self, number: int) -> Value:
        if number in self._valid:
            return self._local(number).get()
        value = self._core.register(number).get()
        if number in self._carried:
            self._local(number).set(value)
        return value

    def set(self, number: int, value: Value) -> None:
        if number not in PINNED:
            self._core.register(number).set(value)
        if number in PINNED or number in self._carried:
            self._local(number).set(value)

    def _local(self, number: int) -> Variable:
        if number not in self._locals:
            self._locals[number] = Variable(self._core.code, register_type(number))
        return self._locals[number]


def find_carried(graph: Graph) -> dict[int, list[int]]:
    """For each block, what will be read and is at hand on every way in, or on some if it is read at once."""
    masks = {start: _read_and_written(block) for start, block in graph.blocks.items()}
    live = _find_live(graph, masks)

    def at_hand(start: int) -> int:
        return 0 if graph.blocks[start][-1].is_call else reduce(or_, masks[start], carried[start])

    carried, before = dict(live), None
    while carried != before:
        before = dict(carried)
        for start in graph.blocks:
            ways = [at_hand(source) for source in graph.sources[start]] or [0]
            carried[start] &= reduce(and_, ways) | (reduce(or_, ways) & masks[start][0])
    return {start: _choose(mask, masks[start][0]) for start, mask in carried.items()}


def _read_and_written(block: Block) -> tuple[int, int]:
    read = written = 0
    for step in block:
        read |= _mask(step.sources) & ~written
        written |= 1 << step.destination
    return read & ~1, written & ~1


def _choose(candidates: int, read_at_once: int) -> list[int]:
    numbers = [number for number in range(REGISTERS) if candidates >> number & 1 and number not in PINNED]
    return sorted(numbers, key=lambda number: not read_at_once >> number & 1)[:CARRY_LIMIT]


def _find_live(graph: Graph, masks: dict[int, tuple[int, int]]) -> dict[int, int]:
    """The registers that may be read before the next call."""
    live, before = dict.fromkeys(graph.blocks, 0), None
    while live != before:
        before = dict(live)
        for start, block in reversed(graph.blocks.items()):
            successors = () if block[-1].is_call else graph.edges[start]
            later = reduce(or_, (live[successor] for successor in successors), 0)
            read, written = masks[start]
            live[start] = read | (later & ~written)
    return live


def _mask(registers: Iterable[int]) -> int:
    return sum({1 << number for number in registers})
