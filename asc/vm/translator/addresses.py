"""Groups the accesses of a block, so that one bounds check can stand for many."""

from collections.abc import Mapping
from typing import NamedTuple

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.layout import SP, Form
from asc.vm.translator.frames import FRAME_REACH_BYTES, Frames
from asc.vm.translator.graph import Block, Graph
from asc.vm.translator.linear import ONE, Linear, Values, combine, constant

GROUP_REACH_BYTES = 256  # fields of one record; accesses further apart may lie in different mappings


class Group(NamedTuple):
    """Accesses in one block that lie a constant distance apart. The first checks for all."""

    first: Step
    offset: int  # of the range, from the first's address
    size: int
    window: int
    start: Linear | None  # of the range, if it follows from the registers at the start of the block

    @property
    def is_for_loads(self) -> bool:
        return layout.is_load_window(self.window)


class Accesses:
    """How each access of a region is dealt with, by its pc."""

    def __init__(self, graph: Graph, literals: Mapping[int, int], form: Form) -> None:
        # Tracked loads from a frame always mark, which those with windows of their own can often skip.
        self.frames = Frames(graph, with_frame_pointer=form is Form.PLAIN)
        self.literals = literals  # what a load of a constant gives
        self.groups: dict[int, Group] = {}
        unchecked = self.frames.covered | literals.keys()
        for block in graph.blocks.values():
            if any(step.traits.access_bytes and step.pc not in unchecked for step in block):
                addresses = {pc: at for pc, at in Values().run(block).items() if pc not in unchecked}
                self.groups |= _find_groups(block, addresses)

    def groups_of(self, block: Block) -> list[Group]:
        return [group for step in block if (group := self.groups.get(step.pc)) and group.first is step]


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
