"""The registers that are sure to be marked already in each block, so that the tracked form need not look."""

from graphlib import TopologicalSorter
from typing import NamedTuple

from asc.vm.decoder import Step
from asc.vm.layout import SP
from asc.vm.native import marks
from asc.vm.native.core import Core
from asc.vm.translator.graph import Block, Graph
from asc.vm.translator.register_masks import register_masks
from asc.vm.translator.sums import find_sums
from asc.vm.translator.terms import find_float_sums
from isa.semantics.values import Value


class Marked(NamedTuple):
    touched: int = 0
    written: int = 0

    def both(self, other: "Marked") -> "Marked":
        return Marked(self.touched & other.touched, self.written & other.written)

    def mark_the_rest(self, core: Core, read: int, written: int, added: int, only_if: Value | None) -> None:
        touched = self.touched & 0xFFFF_FFFF
        read, written = read & ~self.touched, written & ~self.written
        marks.block(core, read, written, added & ~(touched | touched << 32), only_if)


def find_marked(graph: Graph) -> dict[int, Marked]:
    """What holds throughout each block. Nothing is known at an entry, and every cycle has one."""
    sources: dict[int, list[int]] = {start: [] for start in graph.blocks}
    for start, successors in graph.edges.items():
        for successor in set(successors) - graph.entries:
            sources[successor].append(start)
    after: dict[int, Marked] = {}
    throughout = {}
    for start in TopologicalSorter(sources).static_order():
        before = Marked(-1, -1) if sources[start] else Marked()
        for source in sources[start]:
            before = before.both(after[source])
        after[start] = _after(graph.blocks[start], before)
        throughout[start] = before.both(after[start])
    return throughout


def _is_on_stack(step: Step) -> bool:
    return step.instruction.rs1 == SP


def _after(block: Block, before: Marked) -> Marked:
    """A restore or a sum can take marks back, and a save may make none."""
    if find_sums(block):
        return Marked()
    read, written = register_masks(block)
    restored = sum({1 << step.destination for step in block if step.traits.restores and _is_on_stack(step)})
    saved = sum({1 << step.saved for step in block if step.traits.saves and _is_on_stack(step)}) & ~(1 << SP)
    touched = before.touched | written | read & ~saved
    unmarked = restored | find_float_sums(block).unmarked
    return Marked(touched & ~unmarked, (before.written | written) & ~unmarked)
