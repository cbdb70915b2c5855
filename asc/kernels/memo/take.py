"""What is done with a memo: it is checked, applied to the state, and made part of the frame around it."""

from asc.kernels.entries import formats as f
from asc.kernels.entries.apply import apply_effects, guards_hold, runs_hold, write_runs
from asc.kernels.memo import formats as m
from asc.kernels.memo import tags as t
from asc.kernels.memo.counts import add_count
from asc.kernels.places import run_count
from asc.kernels.raw import kernel, lowest_bit, sign_extended, words
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, SP


@kernel
def section(start: int, word: int) -> int:
    """The address at which a part of a memo begins."""
    return int(start + 8 * words(start)[word])


@kernel
def holds(arena: int, start: int) -> bool:
    sp = words(arena)[SP]
    return (
        words(start)[m.MEMO_LEAST_SP] <= sp <= words(start)[m.MEMO_MOST_SP]
        and runs_hold(arena, section(start, m.MEMO_STACK_GUARDS), section(start, m.MEMO_STACK_EFFECTS), sp)
        and guards_hold(arena, section(start, m.MEMO_ENTRY))
    )


@kernel
def _way(locator: int) -> int:
    return locator >> m.PART_BITS & t.PART_MASK


@kernel
def _address(locator: int, sp: int) -> int:
    """A locator lacks the top bits of an offset, and sp may lie far outside memory."""
    return ((locator >> m.LOCATOR_BITS) + (sp if _way(locator) == m.ON_STACK else 0)) % ADDRESS_SPACE


@kernel
def _place(locator: int, sp: int) -> int:
    address = _address(locator, sp)
    return address if _way(locator) == m.IN_REGISTER else (layout.MEMORY + address) >> 3


@kernel
def apply(memo: int, start: int) -> None:
    arena, results, sums = words(memo)[m.ARENA], words(memo + m.SCRATCH), words(section(start, m.MEMO_SUMS))
    core, count = words(arena), (words(start)[m.MEMO_WORDS] - words(start)[m.MEMO_SUMS]) // m.SUM_WORDS
    sp = core[SP]
    for index in range(count):
        source, difference = sums[m.SUM_WORDS * index + 1], sums[m.SUM_WORDS * index + 2]
        total = t.part_of(core[_place(source, sp)], source & t.PART_MASK) + difference
        is_whole = source & t.PART_MASK == m.WHOLE
        results[index] = total if is_whole else sign_extended(total) + (difference >> 32)
    apply_effects(arena, section(start, m.MEMO_ENTRY))
    write_runs(arena, section(start, m.MEMO_STACK_EFFECTS), section(start, m.MEMO_SUMS), sp, 0)
    for index in range(count):
        target = sums[m.SUM_WORDS * index]
        place, part = _place(target, sp), target & t.PART_MASK
        core[place] ^= (core[place] ^ results[index] << 32 * (part == m.HIGH_HALF)) & t.bytes_of(part)


@kernel
def _absorb_runs(memo: int, start: int, end: int, origin: int, way: int, are_effects: int) -> None:
    frame = words(memo)[m.TOP]
    while start < end:
        run = words(start)
        address, count = (run[0] + origin) % ADDRESS_SPACE, run_count(run[0])
        for word in range(count):
            record = t.record_of(memo, address + 8 * word, way)
            if are_effects:
                t.write_bytes(frame, record, run[1], 0)
            else:
                t.use_bytes(frame, record, run[1])
        start += 8 * (f.RUN_HEADER + count)


@kernel
def _record_at(memo: int, locator: int, sp: int, stack_way: int) -> int:
    return t.record_of(memo, _address(locator, sp), stack_way if _way(locator) == m.ON_STACK else m.ABSOLUTE)


@kernel
def _tag_of_sum(memo: int, at: int, sp: int, stack_way: int) -> int:
    frame, source, difference = words(memo)[m.TOP], words(at)[1], words(at)[2]
    part = source & t.PART_MASK
    if _way(source) != m.IN_REGISTER:
        tag = t.copy_part(frame, _record_at(memo, source, sp, stack_way), part)
    else:
        tag = words(frame)[m.FRAME_TAGS + _address(source, sp)]
    if part == m.WHOLE:
        return t.summed(frame, tag, difference)
    return t.summed(frame, t.narrowed(tag), difference >> 32)


@kernel
def absorb(memo: int, start: int, sp: int) -> None:
    """Do to the innermost frame what following the memo's instructions from this sp would have done."""
    top, at_entry = words(memo)[m.TOP], section(start, m.MEMO_ENTRY)
    frame, entry, results = words(top), words(at_entry), words(memo + m.SCRATCH)
    way = t.way_through(top, SP)
    frame[m.FRAME_DOWN] = min(frame[m.FRAME_DOWN], sp - words(start)[m.MEMO_LEAST_SP])
    frame[m.FRAME_UP] = min(frame[m.FRAME_UP], words(start)[m.MEMO_MOST_SP] - sp)
    add_count(top + 8 * m.FRAME_LENGTH, start + 8 * m.MEMO_LENGTH)
    remaining = entry[f.ENTRY_READS]
    while remaining:
        t.pin(top, frame[m.FRAME_TAGS + lowest_bit(remaining)])
        remaining &= remaining - 1
    effects, stack_effects = at_entry + 8 * entry[f.ENTRY_EFFECTS], section(start, m.MEMO_STACK_EFFECTS)
    _absorb_runs(memo, at_entry + 8 * f.ENTRY_HEADER, effects, 0, m.ABSOLUTE, False)
    _absorb_runs(memo, section(start, m.MEMO_STACK_GUARDS), stack_effects, sp, way, False)
    sums, end = section(start, m.MEMO_SUMS), section(start, m.MEMO_WORDS)
    for index, at in enumerate(range(sums, end, 8 * m.SUM_WORDS)):
        results[index] = _tag_of_sum(memo, at, sp, way)
    _absorb_runs(memo, effects, at_entry + 8 * entry[f.ENTRY_REGISTERS], 0, m.ABSOLUTE, True)
    _absorb_runs(memo, stack_effects, sums, sp, way, True)
    remaining = entry[f.ENTRY_WRITES]
    while remaining:
        frame[m.FRAME_TAGS + lowest_bit(remaining)] = 0
        remaining &= remaining - 1
    for index, at in enumerate(range(sums, end, 8 * m.SUM_WORDS)):
        target = words(at)[0]
        if _way(target) == m.IN_REGISTER:
            frame[m.FRAME_TAGS + _address(target, sp)] = results[index]
        else:
            t.write_bytes(
                top, _record_at(memo, target, sp, way), t.bytes_of(target & t.PART_MASK), results[index]
            )
