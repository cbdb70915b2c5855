"""Expressions, with the operators, precedence and 64-bit arithmetic of GNU as."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from isa.assembler.errors import StatementError, quote
from isa.assembler.sections import Position
from isa.assembler.source import NAME

REMEMBERED = 2**14  # Entries of a cache of parses: room for every register in every role, and more.


class Operation(NamedTuple):
    operator: str
    left: "Expression"
    right: "Expression"


Expression: TypeAlias = int | str | Position | Operation  # A str is the name of a symbol.


def signed(value: int, bits: int = 64) -> int:
    sign = 1 << (bits - 1)
    return (value + sign) % (2 * sign) - sign


def _divide(left: int, right: int) -> int:
    if right == 0:
        raise StatementError("division by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


# From the loosest binding to the tightest. A true comparison is -1.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {
        "==": lambda a, b: -(a == b),
        "!=": lambda a, b: -(a != b),
        "<>": lambda a, b: -(a != b),
        "<": lambda a, b: -(a < b),
        "<=": lambda a, b: -(a <= b),
        ">": lambda a, b: -(a > b),
        ">=": lambda a, b: -(a >= b),
    },
    {"+": operator.add, "-": operator.sub},
    {"|": operator.or_, "&": operator.and_, "^": operator.xor, "!": lambda a, b: a | ~b},
    {
        "*": operator.mul,
        "/": _divide,
        "%": lambda a, b: a - b * _divide(a, b),
        "<<": lambda a, b: a << b if 0 <= b < 64 else 0,
        ">>": lambda a, b: a % 2**64 >> b if 0 <= b < 64 else 0,
    },
)
_FUNCTIONS = {symbol: function for level in _LEVELS for symbol, function in level.items()}
_PRECEDENCE = {symbol: index for index, level in enumerate(_LEVELS) for symbol in level}
_RELATIVE = ("-", *_LEVELS[_PRECEDENCE["=="]])  # These depend only on the distance between two positions.

_LONE_SYMBOL = re.compile(rf"({NAME})|\(({NAME})\)")  # As %hi takes it, too.
_TOKEN = re.compile(rf"({NAME}|[0-9]+[bf]\b)(?:@plt)?|([0-9]\w*)|(<<|>>|<>|[<>=!]=|&&|\|\||\S)")
_SHORT_NUMBER = re.compile(r"-?[1-9][0-9]{0,17}|0x[0-9a-fA-F]{1,15}|0")  # These cannot overflow.


def is_name(text: str) -> bool:
    return bool((name := _LONE_SYMBOL.fullmatch(text)) and name[1])


def calculate(symbol: str, left: int, right: int) -> int:
    return signed(_FUNCTIONS[symbol](left, right))


def combine(symbol: str, left: Expression, right: Expression) -> Expression:
    """An operation, worked out as far as it can be before the sections have addresses."""
    if isinstance(left, int):
        if isinstance(right, int):
            return calculate(symbol, left, right)
        if isinstance(right, Position) and symbol == "+":
            return right.moved(left)
    elif isinstance(left, Position):
        if isinstance(right, int) and symbol in ("+", "-"):
            return left.moved(right if symbol == "+" else -right)
        if isinstance(right, Position) and symbol in _RELATIVE and left.is_fixed_to(right):
            return calculate(symbol, left.offset, right.offset)
    return Operation(symbol, left, right)


@lru_cache(REMEMBERED)
def parse_expression(text: str) -> Expression:
    if _SHORT_NUMBER.fullmatch(text):
        return int(text, 0)
    if name := _LONE_SYMBOL.fullmatch(text):
        return name[1] or name[2]
    return _Parser(text).parse()


def _parse_number(text: str) -> int:
    digits = text.rstrip("uUlL")  # C's suffixes, which headers shared with C bring in.
    try:
        value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
    except ValueError:
        raise StatementError(f"{quote(text)} is not a whole number") from None
    if value >= 2**64:
        raise StatementError(f"{quote(text)} does not fit in 64 bits")
    return signed(value)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens: list[tuple[str, str, str]] = [("", "", ""), *reversed(_TOKEN.findall(text))]

    def parse(self) -> Expression:
        return self._enclosed("")

    def _enclosed(self, closing: str) -> Expression:
        expression = self._binary(0)
        if (token := "".join(self._tokens.pop())) != closing:
            raise self._unexpected(token)
        return expression

    def _binary(self, loosest: int) -> Expression:
        left = self._unary()
        while (precedence := _PRECEDENCE.get(self._tokens[-1][2], -1)) >= loosest:
            left = combine(self._tokens.pop()[2], left, self._binary(precedence + 1))
        return left

    def _unary(self) -> Expression:
        name, number, sign = self._tokens.pop()
        if name or number:
            return name or _parse_number(number)
        match sign:
            case "(":
                return self._enclosed(")")
            case "+":
                return self._unary()
            case "-":
                return combine("-", 0, self._unary())
            case "~":
                return combine("^", -1, self._unary())
            case "!":
                return combine("&", 1, combine("==", 0, self._unary()))
        raise self._unexpected(sign)

    def _unexpected(self, token: str) -> StatementError:
        if token:
            return StatementError(f"unexpected {quote(token)} in {quote(self._text)}")
        return StatementError(f"{quote(self._text)} is incomplete" if self._text else "an operand is missing")
