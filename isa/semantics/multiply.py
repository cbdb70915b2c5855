"""The M extension. LLVM leaves division by zero and overflow undefined, so they are spelled out."""

import operator
from collections.abc import Callable

from isa.semantics.integer import Operation, arithmetic
from isa.semantics.values import Value

Extension = Callable[[Value, int], Value]


def _high_product(extend_left: Extension, extend_right: Extension) -> Operation:
    return lambda left, right: ((extend_left(left, 128) * extend_right(right, 128)) >> 64).low(64)


def _is_zero_or_minus_one(divisor: Value) -> Value:
    return divisor + 1 <= 1


def _divide(dividend: Value, divisor: Value) -> Value:
    return dividend.code.unless_rare(
        _is_zero_or_minus_one(divisor),
        lambda: divisor.equals(0).select(-1, -dividend),
        lambda: dividend.divide_signed(divisor),
    )


def _remainder(dividend: Value, divisor: Value) -> Value:
    return dividend.code.unless_rare(
        _is_zero_or_minus_one(divisor),
        lambda: divisor.equals(0).select(dividend, 0),
        lambda: dividend.remainder_signed(divisor),
    )


def _divide_unsigned(dividend: Value, divisor: Value) -> Value:
    return dividend.code.unless_rare(
        divisor.equals(0), lambda: dividend.like(-1), lambda: dividend // divisor
    )


def _remainder_unsigned(dividend: Value, divisor: Value) -> Value:
    return dividend.code.unless_rare(divisor.equals(0), lambda: dividend, lambda: dividend % divisor)


arithmetic(operator.mul, "mul", "", "mulw")
arithmetic(_high_product(Value.signed, Value.signed), "mulh")
arithmetic(_high_product(Value.signed, Value.unsigned), "mulhsu")
arithmetic(_high_product(Value.unsigned, Value.unsigned), "mulhu")
arithmetic(_divide, "div", "", "divw")
arithmetic(_remainder, "rem", "", "remw")
arithmetic(_divide_unsigned, "divu", "", "divuw")
arithmetic(_remainder_unsigned, "remu", "", "remuw")
