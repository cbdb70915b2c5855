"""Chooses the registers that a block gets in host registers as well as in the arena.

A value that makes the round trip through memory arrives several cycles late, and such delays add up.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import reduce
from operator import and_, or_

from asc.vm.layout import REGISTERS
from asc.vm.native.core import PASSED, RETURNED, Core, register_type
from asc.vm.translator.block import register_masks
from asc.vm.translator.graph import Graph
from isa.semantics.values import Value, Variable


class Copies:
    """The guest's registers, with locals that mirror some of them. The arena is always up to date."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._locals: dict[int, Variable] = {}
        self._valid: Collection[int] = ()

    def assume(self, numbers: Collection[int]) -> None:
        """For the code that follows, these locals and no others are valid."""
        self._valid = numbers

    def provide(self, numbers: Collection[int]) -> None:
        """Fill the locals that the target of a jump assumes."""
        for number in numbers:
            if number not in self._valid:
                self._local(number).set(self.get(number))

    def receive(self, numbers: Collection[int], values: Iterable[Value]) -> None:
        self.assume(numbers)
        for number, value in zip(numbers, values, strict=True):
            self._local(number).set(value)

    def get(self, number: int) -> Value:
        return (self._local(number) if number in self._valid else self._core.register(number)).get()

    def set(self, number: int, value: Value) -> None:
        self._core.register(number).set(value)
        if number in self._valid:
            self._local(number).set(value)

    def _local(self, number: int) -> Variable:
        if number not in self._locals:
            self._locals[number] = Variable(self._core.code, register_type(number))
        return self._locals[number]


def find_carried(graph: Graph) -> dict[int, list[int]]:
    """For each block, what will be read and is at hand on every way in, or on some if it is read at once."""
    masks = {start: register_masks(block) for start, block in graph.blocks.items()}
    live = _find_live(graph, masks)
    sources = defaultdict(list)
    for start, successors in graph.edges.items():
        for successor in successors:
            sources[successor].append(start)

    def at_hand(start: int) -> int:
        return (
            _mask(RETURNED) if graph.blocks[start][-1].is_call else reduce(or_, masks[start], carried[start])
        )

    carried, before = dict(live), None
    while carried != before:
        before = dict(carried)
        for start in graph.blocks:
            ways = [at_hand(source) for source in sources[start]] or [_mask(PASSED)]
            carried[start] &= reduce(and_, ways) | (reduce(or_, ways) & masks[start][0])
    return {start: [n for n in range(REGISTERS) if mask >> n & 1] for start, mask in carried.items()}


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


def _mask(registers: tuple[int, ...]) -> int:
    return sum(1 << number for number in registers)
