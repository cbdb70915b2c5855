"""Turns the innermost frame into a memo."""

from asc.kernels.entries import formats as f
from asc.kernels.memo import formats as m
from asc.kernels.memo import tags as t
from asc.kernels.memo.counts import add_count
from asc.kernels.raw import kernel, lowest_bit, words
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, REGISTERS, SP

SPARSE_STACK = 16  # words for each one touched; a stack with more is not worth scanning for longer runs

_RECORD_BYTES = 8 * m.RECORD_WORDS


@kernel
def _confine_stack(memo: int, low: int, high: int) -> None:
    """Find how far the frame's stack could move without leaving its mapping or meeting its other words."""
    control = words(memo)
    arena, frame, floor, ceiling = control[m.ARENA], words(control[m.TOP]), ADDRESS_SPACE, 0
    for index in range(words(arena)[layout.WRITABLE_COUNT]):
        extent = words(arena + layout.WRITABLE_EXTENTS + index * layout.EXTENT_BYTES)
        if extent[layout.EXTENT_START] <= low:
            floor, ceiling = extent[layout.EXTENT_START], extent[layout.EXTENT_END]
    for start in range(frame[m.FRAME_FIRST_RECORD], control[m.NEXT_RECORD], _RECORD_BYTES):
        address = words(start)[m.RECORD_ADDRESS]
        if words(start)[m.RECORD_WAYS] & m.ABSOLUTE:
            if address < low:
                floor = max(floor, address + 8)
            else:
                ceiling = min(ceiling, address)
    if low < floor or ceiling < high:
        t.pin(control[m.TOP], t.STACK_TAG)
    frame[m.FRAME_DOWN] = min(frame[m.FRAME_DOWN], max(low - floor, 0))
    frame[m.FRAME_UP] = min(frame[m.FRAME_UP], max(ceiling - high, 0))


@kernel
def _list_records(memo: int) -> int:
    """Put the frame's records in the scratch table, those on the stack last. Return where they begin."""
    control, listed = words(memo), words(memo + m.SCRATCH)
    first, end = words(control[m.TOP])[m.FRAME_FIRST_RECORD], control[m.NEXT_RECORD]
    total, others, on_stack, low, high = (end - first) // _RECORD_BYTES, 0, 0, ADDRESS_SPACE, 0
    for start in range(first, end, _RECORD_BYTES):
        if words(start)[m.RECORD_WAYS] & m.ON_STACK:
            on_stack += 1
            listed[total - on_stack] = start
            low, high = (
                min(low, words(start)[m.RECORD_ADDRESS]),
                max(high, words(start)[m.RECORD_ADDRESS] + 8),
            )
        else:
            listed[others] = start
            others += 1
    if on_stack:
        _confine_stack(memo, low, high)
    if on_stack and high - low <= 8 * SPARSE_STACK * on_stack:
        at = others
        for address in range(low, high, 8):
            start = words(memo + m.LATEST_RECORDS + address)[0]
            if start >= first and words(start)[m.RECORD_WAYS] & m.ON_STACK:
                listed[at] = start
                at += 1
    return others


@kernel
def _pack_runs(memo: int, size: int, first: int, end: int, origin: int, column: int) -> int:
    """Append the guards or the effects of some listed records to the draft. Return its new size."""
    draft, header, follower = words(memo + m.DRAFT), 0, -1
    memory = words(words(memo)[m.ARENA] + layout.MEMORY)
    for index in range(first, end):
        record = words(words(memo + m.SCRATCH)[index])
        address, mask = record[m.RECORD_ADDRESS], record[column]
        if mask:
            if address != follower or draft[header + 1] != mask:
                header = size
                draft[header], draft[header + 1] = (address - origin) % ADDRESS_SPACE, mask
                size += f.RUN_HEADER
            draft[header] += 1 << f.RUN_COUNT_SHIFT
            draft[size] = record[m.RECORD_INITIAL] if column == m.RECORD_READ else memory[address >> 3]
            size, follower = size + 1, address + 8
    return size


@kernel
def _pack_entry(memo: int, start: int, records: int) -> int:
    control, draft, entry = words(memo), words(memo + m.DRAFT), words(memo + m.DRAFT + 8 * start)
    core, frame = words(control[m.ARENA]), words(control[m.TOP])
    for word in range(f.ENTRY_HEADER):
        entry[word] = 0
    size = _pack_runs(memo, start + f.ENTRY_HEADER, 0, records, 0, m.RECORD_READ)
    entry[f.ENTRY_EFFECTS] = size - start
    size = _pack_runs(memo, size, 0, records, 0, m.RECORD_WRITTEN)
    entry[f.ENTRY_REGISTERS] = size - start
    remaining = entry[f.ENTRY_READS] = frame[m.FRAME_READS]
    while remaining:
        draft[size] = frame[m.FRAME_INITIAL + lowest_bit(remaining)]
        size, remaining = size + 1, remaining & remaining - 1
    for register in range(1, REGISTERS):
        is_own = frame[m.FRAME_TAGS + register] == register << m.PART_BITS
        if not is_own or core[register] != frame[m.FRAME_INITIAL + register]:
            entry[f.ENTRY_WRITES] |= 1 << register
            draft[size] = core[register]
            size += 1
    entry[f.ENTRY_WORDS] = size - start
    entry[f.ENTRY_START], entry[f.ENTRY_END] = frame[m.FRAME_INITIAL + layout.PC], core[layout.PC]
    entry[f.ENTRY_STATUS_BEFORE] = frame[m.FRAME_INITIAL + layout.STATUS]
    entry[f.ENTRY_STATUS_AFTER] = core[layout.STATUS]
    return size


@kernel
def _locator(frame: int, tag: int) -> int:
    source, part = t.source_of(frame, tag), tag & t.PART_MASK
    if source < REGISTERS:
        return source << m.LOCATOR_BITS | part
    address, way = words(source)[m.RECORD_ADDRESS], m.ABSOLUTE
    if words(source)[m.RECORD_WAYS] & m.ON_STACK:
        address, way = address - words(frame)[m.FRAME_INITIAL + SP], m.ON_STACK
    return int(address << m.LOCATOR_BITS | way << m.PART_BITS | part)


@kernel
def _pack_sum(memo: int, size: int, target: int, tag: int, final: int) -> int:
    """`target` is the tag that the place itself started with, and `final` is its word."""
    frame, packed = words(memo)[m.TOP], words(memo + m.DRAFT + 8 * size)
    if not t.is_relative(frame, tag):
        return size
    source, excess = t.source_of(frame, tag), tag >> 32
    initial = (
        words(frame)[m.FRAME_INITIAL + source] if source < REGISTERS else words(source)[m.RECORD_INITIAL]
    )
    packed[0], packed[1] = _locator(frame, target), _locator(frame, tag)
    packed[2] = t.part_of(final, target & t.PART_MASK) - t.part_of(initial, tag & t.PART_MASK)
    if tag & t.PART_MASK != m.WHOLE:
        packed[2] = excess << 32 | packed[2] - excess & t.HALF_MASK
    return size + m.SUM_WORDS


@kernel
def _pack_sums(memo: int, size: int, written: int) -> int:
    control = words(memo)
    core, frame = words(control[m.ARENA]), words(control[m.TOP])
    while written:
        register, written = lowest_bit(written), written & written - 1
        size = _pack_sum(memo, size, register << m.PART_BITS, frame[m.FRAME_TAGS + register], core[register])
    for start in range(frame[m.FRAME_FIRST_RECORD], control[m.NEXT_RECORD], _RECORD_BYTES):
        record = words(start)
        for part in range(m.PARTS):
            if record[m.RECORD_TAGS + part]:
                final = core[(layout.MEMORY + record[m.RECORD_ADDRESS]) >> 3]
                target = t.tag_of(control[m.TOP], start, part)
                size = _pack_sum(memo, size, target, record[m.RECORD_TAGS + part], final)
    return size


@kernel
def pack_draft(memo: int) -> None:
    control, draft = words(memo), words(memo + m.DRAFT)
    frame, others = words(control[m.TOP]), _list_records(memo)
    sp, total = (
        frame[m.FRAME_INITIAL + SP],
        (control[m.NEXT_RECORD] - frame[m.FRAME_FIRST_RECORD]) // _RECORD_BYTES,
    )
    draft[m.MEMO_LEAST_SP], draft[m.MEMO_MOST_SP] = sp - frame[m.FRAME_DOWN], sp + frame[m.FRAME_UP]
    draft[m.MEMO_LENGTH] = 0
    add_count(memo + m.DRAFT + 8 * m.MEMO_LENGTH, control[m.TOP] + 8 * m.FRAME_LENGTH)
    entry = draft[m.MEMO_ENTRY] = m.MEMO_LENGTH + 1 + draft[m.MEMO_LENGTH]
    size = draft[m.MEMO_STACK_GUARDS] = _pack_entry(memo, entry, others)
    size = draft[m.MEMO_STACK_EFFECTS] = _pack_runs(memo, size, others, total, sp, m.RECORD_READ)
    size = draft[m.MEMO_SUMS] = _pack_runs(memo, size, others, total, sp, m.RECORD_WRITTEN)
    draft[m.MEMO_WORDS] = _pack_sums(memo, size, draft[entry + f.ENTRY_WRITES])
