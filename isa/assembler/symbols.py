"""The symbol table, and the values of expressions under it."""

from isa.assembler.errors import StatementError, UndefinedName, quote
from isa.assembler.expressions import Expression, Operation, calculate, combine, is_name
from isa.assembler.operands import is_register
from isa.assembler.sections import Position


class Symbols:
    """A name may be defined many times, by `.set` or as a numeric label.

    Each definition has its own key: the name for the first, then "name 1", "name 2" and so on. A use is
    *bound* to the latest definition, or to the first if there is none yet.
    """

    def __init__(self) -> None:
        self.labels: dict[str, Position] = {}
        self.weak: set[str] = set()
        self._definitions: dict[str, Expression] = {}
        self._counts: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._counts

    def define_label(self, name: str, position: Position) -> None:
        if name.isascii() and name.isdigit():
            self._add(name, position)
        elif name.isidentifier() and name not in self._counts:  # As most are.
            self.labels[name] = self._definitions[name] = position
            self._counts[name] = 1
        else:
            self.define(name, position, once=True)
            self.labels[name] = position

    def define(self, name: str, value: Expression, once: bool = False) -> None:
        if not is_name(name):
            raise StatementError(f"{quote(name)} cannot be the name of a symbol")
        if name in self.labels or (once and name in self):
            raise StatementError(f"{quote(name)} is already defined")
        self._add(name, value)

    def provide(self, name: str, value: Expression) -> None:
        """Define a name unless the program does."""
        if name not in self:
            self._add(name, value)

    def _add(self, name: str, value: Expression) -> None:
        count = self._counts.get(name, 0)
        self._definitions[_key(name, count)] = value
        self._counts[name] = count + 1

    def bind(self, expression: Expression, here: Position) -> Expression:
        """Tie a parsed expression's names to definitions, and work out what is known already."""
        if isinstance(expression, Operation):
            symbol, left, right = expression
            return combine(symbol, self.bind(left, here), self.bind(right, here))
        if not isinstance(expression, str):
            return expression
        if expression == ".":
            return here
        if expression[0] not in "0123456789":
            if expression not in self._counts:
                return expression
            return self.labels.get(expression) or self.simplify(
                _key(expression, self._counts[expression] - 1)
            )
        label, count = expression[:-1], self._counts.get(expression[:-1], 0)
        if expression[-1] == "f":
            return _key(label, count)
        if not count:
            raise StatementError(f"no label {label}: comes before {expression}")
        return self._definitions[_key(label, count - 1)]

    def simplify(self, expression: Expression, seen: dict[str, Expression] | None = None) -> Expression:
        """Work a bound expression out to a number or a position, if the definitions so far allow."""
        if isinstance(expression, Operation):
            symbol, left, right = expression
            seen = {} if seen is None else seen
            return combine(symbol, self.simplify(left, seen), self.simplify(right, seen))
        if not isinstance(expression, str) or expression not in self._definitions:
            return expression
        value = self._definitions[expression]
        if isinstance(value, (int, Position)):
            return value
        seen = {} if seen is None else seen
        if expression not in seen:
            value = self.simplify(value, seen)
            seen[expression] = value if isinstance(value, (int, Position)) else expression
        return seen[expression]

    def evaluate(self, expression: Expression, seen: dict[str, int] | None = None) -> int:
        """The value of a bound expression, once the sections have addresses."""
        if isinstance(expression, str):
            expression = self.labels.get(expression, expression)
        if isinstance(expression, int):
            return expression
        if isinstance(expression, Position):
            if not expression.section.loaded:
                name = expression.section.name
                raise StatementError(f'section {name} is not loaded; give it flags: .section {name}, "aw"')
            return expression.address
        seen = {} if seen is None else seen
        if isinstance(expression, Operation):
            symbol, left, right = expression
            return calculate(symbol, self.evaluate(left, seen), self.evaluate(right, seen))
        if expression not in seen:
            if expression not in self._definitions and expression not in self.weak:
                raise _undefined(expression)
            seen[expression] = self.evaluate(self._definitions.get(expression, 0), seen)
        return seen[expression]

    def public_values(self) -> dict[str, int]:
        """Every symbol that has a value, but for local labels."""
        values = {}
        for name, count in self._counts.items():
            if not name.isdigit() and not name.startswith(".L"):
                try:
                    values[name] = self.evaluate(_key(name, count - 1))
                except (StatementError, RecursionError):
                    continue  # Nothing uses it, or assembly would have failed.
        return values


def _key(name: str, index: int) -> str:
    return f"{name} {index}" if index else name


def _undefined(key: str) -> StatementError:
    name = key.split()[0]
    if name.isdigit():
        return StatementError(f"no label {name}: comes after {name}f")
    if is_register(name.lower()):
        return StatementError(f"expected a label or constant, not the register {name}")
    if name.startswith(".L"):  # Local, so no library can define it.
        return StatementError(f"undefined label {quote(name)}")
    return UndefinedName(name)
