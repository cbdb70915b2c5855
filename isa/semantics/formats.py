"""The two floating-point formats, and how a register holds their numbers.

A register's bits have a single NaN-boxed and a computed NaN canonical. Further arithmetic needs neither,
so a value remembers the host number that it came from, and the bits are worked out only where they are seen.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from isa.semantics import host
from isa.semantics.values import I32, I64, Code, Value

BOX = 0xFFFF_FFFF << 32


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
    return DOUBLE if number.kind == DOUBLE.kind else SINGLE


def bits_of(number: Value) -> Value:
    return number.reinterpret(ir.IntType(format_of(number).bits))


def is_nan(number: Value) -> Value:
    """Raises no flag."""
    form = format_of(number)
    return bits_of(number) << 1 > form.infinity << 1


def canonical(raw: Value) -> Value:
    """A result's own bits, or those of the canonical NaN."""
    if not raw.lanes:
        return host.with_canonical_nan(raw)
    form = format_of(raw)
    return host.came_out_nan(raw).select(bits_of(form.nan(raw.code)), bits_of(raw)).reinterpret(form.kind)


class Held(Value):
    """A float register, as the number from which its bits are worked out wherever somebody wants them."""

    __slots__ = ("is_raw", "number")

    def __init__(self, number: Value, is_raw: bool = False) -> None:
        """A raw number is the result of arithmetic. If it is a NaN, it stands for the canonical one."""
        self.code, self.number, self.is_raw = number.code, number, is_raw

    @property
    def form(self) -> Format:
        return format_of(self.number)

    @property
    def lanes(self) -> int:
        return self.number.lanes

    @property
    def kind(self) -> Any:
        return I64

    @property
    def constant(self) -> None:
        return None

    @property
    def exact(self) -> Value:
        return canonical(self.number) if self.is_raw else self.number

    @property
    def ir(self) -> Any:
        bits = bits_of(self.exact)
        return (bits if self.form is DOUBLE else bits.unsigned() | BOX).ir

    def low(self, bits: int) -> Value:
        return bits_of(self.exact).low(bits)

    def as_double(self) -> Value:
        """The register's bits, without taking them out of the host's float registers."""
        if self.form is DOUBLE or self.lanes:
            return self.reinterpret(DOUBLE.kind)
        builder = self.code.builder
        boxes = builder.bitcast(ir.VectorType(I32, 4)([-1] * 4), ir.VectorType(SINGLE.kind, 4))
        boxed = builder.insert_element(boxes, self.exact.ir, I32(0))
        return self.code.wrap(builder.bitcast(boxed, ir.VectorType(DOUBLE.kind, 2))).lane(0)


def held(register: Value) -> Held:
    return register if isinstance(register, Held) else Held(register.reinterpret(DOUBLE.kind))


def combined(values: Sequence[Value], combine: Callable[[Sequence[Value]], Value]) -> Value:
    """Choose among registers or move their lanes about. Floats stay numbers where their forms agree."""
    registers = [value for value in values if isinstance(value, Held)]
    if not registers:
        return combine(values)
    if any(register.form is not registers[0].form for register in registers):
        return Held(combine([register.as_double() for register in registers]))
    is_raw = all(register.is_raw for register in registers)
    return Held(combine([register.number if is_raw else register.exact for register in registers]), is_raw)


def as_integer(register: Value) -> Value:
    return register.code.wrap(register.ir) if isinstance(register, Held) else register


def operand(register: Value, form: Format) -> Value:
    """A register's number, but for the sign and the payload of a quiet NaN."""
    if isinstance(register, Held):
        if register.form is form:
            return register.number
        if register.is_raw or form is DOUBLE:  # either reads as a quiet NaN in the other format
            return form.nan(register.code)
    return register.reinterpret(form.kind) if form is DOUBLE else _unbox(register)


def exact_operand(register: Value, form: Format) -> Value:
    if form is DOUBLE:
        return register.reinterpret(form.kind)
    return register.exact if isinstance(register, Held) and register.form is form else _unbox(register)


def _unbox(register: Value) -> Value:
    bits = as_integer(register)
    return (bits < BOX).select(SINGLE.nan(bits.code), bits.low(32).reinterpret(SINGLE.kind), rare=True)
