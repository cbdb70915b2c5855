"""Counts of instructions, which outgrow any one word."""

from asc.kernels.memo.formats import LIMB_BITS
from asc.kernels.raw import bit_length, kernel, words

_LIMB_MASK = (1 << LIMB_BITS) - 1


@kernel
def add_count(target: int, source: int) -> None:
    """Between calls, the target's lowest limb may be added to directly."""
    total, addend, carry, limb = words(target), words(source), 0, 1
    while limb <= addend[0] or carry:
        carry += (total[limb] if limb <= total[0] else 0) + (addend[limb] if limb <= addend[0] else 0)
        total[limb], carry = carry & _LIMB_MASK, carry >> LIMB_BITS
        total[0] = max(total[0], limb)
        limb += 1


@kernel
def count_bits(start: int) -> int:
    count = words(start)
    return int(LIMB_BITS * (count[0] - 1) + bit_length(count[count[0]]))
