"""Registers that a loop only accumulates into, and so need no prediction."""

from asc.kernels.inplace import formats as p
from asc.kernels.raw import kernel, sign_extended

_MAGNITUDE = (1 << 63) - 1
_INFINITY, _SINGLE_INFINITY = 0x7FF << 52, 0xFF << 55


@kernel
def _float_bits(kind: int, value: int) -> int:
    """With the sign in the highest bit, whatever the precision."""
    return value << 32 if kind >= p.MAX_OF_SINGLES else value


@kernel
def _order(kind: int, value: int) -> int:
    """An integer that is the greater for the value that the reduction prefers. -0 lies below +0."""
    if kind >= p.MAX_OF_DOUBLES:
        value = _float_bits(kind, value)
        value ^= value >> 63 & _MAGNITUDE
    return ~value if (kind - p.MAX) & 1 else value  # maxima and minima alternate


@kernel
def _is_well_formed(kind: int, value: int) -> bool:
    if kind >= p.MAX_OF_SINGLES:
        return value >> 32 == -1 and _float_bits(kind, value) & _MAGNITUDE <= _SINGLE_INFINITY
    if kind >= p.MAX_OF_DOUBLES:
        return value & _MAGNITUDE <= _INFINITY
    return kind != p.SUM_OF_WORDS or value == sign_extended(value)


@kernel
def can_combine(kind: int, true: int, assumed: int, result: int) -> bool:
    """Whether a job that started from `assumed` tells what would have come of starting from `true`."""
    if kind == p.LAST:  # only a change shows that the job has written it
        return result != assumed
    if not (_is_well_formed(kind, true) and _is_well_formed(kind, assumed)):
        return False
    return kind < p.MAX or _order(kind, true) >= _order(kind, assumed)


@kernel
def combine(kind: int, true: int, assumed: int, result: int) -> int:
    if kind == p.LAST:
        return result
    if kind >= p.MAX:
        return true if _order(kind, true) >= _order(kind, result) else result
    total = true + result - assumed
    return sign_extended(total) if kind == p.SUM_OF_WORDS else total
