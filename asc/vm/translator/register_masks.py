"""What a run of instructions does to the register masks."""

from collections.abc import Callable
from functools import reduce
from operator import or_

from asc.vm.native import marks
from asc.vm.translator.graph import Block, Graph, Loop


def register_masks(steps: Block) -> tuple[int, int]:
    """The registers that the steps read before writing, and those that they write."""
    read = written = 0
    for step in steps:
        accumulator = step.accumulates << step.destination
        read |= sum({1 << register for register in step.sources}) & ~accumulator & ~written
        written |= 1 << step.destination & ~accumulator
    return read & ~1, written & ~1


def added_mask(steps: Block) -> int:
    """The mark for the registers that the steps add to in place, before any of them overwrites those."""
    mask, overwritten = 0, {0}
    for step in steps:
        if not step.accumulates:
            overwritten.add(step.destination)
        elif step.destination not in overwritten:
            mask |= 1 << step.destination + marks.sum_shift(step.traits.sum_bits)
    return mask


def masks_of_every_iteration(graph: Graph, loop: Loop) -> tuple[int, int, int]:
    """The registers that are touched, written and promoted, whichever path an iteration takes.

    A promoted one is written on some paths, and read and added to on the rest. It may as well be marked as
    written once and for all, since its value is known either way.
    """

    def on_every_path(mask_of: Callable[[Block], int]) -> int:
        arriving: dict[int, int] = {}
        for node in loop.body:
            leaving = arriving.get(node, 0) | mask_of(graph.blocks[node])
            arriving |= {onward: arriving.get(onward, -1) & leaving for onward in graph.edges[node]}
        return arriving[loop.header]

    touched = on_every_path(lambda block: or_(*register_masks(block)))
    written = on_every_path(lambda block: register_masks(block)[1])
    changed = on_every_path(lambda block: sum({1 << step.destination for step in block}))
    ever_written = reduce(or_, (register_masks(graph.blocks[node])[1] for node in loop.body))
    return touched, written, touched & changed & ever_written & ~written
