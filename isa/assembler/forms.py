"""From a mnemonic and its operands to words. This needs no symbols: what does is left pending."""

import re
from functools import cache
from typing import NamedTuple

from isa.assembler import hints
from isa.assembler.errors import StatementError, quote
from isa.assembler.operands import (
    ACCEPTED_SHAPES,
    FLOAT_REGISTERS,
    INTEGER_REGISTERS,
    Immediate,
    immediate_bits,
    is_register,
    parse_immediate,
    shape,
    split_address,
)
from isa.assembler.pseudo import PSEUDO_INSTRUCTIONS, load_constant
from isa.assembler.source import NAME, split_operands
from isa.encoding import ROWS, Row, names

_ORDERINGS = {".aq": 0b10 << 25, ".rl": 0b01 << 25, ".aqrl": 0b11 << 25}  # Suffixes of atomic instructions.


class Word(NamedTuple):
    """One machine instruction, complete but for its `pending` operands."""

    row: Row
    bits: int
    pending: tuple[Immediate, ...]

    def to_bytes(self) -> bytes:
        return self.bits.to_bytes(self.row.size, "little")


class _RealForm(NamedTuple):
    kinds: tuple[str, ...]
    row: Row
    bits: int

    def words(self, operands: list[str]) -> list[Word]:
        row, bits = self.row, self.bits
        pending = []
        for kind, text in zip(self.kinds, operands, strict=True):
            if field := names.INTEGER_OPERANDS.get(kind):
                bits |= _register_bits(row, field, INTEGER_REGISTERS[text])
            elif field := names.FLOAT_OPERANDS.get(kind):
                bits |= _register_bits(row, field, FLOAT_REGISTERS[text])
            elif kind in ("rm", "exact_rm", "pred", "succ", "sp"):
                bits |= _keyword_bits(row, kind, text.lower())
            elif kind == "csr" and text.lower() in names.CSRS:
                bits |= immediate_bits(row, kind, names.CSRS[text.lower()])
            else:
                if kind[-1] == ")" and (address := split_address(text)):
                    bits |= _base_bits(row, kind, *address)
                    if kind == "(rs1)":
                        continue
                    kind, text = "imm", address[0]
                immediate = parse_immediate(kind, text)
                if isinstance(immediate.expression, int) and kind != "target" and not immediate.relocation:
                    bits |= immediate_bits(row, kind, immediate.expression)
                else:
                    pending.append(immediate)
        return [Word(row, bits, tuple(pending))]


class _PseudoForm(NamedTuple):
    kinds: tuple[str, ...]
    expansion: str

    def words(self, operands: list[str]) -> list[Word]:
        words = []
        for name, templates in _templates(self):
            words += parse_instruction(name, [template.format(*operands) for template in templates])
        return words


@cache
def _templates(form: _PseudoForm) -> list[tuple[str, list[str]]]:
    """Each instruction of an expansion, with its operands as format strings."""
    expansion = form.expansion
    for index, kind in enumerate(form.kinds):
        expansion = re.sub(rf"\b{re.escape(kind)}(?!\w)", f"{{{index}}}", expansion)
    instructions = (text.partition(" ") for text in expansion.split("; "))
    return [(name, split_operands(operands)) for name, _, operands in instructions]


@cache
def _forms() -> dict[str, list[_RealForm | _PseudoForm]]:
    forms: dict[str, list[_RealForm | _PseudoForm]] = {}
    for row in ROWS:
        kinds = row.operands
        forms[row.name] = [_RealForm(kinds, row, row.match)]
        if "rm" in row.fields:
            rounding = row.fields["rm"].insert(names.DEFAULT_ROUNDING[kinds[-1]])
            forms[row.name].append(_RealForm(kinds[:-1], row, row.match | rounding))
        if "(rs1)" in kinds:
            for suffix, ordering in _ORDERINGS.items():
                forms[row.name + suffix] = [_RealForm(kinds, row, row.match | ordering)]
    for syntax, expansion in PSEUDO_INSTRUCTIONS.items():
        name, _, operands = syntax.partition(" ")
        forms.setdefault(name, []).append(_PseudoForm(tuple(split_operands(operands)), expansion))
    return forms


@cache
def _matching_form(name: str, shapes: str) -> _RealForm | _PseudoForm | None:
    for form in _forms()[name]:
        accepted = [ACCEPTED_SHAPES[kind] for kind in form.kinds]
        if len(accepted) == len(shapes) and all(map(str.__contains__, accepted, shapes)):
            return form
    return None


def parse_instruction(name: str, operands: list[str]) -> list[Word]:
    if name not in _forms():
        raise StatementError(f"unknown instruction {quote(name)}{hints.for_unknown_name(name, _forms())}")
    if form := _matching_form(name, "".join(map(shape, operands))):
        return form.words(operands)
    # Registers in upper case come second, because T1 may as well be the name of a constant.
    lowered = [re.sub(NAME, _lower_register, operand) for operand in operands]
    if form := _matching_form(name, "".join(map(shape, lowered))):
        return form.words(lowered)
    usages = " or ".join(f"'{name} {', '.join(form.kinds)}".strip() + "'" for form in _forms()[name])
    hint = hints.for_operands(operands)
    raise StatementError(f"{name} cannot take {quote(', '.join(operands))}: expected {usages}{hint}")


def constant_code(register: str, value: int) -> bytes:
    """The machine code of `li`."""
    return b"".join(parse_instruction(*step)[0].to_bytes() for step in load_constant(register, value))


def _lower_register(name: re.Match[str]) -> str:
    return name[0].lower() if is_register(name[0].lower()) else name[0]


def _register_bits(row: Row, field_name: str, number: int) -> int:
    field = row.fields[field_name]
    if not field.holds(number):
        problem = (
            "cannot use register 0" if field.reserved else "takes only registers 8 to 15 (s0, s1, a0-a5)"
        )
        raise StatementError(f"{row.name} {problem}; use {row.base} instead")
    return field.insert(number)


def _base_bits(row: Row, kind: str, offset: str, register: str) -> int:
    if kind == "imm(sp)":
        return _keyword_bits(row, "sp", register)
    if kind == "(rs1)" and offset != "0":
        raise StatementError(f"{row.name} takes no offset; add it to {register} first")
    return _register_bits(row, "rs1", INTEGER_REGISTERS[register])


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
