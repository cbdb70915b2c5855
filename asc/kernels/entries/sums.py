"""Turns words of memory that a stretch only added to into effects that add. See asc.vm.native.sum_marks."""

from asc.kernels.entries import formats as f
from asc.kernels.raw import kernel, lowest_bit, words
from asc.vm import layout
from asc.vm.layout import BORROWED, EACH_BYTE, READ, SAVED, SUMMED_DOUBLE, SUMMED_WORD, UNWRITTEN

_HALF = 0xFFFF_FFFF
_EACH_OF_HALF = EACH_BYTE & _HALF
_FLOATS = layout.SUMMED_FLOAT * EACH_BYTE


@kernel
def _summed(marks: int) -> int:
    """The lowest bit of each byte that has the mark of a sum."""
    return marks >> 7 & EACH_BYTE


@kernel
def _sum_mask(marks: int, part: int) -> int:
    """The bytes of an intact sum, if there is one: in the low half, the high half, or the whole word."""
    marks &= ~_FLOATS
    if part == 2:
        return -1 if marks >> 32 & _HALF == marks & _HALF == SUMMED_DOUBLE * _EACH_OF_HALF else 0
    return _HALF << 32 * part if marks >> 32 * part & _HALF == SUMMED_WORD * _EACH_OF_HALF else 0


@kernel
def _totals_were_used(arena: int) -> bool:
    """Also tidies the register masks, in which borrowed registers have posed as untouched."""
    core = words(arena)
    borrowed = core[BORROWED]
    added = (core[layout.ADDED] | core[layout.ADDED] >> 32) & _HALF
    were_used = (core[READ] | core[SAVED] | added) & borrowed != 0
    core[READ] = core[READ] & ~borrowed | core[layout.READ_BEFORE_BORROWING] | core[SAVED] & borrowed
    core[BORROWED] &= core[UNWRITTEN]
    core[UNWRITTEN] &= ~borrowed
    for register in range(layout.FLOAT_REGISTERS):
        if core[BORROWED] >> register & 1:
            lender = core[layout.LENDERS + register]
            # The register is worked out from its word only after the log, which may save a float there.
            is_among_saves = core[layout.SAVED_LOW] <= lender < core[layout.SAVED_HIGH]
            were_used |= lender & 3 == 0 or (is_among_saves and core[SAVED] & core[layout.LOGS] != 0)
    return bool(were_used)


@kernel
def settle_sums(arena: int) -> None:
    """Make plain inputs and outputs of the sums that were looked at, or partly overwritten.

    Any one byte of a total depends on those below it, even if all are overwritten later.
    """
    core, were_used = words(arena), _totals_were_used(arena)
    core[BORROWED] *= not were_used
    for index in range(core[f.FIRST_UNSEALED_RANGE], core[f.RANGE_COUNT]):
        opened = words(arena + f.RANGES + 24 * index)
        reads, writes = words(arena + layout.READ_MARKS), words(arena + layout.WRITE_MARKS)
        for word in range(opened[0] >> 3, opened[1] >> 3):
            if not _summed(reads[word]):
                continue
            intact = _sum_mask(writes[word], 0) | _sum_mask(writes[word], 1) | _sum_mask(writes[word], 2)
            if were_used or _summed(reads[word]) & reads[word] or _summed(writes[word]) & ~intact:
                reads[word] |= _summed(reads[word])
                writes[word] = writes[word] & ~(_summed(writes[word]) * 0xFF) | _summed(writes[word])


@kernel
def _append_run(start: int, size: int, header: int, mask: int, value: int) -> int:
    entry = words(start)
    entry[size], entry[size + 1], entry[size + 2] = header | 1 << f.RUN_COUNT_SHIFT, mask, value
    return size + f.RUN_HEADER + 1


@kernel
def _pack_borrowed(arena: int, opened_range: int, start: int, size: int) -> int:
    core, opened = words(arena), words(opened_range)
    remaining = core[BORROWED] & _HALF  # the log sees to the float registers
    while remaining:
        register = lowest_bit(remaining)
        lender, remaining = core[layout.LENDERS + register], remaining & (remaining - 1)
        if opened[0] <= lender < opened[1]:
            shift, is_double = 8 * (lender & 4), lender & 3 == layout.LENDS_DOUBLE
            before = words(arena + f.SAVED_BYTES + 8 * opened[2])[(lender - opened[0]) >> 3] >> shift
            header = lender & ~7 | (f.RUN_ADDS + register) << f.RUN_REGISTER_SHIFT
            size = _append_run(
                start, size, header, -1 if is_double else _HALF << shift, core[register] - before
            )
    return size


@kernel
def _pack_word(arena: int, address: int, before: int, start: int, size: int) -> int:
    marks, after = words(arena + layout.WRITE_MARKS + address), words(arena + layout.MEMORY + address)[0]
    for part in range(3):
        mask = _sum_mask(marks[0], part)
        if mask and not marks[0] & mask & _FLOATS:
            header = address | f.RUN_ADDS << f.RUN_REGISTER_SHIFT
            size = _append_run(start, size, header, mask, (after & mask) - (before & mask))
        marks[0] &= ~mask
    return size


@kernel
def pack_sums(arena: int, start: int, size: int) -> int:
    """Append the runs that depend on what was in memory. They must come before the other effects."""
    for index in range(words(arena)[f.FIRST_UNSEALED_RANGE], words(arena)[f.RANGE_COUNT]):
        opened = words(arena + f.RANGES + 24 * index)
        size = _pack_borrowed(arena, arena + f.RANGES + 24 * index, start, size)
        before, marks = (
            words(arena + f.SAVED_BYTES + 8 * opened[2]),
            words(arena + layout.WRITE_MARKS + opened[0]),
        )
        for word in range((opened[1] - opened[0]) >> 3):
            if _summed(marks[word]):
                size = _pack_word(arena, opened[0] + 8 * word, before[word], start, size)
    return size
