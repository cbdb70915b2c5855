"""Passing a simulator's statements on to the assembler, in GNU syntax."""

import re
from collections.abc import Callable

from isa.assembler.data import DATA_DIRECTIVES
from isa.assembler.errors import StatementError
from isa.assembler.simulators.instructions import translate
from isa.assembler.simulators.syntax import split_loosely
from isa.assembler.source import LABEL, Statement, new_tuple
from isa.assembler.unit import Unit
from isa.image import Simulator

_ITEM_BYTES = {".byte": 1, ".half": 2, ".word": 4, ".float": 4, ".dword": 8, ".double": 8}
_STRINGS = (".ascii", ".asciz", ".string")
_SYNONYMS = {".asciiz": ".asciz", ".rodata": ".data"}
_DECLARATIONS = (".globl", ".global", ".type")
_RETURNS = ("ret", "jr", "jalr")
_FRACTION = re.compile(r"\.\d++(?!byte)")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)")


class Translator:
    def __init__(self, unit: Unit, simulator: Simulator, execute: Callable[[Statement], None]) -> None:
        self._unit, self._simulator, self._execute = unit, simulator, execute
        self._labels: list[Statement] = []  # They wait, because data that aligns itself takes them along.
        self._aligns_data = not simulator.is_ripes
        self._last_list = ""  # The directive that a line of bare values continues.
        self.starts_with_subroutine: bool | None = None  # The code returns before it mentions main.

    def execute(self, statement: Statement) -> None:
        if "," in statement.name and statement.name[0].isalpha():  # As in "li, a7, 4".
            name, _, arguments = statement.text.partition(",")
            statement = statement._replace(name=name.lower(), arguments=arguments)
        name = _SYNONYMS.get(statement.name, statement.name)
        if self.starts_with_subroutine is None and (name in _RETURNS or "main" in statement.arguments):
            self._watch_start(statement)
        if name == LABEL:
            self._labels.append(statement)
        elif name[0] == "." and not _FRACTION.match(name):
            self._directive(statement, name)
        elif self._last_list and not self._unit.section.executable:
            self._directive(statement._replace(arguments=statement.text), self._last_list)
        else:
            if self._labels:
                self.define_labels()
            origin, text, _, arguments = statement
            for step, operands in translate(self._unit, self._simulator.bits, name, split_loosely(arguments)):
                self._execute(new_tuple(Statement, (origin, text, step, ",".join(operands))))

    def define_labels(self) -> None:
        labels, self._labels = self._labels, []
        for label in labels:
            try:
                self._execute(label)
            except StatementError as error:
                self._unit.diagnostics.report(label.origin, error)

    def _watch_start(self, statement: Statement) -> None:
        if statement.name[0] != "." and re.search(r"\bmain$", statement.arguments):
            self.starts_with_subroutine = False
        elif statement.name in _RETURNS:
            self.starts_with_subroutine = True

    def _emit(self, statement: Statement, name: str, *operands: str) -> None:
        self._execute(new_tuple(Statement, (statement.origin, statement.text, name, ", ".join(operands))))

    def _directive(self, statement: Statement, name: str) -> None:
        if name in _DECLARATIONS:
            return
        operands = split_loosely(statement.arguments)
        if name == ".align" and len(operands) == 1:
            self._align(statement, operands[0])
        elif name in _ITEM_BYTES and self._aligns_data:
            self._unit.align(_ITEM_BYTES[name])
        if self._labels:
            self.define_labels()
        self._last_list = name if name in _ITEM_BYTES or name in _STRINGS else ""
        if self._unit.section.executable and name in DATA_DIRECTIVES and "align" not in name:
            self._unit.section.writable = True  # Ripes lets variables lie among the code.
        if name in _STRINGS:
            self._emit(statement, name, *(_ESCAPE.sub(_unicode_character, text) for text in operands))
        elif name in _ITEM_BYTES:
            self._items(statement, name, operands)
        elif name in (".text", ".data"):
            self._section(statement, name, operands)
        elif name == ".extern" and len(operands) == 2:
            if operands[0] not in self._unit.symbols:
                self._emit(statement, ".comm", *operands)
        elif name == ".section" and operands and operands[0].startswith(".rodata"):
            self._section(statement, ".data", [])
        elif name == ".equ" or (name in DATA_DIRECTIVES and name != ".align"):
            self._emit(statement, name, *operands)
        elif name != ".align" or len(operands) != 1:
            self._execute(statement)

    def _align(self, statement: Statement, amount: str) -> None:
        value = self._unit.constant(amount)
        self._emit(
            statement, ".balign" if self._simulator.is_ripes and value.bit_count() == 1 else ".align", amount
        )
        if value == 0:
            self._aligns_data = False

    def _items(self, statement: Statement, name: str, operands: list[str]) -> None:
        """Values, of which "value : count" is repeated."""
        if ":" not in statement.arguments:
            self._emit(statement, name, *operands)
            return
        section = self._unit.section
        for operand in operands:
            value, _, count = operand.partition(":")
            copies, fixups = self._unit.constant(count.strip() or "1") - 1, len(self._unit.fixups)
            self._emit(statement, name, value)
            if copies < 0 or (copies and len(self._unit.fixups) > fixups):
                raise StatementError("a repetition is a number, a colon and a positive count")
            self._unit.fill(bytes(section.data[-_ITEM_BYTES[name] :]).ljust(_ITEM_BYTES[name], b"\0"), copies)

    def _section(self, statement: Statement, name: str, operands: list[str]) -> None:
        self._emit(statement, name)
        self._aligns_data = not self._simulator.is_ripes
        if operands:
            start = self._simulator.text_address if name == ".text" else self._simulator.data_address
            if (address := self._unit.constant(operands[0])) < start:
                raise StatementError(f"{name} starts at {start:#x} here, and cannot go below that")
            self._emit(statement, ".org", str(address - start))


def _unicode_character(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[0]
    return "".join(f"\\{byte:03o}" for byte in chr(int(escape[1], 16)).encode(errors="replace"))
