"""The operands of instructions: their shapes, and how their values go into a word."""

import re
from functools import lru_cache
from typing import NamedTuple

from isa.assembler.errors import StatementError, quote
from isa.assembler.expressions import REMEMBERED, Expression, parse_expression, signed
from isa.encoding import Row, names

INTEGER_REGISTERS = {
    "fp": 8,
    **{f"x{number}": number for number in range(32)},
    **{name: number for number, name in enumerate(names.INTEGER_REGISTERS)},
}
FLOAT_REGISTERS = {
    **{f"f{number}": number for number in range(32)},
    **{name: number for number, name in enumerate(names.FLOAT_REGISTERS)},
}

# An operand's shape: an integer register, a float register, a memory address or an expression.
_REGISTER_SHAPES = dict.fromkeys(INTEGER_REGISTERS, "x") | dict.fromkeys(FLOAT_REGISTERS, "f")
ACCEPTED_SHAPES = {
    **dict.fromkeys((*names.INTEGER_OPERANDS, "sp"), "x"),
    **dict.fromkeys(names.FLOAT_OPERANDS, "f"),
    **dict.fromkeys(("imm(rs1)", "imm(sp)", "(rs1)"), "m"),
    **dict.fromkeys(("imm", "uimm", "upper", "csr", "pred", "succ", "rm", "exact_rm"), "e"),
    **dict.fromkeys(("target", "symbol"), "exf"),  # A C program may well name a variable s1.
}

_UPPER_RELOCATIONS = ("hi", "pcrel_hi", "got_pcrel_hi", "tprel_hi", "tls_ie_pcrel_hi", "tls_gd_pcrel_hi")
_LOWER_RELOCATIONS = ("lo", "pcrel_lo", "tprel_lo")
_RELOCATION = re.compile(r"%(\w*)\s*")
_UPPER_VALUES = range(2**20)


class Immediate(NamedTuple):
    """An operand that is an expression, perhaps under a relocation such as %hi."""

    kind: str
    expression: Expression
    relocation: str = ""


def is_register(text: str) -> bool:
    return text in _REGISTER_SHAPES


@lru_cache(REMEMBERED)
def shape(operand: str) -> str:
    return _REGISTER_SHAPES.get(operand) or ("m" if operand[-1:] == ")" and _split_address(operand) else "e")


@lru_cache(REMEMBERED)
def _split_address(operand: str) -> tuple[str, str] | None:
    """The offset and register of `offset(register)`."""
    offset, parenthesis, register = operand[:-1].rpartition("(")
    offset, register = offset.strip(), register.strip()
    if (
        parenthesis
        and register in INTEGER_REGISTERS
        and not ("%" in offset and _RELOCATION.fullmatch(offset))
    ):
        return offset or "0", register
    return None


@lru_cache(REMEMBERED)
def encode_operand(row: Row, kind: str, text: str) -> tuple[int, tuple[Immediate, ...]]:
    """The bits that an operand of an accepted shape adds to a word, and what must wait for symbols."""
    if kind[-1] == ")" and (address := _split_address(text)):
        bits, pending = (0, ()) if kind == "(rs1)" else encode_operand(row, "imm", address[0])
        return bits | _base_bits(row, kind, *address), pending
    if field := names.INTEGER_OPERANDS.get(kind):
        return _register_bits(row, field, INTEGER_REGISTERS[text]), ()
    if field := names.FLOAT_OPERANDS.get(kind):
        return _register_bits(row, field, FLOAT_REGISTERS[text]), ()
    if kind in ("rm", "exact_rm", "pred", "succ", "sp"):
        return _keyword_bits(row, kind, text.lower()), ()
    if kind == "csr" and text.lower() in names.CSRS:
        return immediate_bits(row, kind, names.CSRS[text.lower()]), ()
    immediate = _parse_immediate(kind, text)
    if isinstance(immediate.expression, int) and kind != "target" and not immediate.relocation:
        return immediate_bits(row, kind, immediate.expression), ()
    return 0, (immediate,)


def _register_bits(row: Row, field_name: str, number: int) -> int:
    field = row.fields[field_name]
    if not field.holds(number):
        problem = (
            "cannot use register 0" if field.reserved else "takes only registers 8 to 15 (s0, s1, a0-a5)"
        )
        raise StatementError(f"{row.name} {problem}; use {row.base} instead")
    if row.name == "c.lui" and number == INTEGER_REGISTERS["sp"]:  # That pattern is c.addi16sp.
        raise StatementError("c.lui cannot use sp; use lui instead")
    return field.insert(number)


def _base_bits(row: Row, kind: str, offset: str, register: str) -> int:
    if kind == "imm(sp)":
        return _keyword_bits(row, "sp", register)
    if kind == "(rs1)" and offset != "0":
        raise StatementError(f"{row.name} takes no offset; add it to {register} first")
    return encode_operand(row, "rs1", register)[0]


def _keyword_bits(row: Row, kind: str, text: str) -> int:
    if kind == "sp":
        if text not in ("sp", "x2"):
            raise StatementError(f"{row.name} works on sp, not {text}; use {row.base} instead")
        return 0
    if kind in ("pred", "succ"):
        if text not in names.FENCE_SETS:
            raise StatementError(f"a fence takes letters of 'iorw' in that order, not {quote(text)}")
        return row.fields["imm"].insert(names.FENCE_SETS.index(text) << (4 if kind == "pred" else 0))
    if text not in names.ROUNDING_MODES:
        raise StatementError(f"{quote(text)} is not a rounding mode: use {', '.join(names.ROUNDING_MODES)}")
    return row.fields["rm"].insert(names.ROUNDING_MODES[text])


def _parse_immediate(kind: str, text: str) -> Immediate:
    if not text.startswith("%") or not (relocation := _RELOCATION.match(text)):
        return Immediate(kind, parse_expression(text))
    allowed = {"upper": _UPPER_RELOCATIONS, "imm": _LOWER_RELOCATIONS}.get(kind, ())
    if relocation[1].lower() not in allowed:
        choices = f"; it takes %{', %'.join(allowed)}" if allowed else ""
        raise StatementError(f"this operand cannot use {quote('%' + relocation[1])}{choices}")
    return Immediate(kind, parse_expression(text[relocation.end() :]), relocation[1].lower())


def immediate_bits(row: Row, kind: str, value: int) -> int:
    """A value as bits of the row's word. A target's value is its distance."""
    field = row.fields["rs1" if kind == "uimm" else "imm"]
    if kind == "upper":
        if value in _UPPER_VALUES and field.holds(signed(value, 20) << 12):
            return field.insert(value << 12)
        span = "0 to 0xfffff" if row.size == 4 else "1 to 31 or 0xfffe0 to 0xfffff"
        raise StatementError(f"{value:#x} is out of range: {row.name} takes {span}; li loads any constant")
    if field.holds(value):
        return field.insert(value)
    values = field.values
    span = f"{values[0]} to {values[-1]}"
    span += f" in steps of {values.step}" if values.step > 1 else ""
    span += ", but not 0" if field.reserved else ""
    subject = f"a jump of {value} bytes" if kind == "target" else value
    raise StatementError(f"{subject} is out of range: {row.name} takes {span}; {_remedy(row, kind, value)}")


def _remedy(row: Row, kind: str, value: int) -> str:
    if kind == "target" and value % 2:
        return "put .balign 4 between data and the code after it"
    if row.size == 2:
        return f"use {row.base} instead"
    if kind == "target":
        return "use call or tail, which reach 2 GiB"
    if kind == "csr":
        return f"name one of {', '.join(names.CSRS)}"
    if "imm(rs1)" in row.operands:
        return "load the offset with li and add it to the base register first"
    if kind == "imm" and row.fields["imm"].values.start == 0:
        return "shift by less than the operand's width"
    return f"load it into a register with li and use {row.name.replace('i', '')}"
