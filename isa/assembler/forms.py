"""From a mnemonic and its operands to words. This needs no symbols: what does is left pending."""

import re
from functools import cache, lru_cache
from itertools import repeat
from typing import NamedTuple

from isa.assembler import hints
from isa.assembler.errors import StatementError, quote
from isa.assembler.expressions import REMEMBERED
from isa.assembler.operands import ACCEPTED_SHAPES, Immediate, encode_operand, is_register, shape
from isa.assembler.pseudo import PSEUDO_INSTRUCTIONS
from isa.assembler.source import NAME, new_tuple, split_operands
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
        kinds, row, bits = self
        pending: tuple[Immediate, ...] = ()
        for operand_bits, operand_pending in map(encode_operand, repeat(row), kinds, operands):
            bits |= operand_bits
            pending += operand_pending
        return [new_tuple(Word, (row, bits, pending))]


class _PseudoForm(NamedTuple):
    kinds: tuple[str, ...]
    expansion: str

    def words(self, operands: list[str]) -> list[Word]:
        words = []
        for name, template in _templates(self):
            words += parse_instruction(name, template.format(*operands).split("\n") if template else [])
        return words


@cache
def _templates(form: _PseudoForm) -> list[tuple[str, str]]:
    """Each instruction of an expansion, with a format string for its operands, one a line."""
    expansion = form.expansion
    for index, kind in enumerate(form.kinds):
        expansion = re.sub(rf"\b{re.escape(kind)}(?!\w)", f"{{{index}}}", expansion)
    instructions = (text.partition(" ") for text in expansion.split("; "))
    return [(name, operands.replace(", ", "\n")) for name, _, operands in instructions]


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


@lru_cache(REMEMBERED)
def _matching_form(name: str, shapes: str) -> _RealForm | _PseudoForm | None:
    if name not in _forms():
        raise StatementError(f"unknown instruction {quote(name)}{hints.for_unknown_name(name, _forms())}")
    for form in _forms()[name]:
        accepted = [ACCEPTED_SHAPES[kind] for kind in form.kinds]
        if len(accepted) == len(shapes) and all(map(str.__contains__, accepted, shapes)):
            return form
    return None


def parse_instruction(name: str, operands: list[str]) -> list[Word]:
    if form := _matching_form(name, "".join(map(shape, operands))):
        return form.words(operands)
    # Registers in upper case come second, because T1 may as well be the name of a constant.
    lowered = [re.sub(NAME, _lower_register, operand) for operand in operands]
    if form := _matching_form(name, "".join(map(shape, lowered))):
        return form.words(lowered)
    usages = " or ".join(f"'{name} {', '.join(form.kinds)}".strip() + "'" for form in _forms()[name])
    hint = hints.for_operands(operands)
    raise StatementError(f"{name} cannot take {quote(', '.join(operands))}: expected {usages}{hint}")


def _lower_register(name: re.Match[str]) -> str:
    return name[0].lower() if is_register(name[0].lower()) else name[0]
