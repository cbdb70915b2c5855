"""Emitting instructions."""

from functools import partial

from isa.assembler.errors import StatementError, quote
from isa.assembler.forms import Word, machine_code, parse_instruction
from isa.assembler.gaps import NOP, Branch
from isa.assembler.hints import for_operands
from isa.assembler.operands import INTEGER_REGISTERS, Immediate, immediate_bits
from isa.assembler.pseudo import FIXED_WORDS, build_constant, load_constant
from isa.assembler.relocations import Relocations
from isa.assembler.sections import Position
from isa.assembler.source import Statement, split_operands
from isa.assembler.unit import Unit


class InstructionEmitter:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._relocations = Relocations(unit)
        # Programs repeat themselves. By mnemonic and operands: the code, or else the words.
        self._parsed: dict[tuple[str, str], bytes | list[Word]] = {}

    def emit(self, statement: Statement) -> None:
        unit, section = self._unit, self._unit.section
        start = section.end
        parsed = self._parsed.get(statement[2:]) or self._parse(statement)
        if section.zeroed or not section.loaded:
            raise StatementError(f'section {section.name} cannot hold code; use .text, or the flags "ax"')
        if isinstance(parsed, bytes):
            section.append(parsed)
        else:
            for word in parsed:
                self._emit_word(word)
        section.statements.append((start, statement))
        if unit.first_instruction is None and section.executable:
            unit.first_instruction = start

    def _parse(self, statement: Statement) -> bytes | list[Word]:
        name, operands = statement.name, split_operands(statement.arguments)
        if name in FIXED_WORDS and not operands:
            return FIXED_WORDS[name]
        if name == "li":
            return self._load_constant(statement, operands)
        if name in ("la", "lla"):
            register, text = _register_and_value(statement, operands)
            if isinstance(value := self._unit.value(text), int):
                return machine_code(build_constant(register, value))
            return parse_instruction("lga" if name == "la" and self._unit.pic else "lla", [register, text])
        words = parse_instruction(name, operands)
        is_complete = len(words) == 1 and not words[0].pending
        parsed = self._parsed[statement[2:]] = words[0].to_bytes() if is_complete else words
        return parsed

    def _load_constant(self, statement: Statement, operands: list[str]) -> bytes:
        register, text = _register_and_value(statement, operands)
        value = self._unit.value(text)
        if not isinstance(value, int):
            self._unit.emit_sized_by(value, partial(_padded_constant_code, register))
            return b""
        code = machine_code(load_constant(register, value))
        if text == str(value):
            self._parsed[statement[2:]] = code
        return code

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
            unit.emit_later(word.row.size, partial(self._complete, word, immediates, here))

    def _complete(self, word: Word, immediates: list[Immediate], here: Position) -> bytes:
        row, bits, _ = word
        for immediate in immediates:
            bits |= immediate_bits(row, immediate.kind, self._relocations.evaluate(immediate, here))
        return bits.to_bytes(row.size, "little")


def _register_and_value(statement: Statement, operands: list[str]) -> tuple[str, str]:
    if len(operands) != 2 or operands[0].lower() not in INTEGER_REGISTERS:
        name, arguments = statement.name, quote(statement.arguments)
        raise StatementError(
            f"{name} cannot take {arguments}: expected '{name} rd, value'{for_operands(operands)}"
        )
    return operands[0].lower(), operands[1]


def _padded_constant_code(register: str, value: int, least_size: int) -> tuple[bytes, int]:
    code = machine_code(load_constant(register, value))
    return code + NOP * ((least_size - len(code)) // len(NOP)), 1
