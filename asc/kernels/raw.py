"""Raw memory and function pointers for numba. All numbers in the kernels are signed 64-bit integers."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Pointer = Any

_OPTIONS = {"error_model": "numpy", "_nrt": False}
EXPORTS: dict[str, Any] = {}


def kernel(function: Function) -> Function:
    """Compile for use by other kernels."""
    parameters = (types.int64,) * function.__code__.co_argcount
    compiled = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    compiled.compile(parameters)
    compiled.disable_compile()
    return cast(Function, compiled)


def export(function: Callable[..., int]) -> None:
    """Compile for calls from outside, as `asc_kernel_` and its name."""
    signature = types.int64(*(types.int64,) * function.__code__.co_argcount)
    EXPORTS[f"asc_kernel_{function.__name__}"] = numba.cfunc(signature, **_OPTIONS)(function)


def _pointer_to(element: Any) -> Callable[[int], Pointer]:
    def typed(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(element)(types.int64), emit

    return cast(Callable[[int], Pointer], intrinsic(typed))


words, halves, octets = map(_pointer_to, (types.int64, types.uint32, types.uint8))
doubles, singles = map(_pointer_to, (types.float64, types.float32))


def _call(_: Any, address: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * len(arguments))
        unpacked = [builder.extract_value(values[1], index) for index in range(len(arguments))]
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), emit


def _lowest_bit(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


def _bit_length(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(ir.IntType(64)(64), builder.ctlz(arguments[0], ir.IntType(1)(0)))

    return types.int64(types.int64), emit


def _fused(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return addend(addend, addend, addend), emit


fused: Callable[[float, float, float], float] = intrinsic(_fused)
bit_length: Callable[[int], int] = intrinsic(_bit_length)
call: Callable[[int, tuple[int, ...]], int] = intrinsic(_call)
lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)


@kernel
def sign_extended(value: int) -> int:
    return value << 32 >> 32
