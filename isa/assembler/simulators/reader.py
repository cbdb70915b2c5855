"""RARS's way of steering the stream of statements: .eqv, macros with %parameters, and several files."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from isa.assembler.errors import FatalError, Origin, StatementError
from isa.assembler.reader import Reader
from isa.assembler.simulators.syntax import split_loosely
from isa.assembler.source import LABEL, LOOSE_STRING, NAME, Statement, add_statements
from isa.assembler.unit import Unit

_TOKEN = re.compile(rf"{LOOSE_STRING}|%?{NAME}|\w+")
_USE = re.compile(rf"({NAME})\s*(?:\((.*)\)|(.*))")
_ENDS = (".end_macro", ".endm")


class _Macro(NamedTuple):
    parameters: list[str]
    body: list[Statement]


class SimulatorReader(Reader):
    def __init__(self, unit: Unit, execute: Callable[[Statement], None]) -> None:
        super().__init__(unit, execute)
        self._equivalents: dict[str, str] = {}
        self._macros: dict[str, dict[int, _Macro]] = {}  # By name, then by the number of parameters.
        self._handlers[".eqv"] = self._define_equivalent

    def _dispatch(self, statement: Statement) -> None:
        if self._equivalents and statement.name not in (".eqv", ".macro"):
            for replaced in self._replace(statement, self._equivalents, statement.origin.caller):
                self._use_macro_or_dispatch(replaced)
        elif self._macros:
            self._use_macro_or_dispatch(statement)
        else:
            self._handlers.get(statement.name, self._execute)(statement)

    def _use_macro_or_dispatch(self, statement: Statement) -> None:
        use = _USE.match(statement.text) if self._macros and statement.name != LABEL else None
        if not use or use[1] not in self._macros:
            super()._dispatch(statement)
            return
        name, arguments = _split_use(statement.text)
        if macro := self._macros[name].get(len(arguments)):
            self._expand(macro, arguments, statement.origin)
        else:
            try:
                super()._dispatch(statement)  # A macro may have the name of an instruction.
            except FatalError:
                raise
            except StatementError:
                counts = " or ".join(map(str, sorted(self._macros[name])))
                raise StatementError(f"macro {name} takes {counts} argument(s)") from None

    def _define_equivalent(self, statement: Statement) -> None:
        if not (definition := re.fullmatch(rf"({NAME})[\s,]+(.+)", statement.arguments)):
            raise StatementError("expected '.eqv NAME text'")
        self._equivalents[definition[1]] = self._replace_text(definition[2], self._equivalents)

    def _define_macro(self, opener: Statement) -> None:
        body = []
        for statement in self._frames[-1].statements:
            if statement.name in _ENDS:
                break
            body.append(statement)
        else:
            raise FatalError(".macro has no .end_macro")
        if statement.name == ".endm" and not re.search(r"[(%]", opener.arguments):
            self._push([*body, statement])
            super()._define_macro(opener)
            return
        name, parameters = _split_use(opener.arguments)
        if not name:
            raise StatementError("the macro's name is missing")
        self._macros.setdefault(name, {}).setdefault(len(parameters), _Macro(parameters, body))

    def _expand(self, macro: _Macro, arguments: list[str], use: Origin) -> None:
        """Each use has labels of its own."""
        labels = [s.arguments for s in macro.body if s.name == LABEL and not s.arguments.isdigit()]
        values = {label: f"{label}_M{self._macro_uses}" for label in labels}
        values.update(zip(macro.parameters, arguments, strict=True))
        self._macro_uses += 1
        self._charge(len(macro.body), sum(len(statement.text) for statement in macro.body))
        expansions = (self._replace(statement, values, use.caller or use) for statement in macro.body)
        self._push([statement for expansion in expansions for statement in expansion], is_macro=True)

    def _replace(
        self, statement: Statement, values: Mapping[str, str], caller: Origin | None
    ) -> list[Statement]:
        origin = Origin(statement.origin.file, statement.origin.line, caller)
        statements: list[Statement] = []
        add_statements(statements, self._replace_text(statement.text, values), origin)
        return statements

    def _replace_text(self, text: str, values: Mapping[str, str]) -> str:
        def replace(token: re.Match[str]) -> str:
            if (value := values.get(token[0])) is None:
                return token[0]
            self._charge(0, len(value))
            return value

        return _TOKEN.sub(replace, text)

    def read_files(self, files: list[list[Statement]]) -> None:
        """Each starts in .text, and keeps to itself its constants, macros and all but global labels."""
        if len(files) == 1:
            self.read(files[0])
            return
        defined = Counter(label for statements in files for label in _labels(statements))
        for index, statements in enumerate(files):
            declarations = (s.arguments for s in statements if s.name in (".globl", ".global"))
            public = {name for arguments in declarations for name in split_loosely(arguments)}
            clashes = [label for label in _labels(statements) - public if defined[label] > 1]
            self._equivalents = {label: f"{label}_F{index}" for label in clashes if index or label != "main"}
            self._macros = {}
            self.read([Statement(self._unit.origin, ".text", ".text", ""), *statements])


def _labels(statements: list[Statement]) -> set[str]:
    return {label for _, _, name, label in statements if name == LABEL and not label.isdigit()}


def _split_use(text: str) -> tuple[str, list[str]]:
    """The name and the arguments of "name(a, b)" or "name a b"."""
    use = _USE.fullmatch(text.strip())
    return (use[1], split_loosely(use[2] or use[3] or "")) if use else ("", [])
