"""Errors are collected statement by statement, and raised together."""

from typing import NamedTuple

from isa.assembler import limits
from isa.image import ProgramError

_QUOTED_CHARACTERS = 60  # Keeps a message on one line.


class AssemblyError(ProgramError):
    """Everything that is wrong with a source, one `file:line: cause` a line."""


class UndefinedSymbols(AssemblyError):
    """The source is sound, but uses `names` that it does not define. A C library may."""

    def __init__(self, message: str, names: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.names = names
        self.starts_at_main = False  # As a program for the C library does.


class StatementError(Exception):
    """What is wrong with one statement. Whoever catches it knows the line."""


class FatalError(StatementError):
    """A limit was passed, so assembly cannot go on."""


class UndefinedName(StatementError):
    def __init__(self, name: str) -> None:
        super().__init__(f"undefined symbol {quote(name)}")
        self.name = name


class Origin(NamedTuple):
    file: str
    line: int
    caller: "Origin | None" = None  # The outermost use of a macro that led here.

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def printable(text: str) -> str:
    """Replace control characters, and bytes that were not UTF-8."""
    return "".join(letter if letter.isprintable() else "?" for letter in " ".join(text.split()))


def quote(text: str) -> str:
    return f"'{text[:_QUOTED_CHARACTERS]}{'...' if len(text) > _QUOTED_CHARACTERS else ''}'"


class Diagnostics:
    def __init__(self) -> None:
        self._messages: dict[str, Origin] = {}  # A repeated statement is reported once.
        self._undefined: dict[str, Origin] = {}
        self._count = 0

    def report(self, origin: Origin, error: StatementError | RecursionError) -> None:
        if isinstance(error, UndefinedName):
            self._undefined.setdefault(error.name, origin)
            return
        if isinstance(error, RecursionError):
            error = StatementError("the expression is nested too deeply, or a symbol is defined by itself")
        self._messages[_format(origin, error)] = origin
        if isinstance(error, FatalError):
            raise AssemblyError(_listing(self._messages)) from None
        self._count += 1
        if self._count >= limits.ERRORS:
            raise AssemblyError(f"{_listing(self._messages)}\nstopped after {limits.ERRORS} errors") from None

    def raise_if_any(self) -> None:
        undefined = {_format(origin, UndefinedName(name)): origin for name, origin in self._undefined.items()}
        if self._messages:
            raise AssemblyError(_listing(self._messages | undefined))
        if undefined:
            raise UndefinedSymbols(_listing(undefined), tuple(self._undefined))


def _format(origin: Origin, error: StatementError) -> str:
    used = f" (in a macro used at {origin.caller})" if origin.caller else ""
    return printable(f"{origin}: {error}{used}")


def _listing(messages: dict[str, Origin]) -> str:
    return "\n".join(sorted(messages, key=lambda message: messages[message][:2]))
