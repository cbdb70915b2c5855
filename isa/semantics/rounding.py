"""Rounding modes. The host rounds as frm says; any other mode takes a subroutine.

The host has no ties-away mode. Its result and flags are those of ties-to-even, except that a tie which
went towards zero is one step short.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from isa.semantics import host
from isa.semantics.formats import DOUBLE, Format, bits_of, format_of
from isa.semantics.hart import Hart, Trap, rounding_mode
from isa.semantics.values import I1, I64, Code, Value


class Mode(IntEnum):
    NEAREST_EVEN = 0
    TOWARDS_ZERO = 1
    DOWN = 2
    UP = 3
    TIES_AWAY = 4
    DYNAMIC = 7


class Rounded(NamedTuple):
    """An operation that rounds."""

    name: str
    compute: Callable[..., Value]  # from the operands, in the host's mode
    # From a candidate and the operands: x, y, z and w such that x * y = z + w if the candidate is exact.
    # None stands for 1 as y, and for 0 as w. An operation that has no ties needs no equation.
    equation: Callable[..., tuple[Value, Value | None, Value, Value | None]] | None


def follows_host(hart: Hart) -> bool:
    return hart.rounds_as_host and hart.field("rm").constant == Mode.DYNAMIC


def chosen_mode(hart: Hart) -> Value:
    """The instruction's mode. It traps if that is frm, and frm holds none."""
    mode = hart.field("rm")
    if mode.constant not in (None, Mode.DYNAMIC):
        return mode
    mode = mode.equals(Mode.DYNAMIC).select(rounding_mode(hart.status()), mode)
    if not hart.rounds_as_host:
        hart.trap(Trap.ILLEGAL, mode > Mode.TIES_AWAY)
    return mode


def apply(hart: Hart, operation: Rounded, form: Format, operands: Sequence[Value]) -> Value:
    if follows_host(hart):
        return operation.compute(*operands)
    return in_mode(chosen_mode(hart), operation, form, operands)


def in_mode(mode: Value, operation: Rounded, form: Format, operands: Sequence[Value]) -> Value:
    def body(code: Code, mode: Value, *operands: Value) -> Value:
        former = _switch_controls(host.controls(mode))
        result = operation.compute(*operands)
        _switch_controls(former)
        if operation.equation is None:
            return result
        return code.unless_rare(
            mode.equals(Mode.TIES_AWAY), lambda: _break_tie(operation, result, operands), lambda: result
        )

    return mode.code.subroutine(f"asc_{operation.name}_{form.letter}", form.kind, [mode, *operands], body)


def _switch_controls(wanted: Value) -> Value:
    def body(code: Code, wanted: Value) -> Value:
        host.switch_controls(former := host.environment(code), wanted)
        return former

    return wanted.code.subroutine("asc_switch_controls", I64, [wanted], body)


def _break_tie(operation: Rounded, result: Value, operands: Sequence[Value]) -> Value:
    """Past the finite numbers the midpoint is infinite or NaN, and solves no equation."""
    assert operation.equation
    code = result.code
    further = (bits_of(result) + 1).reinterpret(format_of(result).kind)
    midpoint = _multiply(_add(_extend(result), _extend(further)), _extended(code, 0.5))
    x, y, z, w = operation.equation(midpoint, *map(_extend, operands))
    terms = [x, _extended(code, 1) if y is None else y, z, _extended(code, 0) if w is None else w]
    return code.subroutine("asc_is_product_sum", I1, terms, _is_product_sum).select(further, result)


def _is_product_sum(code: Code, x: Value, y: Value, z: Value, w: Value) -> Value:
    """Whether x * y = z + w exactly: Dekker's product and Knuth's sum each give the rounding error too."""
    product, total = _multiply(x, y), _add(z, w)
    product_error = product.negated()
    halves_of_y = _split(y)
    for half in _split(x):
        for other in halves_of_y:
            product_error = _add(product_error, _multiply(half, other))
    share = _subtract(total, z)
    total_error = _add(_subtract(z, _subtract(total, share)), _subtract(w, share))
    same, same_error = (
        code.wrap(code.builder.fcmp_ordered("==", left.ir, right.ir))
        for left, right in ((product, total), (product_error, total_error))
    )
    return same & same_error


def _split(number: Value) -> tuple[Value, Value]:
    scaled = _multiply(number, _extended(number.code, 2 ** (host.EXTENDED_PRECISION // 2) + 1))
    high = _subtract(scaled, _subtract(scaled, number))
    return high, _subtract(number, high)


def _extend(number: Value) -> Value:
    builder = number.code.builder
    extend = builder.sitofp if number.ir.type == I64 else builder.fpext
    return number.code.wrap(extend(number.ir, host.EXTENDED))


def _extended(code: Code, number: float) -> Value:
    return _extend(DOUBLE.constant(code, number))


def _plain(opcode: str) -> Callable[[Value, Value], Value]:
    return lambda left, right: left.code.wrap(getattr(left.code.builder, opcode)(left.ir, right.ir))


_add, _subtract, _multiply = _plain("fadd"), _plain("fsub"), _plain("fmul")
