"""Addresses as linear forms, so that one bounds check can stand for many accesses."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from llvmlite import ir

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.layout import REGISTERS, SP, WORD_MASK
from asc.vm.translator.graph import Block, Graph, Loop

# A sum of terms modulo 2^64: the coefficient of each symbol. A symbol is ONE, the number of a register
# (its value at the start), or anything else for a value about which nothing is known.
Linear = Mapping[object, int]
ONE = "one"

GROUP_REACH_BYTES = 256  # fields of one record; accesses further apart may lie in different mappings
FRAME_REACH_BYTES = 4096  # any two offsets from sp


class Group(NamedTuple):
    """Accesses in one block that lie a constant distance apart. The first checks for all."""

    first: Step
    offset: int  # of the range, from the first's address
    size: int
    window: int

    @property
    def is_for_loads(self) -> bool:
        return self.window < layout.STORE_WINDOWS


class Stream(NamedTuple):
    """A group that moves by the same stride in each iteration of a loop."""

    group: Group
    start: Linear
    stride: Linear


def find_groups(block: Block) -> dict[int, Group]:
    """The group of each access, by its pc."""
    addresses = _Values().run(block)
    families: list[list[tuple[Step, int]]] = []
    # Stores come first, so that a load of bytes that are also stored to can join their group.
    for step in sorted(
        (step for step in block if step.pc in addresses), key=lambda step: not step.traits.stores
    ):
        for family in families:
            distance = constant(_combine(addresses[step.pc], addresses[family[0][0].pc], -1))
            if distance is not None and _belongs(step, distance, family):
                family.append((step, distance))
                break
        else:
            families.append([(step, 0)])
    groups = {}
    for family in families:
        (first, origin), (low, high) = min(family, key=lambda member: member[0].pc), _hull(family)
        window = layout.window_offset(first.pc, family[0][0].traits.stores)
        group = Group(first, low - origin, high - low, layout.STACK_WINDOW if _on_stack(first) else window)
        groups.update({step.pc: group for step, _ in family})
    return groups


def find_streams(graph: Graph, loop: Loop) -> list[Stream]:
    arrivals: dict[int, list[_Values]] = {node: [] for node in loop.body}
    addresses: dict[int, Linear] = {}
    for node in loop.body:
        values = _Values.merged(arrivals[node]) if node != loop.header else _Values()
        addresses |= values.run(graph.blocks[node])
        for successor in graph.edges[node]:
            arrivals.get(successor, []).append(values)
    after = _Values.merged(arrivals[loop.header])
    changes = {register: _combine(after[register], {register: 1}, -1) for register in range(1, REGISTERS)}
    invariants = {ONE, *(register for register, change in changes.items() if not change)}
    strides: dict[object, Linear] = {ONE: {}}
    strides |= {register: change for register, change in changes.items() if invariants.issuperset(change)}
    streams = []
    for node in sorted(loop.spine):
        for pc, group in find_groups(graph.blocks[node]).items():
            if pc == group.first.pc and addresses[pc].keys() <= strides.keys():
                stride: Linear = {}
                for symbol, coefficient in addresses[pc].items():
                    stride = _combine(stride, strides[symbol], coefficient)
                streams.append(Stream(group, _combine(addresses[pc], {ONE: group.offset}), stride))
    return streams


def constant(form: Linear) -> int | None:
    """The form's signed value, if it has no variable term."""
    return (form.get(ONE, 0) + (1 << 63)) % (1 << 64) - (1 << 63) if form.keys() <= {ONE} else None


def _combine(left: Linear, right: Linear, factor: int = 1) -> Linear:
    terms = {symbol: left.get(symbol, 0) + factor * right.get(symbol, 0) for symbol in {**left, **right}}
    return {
        symbol: coefficient & WORD_MASK for symbol, coefficient in terms.items() if coefficient & WORD_MASK
    }


def _on_stack(step: Step) -> bool:
    return step.instruction.rs1 == SP


def _hull(family: list[tuple[Step, int]]) -> tuple[int, int]:
    return min(at for _, at in family), max(at + step.traits.access_bytes for step, at in family)


def _belongs(step: Step, distance: int, family: list[tuple[Step, int]]) -> bool:
    founder = family[0][0]
    if _on_stack(step) or _on_stack(founder):
        return _on_stack(step) and _on_stack(founder) and abs(distance) <= FRAME_REACH_BYTES
    if step.traits.stores == founder.traits.stores:
        return abs(distance) <= GROUP_REACH_BYTES
    low, high = _hull(family)
    return low <= distance <= high - step.traits.access_bytes


class _Values(dict[int, Linear]):
    """What each register holds."""

    def __missing__(self, register: int) -> Linear:
        return {register: 1} if register else {}

    @classmethod
    def merged(cls, arrivals: "list[_Values]") -> "_Values":
        values = cls()
        for register in set().union(*arrivals):
            agreed = all(other[register] == arrivals[0][register] for other in arrivals)
            values[register] = arrivals[0][register] if agreed else {object(): 1}
        return values

    def run(self, block: Block) -> dict[int, Linear]:
        """Advance over a block, and return the address of each access, by its pc."""
        addresses = {}
        for step in block:
            if step.traits.access_bytes:
                addresses[step.pc] = _combine(self[step.instruction.rs1], {ONE: step.instruction.imm})
            if step.destination:
                self[step.destination] = self._evaluate(step, step.traits.result)
        return addresses

    def _evaluate(self, step: Step, node: Any) -> Linear:
        """Read the form off the IR of the instruction's own meaning."""
        if isinstance(node, ir.Constant):
            return _combine({}, {ONE: node.constant})
        if symbol := step.traits.symbols.get(node):
            role, field = symbol
            if role != "field":
                return self[step.register(field, role == "float")]
            return _combine({}, {ONE: step.pc if field == "pc" else getattr(step.instruction, field)})
        if node.opname in ("add", "sub", "and", "shl"):
            left, right = (self._evaluate(step, operand) for operand in node.operands)
            if node.opname in ("add", "sub"):
                return _combine(left, right, 1 if node.opname == "add" else -1)
            if (number := constant(right)) is not None:
                if node.opname == "shl":
                    return _combine({}, left, 1 << number)
                if (other := constant(left)) is not None:
                    return _combine({}, {ONE: other & number})
        return {object(): 1}
