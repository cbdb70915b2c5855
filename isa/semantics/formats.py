"""The two floating-point formats, and how a register holds their numbers.

A register's bits have a single NaN-boxed and a computed NaN canonical. Further arithmetic needs neither,
so a value remembers the host number that it came from, and LLVM drops the bits where nobody looks at them.
"""

import struct
from typing import Any, NamedTuple

from llvmlite import ir

from isa.semantics import host
from isa.semantics.values import I1, I64, Code, Value, came_out_nan

_BOX = 0xFFFF_FFFF << 32
_NAN_CLASSES = 3  # for llvm.is.fpclass


class Format(NamedTuple):
    letter: str
    bits: int
    fraction_bits: int
    kind: Any

    @property
    def infinity(self) -> int:
        return (1 << self.bits - 1) - (1 << self.fraction_bits)

    @property
    def canonical_nan(self) -> int:
        return self.infinity | 1 << self.fraction_bits - 1

    def encode(self, number: float) -> int:
        return int.from_bytes(struct.pack("<d" if self is DOUBLE else "<f", number), "little")

    def constant(self, code: Code, number: float) -> Value:
        return code.wrap(ir.Constant(self.kind, number))

    def nan(self, code: Code) -> Value:
        return self.constant(code, float("nan"))


SINGLE = Format("s", 32, 23, ir.FloatType())
DOUBLE = Format("d", 64, 52, ir.DoubleType())
FORMATS = SINGLE, DOUBLE


def format_of(number: Value) -> Format:
    return DOUBLE if number.ir.type == DOUBLE.kind else SINGLE


def bits_of(number: Value) -> Value:
    return number.reinterpret(ir.IntType(format_of(number).bits))


def is_nan(number: Value) -> Value:
    """Raises no flag."""
    name = f"llvm.is.fpclass.f{format_of(number).bits}"
    return number.code.call(name, I1, [number, number.code.constant(_NAN_CLASSES, 32)])


class Parts(NamedTuple):
    """A float register as an operand of each format."""

    double: Value
    single: Value
    is_single: Value  # its bits follow from `single`, and not from `double`
    is_raw: Value  # a NaN stands for the canonical one


class Held(Value):
    """A float register, as the parts from which its bits are worked out wherever somebody wants them."""

    __slots__ = ("parts",)

    def __init__(self, parts: Parts) -> None:
        self.code, self.parts = parts.double.code, parts

    @property
    def bits(self) -> int:
        return DOUBLE.bits

    @property
    def ir(self) -> Any:
        parts = self.parts

        def single() -> Value:
            return bits_of(_settle(parts.single, parts.is_raw)).unsigned() | _BOX

        def double() -> Value:
            return _settle(parts.double, parts.is_raw).reinterpret(I64)

        if parts.is_single.constant is None:
            return parts.is_single.select(single(), double()).ir
        return (single() if parts.is_single.constant else double()).ir


def hold(number: Value, is_raw: Value | bool = False) -> Held:
    """A host number as a register. In the other format it reads as a quiet NaN."""
    code = number.code
    raw = is_raw if isinstance(is_raw, Value) else code.constant(is_raw, 1)
    if format_of(number) is SINGLE:
        return Held(Parts(DOUBLE.nan(code), number, code.constant(True, 1), raw))
    single = SINGLE.nan(code) if is_raw is True else _unbox(number.reinterpret(I64))
    return Held(Parts(number, single, code.constant(False, 1), raw))


def parts_of(register: Value) -> Parts:
    if isinstance(register, Held):
        return register.parts
    no = register.code.constant(False, 1)
    return Parts(register.reinterpret(DOUBLE.kind), _unbox(register), no, no)


def operand(register: Value, form: Format) -> Value:
    """A register's number, but for the sign and the payload of a quiet NaN."""
    if isinstance(register, Held):
        return register.parts.double if form is DOUBLE else register.parts.single
    return register.reinterpret(form.kind) if form is DOUBLE else _unbox(register)


def exact_operand(register: Value, form: Format) -> Value:
    if form is DOUBLE:
        return register.reinterpret(form.kind)
    number = operand(register, form)
    return _settle(number, register.parts.is_raw) if isinstance(register, Held) else number


def settled(number: Value) -> Held:
    """A register for a result whose NaN is the canonical one."""
    return Held(hold(number, is_raw=True).parts._replace(is_raw=number.code.constant(False, 1)))


def _unbox(bits: Value) -> Value:
    return (bits < _BOX).select(SINGLE.nan(bits.code), bits.low(32).reinterpret(SINGLE.kind), rare=True)


def _settle(number: Value, is_raw: Value) -> Value:
    if is_raw.constant == 0:
        return number
    code, nan = number.code, format_of(number).nan(number.code)
    if is_raw.constant is None:
        return (is_raw & is_nan(number)).select(nan, number, rare=True)
    return code.unless_rare(came_out_nan(number), lambda: host.opaque(nan), lambda: number)


class FloatVariable:
    """A float register as a mutable local, which stays in the host's float registers."""

    def __init__(self, initial: Value) -> None:
        self._parts = [initial.code.variable(part) for part in parts_of(initial)]

    def get(self) -> Value:
        return Held(Parts(*(part.get() for part in self._parts)))

    def set(self, register: Value) -> None:
        for variable, part in zip(self._parts, parts_of(register), strict=True):
            variable.set(part)
