"""Emitting instructions."""

import re
from functools import partial

from isa.assembler.constants import build_constant, load_constant
from isa.assembler.errors import StatementError, quote
from isa.assembler.expressions import Expression
from isa.assembler.forms import Word, parse_instruction
from isa.assembler.gaps import NOP, Branch
from isa.assembler.hints import for_operands
from isa.assembler.operands import INTEGER_REGISTERS, Immediate, immediate_bits, is_register
from isa.assembler.pseudo import FIXED_WORDS
from isa.assembler.references import PLACEHOLDER, Reference, find_reference
from isa.assembler.relocations import Relocations
from isa.assembler.sections import Position
from isa.assembler.source import Statement, split_operands
from isa.assembler.unit import Unit

_PLAIN_LABEL = re.compile(r"[A-Za-z_.][\w.]+")


class InstructionEmitter:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._relocations = Relocations(unit)
        # Programs repeat themselves. By mnemonic and operands: the code, or else the words.
        self._parsed: dict[tuple[str, str], bytes | list[Word]] = {}

    def emit(self, statement: Statement) -> None:
        unit, section = self._unit, self._unit.section
        start = section.end
        parsed = self._parsed.get(statement[2:]) or self._parse(statement, start)
        if section.zeroed or not section.loaded:
            raise StatementError(f'section {section.name} cannot hold code; use .text, or the flags "ax"')
        if isinstance(parsed, bytes):
            section.append(parsed)
        elif isinstance(parsed, list):
            for word in parsed:
                self._emit_word(word)
        else:
            self._emit_reference(*parsed, start)
        section.statements.append((start, statement))
        if unit.first_instruction is None and section.executable:
            unit.first_instruction = start

    def _parse(
        self, statement: Statement, here: Position
    ) -> bytes | list[Word] | tuple[Reference, Expression]:
        name, operands = statement.name, split_operands(statement.arguments)
        if name == "li":
            return self._load_constant(statement, operands)
        if name in ("la", "lla"):
            register, text = _register_and_value(statement, operands)
            if isinstance(value := self._unit.value(text), int):
                return build_constant(register, value)
            name, operands = "lga" if name == "la" and self._unit.pic else "lla", [operands[0].lower(), text]
        if name in FIXED_WORDS and not operands:
            return FIXED_WORDS[name]
        ends_in_label = operands and not is_register(operands[-1]) and _PLAIN_LABEL.fullmatch(operands[-1])
        if ends_in_label and (reference := find_reference(name, *operands[:-1], PLACEHOLDER)):
            return reference, self._unit.symbols.bind(operands[-1], here)
        words = parse_instruction(name, operands)
        parsed = words[0].to_bytes() if len(words) == 1 and not words[0].pending else words
        if name == statement.name != "lla":  # What la means depends on what is defined by now.
            self._parsed[statement[2:]] = parsed
        return parsed

    def _load_constant(self, statement: Statement, operands: list[str]) -> bytes:
        register, text = _register_and_value(statement, operands)
        value = self._unit.value(text)
        if not isinstance(value, int):
            self._unit.emit_sized_by(value, partial(_padded_constant_code, register))
            return b""
        code = load_constant(register, value)
        if text == str(value):
            self._parsed[statement[2:]] = code
        return code

    def _emit_reference(self, reference: Reference, target: Expression, here: Position) -> None:
        unit = self._unit
        if reference.is_branch:
            unit.section.add_gap(Branch(here, unit.origin, unit.symbols, reference.first, target))
            return
        if reference.second:
            self._relocations.note_upper_part(here, target)
        unit.emit_later(here, reference.size, reference.complete, unit.symbols, target, here)

    def _emit_word(self, word: Word) -> None:
        unit, section = self._unit, self._unit.section
        if not word.pending:
            section.append(word.to_bytes())
            return
        here = section.end
        immediates = [self._relocations.bind(immediate, here) for immediate in word.pending]
        if word.row.operands == ("rs1", "rs2", "target"):
            section.add_gap(Branch(here, unit.origin, unit.symbols, word, immediates[0].expression))
        else:
            unit.emit_later(here, word.row.size, self._complete, word, immediates, here)

    def _complete(self, word: Word, immediates: list[Immediate], here: Position) -> bytes:
        row, bits, _ = word
        for immediate in immediates:
            bits |= immediate_bits(row, immediate.kind, self._relocations.evaluate(immediate, here))
        return bits.to_bytes(row.size, "little")


def _register_and_value(statement: Statement, operands: list[str]) -> tuple[int, str]:
    if len(operands) != 2 or (register := INTEGER_REGISTERS.get(operands[0].lower())) is None:
        name, arguments = statement.name, quote(statement.arguments)
        raise StatementError(
            f"{name} cannot take {arguments}: expected '{name} rd, value'{for_operands(operands)}"
        )
    return register, operands[1]


def _padded_constant_code(register: int, value: int, least_size: int) -> tuple[bytes, int]:
    code = load_constant(register, value)
    return code + NOP * ((least_size - len(code)) // len(NOP)), 1
