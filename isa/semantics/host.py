"""The host's floating-point unit. Everything that is particular to x86-64 is here.

Operations are inline assembly with side effects, so each is executed once, in order, and raises its flags
in MXCSR. LLVM's constrained intrinsics promise nearly that, but fold 1 - 1 to +0 whatever the rounding mode.
"""

import os
from functools import cache
from typing import Any

from llvmlite import binding, ir

from isa.semantics.hart import FLAGS_MASK, HOST_ROUNDING_MODES
from isa.semantics.values import I8, I32, I64, VOID, Code, Value, Variable, add_attributes

EXTENDED_PRECISION = 64  # bits in the significand of EXTENDED

_MXCSR_FLAGS = 0x3F
_MXCSR_DEFAULT = 0x1F80  # no traps, and subnormals are kept
_MXCSR_ROUNDING_SHIFT = 13
_MXCSR_ROUNDING = 0b10_01_11_00  # for rup, rdn, rtz and rne
_REVERSED_NIBBLES = 0xF7B3_D591_E6A2_C480


class _Extended(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "x86_fp80"


EXTENDED = _Extended()  # the x87's type, whose flags and rounding mode are not the guest's


def require_support() -> None:
    if (machine := os.uname().machine) != "x86_64":
        raise OSError(f"the virtual machine needs an x86-64 host, and this one is {machine}")


@cache
def has_fma() -> bool:
    """A host that has it has AVX's three-operand instructions too."""
    return bool(binding.get_host_cpu_features().get("fma"))


def environment(code: Code) -> Value:
    """The rounding mode and the sticky flags."""
    cell = Variable(code, I32)
    code.call("llvm.x86.sse.stmxcsr", VOID, [code.wrap(cell.cell)])
    return cell.get().unsigned()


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
    kind = number.ir.type
    constraints = "=r,0" if isinstance(kind, ir.IntType) else "=v,0"
    call = number.code.builder.asm(ir.FunctionType(kind, [kind]), "", constraints, [number.ir], False)
    add_attributes(call, "nounwind", "willreturn", "memory(none)")
    return number.code.wrap(call)


def clear_upper_halves(code: Code) -> None:
    """Subroutines save whole AVX registers, after which the caller's SSE code would run slowly."""
    if has_fma():
        code.call("llvm.x86.avx.vzeroupper", VOID, [])


def arithmetic(operation: str, left: Value, right: Value) -> Value:
    """`add`, `sub`, `mul`, `div`, `min` or `max`."""
    return _merging(operation + _suffix(left), left, right, "v")


def square_root(number: Value) -> Value:
    return _merging("sqrt" + _suffix(number), number, number, "v")


def multiply_add(left: Value, right: Value, addend: Value, negates: bool, subtracts: bool) -> Value:
    """The product, negated or not, plus or minus the addend. Zero times infinity plus NaN raises nothing."""
    if has_fma():
        name = f"vf{'n' * negates}m{'sub' if subtracts else 'add'}231{_suffix(left)}"
        return _assembly(f"{name} $2, $1, $0", addend.ir.type, "=v,v,v,0", left, right, addend)
    operands = [left.negated() if negates else left, right, addend.negated() if subtracts else addend]
    # The C library emulates it exactly, flags included.
    name = "fma" if _suffix(left) == "sd" else "fmaf"
    result = left.code.call(name, addend.ir.type, operands)
    add_attributes(result.ir, "nobuiltin", "strictfp")
    return result


def convert(source: Value, kind: Any) -> Value:
    """A signed 64-bit integer, or a number of the other format, as this kind of number."""
    zero = source.code.wrap(ir.Constant(kind, 0))
    if source.ir.type == I64:
        return _merging(f"cvtsi2{_suffix(zero)}", zero, source, "r")
    return _merging(f"cvt{_suffix(source)}2{_suffix(zero)}", zero, source, "v")


def to_integer(number: Value, truncates: bool) -> Value:
    return _assembly(f"{_prefix()}cvt{'t' * truncates}{_suffix(number)}2si $1, $0", I64, "=r,v", number)


def less(left: Value, right: Value, or_equal: bool) -> Value:
    """Any NaN raises `invalid`."""
    return _compare("comi", right, left, "ae" if or_equal else "a")[0]


def equal(left: Value, right: Value) -> Value:
    """Only a signalling NaN raises `invalid`, here and in `unordered`."""
    same, ordered = _compare("ucomi", left, right, "e", "np")
    return same & ordered


def unordered(left: Value, right: Value) -> Value:
    return _compare("ucomi", left, right, "p")[0]


def _compare(name: str, left: Value, right: Value, *conditions: str) -> list[Value]:
    code, count = left.code, len(conditions)
    text = f"{_prefix()}{name}{_suffix(left)} ${count + 1}, ${count}"
    constraints = "".join(f"={{@cc{condition}}}," for condition in conditions) + "v,v,~{flags}"
    if count == 1:
        return [_assembly(text, I8, constraints, left, right).differs(0)]
    results = _assembly(text, ir.LiteralStructType([I8] * count), constraints, left, right)
    return [code.wrap(code.builder.extract_value(results.ir, index)).differs(0) for index in range(count)]


def _merging(name: str, first: Value, second: Value, constraint: str) -> Value:
    """An instruction whose result replaces the low part of its first operand."""
    if has_fma():
        return _assembly(f"v{name} $2, $1, $0", first.ir.type, f"=v,v,{constraint}", first, second)
    return _assembly(f"{name} $2, $0", first.ir.type, f"=v,0,{constraint}", first, second)


def _assembly(text: str, returns: Any, constraints: str, *operands: Value) -> Value:
    code, kind = operands[0].code, ir.FunctionType(returns, [operand.ir.type for operand in operands])
    call = code.builder.asm(kind, text, constraints, [operand.ir for operand in operands], side_effect=True)
    add_attributes(call, "nounwind", "willreturn", "memory(inaccessiblemem: readwrite)")
    return code.wrap(call)


def _prefix() -> str:
    return "v" if has_fma() else ""


def _suffix(number: Value) -> str:
    return "sd" if isinstance(number.ir.type, ir.DoubleType) else "ss"
