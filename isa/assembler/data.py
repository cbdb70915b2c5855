"""Directives that emit data or padding."""

import math
import struct
from collections.abc import Callable
from functools import partial

from isa.assembler import limits
from isa.assembler.errors import StatementError, quote
from isa.assembler.gaps import Advance
from isa.assembler.sections import Position
from isa.assembler.source import find_file, parse_string, read_bytes, split_operands, unpack_operands
from isa.assembler.unit import Unit, integer_bytes

_INTEGER_DIRECTIVES = {
    1: (".byte",),
    2: (".half", ".short", ".hword", ".2byte"),
    4: (".word", ".long", ".int", ".4byte"),
    8: (".dword", ".quad", ".8byte"),
}


def _integers(size: int, unit: Unit, arguments: str) -> None:
    for operand in split_operands(arguments):
        unit.emit_integer(unit.value(operand), size)


def _floats(layout: str, unit: Unit, arguments: str) -> None:
    for operand in split_operands(arguments):
        text = operand.lower()
        try:
            value = float.fromhex(text) if "0x" in text else float(text.removeprefix("0f").removeprefix("0d"))
            if math.isinf(value) and "inf" not in text:
                raise OverflowError
            unit.section.append(struct.pack(layout, value))
        except ValueError:
            raise StatementError(f"{quote(operand)} is not a floating-point number") from None
        except OverflowError:
            raise StatementError(f"{quote(operand)} is too large for this floating-point format") from None


def _strings(terminator: bytes, unit: Unit, arguments: str) -> None:
    for operand in split_operands(arguments):
        unit.section.append(parse_string(operand) + terminator)


def _variable_integers(is_signed: bool, unit: Unit, arguments: str) -> None:
    for operand in split_operands(arguments):
        unit.emit_sized_by(unit.value(operand), partial(_leb128, is_signed))


def _leb128(is_signed: bool, value: int, least_size: int) -> tuple[bytes, int]:
    if not is_signed:
        value %= 2**64
    bits = max(value, ~value).bit_length() + is_signed
    size = max(1, least_size, math.ceil(bits / 7))
    return bytes(value >> 7 * index & 0x7F | (index < size - 1) << 7 for index in range(size)), 1


def _fill_byte(unit: Unit, text: str) -> bytes:
    return integer_bytes(unit.constant(text), 1) if text else b""


def _repeated(pattern: bytes, count: int, _least_size: int) -> tuple[bytes, int]:
    if count < 0:
        raise StatementError(f"a size cannot be negative, and this is {count}")
    return pattern, count


def _space(unit: Unit, arguments: str) -> None:
    count, fill = unpack_operands(arguments, 1, 1)
    unit.emit_sized_by(unit.value(count), partial(_repeated, _fill_byte(unit, fill) or b"\0"))


def _fill(unit: Unit, arguments: str) -> None:
    count, size, value = unpack_operands(arguments, 1, 2)
    width = unit.constant(size or "1")
    if not 0 <= width <= 8:
        raise StatementError(f".fill takes a size from 0 to 8, not {width}")
    # As in GNU as, only the value's low four bytes count.
    pattern = integer_bytes(unit.constant(value or "0") % 2**32, 8)[:width]
    unit.emit_sized_by(unit.value(count), partial(_repeated, pattern))


def _align(is_power: bool, unit: Unit, arguments: str) -> None:
    amount, fill, most = unpack_operands(arguments, 1, 2)
    boundary = unit.constant(amount)
    if is_power:
        if not 0 <= boundary < limits.ALIGNMENT_BYTES.bit_length():
            largest = limits.ALIGNMENT_BYTES.bit_length() - 1
            raise StatementError(f"this takes a power of two from 0 to {largest}; .balign takes bytes")
        boundary = 1 << boundary
    unit.align(boundary or 1, _fill_byte(unit, fill), unit.constant(most or "0") or boundary)


def advance(unit: Unit, arguments: str) -> None:
    text, fill = unpack_operands(arguments, 1, 1)
    goal, section = unit.value(text), unit.section
    if isinstance(goal, int):
        goal = section.start.moved(goal)
    if not isinstance(goal, Position) or goal.section is not section:
        raise StatementError(f"{quote(text)} must be a place in this section that is known by this line")
    section.add_gap(Advance(section.end, unit.origin, goal, _fill_byte(unit, fill)))


def _include_bytes(unit: Unit, arguments: str) -> None:
    name, skip, count = unpack_operands(arguments, 1, 2)
    content = read_bytes(find_file(name, unit.origin), limits.DATA_BYTES)
    start = unit.constant(skip or "0")
    end = start + unit.constant(count) if count else len(content)
    if not 0 <= start <= end <= len(content):
        raise StatementError(f"bytes {start} to {end} are not within the file's {len(content)}")
    unit.fill(content[start:end], 1)


DATA_DIRECTIVES: dict[str, Callable[[Unit, str], None]] = {
    **{name: partial(_integers, size) for size, names in _INTEGER_DIRECTIVES.items() for name in names},
    **dict.fromkeys((".float", ".single"), partial(_floats, "<f")),
    ".double": partial(_floats, "<d"),
    ".ascii": partial(_strings, b""),
    **dict.fromkeys((".asciz", ".string"), partial(_strings, b"\0")),
    ".uleb128": partial(_variable_integers, False),
    ".sleb128": partial(_variable_integers, True),
    **dict.fromkeys((".zero", ".space", ".skip"), _space),
    ".fill": _fill,
    **dict.fromkeys((".align", ".p2align"), partial(_align, True)),
    ".balign": partial(_align, False),
    ".org": advance,
    ".incbin": _include_bytes,
}
