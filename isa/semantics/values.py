"""A small wrapper over llvmlite's builder, so that code which emits IR reads as arithmetic.

A value may be a vector. Operations then work lane by lane, and repeat a scalar operand in every lane.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any

from llvmlite import ir

from isa.semantics.builder import Builder, Label

I1, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))
POINTER = ir.PointerType()
VOID = ir.VoidType()
_RARE_WEIGHTS = [1, 2000]  # what clang gives to __builtin_expect


class ScalarOnly(TypeError):
    """A vector has reached an operation that has no vector form, such as a branch."""


def require_scalars(*values: Value) -> None:
    if any(value.lanes for value in values):
        raise ScalarOnly


def alike(*values: Value) -> Sequence[Value]:
    """All as vectors, if any is one."""
    lanes = max(value.lanes for value in values)
    return [value.spread(lanes) for value in values] if lanes else values


def add_attributes(owner: Any, *attributes: str) -> None:
    """For a function or a call. llvmlite's own method refuses those that it has not heard of."""
    set.update(owner.attributes, attributes)


@lru_cache(maxsize=1 << 12)
def _integer(number: int, bits: int) -> Any:
    half = 1 << (bits - 1)
    return ir.Constant(ir.IntType(bits), (number + half) % (2 * half) - half)


def _binary(opcode: str) -> Callable[[Value, Value | int], Value]:
    def emit(self: Value, other: Value | int) -> Value:
        left, right = alike(self, self.like(other))
        return self.code.wrap(getattr(self.code.builder, opcode)(left.ir, right.ir))

    return emit


def _comparison(operator: str, signed: bool = False) -> Callable[[Value, Value | int], Value]:
    def emit(self: Value, other: Value | int) -> Value:
        builder = self.code.builder
        compare = builder.icmp_signed if signed else builder.icmp_unsigned
        left, right = alike(self, self.like(other))
        return self.code.wrap(compare(operator, left.ir, right.ir))

    return emit


class Value:
    """An SSA value. Operators treat integers as unsigned; the signed forms have names."""

    __slots__ = ("code", "ir")

    def __init__(self, code: Code, value: Any) -> None:
        self.code, self.ir = code, value

    _add, __sub__, __mul__ = _binary("add"), _binary("sub"), _binary("mul")
    __and__, __or__, __xor__ = _binary("and_"), _binary("or_"), _binary("xor")
    __lshift__, __rshift__, shift_signed = _binary("shl"), _binary("lshr"), _binary("ashr")
    __floordiv__, __mod__ = _binary("udiv"), _binary("urem")
    divide_signed, remainder_signed = _binary("sdiv"), _binary("srem")
    equals, differs = _comparison("=="), _comparison("!=")
    __lt__, __le__, __gt__, __ge__ = (_comparison(operator) for operator in ("<", "<=", ">", ">="))
    less_signed, at_least_signed = _comparison("<", True), _comparison(">=", True)

    def __add__(self, other: Value | int) -> Value:
        """A first run waits for every instruction that is emitted, and many sums are trivial."""
        left, right = self.constant, (other := self.like(other)).constant
        if left is not None and right is not None:
            return self.like(left + right)
        return self if right == 0 else other if left == 0 else self._add(other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return self.like(0) - self

    def __bool__(self) -> bool:
        raise TypeError("the value is not known until the code runs")

    @property
    def lanes(self) -> int:
        """0 for a scalar."""
        return self.ir.type.count if isinstance(self.ir.type, ir.VectorType) else 0

    @property
    def kind(self) -> Any:
        """Its type, or that of each lane."""
        return self.ir.type.element if self.lanes else self.ir.type

    @property
    def bits(self) -> int:
        return int(self.kind.width)

    @property
    def constant(self) -> int | None:
        is_known = isinstance(self.ir, ir.Constant) and isinstance(self.ir.constant, int)
        return int(self.ir.constant) if is_known else None

    def shaped(self, kind: Any) -> Any:
        """The type with as many lanes as this value."""
        return ir.VectorType(kind, self.lanes) if self.lanes else kind

    def spread(self, lanes: int) -> Value:
        """A scalar in every lane. A vector stays as it is."""
        return self if self.lanes else vector_of([self]).shuffled([0] * lanes)

    def lane(self, index: int) -> Value:
        return self.code.wrap(self.code.builder.extract_element(self.ir, I32(index))) if self.lanes else self

    def shuffled(self, indices: Sequence[int], more: Value | None = None) -> Value:
        """Some of the lanes. Those of `more` are numbered after this vector's."""
        mask, second = ir.VectorType(I32, len(indices))(list(indices)), self if more is None else more
        return self.code.wrap(self.code.builder.shuffle_vector(self.ir, second.ir, mask))

    def packed(self) -> Value:
        """A vector of conditions as the bits of an integer."""
        return self.code.wrap(self.code.builder.bitcast(self.ir, ir.IntType(self.lanes)))

    def in_any_lane(self) -> Value:
        return self.packed().differs(0) if self.lanes else self

    def like(self, other: Value | int) -> Value:
        return other if isinstance(other, Value) else self.code.constant(other, self.bits)

    def low(self, bits: int) -> Value:
        return self.code.wrap(self.code.builder.trunc(self.ir, self.shaped(ir.IntType(bits))))

    def signed(self, bits: int = 64) -> Value:
        return self._extended(self.code.builder.sext, bits)

    def unsigned(self, bits: int = 64) -> Value:
        return self._extended(self.code.builder.zext, bits)

    def _extended(self, extend: Callable[[Any, Any], Any], bits: int) -> Value:
        if bits > I64.width:
            require_scalars(self)
        return self.code.wrap(extend(self.ir, self.shaped(ir.IntType(bits))))

    def reinterpret(self, kind: Any) -> Value:
        """The bits of each lane as another type."""
        value = self.ir
        if getattr(value, "opname", "") == "bitcast":  # LLVM would settle on the type in between
            value = value.operands[0]
        return self.code.wrap(self.code.builder.bitcast(value, self.shaped(kind)))

    def negated(self) -> Value:
        """A floating-point number with the other sign."""
        return self.code.wrap(self.code.builder.fneg(self.ir))

    def select(self, if_true: Value | int, if_false: Value | int, rare: bool = False) -> Value:
        """One of two values, by this condition. Two plain integers make a 64-bit result."""
        model = next((arm for arm in (if_true, if_false) if isinstance(arm, Value)), self.code.constant(0))
        operands = alike(self, model.like(if_true), model.like(if_false))
        choice = self.code.builder.select(*(operand.ir for operand in operands))
        if rare:  # it then becomes a branch, and its result does not wait for the condition
            choice.set_metadata("prof", self.code.rarely)
        return self.code.wrap(choice)

    def minimum(self, other: Value | int) -> Value:
        return (self < other).select(self, other)

    def maximum(self, other: Value | int) -> Value:
        return (self > other).select(self, other)


def vector_of(scalars: Sequence[Value]) -> Value:
    code, vector = scalars[0].code, ir.VectorType(scalars[0].kind, len(scalars))(ir.Undefined)
    for index, scalar in enumerate(scalars):
        vector = code.builder.insert_element(vector, scalar.ir, I32(index))
    return code.wrap(vector)


def _mangled(kind: Any) -> str:
    return (
        f"v{kind.count}{kind.element.intrinsic_name}"
        if isinstance(kind, ir.VectorType)
        else str(kind.intrinsic_name)
    )


class Variable:
    """A mutable local, which LLVM turns back into SSA values."""

    def __init__(self, code: Code, kind: Any = I64) -> None:
        self._code = code
        with code.at_start() as builder:
            self.cell = builder.alloca(kind)

    def get(self) -> Value:
        return self._code.wrap(self._code.builder.load(self.cell))

    def set(self, value: Value | int) -> None:
        value = value if isinstance(value, Value) else self._code.constant(value)
        self._code.builder.store(value.ir, self.cell)


class Code:
    """One function under construction."""

    def __init__(self, function: Any, defines_subroutines: bool = True) -> None:
        self.function, self.module = function, function.module
        add_attributes(function, "strictfp")  # or LLVM turns tests of bits into comparisons that raise flags
        self.builder = Builder(Label(function))
        self.arguments = [self.wrap(argument) for argument in function.args]
        self._defines_subroutines = defines_subroutines

    def wrap(self, value: Any) -> Value:
        return Value(self, value)

    def constant(self, number: int, bits: int = 64) -> Value:
        return Value(self, _integer(number, bits))

    def variable(self, initial: Value) -> Variable:
        variable = Variable(self, initial.ir.type)
        variable.set(initial)
        return variable

    @contextmanager
    def at_start(self, label: Any = None) -> Iterator[Any]:
        """A builder for the start of a block, or else for what the whole function may use."""
        entry = Builder(label or self.function.entry_basic_block)
        entry.position_at_start(entry.block)
        yield entry
        self.builder.position_at_end(self.builder.block)  # its cursor is an index, which may have moved

    def label(self) -> Any:
        return Label(self.function)

    def place(self, label: Any) -> None:
        self.builder.position_at_end(label)

    @contextmanager
    def aside(self) -> Iterator[Any]:
        """Emit code at a new label, which it yields, and then go on where the code was."""
        here = self.builder.block
        self.place(label := self.label())
        yield label
        self.place(here)

    def goto(self, label: Any) -> None:
        """Branch there, unless control has left already."""
        if not self.builder.block.is_terminated:
            self.builder.branch(label)

    def branch(self, condition: Value, if_true: Any, if_false: Any, rare: bool = False) -> None:
        require_scalars(condition)
        branch = self.builder.cbranch(condition.ir, if_true, if_false)
        if rare:
            branch.set_metadata("prof", self.rarely)

    def weighted_branch(self, condition: Value, odds: float, if_true: Any, if_false: Any) -> None:
        weights = [round(1000 * share) for share in (odds, 1 - odds)]
        self.builder.cbranch(condition.ir, if_true, if_false).set_metadata("prof", self._weights(weights))

    def escape_if(self, condition: Value, label: Any) -> None:
        """Branch there if a rare condition holds, and otherwise go on."""
        self.branch(condition, label, onward := self.label(), rare=True)
        self.place(onward)

    @cached_property
    def rarely(self) -> Any:
        return self._weights(_RARE_WEIGHTS)

    def _weights(self, weights: Sequence[int]) -> Any:
        return self.module.add_metadata(["branch_weights", *(_integer(weight, 32) for weight in weights)])

    def give(self, result: Value | int | None = None) -> None:
        if result is None:
            self.builder.ret_void()
        else:
            self.builder.ret((result if isinstance(result, Value) else self.constant(result)).ir)

    @contextmanager
    def when(self, condition: Value, rare: bool = False) -> Iterator[None]:
        body, after = self.label(), self.label()
        self.branch(condition, body, after, rare)
        self.place(body)
        yield
        self.goto(after)
        self.place(after)

    @contextmanager
    def repeat_while(self, condition: Callable[[], Value]) -> Iterator[None]:
        test = self.label()
        self.goto(test)
        self.place(test)
        with self.when(condition()):
            yield
            self.goto(test)

    def unless_rare(self, condition: Value, rare: Callable[[], Value], usual: Callable[[], Value]) -> Value:
        """Compute only one of two values: `rare` if the condition holds."""
        labels, after, arms = (self.label(), self.label()), self.label(), []
        self.branch(condition, *labels, rare=True)
        for label, compute in zip(labels, (rare, usual), strict=True):
            self.place(label)
            arms.append((compute().ir, self.builder.block))
            self.goto(after)
        self.place(after)
        result = self.builder.phi(arms[0][0].type)
        for arm in arms:
            result.add_incoming(*arm)
        return self.wrap(result)

    def call(self, name: str, returns: Any, arguments: Sequence[Value]) -> Value:
        """Call a function of this or another module, or an intrinsic by its full name."""
        require_scalars(*arguments)
        return self._call(name, returns, arguments)

    def intrinsic(
        self,
        name: str,
        returns: Any,
        operands: Sequence[Value],
        options: Sequence[str] = (),
        named: str = "r",
    ) -> Value:
        """Call one that works lane by lane. Its name has the types of its result (r) or operands (o)."""
        operands = alike(*operands)
        kinds = {"r": operands[0].shaped(returns), "o": operands[0].ir.type}
        name = ".".join(["llvm", name, *(_mangled(kinds[letter]) for letter in named)])
        strings = [self.wrap(ir.MetaDataString(self.module, option)) for option in options]
        return self._call(name, kinds["r"], [*operands, *strings])

    def _call(self, name: str, returns: Any, arguments: Sequence[Value]) -> Value:
        callee = self._declare(name, returns, arguments)
        return self.wrap(self.builder.call_function(callee, [argument.ir for argument in arguments]))

    def subroutine(
        self, name: str, returns: Any, arguments: Sequence[Value], body: Callable[..., Any]
    ) -> Value:
        """Call rarely needed code that is compiled once, with the interpreter.

        `body(code, *parameters)` emits it, and returns its result. The caller's registers are preserved.
        """
        require_scalars(*arguments)
        is_new = name not in self.module.globals
        callee = self._declare(name, returns, arguments)
        if is_new:
            callee.calling_convention = "preserve_allcc"
            for attribute in ("cold", "noinline", "nounwind"):
                callee.attributes.add(attribute)
            if self._defines_subroutines:
                inner = Code(callee)
                inner.give(body(inner, *inner.arguments))
        return self.call(name, returns, arguments)

    def _declare(self, name: str, returns: Any, arguments: Sequence[Value]) -> Any:
        if name not in self.module.globals:
            kind = ir.FunctionType(returns, [value.ir.type for value in arguments])
            # This calls it through a table: another module may be loaded beyond the reach of a direct call.
            ir.Function(self.module, kind, name).attributes.add("nonlazybind")
        return self.module.globals[name]
