"""The call that an access makes when it misses its window.

It is written in assembly and keeps the usual registers. A call that LLVM knew of would claim registers for
its arguments, and the copies and spills that free those end up on the usual path.
"""

from typing import Any

from llvmlite import ir

from asc.vm.layout import WIDEN, WINDOW_HIGH, WINDOW_LOW
from asc.vm.native.core import Core
from isa.semantics import host
from isa.semantics.values import I8, VOID, Value, add_attributes

_SYMBOL = "asc_miss"
_ARGUMENTS = "rdi", "rsi", "rdx", "rcx"  # of the WIDEN function
_SCRATCH = "rax", "r8", "r9", "r10", "r11"  # the other registers that it may change
# It may change these too, on hosts that have them. LLVM is told so, and they are not saved.
_UNSAVED = {
    "avx512f": [f"k{number}" for number in range(8)],
    "egpr": [f"r{number}" for number in range(16, 32)],
}


def is_refused(core: Core, window: Value, distance: Value, size: Value) -> Value:
    """Ask for `size` bytes at this distance from the window's low end, unless the window holds them."""
    code, operands = core.code, [core.arena.ir, window.ir, distance.ir, size.ir]
    text = f"pushq $4; pushq $3; pushq $2; pushq $1; call {_SYMBOL}@PLT"
    unsaved = [
        f"~{{{name}}}" for feature, names in _UNSAVED.items() if feature in host.features() for name in names
    ]
    constraints = ",".join(["={@ccz}", "r", "ri", "r", "ri", "~{memory}", "~{flags}", *unsaved])
    add_attributes(code.function, "noredzone")
    kind = ir.FunctionType(I8, [operand.type for operand in operands])
    call = code.builder.asm(kind, text, constraints, operands, side_effect=True)
    add_attributes(call, "nounwind")
    call.set_metadata("tbaa", core.alias_tag("data"))
    return code.wrap(call).differs(0)


def define_miss(module: Any) -> None:
    """It takes its arguments off the stack, and sets the zero flag if the access is refused."""
    function = ir.Function(module, ir.FunctionType(VOID, []), _SYMBOL)
    add_attributes(function, "naked", "nounwind")
    low, high = (f"{8 * word}(%rdi,%rsi)" for word in (WINDOW_LOW, WINDOW_HIGH))
    lines = [
        "push %rbp; mov %rsp, %rbp",
        *(f"push %{name}; mov {16 + 8 * at}(%rbp), %{name}" for at, name in enumerate(_ARGUMENTS)),
        *(f"push %{name}" for name in _SCRATCH),
        # The signed comparison rejects the addresses at which the end could wrap around.
        f"add {low}, %rdx; cmp {low}, %rdx; jl 1f",
        f"lea -1(%rdx,%rcx), %rax; cmp {high}, %rax; jb 2f",
        "1:",
        *_keeping_vectors(f"call *{8 * WIDEN}(%rdi)"),
        f"lea -{8 * len(_ARGUMENTS + _SCRATCH)}(%rbp), %rsp; test %rax, %rax",
        "2:",
        *(f"pop %{name}" for name in reversed(_ARGUMENTS + _SCRATCH)),
        f"pop %rbp; ret $${8 * len(_ARGUMENTS)}",
    ]
    builder = ir.IRBuilder(function.append_basic_block())
    builder.asm(function.ftype, "; ".join(lines), "", [], side_effect=True)
    builder.unreachable()


def _keeping_vectors(call: str) -> list[str]:
    features = host.features()
    letter, size, count = (
        ("z", 64, 32) if "avx512f" in features else ("y", 32, 16) if "avx" in features else ("x", 16, 16)
    )
    move, places = "v" * (size > 16) + "movaps", {f"%{letter}mm{at}": at * size for at in range(count)}
    return [
        f"sub $${count * size}, %rsp; and $$-{size}, %rsp",
        *(f"{move} {register}, {offset}(%rsp)" for register, offset in places.items()),
        *["vzeroupper"] * (size > 16),  # or the kernels' SSE code would run slowly
        call,
        *(f"{move} {offset}(%rsp), {register}" for register, offset in places.items()),
    ]
