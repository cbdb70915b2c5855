"""The host's floating-point unit. Everything that is particular to x86-64 is here.

Operations are LLVM's constrained intrinsics, or else inline assembly with side effects. Either way each is
executed, even if nobody uses its result, and raises its flags in MXCSR.
"""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from llvmlite import binding, ir

from isa.semantics.values import I1, I32, I64, VOID, Code, Value, add_attributes, alike, require_scalars

FLAGS_MASK = 0x1F  # of fflags
HOST_ROUNDING_MODES = 4  # frm below this is a mode that the host has too
EXTENDED_PRECISION = 64  # bits in the significand of EXTENDED

_MXCSR_FLAGS = 0x3F
_MXCSR_DEFAULT = 0x1F80  # no traps, and subnormals are kept
_MXCSR_ROUNDING_SHIFT = 13
_MXCSR_ROUNDING = 0b10_01_11_00  # for rup, rdn, rtz and rne
_REVERSED_NIBBLES = 0xF7B3_D591_E6A2_C480
_STRICT = "fpexcept.strict"
_ROUNDED = "round.dynamic", _STRICT


class _Extended(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "x86_fp80"


EXTENDED = _Extended()  # the x87's type, whose flags and rounding mode are not the guest's


def require_support() -> None:
    if (machine := os.uname().machine) != "x86_64":
        raise OSError(f"the virtual machine needs an x86-64 host, and this one is {machine}")


@cache
def features() -> frozenset[str]:
    return frozenset(name for name, is_present in binding.get_host_cpu_features().items() if is_present)


def vector_bytes() -> int:
    return 64 if "avx512bw" in features() else 32 if "avx2" in features() else 16


def environment(code: Code) -> Value:
    """The rounding mode and the sticky flags. Reading them is slow, so LLVM may drop an unused read."""
    add_attributes(code.function, "noredzone")
    text = f"{_prefix()}stmxcsr -4(%rsp); movl -4(%rsp), $0"
    call = code.builder.asm(ir.FunctionType(I32, []), text, "=r", [], side_effect=True)
    add_attributes(call, "nounwind", "willreturn", "memory(inaccessiblemem: read)")
    return code.wrap(call).unsigned()


def _set_environment(value: Value) -> None:
    cell = value.code.variable(value.low(32))
    value.code.call("llvm.x86.sse.ldmxcsr", VOID, [value.code.wrap(cell.cell)])


def flags(current: Value) -> Value:
    """An environment's flags as fflags. After `invalid` and `denormal` it has them in reverse order."""
    return (current.like(_REVERSED_NIBBLES) >> (current & 0x3C)) & 0xF | (current & 1) << 4


def controls(mode: Value) -> Value:
    """An environment that rounds in this mode, or to even in place of ties away."""
    rounding = (mode.like(_MXCSR_ROUNDING) >> ((mode % HOST_ROUNDING_MODES) << 1)) & 3
    return rounding << _MXCSR_ROUNDING_SHIFT | _MXCSR_DEFAULT


def adopt(current: Value, mode: Value, accrued: Value) -> None:
    """Round in this mode, and hold no flag beyond the accrued ones. Loading MXCSR is slow, and rare."""
    wanted, stray = controls(mode), flags(current) & ~accrued & FLAGS_MASK
    with current.code.when((stray | (current & ~_MXCSR_FLAGS) ^ wanted).differs(0), rare=True):
        _set_environment(wanted)


def switch_controls(current: Value, wanted: Value) -> None:
    """Take all but the flags from another environment."""
    change = (current ^ wanted) & ~_MXCSR_FLAGS
    with current.code.when(change.differs(0), rare=True):
        _set_environment(current ^ change)


def opaque(number: Value) -> Value:
    """The same number, which LLVM does not prepare ahead of the branch that needs it."""
    require_scalars(number)
    kind = number.ir.type
    constraints = "=r,0" if isinstance(kind, ir.IntType) else "=v,0"
    call = number.code.builder.asm(ir.FunctionType(kind, [kind]), "", constraints, [number.ir], False)
    add_attributes(call, "nounwind", "willreturn", "memory(none)")
    return number.code.wrap(call)


def clear_upper_halves(code: Code) -> None:
    """Subroutines save whole AVX registers, after which the caller's SSE code would run slowly."""
    if "avx" in features():
        code.call("llvm.x86.avx.vzeroupper", VOID, [])


def arithmetic(operation: str, left: Value, right: Value) -> Value:
    """`add`, `sub`, `mul` or `div`."""
    return _constrained(f"f{operation}", left.kind, [left, right], _ROUNDED)


def fits_register(number: Value) -> bool:
    return not number.lanes or 16 <= number.lanes * (8 if _suffix(number) == "sd" else 4) <= vector_bytes()


def extreme(which: str, left: Value, right: Value) -> Value:
    """`min` or `max` of what fits a register, and is no NaN. Of two zeros it is the second."""
    left, right = alike(left, right)
    name = f"{which}{'p' if left.lanes else 's'}{_suffix(left)[1]}"
    if _prefix():
        return _assembly(f"v{name} $2, $1, $0", left.ir.type, "=v,v,v", left, right)
    return _assembly(f"{name} $2, $0", left.ir.type, "=v,0,v", left, right)


def square_root(number: Value) -> Value:
    return _constrained("sqrt", number.kind, [number], _ROUNDED)


def multiply_add(left: Value, right: Value, addend: Value) -> Value:
    """Zero times infinity plus NaN raises nothing. Without FMA the C library emulates it, flags included."""
    return _constrained("fma", addend.kind, [left, right, addend], _ROUNDED)


def convert(source: Value, kind: Any) -> Value:
    """A signed integer, or a number of the other format, as this kind of number."""
    if isinstance(source.kind, ir.IntType):
        return _constrained("sitofp", kind, [source], _ROUNDED, "ro")
    if isinstance(kind, ir.DoubleType):
        return _constrained("fpext", kind, [source], [_STRICT], "ro")
    return _constrained("fptrunc", kind, [source], _ROUNDED, "ro")


def to_integer(number: Value, truncates: bool, kind: Any = I64) -> Value:
    """Signed. What does not fit raises `invalid` alone, and gives the most negative integer."""
    require_scalars(number)
    return _assembly(f"{_prefix()}cvt{'t' * truncates}{_suffix(number)}2si $1, $0", kind, "=r,v", number)


def less(left: Value, right: Value, or_equal: bool) -> Value:
    """Any NaN raises `invalid`."""
    return _constrained("fcmps", I1, [left, right], ["ole" if or_equal else "olt", _STRICT], "o")


def compare_quietly(predicate: str, left: Value, right: Value) -> Value:
    """By one of LLVM's predicates. Only a signalling NaN raises `invalid`."""
    return _constrained("fcmp", I1, [left, right], [predicate, _STRICT], "o")


def came_out_nan(result: Value, other: Value | None = None) -> Value:
    """Whether either is a NaN. Only for what cannot be a signalling one, which would raise a flag."""
    return _constrained(
        "fcmp", I1, [result, result if other is None else other], ["uno", "fpexcept.maytrap"], "o"
    )


def with_canonical_nan(result: Value) -> Value:
    """A scalar, replaced in its own register if it is a NaN. That spares the usual path all copies."""
    lane, bits = ("q", 52) if _suffix(result) == "sd" else ("d", 23)
    v, same = _prefix(), "$0, $0" if _prefix() else "$0"
    text = f"{v}ucomi{_suffix(result)} $0, $0; jnp 1f; {v}pcmpeqd $0, {same}; "
    text += f"{v}psll{lane} $${bits}, {same}; {v}psrl{lane} $$1, {same}; 1:"
    kind = ir.FunctionType(result.kind, [result.kind])
    call = result.code.builder.asm(kind, text, "=x,0,~{flags}", [result.ir], side_effect=True)
    add_attributes(call, "nounwind", "willreturn", "memory(none)")
    return result.code.wrap(call)


def _constrained(
    name: str, returns: Any, operands: list[Value], options: Sequence[str], named: str = "r"
) -> Value:
    result = operands[0].code.intrinsic(f"experimental.constrained.{name}", returns, operands, options, named)
    add_attributes(result.ir, "strictfp", "nobuiltin")  # or LLVM folds 1 - 1 to +0 whatever the rounding mode
    return result


def _assembly(text: str, returns: Any, constraints: str, *operands: Value) -> Value:
    code, kind = operands[0].code, ir.FunctionType(returns, [operand.ir.type for operand in operands])
    call = code.builder.asm(kind, text, constraints, [operand.ir for operand in operands], side_effect=True)
    add_attributes(call, "nounwind", "willreturn", "memory(inaccessiblemem: readwrite)")
    return code.wrap(call)


def _prefix() -> str:
    return "v" if "avx" in features() else ""


def _suffix(number: Value) -> str:
    return "sd" if isinstance(number.kind, ir.DoubleType) else "ss"
