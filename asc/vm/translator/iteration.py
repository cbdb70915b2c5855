"""What changes by the same amount in each trip round a loop."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from asc.vm.layout import REGISTERS
from asc.vm.translator.addresses import Accesses, Group
from asc.vm.translator.graph import Graph, Loop
from asc.vm.translator.linear import ONE, Linear, LowHalves, Values, combine


class Stream(NamedTuple):
    """A group that moves by the same stride in each iteration of a loop."""

    group: Group
    start: Linear
    stride: Linear


def find_streams(graph: Graph, blocks: set[int], accesses: Accesses, iteration: "Iteration") -> list[Stream]:
    return [
        Stream(group, combine(address, {ONE: group.offset}), stride)
        for node in sorted(blocks)
        for group in accesses.groups_of(graph.blocks[node])
        if (stride := iteration.stride(address := iteration.addresses[group.first.pc])) is not None
    ]


class Iteration:
    """One trip round a loop, in terms of the registers at its start."""

    def __init__(
        self, graph: Graph, loop: Loop, kind: type[Values] = Values, reloads: Mapping[int, int] = {}
    ) -> None:
        self._graph, self._loop, self._reloads = graph, loop, reloads
        arrivals: dict[int, list[Values]] = {node: [] for node in loop.body}
        self.addresses: dict[int, Linear] = {}
        self.after: dict[int, Values] = {}
        for node in loop.body:
            values = self.after[node] = kind.merged(arrivals[node])
            self.addresses |= values.run(graph.blocks[node], reloads)
            for successor in graph.edges[node]:
                arrivals.get(successor, []).append(values)
        end = kind.merged(arrivals[loop.header])
        changes = {register: combine(end[register], {register: 1}, -1) for register in range(1, REGISTERS)}
        self._strides: dict[object, Linear] = {symbol: {} for symbol in (ONE, *reloads.values())}
        invariants = {*self._strides, *(register for register, change in changes.items() if not change)}
        self._strides |= {key: change for key, change in changes.items() if invariants.issuperset(change)}

    @cached_property
    def low_halves(self) -> "Iteration":
        return Iteration(self._graph, self._loop, LowHalves, self._reloads)

    def steady_accesses(self) -> set[int]:
        return {pc for pc, address in self.addresses.items() if self.stride(address) is not None}

    def stride(self, form: Linear) -> Linear | None:
        """What each iteration adds to a value, if that is always the same."""
        if not form.keys() <= self._strides.keys():
            return None
        stride: Linear = {}
        for symbol, coefficient in form.items():
            stride = combine(stride, self._strides[symbol], coefficient)
        return stride
