"""Floating-point sums: a worker logs their terms, and the main VM adds those to the true totals, in order.

The worker has seen to it that each term was added with rounding to nearest, while the inexact flag was set
already. So the sum is bit-exact if it raises no other flag, which `add_terms` checks as it goes.
See asc.vm.native.term_marks.
"""

from collections.abc import Callable

from asc.kernels.entries import formats as f
from asc.kernels.entries.apply import blame, is_allowed, is_remapped, stamp
from asc.kernels.raw import Pointer, doubles, fused, halves, kernel, singles, words
from asc.vm import layout
from asc.vm.layout import FLOAT_REGISTERS, MEMORY, REGISTERS, TERM_BYTES, TERM_KIND_SHIFT

_PLACE = (1 << TERM_KIND_SHIFT) - 1
# A header may also name the registers that are left with the total from before and from after its record.
_BEFORE_SHIFT, _AFTER_SHIFT = 48, 56
_BOX = -1 << 32
# All the bits of a product this large lie within the format's range, so adding it cannot underflow.
_LEAST_DOUBLE_PRODUCT, _LEAST_SINGLE_PRODUCT = 2.0**-960, 2.0**-100


@kernel
def pack_terms(arena: int, start: int) -> int:
    """Copy the open entry's log to `start`, and return its words. The borrowed registers must be settled."""
    core, log, packed = words(arena), words(arena + f.TERMS), words(start)
    for register in range(FLOAT_REGISTERS, REGISTERS):
        if core[layout.BORROWED] >> register & 1:
            lender = core[layout.LENDERS + register]
            shift = _BEFORE_SHIFT if lender & layout.LENDS_BEFORE else _AFTER_SHIFT
            words(arena + (lender & -TERM_BYTES))[0] |= register << shift
    count = (core[layout.TERMS_END] - f.TERMS) >> 3
    for word in range(count):
        packed[word] = log[word]
    return int(count)


def _adder(numbers: Callable[[int], Pointer], least_product: float) -> Callable[[int, int, int], bool]:
    """The kernel that replays an addition in one precision."""

    @kernel
    def add(total: int, record: int, kind: int) -> bool:
        operand = numbers(record + 8)
        before, term = numbers(total)[0], operand[0]
        if kind == layout.TERM_FUSES:
            factor = numbers(record - TERM_BYTES + 8)[0]
            if abs(factor * term) < least_product and factor != 0 and term != 0:
                return False
            after = fused(factor, term, before)
        else:
            after = before + term
        if after - after != 0:  # an overflow, or an infinity or a NaN to begin with
            return False
        operand[0], numbers(total)[0] = before, after
        return True

    return add


_add_double, _add_single = _adder(doubles, _LEAST_DOUBLE_PRODUCT), _adder(singles, _LEAST_SINGLE_PRODUCT)


@kernel
def _replay(arena: int, record: int) -> bool:
    """The record's operand is replaced by what its place held, for undoing. False if nothing was done."""
    header = words(record)[0]
    place, kind = header & _PLACE, header >> TERM_KIND_SHIFT & 0xFF
    if kind == layout.TERM_ADDS or kind == layout.TERM_FUSES:
        return _add_double(arena + place, record, kind)
    if kind == layout.TERM_COPIES:
        value = words(arena + words(record)[1])[0]
        words(record)[1], words(arena + place)[0] = words(arena + place)[0], value
    elif kind != layout.TERM_FACTOR:
        is_boxed = place >= MEMORY or words(arena + place)[0] >> 32 == -1
        return is_boxed and _add_single(arena + place, record, kind - layout.TERM_IS_SINGLE)
    return True


@kernel
def _lend(arena: int, record: int) -> None:
    core, header = words(arena), words(record)[0]
    total, is_single = arena + (header & _PLACE), header >> TERM_KIND_SHIFT & layout.TERM_IS_SINGLE
    if header >> _BEFORE_SHIFT & 0xFF:
        core[header >> _BEFORE_SHIFT & 0xFF] = _BOX | halves(record)[2] if is_single else words(record)[1]
    if header >> _AFTER_SHIFT:
        core[header >> _AFTER_SHIFT] = _BOX | halves(total)[0] if is_single else words(total)[0]


@kernel
def _undo(arena: int, first: int, failed: int) -> bool:
    for record in range(failed - TERM_BYTES, first - 1, -TERM_BYTES):
        place, kind = words(record)[0] & _PLACE, words(record)[0] >> TERM_KIND_SHIFT & 0xFF
        if kind & layout.TERM_IS_SINGLE:
            halves(arena + place)[0] = halves(record)[2]
        elif kind != layout.TERM_FACTOR:
            words(arena + place)[0] = words(record)[1]
    for register in range(FLOAT_REGISTERS, REGISTERS):
        words(arena)[register] = words(arena)[f.INITIAL + register]
    return blame(arena, (words(failed)[0] & _PLACE) >> 3)


@kernel
def add_terms(arena: int, start: int) -> bool:
    """Replay an entry's log. If that would raise a flag or a fault, leave the state as it was and say no."""
    core, end = words(arena), start + 8 * words(start)[f.ENTRY_WORDS]
    first, checks_access = end - 8 * words(start)[f.ENTRY_TERMS], is_remapped(arena)
    for register in range(FLOAT_REGISTERS, REGISTERS if first < end else 0):
        core[f.INITIAL + register] = core[register]
    for record in range(first, end, TERM_BYTES):
        header = words(record)[0]
        address = (header & _PLACE) - MEMORY
        if address >= 0:  # an aligned word lies within one page
            if checks_access and not is_allowed(arena, layout.STORE_WINDOWS, address, 1):
                return _undo(arena, first, record)
            stamp(arena, address >> layout.PAGE_BITS)
        if not _replay(arena, record):
            return _undo(arena, first, record)
        if header >> _BEFORE_SHIFT:
            _lend(arena, record)
    return True
