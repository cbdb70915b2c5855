"""What registers hold, as sums of multiples of what they held before."""

from collections.abc import Callable, Mapping
from typing import Any

from llvmlite import ir

from asc.vm.decoder import Step
from asc.vm.layout import WORD_MASK
from asc.vm.placeholders import is_placeholder
from asc.vm.translator.graph import Block
from isa.semantics.values import Code, Value

# A sum of terms modulo 2^64: the coefficient of each symbol. A symbol is ONE, the number of a register
# or a spill (its value at the start), or anything else for a value about which nothing is known.
Linear = Mapping[object, int]
ONE = "one"


def evaluate(form: Linear, code: Code, register: Callable[[int], Value]) -> Value:
    total = code.constant(form.get(ONE, 0))
    for symbol, coefficient in form.items():
        if isinstance(symbol, int):
            total += register(symbol) if coefficient == 1 else register(symbol) * coefficient
    return total


def constant(form: Linear) -> int | None:
    """The form's signed value, if it has no variable term."""
    return (form.get(ONE, 0) + (1 << 63)) % (1 << 64) - (1 << 63) if form.keys() <= {ONE} else None


def combine(left: Linear, right: Linear, factor: int = 1) -> Linear:
    terms = {symbol: left.get(symbol, 0) + factor * right.get(symbol, 0) for symbol in {**left, **right}}
    return {
        symbol: coefficient & WORD_MASK for symbol, coefficient in terms.items() if coefficient & WORD_MASK
    }


def _field(number: int) -> Linear:
    """A placeholder is a symbol, since its value is known only when the code is placed."""
    return {(number,): 1} if is_placeholder(number) else combine({}, {ONE: number})


class Values(dict[int, Linear]):
    """What each register holds."""

    def __missing__(self, register: int) -> Linear:
        return {register: 1} if register else {}

    @classmethod
    def merged(cls, arrivals: "list[Values]") -> "Values":
        values = cls()
        for register in set().union(*arrivals):
            agreed = all(other[register] == arrivals[0][register] for other in arrivals)
            values[register] = arrivals[0][register] if agreed else {object(): 1}
        return values

    def run(self, block: Block, reloads: Mapping[int, int] = {}) -> dict[int, Linear]:
        """Advance over a block, and return the address of each access, by its pc.

        `reloads` gives the symbols of the loads whose results are constant, by their pcs.
        """
        addresses = {}
        for step in block:
            if step.traits.access_bytes:
                addresses[step.pc] = combine(self[step.instruction.rs1], _field(step.instruction.imm))
            if step.destination and step.pc in reloads:
                self[step.destination] = {reloads[step.pc]: 1}
            elif step.destination:
                self[step.destination] = self._evaluate(step, step.traits.result)
        return addresses

    def _evaluate(self, step: Step, node: Any) -> Linear:
        """Read the form off the IR of the instruction's own meaning."""
        if isinstance(node, ir.Constant):
            return combine({}, {ONE: node.constant})
        if symbol := step.traits.symbols.get(node):
            role, field = symbol
            if role != "field":
                return self[step.register(field, role == "float")]
            return _field(step.pc if field == "pc" else getattr(step.instruction, field))
        if node.opname in ("add", "sub", "and", "shl"):
            left, right = (self._evaluate(step, operand) for operand in node.operands)
            if node.opname in ("add", "sub"):
                return combine(left, right, 1 if node.opname == "add" else -1)
            if (number := constant(right)) is not None:
                if node.opname == "shl":
                    return combine({}, left, 1 << number)
                if (other := constant(left)) is not None:
                    return combine({}, {ONE: other & number})
        return {object(): 1}


class LowHalves(Values):
    """Forms that hold only modulo 2^32, which arithmetic on words keeps too."""

    def _evaluate(self, step: Step, node: Any) -> Linear:
        is_cast = getattr(node, "opname", "") in ("trunc", "sext")
        if is_cast and min(node.type.width, node.operands[0].type.width) >= 32:
            return self._evaluate(step, node.operands[0])
        return super()._evaluate(step, node)
