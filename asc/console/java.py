"""RARS is a Java program: it prints floats and draws random numbers as the Java specification says."""

import math
from contextlib import suppress
from decimal import Decimal
from struct import Struct

from asc.linux.abi import as_int

SINGLE = Struct("<f")
_SINGLE_DIGITS = 9  # tell any two floats apart
_MULTIPLIER, _INCREMENT, _STATE_BITS = 0x5DEECE66D, 11, 48


def format_double(value: float) -> str:
    """
    >>> format_double(100.0), format_double(-1.5e7), format_double(0.0001)
    ('100.0', '-1.5E7', '1.0E-4')
    """
    if not math.isfinite(value):
        return str(Decimal(value))
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    digits, exponent = f"{Decimal(repr(value)).normalize():E}".split("E")
    return f"{digits}{'' if '.' in digits else '.0'}E{int(exponent)}"


def format_float(value: float) -> str:
    """With the fewest digits, from two on, that give the same 32 bits."""
    for digits in range(2, _SINGLE_DIGITS + 1):
        with suppress(OverflowError):
            if SINGLE.pack(shorter := float(f"{value:.{digits}g}")) == SINGLE.pack(value):
                return format_double(shorter)
    return format_double(value)


class Random:
    def __init__(self, seed: int) -> None:
        self.state = (seed ^ _MULTIPLIER) % (1 << _STATE_BITS)

    def bits(self, count: int) -> int:
        self.state = (self.state * _MULTIPLIER + _INCREMENT) % (1 << _STATE_BITS)
        return self.state >> _STATE_BITS - count

    def below(self, bound: int) -> int:
        if bound.bit_count() == 1:
            return bound * self.bits(31) >> 31
        while as_int((drawn := self.bits(31)) - drawn % bound + bound - 1) < 0:
            pass  # the last, incomplete multiple of the bound would favour small results
        return drawn % bound

    def single(self) -> float:
        return self.bits(24) / 2**24

    def double(self) -> float:
        return (self.bits(26) << 27 | self.bits(27)) / 2**53
