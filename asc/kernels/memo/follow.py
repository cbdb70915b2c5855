"""Carries the innermost frame's tags through instructions, a little ahead of the interpreter."""

import numpy as np

from asc.kernels.memo import formats as m
from asc.kernels.memo import tags as t
from asc.kernels.places import slot_index, slot_of
from asc.kernels.raw import kernel, octets, words
from asc.vm import layout
from asc.vm.decoder import OPERATIONS
from asc.vm.layout import ADDRESS_SPACE, FLOAT_REGISTERS, RA
from isa.semantics.traits import Flow, traits

LONGEST_BLOCK = 256  # instructions followed at a time

_OPERATION, _RD, _RS1, _RS2, _RS3, _, _SIZE = (
    8 * layout.SLOT_FIELDS + index for index in range(len(layout.FIELD_BYTES))
)
# The table's first four columns hold what to add to a register field, or -1 if it is unused. Then come:
_ACCESS_BYTES, _LOADS, _STORES, _COPIES, _SUM_BITS, _COMMUTES, _FLOW = range(4, 11)
_NEXT, _INDIRECT = Flow.NEXT.value, Flow.INDIRECT.value


def _describe(name: str) -> list[int]:
    row = traits(name)
    files = [row.destination, *(dict(row.sources).get(field) for field in ("rs1", "rs2", "rs3"))]
    copies = name in ("lw", "sw") or ((row.saves or row.restores) and not row.uses_status)
    may_keep_bytes = row.stores and row.uses_status  # a store-conditional that fails
    return [
        *(-1 if floating is None else FLOAT_REGISTERS * floating for floating in files),
        *(row.access_bytes, row.loads or may_keep_bytes, row.stores, copies),
        *(row.sum_bits if "rs1" in row.addends else 0, "rs2" in row.addends, row.flow.value),
    ]


_TABLE = np.array([[0] * (_FLOW + 1), *map(_describe, OPERATIONS)], np.int8)


@kernel
def site_of(memo: int, pc: int) -> int:
    return memo + m.SITES + slot_index(pc) * 8 * m.SITE_WORDS


@kernel
def decoded_slot(arena: int, pc: int) -> int:
    """0 if the instruction has not been decoded."""
    slot = slot_of(arena, pc)
    return slot if words(slot)[layout.SLOT_TAG] == pc + 1 else 0


@kernel
def _trait(slot: int, column: int) -> int:
    return int(_TABLE[octets(slot)[_OPERATION], column])


@kernel
def _register(slot: int, field: int) -> int:
    """x0 if the instruction has no such operand."""
    file = _trait(slot, field - _RD)
    return 0 if file < 0 else int(octets(slot)[field] + file)


@kernel
def is_return(slot: int) -> bool:
    return _trait(slot, _FLOW) == _INDIRECT and _register(slot, _RD) == 0 and _register(slot, _RS1) == RA


@kernel
def _follow_sum(memo: int, slot: int) -> int:
    frame = words(memo)[m.TOP]
    tags, first, second = words(frame + 8 * m.FRAME_TAGS), _register(slot, _RS1), _register(slot, _RS2)
    if _trait(slot, _COMMUTES) and t.is_relative(frame, tags[second]) and tags[first] != t.STACK_TAG:
        is_likelier = second == _register(slot, _RD) or tags[second] == t.STACK_TAG
        if is_likelier or not t.is_relative(frame, tags[first]):
            first, second = second, first
    t.pin(frame, tags[second])
    if _trait(slot, _SUM_BITS) == 32:
        return t.narrowed(tags[first])
    operand = words(words(memo)[m.ARENA])[second] * (1 if _trait(slot, _COMMUTES) else -1)
    return t.summed(frame, tags[first], operand + words(slot)[layout.SLOT_IMMEDIATE])


@kernel
def _follow_access(memo: int, slot: int, address: int) -> int:
    frame, size = words(memo)[m.TOP], _trait(slot, _ACCESS_BYTES)
    way = t.way_through(frame, _register(slot, _RS1))
    stored = words(frame)[m.FRAME_TAGS + _register(slot, _RS2)]
    if _trait(slot, _COPIES) and address & size - 1 == 0:
        record = t.record_of(memo, address & -8, way)
        part = m.WHOLE if size == 8 else m.HIGH_HALF if address & 4 else m.LOW_HALF
        if _trait(slot, _LOADS):
            return t.copy_part(frame, record, part)
        t.write_bytes(frame, record, t.bytes_of(part), stored)
        return 0
    t.pin(frame, stored)
    for word in range(address & -8, address + size, 8):
        record, mask = t.record_of(memo, word, way), -1 << 8 * max(address - word, 0)
        if address + size < word + 8:
            mask &= (1 << 8 * (address + size - word)) - 1
        if _trait(slot, _LOADS):
            t.use_bytes(frame, record, mask)
        if _trait(slot, _STORES):
            t.write_bytes(frame, record, mask, 0)
    return 0


@kernel
def _follow(memo: int, slot: int) -> None:
    frame, core, result = words(memo)[m.TOP], words(words(memo)[m.ARENA]), 0
    if _trait(slot, _ACCESS_BYTES):
        address = core[_register(slot, _RS1)] + words(slot)[layout.SLOT_IMMEDIATE]
        if 0 <= address <= ADDRESS_SPACE - _trait(slot, _ACCESS_BYTES):  # otherwise it is about to fault
            result = _follow_access(memo, slot, address)
    elif _trait(slot, _SUM_BITS):
        result = _follow_sum(memo, slot)
    else:
        for field in range(_RS1, _RS3 + 1):
            t.pin(frame, words(frame)[m.FRAME_TAGS + _register(slot, field)])
    destination = _register(slot, _RD)
    if destination:
        words(frame)[m.FRAME_TAGS + destination] = result


@kernel
def _values_needed(frame: int, slot: int) -> int:
    """A mask of the registers that must be up to date for an instruction to be followed."""
    tags, first, second = words(frame + 8 * m.FRAME_TAGS), _register(slot, _RS1), _register(slot, _RS2)
    if _trait(slot, _ACCESS_BYTES):
        return 1 << first
    has_excess = _trait(slot, _SUM_BITS) == 64 and (tags[first] | tags[second]) & t.PART_MASK != m.WHOLE
    return 1 << first | 1 << second if has_excess and first and second else 0


@kernel
def follow_block(memo: int, fuel: int) -> int:
    """Follow instructions for as long as that can be done without running them. Return how many."""
    control = words(memo)
    arena, count, changed = control[m.ARENA], 0, 0
    pc = words(arena)[layout.PC]
    for _ in range(min(fuel, LONGEST_BLOCK)):
        slot = decoded_slot(arena, pc)
        if not slot or (count and (is_return(slot) or words(site_of(memo, pc))[m.SITE_POINT])):
            break
        if control[m.TOP]:
            if changed & _values_needed(control[m.TOP], slot):
                break
            _follow(memo, slot)
        words(slot)[layout.SLOT_HEAT] = 0  # or code that has a translation would get another
        changed |= 1 << _register(slot, _RD)
        count, pc, flow = count + 1, pc + octets(slot)[_SIZE], _trait(slot, _FLOW)
        if flow != _NEXT:
            control[m.DEPTH] += -1 if is_return(slot) else 1 if _register(slot, _RD) == RA else 0
            break
    return count
