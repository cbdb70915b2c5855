"""Groups accesses, so that one bounds check can stand for many."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.layout import SP, Form
from asc.vm.translator.frames import FRAME_REACH_BYTES, Frames, Span
from asc.vm.translator.graph import Block, Graph
from asc.vm.translator.linear import ONE, Linear, Values, combine, constant

GROUP_REACH_BYTES = 256  # fields of one record; accesses further apart may lie in different mappings
NEARLY_SURE = 0.95  # a store that follows a load so often is checked with it


class Group(NamedTuple):
    """Accesses that lie a constant distance apart. The first checks for all."""

    first: Step
    offset: int  # of the range, from the first's address
    size: int
    window: int
    start: Linear | None  # of the range, if it follows from the registers at the start of the block

    @property
    def is_for_loads(self) -> bool:
        return layout.is_load_window(self.window)

    @property
    def span(self) -> Span:
        return Span(self.offset, self.offset + self.size)

    def covering(self, span: Span) -> "Group":
        low, high = self.span.hull(span)
        start = None if self.start is None else combine(self.start, {ONE: low - self.offset})
        return self._replace(offset=low, size=high - low, start=start)


class Accesses:
    """How each access of a region is dealt with, by its pc."""

    def __init__(
        self, graph: Graph, odds: Mapping[int, float], literals: Mapping[int, int], form: Form
    ) -> None:
        # Tracked loads from a frame always mark, which those with windows of their own can often skip.
        self.frames = Frames(graph, with_frame_pointer=form is Form.PLAIN)
        self.literals = literals  # what a load of a constant gives
        self.groups: dict[int, Group] = {}
        unchecked = self.frames.covered | literals.keys()
        for block in graph.blocks.values():
            if any(step.traits.access_bytes and step.pc not in unchecked for step in block):
                addresses = {pc: at for pc, at in Values().run(block).items() if pc not in unchecked}
                self.groups |= _find_groups(block, addresses)
        if form is Form.PLAIN:  # a tracked load must learn from its own window whether to mark
            self.groups = _Sharing(graph, odds, self).groups

    def groups_of(self, block: Block) -> list[Group]:
        return [group for step in block if (group := self.groups.get(step.pc)) and group.first is step]


class _Sharing:
    """A group needs no check if an earlier one, on every way to it, can check for both.

    That one then asks for bytes which the guest may never touch. Those should be fields of one record: the
    next element of an array, or bytes that are seldom stored to, may belong to another job.
    """

    def __init__(self, graph: Graph, odds: Mapping[int, float], accesses: Accesses) -> None:
        self.groups = accesses.groups
        self._loops = {node: header for header, loop in graph.loops.items() for node in loop.body}
        self._addresses: dict[int, Linear] = {}
        self._homes: dict[int, int] = {}  # the block of each group, by its first pc
        self._shares: dict[int, float] = defaultdict(float)  # of the runs from the latest entry
        after: dict[int, tuple[Values, set[int]]] = {}  # with the first pcs of the groups checked so far
        for start in graph.order:
            block, sources = graph.blocks[start], graph.sources[start]
            if start in graph.entries or not sources or not all(node in after for node in sources):
                checked, self._shares[start] = set[int](), 1.0
            else:
                checked = set.intersection(*(after[node][1] for node in sources))
            values = Values.merged([after[node][0] for node in sources] if checked else [])
            groups = accesses.groups_of(block)
            self._addresses |= values.run(block) if checked or groups else {}
            for group in groups:
                self._homes[group.first.pc] = start
                if not any(self._join(group, self.groups[pc]) for pc in sorted(checked)):
                    checked.add(group.first.pc)
            after[start], taken = (values, checked), odds.get(block[-1].pc, 1.0)
            for pc, share in zip(block[-1].successors, (taken, 1 - taken), strict=False):
                self._shares[pc] += share * self._shares[start] * (pc not in after)

    def _join(self, group: Group, leader: Group) -> bool:
        distance = constant(combine(self._addresses[group.first.pc], self._addresses[leader.first.pc], -1))
        if distance is None or not (merged := self._merged(group, leader, group.span.shifted(distance))):
            return False
        for pc, other in list(self.groups.items()):
            if other is group:
                del self.groups[pc]
            elif other is leader:
                self.groups[pc] = merged
        return True

    def _merged(self, group: Group, leader: Group, span: Span) -> Group | None:
        """The leader with a check that covers the group too, which lies at this span from it."""
        both = leader.covering(span)
        home, leaders_home = self._homes[group.first.pc], self._homes[leader.first.pc]
        if both.size == leader.size and (group.is_for_loads or not leader.is_for_loads):
            return leader  # it covers the group as it is
        if not leader.is_for_loads or self._loops.get(home) != self._loops.get(leaders_home):
            return None  # only a check for loads is changed, and only from within the same loop
        if not group.is_for_loads:  # the leader may ask to store, if the group stores to all that it loads
            is_sure = self._shares[home] > NEARLY_SURE * self._shares[leaders_home]
            window = layout.window_offset(leader.first.pc, stores=True)
            return both._replace(window=window) if is_sure and both.size == group.size else None
        is_next_element = group.first.instruction.name == leader.first.instruction.name and (
            both.size == leader.size + leader.first.traits.access_bytes
        )
        return None if is_next_element or both.size > GROUP_REACH_BYTES else both


def _find_groups(block: Block, addresses: Mapping[int, Linear]) -> dict[int, Group]:
    families: list[list[tuple[Step, int]]] = []
    # Stores come first, so that a load of bytes that are also stored to can join their group.
    for step in sorted(
        (step for step in block if step.pc in addresses), key=lambda step: not step.traits.stores
    ):
        for family in families:
            distance = constant(combine(addresses[step.pc], addresses[family[0][0].pc], -1))
            if distance is not None and _belongs(step, distance, family):
                family.append((step, distance))
                break
        else:
            families.append([(step, 0)])
    groups = {}
    for family in families:
        (first, origin), (low, high) = min(family, key=lambda member: member[0].pc), _hull(family)
        window = layout.window_offset(first.pc, family[0][0].traits.stores)
        start = combine(addresses[first.pc], {ONE: low - origin})
        is_known = all(isinstance(symbol, int | str) for symbol in start)
        window = layout.STACK_WINDOW if _on_stack(first) else window
        group = Group(first, low - origin, high - low, window, start if is_known else None)
        groups.update({step.pc: group for step, _ in family})
    return groups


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
