"""What the innermost open frame depends on, word by word.

A value that is only copied or added to is *relative*: its tag names the initial value that it came from.
Any other use *pins* that initial value, which makes it a guard.
"""

from asc.kernels.memo import formats as m
from asc.kernels.raw import kernel, sign_extended, words
from asc.vm import layout
from asc.vm.layout import REGISTERS

PART_MASK = (1 << m.PART_BITS) - 1
HALF_MASK = 0xFFFF_FFFF
STACK_TAG = layout.SP << m.PART_BITS


@kernel
def bytes_of(part: int) -> int:
    return -1 if part == m.WHOLE else HALF_MASK if part == m.LOW_HALF else -1 << 32


@kernel
def part_of(word: int, part: int) -> int:
    return word if part == m.WHOLE else sign_extended(word) if part == m.LOW_HALF else word >> 32


@kernel
def narrowed(tag: int) -> int:
    """The tag of the low half of a value."""
    return tag | m.LOW_HALF if tag and tag & PART_MASK == m.WHOLE else tag & HALF_MASK


@kernel
def source_of(frame: int, tag: int) -> int:
    """A register's number or a record's address."""
    source = (tag & HALF_MASK) >> m.PART_BITS
    return source if source < REGISTERS else int(words(frame)[m.FRAME_TABLES] + source)


@kernel
def tag_of(frame: int, record: int, part: int) -> int:
    """The tag of a part of a word's initial value."""
    return int(record - words(frame)[m.FRAME_TABLES] << m.PART_BITS | part)


@kernel
def pin(frame: int, tag: int) -> None:
    source = source_of(frame, tag)
    if source >= REGISTERS:
        words(source)[m.RECORD_READ] |= bytes_of(tag & PART_MASK)
    elif source:
        words(frame)[m.FRAME_READS] |= 1 << source


@kernel
def is_relative(frame: int, tag: int) -> bool:
    source = source_of(frame, tag)
    if source >= REGISTERS:
        return bool(bytes_of(tag & PART_MASK) & ~words(source)[m.RECORD_READ])
    return source != 0 and not words(frame)[m.FRAME_READS] >> source & 1


@kernel
def summed(frame: int, tag: int, addend: int) -> int:
    """The tag of a value plus a constant, in 64 bits. That is how clang adds to a 32-bit one too."""
    if tag & PART_MASK == m.WHOLE:
        return tag
    excess = (tag >> 32) + addend
    if excess != sign_extended(excess):
        pin(frame, tag)
        return 0
    return excess << 32 | tag & HALF_MASK


@kernel
def way_through(frame: int, register: int) -> int:
    """How memory is addressed from a register. Only an address that is relative to sp may stay so."""
    tag = words(frame)[m.FRAME_TAGS + register]
    if tag == STACK_TAG:
        return m.ON_STACK
    pin(frame, tag)
    return m.ABSOLUTE


@kernel
def record_of(memo: int, address: int, way: int) -> int:
    """The innermost frame's record of an aligned word. A new one must be made before the word changes."""
    control, latest = words(memo), words(memo + m.LATEST_RECORDS + address)
    if latest[0] < words(control[m.TOP])[m.FRAME_FIRST_RECORD]:
        record = words(control[m.NEXT_RECORD])
        record[m.RECORD_ADDRESS], record[m.RECORD_OUTER] = address, latest[0]
        record[m.RECORD_INITIAL] = words(control[m.ARENA] + layout.MEMORY + address)[0]
        record[m.RECORD_READ] = record[m.RECORD_WRITTEN] = record[m.RECORD_WAYS] = 0
        for part in range(m.PARTS):
            record[m.RECORD_TAGS + part] = 0
        latest[0] = control[m.NEXT_RECORD]
        control[m.NEXT_RECORD] += 8 * m.RECORD_WORDS
    words(latest[0])[m.RECORD_WAYS] |= way
    return int(latest[0])


@kernel
def use_bytes(frame: int, start: int, mask: int) -> None:
    record = words(start)
    for part in range(m.PARTS):
        if bytes_of(part) & mask:
            pin(frame, record[m.RECORD_TAGS + part])
    record[m.RECORD_READ] |= mask & ~record[m.RECORD_WRITTEN]


@kernel
def copy_part(frame: int, start: int, part: int) -> int:
    """The tag of what a load of that part gives."""
    record, mask = words(start), bytes_of(part)
    if record[m.RECORD_TAGS + part]:
        return int(record[m.RECORD_TAGS + part])
    if record[m.RECORD_TAGS + m.WHOLE] and part == m.LOW_HALF:
        return narrowed(record[m.RECORD_TAGS + m.WHOLE])
    if not record[m.RECORD_WRITTEN] & mask:
        return tag_of(frame, start, part)
    use_bytes(frame, start, mask)
    return 0


@kernel
def write_bytes(frame: int, start: int, mask: int, tag: int) -> None:
    """With a tag, the mask is that of a part."""
    record = words(start)
    record[m.RECORD_WRITTEN] |= mask
    for part in range(m.PARTS):
        if bytes_of(part) == mask:
            record[m.RECORD_TAGS + part] = tag if part == m.WHOLE else narrowed(tag)
        elif bytes_of(part) & mask:
            if bytes_of(part) & ~mask:  # what is left of that value has no tag
                pin(frame, record[m.RECORD_TAGS + part])
            record[m.RECORD_TAGS + part] = 0
