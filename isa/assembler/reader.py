"""The stream of statements, and the directives that steer it: macros, repetitions, conditions, includes."""

import operator
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from isa.assembler import limits
from isa.assembler.errors import FatalError, Origin, StatementError
from isa.assembler.hints import for_unknown_name
from isa.assembler.macros import ALTERNATE_REFERENCE, REFERENCE, Macro, parse_macro, split_arguments, unquote
from isa.assembler.source import Statement, add_statements, find_file, read_source, scan, unpack_operands
from isa.assembler.unit import Unit


def _compares(relation: Callable[[int, int], bool], unit: Unit, arguments: str) -> bool:
    return relation(unit.constant(arguments), 0)


def _same_text(_unit: Unit, arguments: str) -> bool:
    first, second = unpack_operands(arguments, 2)
    return first == second


_CONDITIONS: dict[str, Callable[[Unit, str], bool]] = {
    **dict.fromkeys((".if", ".elseif"), partial(_compares, operator.ne)),
    **{
        f".if{name}": partial(_compares, getattr(operator, name))
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
    },
    ".ifdef": lambda unit, name: name in unit.symbols,
    **dict.fromkeys((".ifndef", ".ifnotdef"), lambda unit, name: name not in unit.symbols),
    ".ifb": lambda _, text: not text,
    ".ifnb": lambda _, text: bool(text),
    **dict.fromkeys((".ifc", ".ifeqs"), _same_text),
    **dict.fromkeys((".ifnc", ".ifnes"), lambda unit, arguments: not _same_text(unit, arguments)),
    ".else": lambda _unit, _arguments: True,
}
_ALTERNATIVES = (".elseif", ".else")
_OPENERS = {
    ".endif": tuple(name for name in _CONDITIONS if name not in _ALTERNATIVES),
    ".endr": (".rept", ".irp", ".irpc"),
    ".endm": (".macro",),
}


class _Frame(NamedTuple):
    statements: Iterator[Statement]
    is_macro: bool


class Reader:
    def __init__(self, unit: Unit, execute: Callable[[Statement], None]) -> None:
        self._unit, self._execute = unit, execute
        self._frames: list[_Frame] = []
        self._macro_uses = self._added_statements = self._added_characters = 0
        self._is_alternate = False  # Under .altmacro.
        # By the name of a statement. Macros join these as they are defined.
        self._handlers: dict[str, Callable[[Statement], None]] = {
            **dict.fromkeys(_OPENERS[".endif"], self._conditional),
            **dict.fromkeys((*_OPENERS, *_ALTERNATIVES), _unmatched),
            **dict.fromkeys((".irp", ".irpc"), self._repeat_for_each),
            ".rept": self._repeat,
            ".macro": self._define_macro,
            **dict.fromkeys((".altmacro", ".noaltmacro"), self._choose_macro_syntax),
            ".purgem": self._forget_macro,
            ".exitm": self._leave_macro,
            ".include": self._include,
            ".end": lambda _: self._frames.clear(),
        }

    def read(self, statements: list[Statement]) -> None:
        """Obey the statements that steer, and have the others executed."""
        unit, frames = self._unit, self._frames
        self._push(statements)
        while frames:
            if statement := next(frames[-1].statements, None):
                unit.origin = statement.origin
                try:
                    self._dispatch(statement)
                except (StatementError, RecursionError) as error:
                    unit.diagnostics.report(unit.origin, error)
            else:
                frames.pop()

    def _dispatch(self, statement: Statement) -> None:
        self._handlers.get(statement.name, self._execute)(statement)

    def _push(self, statements: list[Statement], is_macro: bool = False) -> None:
        _check_depth(len(self._frames))
        self._frames.append(_Frame(iter(statements), is_macro))

    def _charge(self, statements: int, characters: int) -> None:
        """Count what an expansion adds, before it is made."""
        self._added_statements += statements
        self._added_characters += characters
        if (
            self._added_statements > limits.EXPANDED_STATEMENTS
            or self._added_characters > limits.EXPANDED_BYTES
        ):
            raise FatalError(
                f"macros, repetitions and includes expand past the limit of {limits.EXPANDED_STATEMENTS:,} "
                f"statements or {limits.EXPANDED_BYTES // limits.MIB} MiB; use .fill to repeat data"
            )

    def _clauses(self, opener: Statement, closer: str) -> list[tuple[Statement, list[Statement]]]:
        """Take the statements up to the matching `closer`, in one clause for each .elseif and .else."""
        clauses: list[tuple[Statement, list[Statement]]] = [(opener, [])]
        depth = 0
        for statement in self._frames[-1].statements:
            if statement.name == ".end_macro":
                raise FatalError(f"this macro ends in .end_macro{for_unknown_name(statement.name, ())}")
            depth += (statement.name in _OPENERS[closer]) - (statement.name == closer)
            _check_depth(depth)
            if depth < 0:
                return clauses
            if depth == 0 and closer == ".endif" and statement.name in _ALTERNATIVES:
                clauses.append((statement, []))
            else:
                clauses[-1][1].append(statement)
        raise FatalError(f"{opener.name} has no {closer}")

    def _body(self, opener: Statement, closer: str) -> list[Statement]:
        return self._clauses(opener, closer)[0][1]

    def _conditional(self, opener: Statement) -> None:
        for condition, body in self._clauses(opener, ".endif"):
            self._unit.origin = condition.origin
            if _CONDITIONS[condition.name](self._unit, condition.arguments):
                self._push(body)
                return

    def _repeat(self, opener: Statement) -> None:
        body = self._body(opener, ".endr")
        count = self._unit.constant(opener.arguments)
        if count < 0:
            raise StatementError(f"a count cannot be negative, and this is {count}")
        self._charge(count * len(body), count * _characters(body))
        self._push(body * count)

    def _repeat_for_each(self, opener: Statement) -> None:
        body = self._body(opener, ".endr")
        name, *values = split_arguments(opener.arguments) or [""]
        if opener.name == ".irpc":
            values = list("".join(values))
        expansions = (self._substitute(body, {name: value}, opener.origin.caller) for value in values or [""])
        self._push([statement for expansion in expansions for statement in expansion])

    def _define_macro(self, opener: Statement) -> None:
        macro = parse_macro(opener.arguments, self._body(opener, ".endm"))
        if macro.name in self._handlers:
            raise StatementError(f"{macro.name} is already defined")
        self._handlers[macro.name] = partial(self._use_macro, macro)

    def _forget_macro(self, statement: Statement) -> None:
        if not isinstance(self._handlers.get(statement.arguments.lower()), partial):
            raise StatementError(f"there is no macro {statement.arguments}")
        del self._handlers[statement.arguments.lower()]

    def _use_macro(self, macro: Macro, use: Statement) -> None:
        values = {"@": str(self._macro_uses), **macro.match_arguments(use.arguments, self._read_argument)}
        self._macro_uses += 1
        body = macro.body
        while self._is_alternate and body and body[0].name == "local":
            values |= {name: f".L{name}.{self._macro_uses}" for name in split_arguments(body[0].arguments)}
            body = body[1:]
        self._push(self._substitute(body, values, use.origin.caller or use.origin), is_macro=True)

    def _choose_macro_syntax(self, statement: Statement) -> None:
        self._is_alternate = statement.name == ".altmacro"

    def _read_argument(self, text: str) -> str:
        if not self._is_alternate:
            return unquote(text)
        if text.startswith("%"):
            return str(self._unit.constant(text[1:]))
        return text[1:-1] if text.startswith("<") and text.endswith(">") else text

    def _leave_macro(self, _statement: Statement) -> None:
        if not any(frame.is_macro for frame in self._frames):
            raise StatementError(".exitm is outside any macro")
        while not self._frames.pop().is_macro:
            pass

    def _substitute(
        self, body: list[Statement], values: dict[str, str], caller: Origin | None
    ) -> list[Statement]:
        def replace(reference: re.Match[str]) -> str:
            value = "" if reference[1] == "()" else values.get(reference[1], reference[0])
            self._charge(0, len(value))
            return value

        self._charge(len(body), _characters(body))
        statements: list[Statement] = []
        pattern = ALTERNATE_REFERENCE if self._is_alternate else REFERENCE
        for (file, line, _), text, _, _ in body:
            add_statements(statements, re.sub(pattern, replace, text), Origin(file, line, caller))
        return statements

    def _include(self, statement: Statement) -> None:
        path = find_file(statement.arguments, statement.origin)
        source = read_source(path)
        statements = scan(source, path)
        self._charge(len(statements), len(source))
        self._push(statements)


def _check_depth(depth: int) -> None:
    if depth > limits.NESTING_DEPTH:
        raise FatalError(
            f"macros, conditions and includes nest deeper than the limit of {limits.NESTING_DEPTH}; "
            "does one use itself without end?"
        )


def _characters(statements: list[Statement]) -> int:
    return sum(len(statement.text) for statement in statements)


def _unmatched(statement: Statement) -> None:
    raise StatementError(f"{statement.name} has no {_OPENERS.get(statement.name, ('.if',))[0]} before it")
