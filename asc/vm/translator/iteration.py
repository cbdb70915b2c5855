"""What changes by the same amount in each trip round a loop."""

from typing import NamedTuple

from asc.vm.layout import REGISTERS
from asc.vm.translator.addresses import Accesses, Group
from asc.vm.translator.graph import Graph, Loop
from asc.vm.translator.linear import ONE, Linear, Values, combine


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

    def __init__(self, graph: Graph, loop: Loop, kind: type[Values] = Values) -> None:
        arrivals: dict[int, list[Values]] = {node: [] for node in loop.body}
        self.addresses: dict[int, Linear] = {}
        self.after: dict[int, Values] = {}
        for node in loop.body:
            values = self.after[node] = kind.merged(arrivals[node])
            self.addresses |= values.run(graph.blocks[node])
            for successor in graph.edges[node]:
                arrivals.get(successor, []).append(values)
        end = kind.merged(arrivals[loop.header])
        changes = {register: combine(end[register], {register: 1}, -1) for register in range(1, REGISTERS)}
        invariants = {ONE, *(register for register, change in changes.items() if not change)}
        self._strides: dict[object, Linear] = {ONE: {}}
        self._strides |= {key: change for key, change in changes.items() if invariants.issuperset(change)}

    def stride(self, form: Linear) -> Linear | None:
        """What each iteration adds to a value, if that is always the same."""
        if not form.keys() <= self._strides.keys():
            return None
        stride: Linear = {}
        for symbol, coefficient in form.items():
            stride = combine(stride, self._strides[symbol], coefficient)
        return stride
