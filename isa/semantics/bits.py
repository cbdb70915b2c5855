"""Zba, Zbb, Zbs and Zicond."""

from collections.abc import Callable

from isa.semantics.hart import meaning
from isa.semantics.integer import Operation, arithmetic, shift_within_width
from isa.semantics.values import Value

_LOW_SEVEN_BITS = 0x7F7F_7F7F_7F7F_7F7F  # of each byte


def _intrinsic(name: str, value: Value, *others: Value) -> Value:
    return value.code.call(f"llvm.{name}.i{value.bits}", value.ir.type, [value, *others])


def _unary(operation: Callable[[Value], Value], name: str, word_form: str = "") -> None:
    meaning(name)(lambda hart: hart.write(operation(hart.rs1)))
    if word_form:
        meaning(word_form)(lambda hart: hart.write(operation(hart.rs1.low(32)).signed()))


def _unsigned_word(value: Value) -> Value:
    return value.low(32).unsigned()


def _shift_and_add(amount: int) -> None:
    arithmetic(lambda index, base: (index << amount) + base, f"sh{amount}add")
    arithmetic(lambda index, base: (_unsigned_word(index) << amount) + base, f"sh{amount}add.uw")


_shift_and_add(1)
_shift_and_add(2)
_shift_and_add(3)
arithmetic(lambda index, base: _unsigned_word(index) + base, "add.uw")
arithmetic(lambda index, amount: _unsigned_word(index) << amount, "", "slli.uw")


def _count_zeros(intrinsic: str) -> Callable[[Value], Value]:
    """The second argument tells LLVM that the count for zero is defined too."""
    return lambda value: _intrinsic(intrinsic, value, value.code.constant(0, 1))


def _fill_nonzero_bytes(value: Value) -> Value:
    """The sum carries into a byte's top bit if any of its lower bits is set."""
    top_bits = ((value & _LOW_SEVEN_BITS) + _LOW_SEVEN_BITS | value) & ~_LOW_SEVEN_BITS
    return (top_bits >> 7) * 0xFF


arithmetic(lambda left, right: left & ~right, "andn")
arithmetic(lambda left, right: left | ~right, "orn")
arithmetic(lambda left, right: ~(left ^ right), "xnor")
arithmetic(lambda left, right: left.less_signed(right).select(left, right), "min")
arithmetic(lambda left, right: left.less_signed(right).select(right, left), "max")
arithmetic(Value.minimum, "minu")
arithmetic(Value.maximum, "maxu")
arithmetic(lambda value, amount: _intrinsic("fshl", value, value, amount), "rol", "", "rolw")
arithmetic(lambda value, amount: _intrinsic("fshr", value, value, amount), "ror", "rori", "rorw", "roriw")
_unary(_count_zeros("ctlz"), "clz", "clzw")
_unary(_count_zeros("cttz"), "ctz", "ctzw")
_unary(lambda value: _intrinsic("ctpop", value), "cpop", "cpopw")
_unary(lambda value: value.low(8).signed(), "sext.b")
_unary(lambda value: value.low(16).signed(), "sext.h")
_unary(lambda value: value.low(16).unsigned(), "zext.h")
_unary(_fill_nonzero_bytes, "orc.b")
_unary(lambda value: _intrinsic("bswap", value), "rev8")


def _single_bit(name: str, operation: Operation) -> None:
    arithmetic(shift_within_width(operation), name, f"{name}i")


_single_bit("bclr", lambda value, index: value & ~(value.like(1) << index))
_single_bit("bext", lambda value, index: value >> index & 1)
_single_bit("binv", lambda value, index: value ^ value.like(1) << index)
_single_bit("bset", lambda value, index: value | value.like(1) << index)

arithmetic(lambda value, condition: condition.equals(0).select(0, value), "czero.eqz")
arithmetic(lambda value, condition: condition.equals(0).select(value, 0), "czero.nez")
