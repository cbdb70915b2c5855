"""What a run of instructions does to the register masks."""

from asc.vm.native import marks
from asc.vm.translator.graph import Block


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
