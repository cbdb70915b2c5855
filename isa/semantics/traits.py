"""What an analysis needs to know about an instruction, found by running its meaning on symbols."""

from enum import Enum, auto
from functools import cache
from typing import Any

from llvmlite import ir

from isa.semantics.formats import Held
from isa.semantics.hart import MEANINGS, Hart, Trap
from isa.semantics.values import I64, VOID, Code, Value, Variable


class Flow(Enum):
    NEXT = auto()
    BRANCH = auto()
    JUMP = auto()
    INDIRECT = auto()
    TRAP = auto()


class Traits(Hart):
    rounds_as_host = False

    def __init__(self, name: str) -> None:
        function = ir.Function(ir.Module(), ir.FunctionType(VOID, []), name)
        self.code = Code(function, defines_subroutines=False)
        self.sources: set[tuple[str, bool]] = set()  # (field, floating)
        self.destination: bool | None = None  # whether rd is a float register, if it is written
        self.result: Any = None  # the IR that computes rd, over the symbols
        self.number_bits = 0  # the width of the numbers that it takes from float registers, if it does
        self.gives: Held | None = None  # the number that it puts in a float register, if it does
        self.symbols: dict[Any, tuple[str, str]] = {}  # IR value -> ("field", "register" or "float", field)
        self.loads = self.stores = False
        self.uses_status = False
        self.access_bytes = 0
        self.flow = Flow.NEXT
        self.saves = self.restores = False  # it moves a whole register to, or from, memory
        self._loaded: Any = None
        MEANINGS[name](self)
        self.sum_bits, self.addends = self._as_sum()

    @property
    def gives_word(self) -> bool:
        """Whether the result is a sign-extended 32-bit number."""
        narrow = _uncast(self.result, "sext")
        return narrow is not self.result and narrow.type.width == 32

    def _as_sum(self) -> tuple[int, list[str]]:
        """If the result is a sum or a difference: its width, and the registers that it adds."""
        total = _uncast(self.result, "sext")
        count = {"add": 2, "sub": 1}.get(getattr(total, "opname", ""), 0)
        if not count or self.flow is not Flow.NEXT or self.access_bytes:
            return 0, []
        terms = [self.symbols.get(_uncast(term, "trunc")) for term in total.operands]
        if None in map(self._scaled_symbol, total.operands):
            return 0, []
        return total.type.width, [term[1] for term in terms[:count] if term and term[0] == "register"]

    def _scaled_symbol(self, node: Any) -> tuple[str, str] | None:
        """The symbol of which a term is a cast, or a constant multiple."""
        if getattr(node, "opname", "") == "shl" and isinstance(node.operands[1], ir.Constant):
            node = node.operands[0]
        return self.symbols.get(_uncast(_uncast(node, "zext"), "trunc"))

    def _unknown(self, kind: Any = I64) -> Value:
        return Variable(self.code, kind).get()

    def _symbol(self, role: str, field: str) -> Value:
        symbol = self._unknown()
        self.symbols[symbol.ir] = role, field
        return symbol

    def field(self, name: str) -> Value:
        return self._symbol("field", name)

    def read(self, field: str, floating: bool = False) -> Value:
        self.sources.add((field, floating))
        return self._symbol("float" if floating else "register", field)

    def read_number(self, field: str, bits: int) -> Value:
        self.number_bits = bits
        return super().read_number(field, bits)

    def write(self, value: Value, floating: bool = False) -> None:
        self.destination, self.result = floating, value.ir
        self.gives = value if isinstance(value, Held) else None
        self.restores = self.result is self._loaded and not self.stores

    def load(self, bits: int) -> Value:
        self.read("rs1")
        self.loads, self.access_bytes = True, bits // 8
        value = self._unknown(ir.IntType(bits))
        self._loaded = value.ir
        return value

    def store(self, value: Value) -> None:
        self.read("rs1")
        self.stores, self.access_bytes = True, value.bits // 8
        self.saves = value.ir in self.symbols and not self.loads
        self.restores = False

    def status(self) -> Value:
        self.uses_status = True
        return self._unknown()

    def set_status(self, status: Value, may_change_rounding: bool = False) -> None:
        pass

    def branch(self, condition: Value) -> None:
        self.flow = Flow.BRANCH

    def jump(self, target: Value | None = None) -> None:
        self.flow = Flow.JUMP if target is None else Flow.INDIRECT

    def trap(self, trap: Trap, condition: Value | None = None) -> None:
        if condition is None:
            self.flow = Flow.TRAP


def _uncast(node: Any, cast: str) -> Any:
    return node.operands[0] if getattr(node, "opname", "") == cast else node


@cache
def traits(name: str) -> Traits:
    return Traits(name)
