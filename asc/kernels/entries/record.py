"""Turns the marks of a stretch into an entry."""

from asc.kernels.entries import formats as f
from asc.kernels.entries.masks import seal
from asc.kernels.entries.sums import pack_sums, settle_sums
from asc.kernels.entries.terms import pack_terms
from asc.kernels.raw import kernel, lowest_bit, sign_extended, words
from asc.vm import layout
from asc.vm.layout import EACH_BYTE, READ, SAVED, UNWRITTEN


@kernel
def open_entry(arena: int, index: int, countdown: int) -> None:
    core = words(arena)
    seal(arena)
    for word in range(layout.STATE_WORDS):
        core[f.INITIAL + word] = core[word]
    core[layout.UNTOUCHED] = core[UNWRITTEN] = ~1
    core[READ] = core[SAVED] = core[layout.ADDED] = core[layout.SAVED_HIGH] = core[f.QUIET_BELOW] = 0
    core[layout.HAS_SUMS] = core[layout.BORROWED] = core[layout.READ_BEFORE_BORROWING] = 0
    core[layout.COPIES_READ] = 0
    core[layout.LOGS], core[layout.TERMS_END] = core[f.LOGGED], f.TERMS
    core[layout.SAVED_LOW] = core[f.QUIET_ABOVE] = layout.ADDRESS_SPACE
    core[f.RECORDING], core[f.OPENED_CLOCK], core[f.OPENED_COUNTDOWN] = 1, core[f.CLOCK], countdown
    entry = words(arena + f.OUTBOX + 8 * core[f.OUTBOX_WORDS])
    entry[f.ENTRY_INDEX], entry[f.ENTRY_ORDINAL] = index, core[f.ORDINAL]


@kernel
def _read_copies(arena: int, marks: int) -> None:
    """Make inputs of the saved registers that these marks, which are ORs of their tags, could stand for."""
    core = words(arena)
    for shift in range(1, 64, 8):
        for register in range(layout.REGISTERS):
            if not register & ~(marks >> shift):
                core[READ] |= core[SAVED] & 1 << register


@kernel
def _pack_runs(arena: int, start: int, size: int, effects: int) -> int:
    """Append the guards, or the effects, on memory to the entry at `start`. Return its new size."""
    core, entry, header, follower = words(arena), words(start), 0, -1
    for index in range(core[f.FIRST_UNSEALED_RANGE], core[f.RANGE_COUNT]):
        opened = words(arena + f.RANGES + 24 * index)
        marks = words(arena + opened[0] + (layout.WRITE_MARKS if effects else layout.READ_MARKS))
        values = words(arena + (layout.MEMORY + opened[0] if effects else f.SAVED_BYTES + 8 * opened[2]))
        for word in range((opened[1] - opened[0]) >> 3):
            mark, value, address, register = marks[word], values[word], opened[0] + 8 * word, 0
            if mark & ~EACH_BYTE:
                if effects and mark == (mark & 0xFF) * EACH_BYTE:
                    register = (mark & 0xFF) >> 1
                    if not core[layout.LOGS] >> register & 1:
                        value -= core[f.INITIAL + register]
                    elif core[READ] >> register & 1:
                        register = 0
                    else:
                        continue  # the log makes this copy
                else:
                    _read_copies(arena, mark)
            mask = (mark & EACH_BYTE) * 0xFF
            if not mask:
                continue
            continues = address == follower and not register and entry[header + 1] == mask
            if not continues or size - header - f.RUN_HEADER == f.RUN_LONGEST:
                header = size
                entry[header], entry[header + 1] = address | register << f.RUN_REGISTER_SHIFT, mask
                size += f.RUN_HEADER
            entry[header] += 1 << f.RUN_COUNT_SHIFT
            entry[size] = value
            size += 1
            follower = -1 if register else address + 8
    return size


@kernel
def _settle_relative_registers(arena: int) -> int:
    """Make inputs of those that are no plain sum of their initial value. Return those with 32-bit sums."""
    core = words(arena)
    # Loads in the ranges that `masks._note_quiet` notes made no marks, and may have seen a copy.
    overlaps = core[layout.SAVED_LOW] < core[f.QUIET_BELOW] or core[f.QUIET_ABOVE] < core[layout.SAVED_HIGH]
    if overlaps or core[f.CONFLICT]:
        core[READ] |= core[SAVED]
    narrow = remaining = core[layout.ADDED] >> 32 & 0xFFFF_FFFF & (core[UNWRITTEN] | core[SAVED])
    while remaining:
        register = lowest_bit(remaining)
        initial = core[f.INITIAL + register]
        if core[layout.ADDED] >> register & 1 or initial != sign_extended(initial):
            core[READ] |= 1 << register
        remaining &= remaining - 1
    return int(narrow & ~core[READ])


@kernel
def close_entry(arena: int, countdown: int) -> None:
    core = words(arena)
    start = arena + f.OUTBOX + 8 * core[f.OUTBOX_WORDS]
    entry = words(start)
    if core[layout.HAS_SUMS]:
        settle_sums(arena)
    core[READ] |= core[layout.COPIES_READ] & core[SAVED]
    size = entry[f.ENTRY_EFFECTS] = _pack_runs(arena, start, f.ENTRY_HEADER, 0)
    if core[layout.HAS_SUMS]:
        size = pack_sums(arena, start, size)
    size = entry[f.ENTRY_REGISTERS] = _pack_runs(arena, start, size, 1)
    entry[f.ENTRY_NARROW] = _settle_relative_registers(arena)
    changed = 0
    for register in range(layout.REGISTERS):
        changed |= (core[register] != core[f.INITIAL + register]) << register
    entry[f.ENTRY_READS], entry[f.ENTRY_WRITES] = core[READ], ~(core[UNWRITTEN] | core[layout.BORROWED] | 1)
    entry[f.ENTRY_SUMS] = changed & core[UNWRITTEN] & ~core[layout.LOGS]
    for part in range(f.ENTRY_READS, f.ENTRY_SUMS + 1):
        remaining = entry[part]
        while remaining:
            register = lowest_bit(remaining)
            initial, final = core[f.INITIAL + register], core[register]
            entry[size] = initial if part == f.ENTRY_READS else final - initial * (part == f.ENTRY_SUMS)
            size += 1
            remaining &= remaining - 1
    entry[f.ENTRY_TERMS] = pack_terms(arena, start + 8 * size)
    size = entry[f.ENTRY_WORDS] = size + entry[f.ENTRY_TERMS]
    entry[f.ENTRY_START], entry[f.ENTRY_END] = core[f.INITIAL + layout.PC], core[layout.PC]
    entry[f.ENTRY_STATUS_BEFORE] = core[f.INITIAL + layout.STATUS]
    entry[f.ENTRY_STATUS_AFTER] = core[layout.STATUS]
    entry[f.ENTRY_LENGTH] = core[f.CLOCK] - core[f.OPENED_CLOCK]
    entry[f.ENTRY_CROSSINGS] = core[f.OPENED_COUNTDOWN] - countdown
    core[f.OUTBOX_WORDS] += size
