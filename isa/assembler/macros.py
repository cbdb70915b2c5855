"""Macros: their parameters, their arguments, and putting one in place of the other."""

import re
from collections.abc import Callable
from typing import NamedTuple

from isa.assembler.errors import StatementError, quote
from isa.assembler.source import LOOSE_STRING, STRING, Statement

# Arguments end at a comma, or at a space that has no operator beside it and no parenthesis around it.
_OPERATOR = r"[-+*/&|^<>=:]"
_PARENTHESES = r"\((?:[^()]|\([^()]*+\))*+\)"
_ARGUMENT = rf"\s*+((?:{LOOSE_STRING}|{_PARENTHESES}|{_OPERATOR}\s*+|\s++(?={_OPERATOR})|[^\s,])*+)\s*+,?"
_PARAMETER = r"(\w+)\s*(?::\s*(req|vararg))?\s*(?:=\s*(.*))?"
_KEYWORD_ARGUMENT = r"(\w+)\s*=(?!=)\s*(.*)"
REFERENCE = r"\\(\w+|@|\(\))"
ALTERNATE_REFERENCE = r"(?:\\|(?<![\w.$]))(\w+|(?<=\\)@|(?<=\\)\(\))"  # The backslash is optional.


class Parameter(NamedTuple):
    name: str
    qualifier: str
    default: str


class Macro(NamedTuple):
    name: str
    parameters: list[Parameter]
    body: list[Statement]

    def match_arguments(self, arguments: str, read: Callable[[str], str]) -> dict[str, str]:
        """The value of each parameter in a use of this macro. `read` makes a value of an argument."""
        values = {parameter.name: parameter.default for parameter in self.parameters}
        unfilled = iter(self.parameters)
        for start, text in _find_arguments(arguments):
            if (keyword := re.fullmatch(_KEYWORD_ARGUMENT, text)) and keyword[1] in values:
                values[keyword[1]] = read(keyword[2])
            elif (parameter := next(unfilled, None)) is None:
                raise StatementError(f"macro {self.name} takes at most {len(self.parameters)} argument(s)")
            elif parameter.qualifier == "vararg":
                values[parameter.name] = arguments[start:]
                break
            elif text:
                values[parameter.name] = read(text)
        for parameter in self.parameters:
            if parameter.qualifier == "req" and not values[parameter.name]:
                raise StatementError(f"macro {self.name} needs a value for {parameter.name}")
        return values


def parse_macro(header: str, body: list[Statement]) -> Macro:
    name, *declarations = split_arguments(header) or [""]
    if not name:
        raise StatementError("the macro's name is missing")
    parameters = []
    for declaration in declarations:
        if not (match := re.fullmatch(_PARAMETER, declaration)):
            raise StatementError(f"{quote(declaration)} is not a parameter; GNU syntax is '.macro name a, b'")
        parameters.append(Parameter(match[1], match[2] or "", unquote(match[3] or "")))
    return Macro(name.lower(), parameters, body)


def split_arguments(arguments: str) -> list[str]:
    return [unquote(text) for _, text in _find_arguments(arguments)]


def _find_arguments(arguments: str) -> list[tuple[int, str]]:
    return [(match.start(1), match[1]) for match in re.finditer(_ARGUMENT, arguments) if match[0]]


def unquote(text: str) -> str:
    return text[1:-1] if text.startswith('"') and re.fullmatch(STRING, text) else text
