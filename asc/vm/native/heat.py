"""The search for hot instructions. In Python it would take as long as the interpreting between two looks."""

from typing import Any

from llvmlite import ir

from asc.vm import layout
from asc.vm.native.core import Core
from isa.semantics.values import I64, POINTER

# (arena, the host's address of a list of pcs, its length, executions, room for as many pcs) -> how many
FIND_HOT_TYPE = ir.FunctionType(I64, [POINTER, I64, I64, I64, I64])


def define_find_hot(module: Any) -> None:
    core = Core.of_new_function(module, "asc_find_hot", FIND_HOT_TYPE)
    code = core.code
    arena, addresses, count, executions, results = code.arguments
    start = core.address_of(arena.ir)
    at, found = code.variable(code.constant(0)), code.variable(code.constant(0))
    with code.repeat_while(lambda: at.get() < count):
        pc = core.cell(addresses - start + at.get() * 8, "data").get()
        heat = core.slot(core.slot_of(pc), layout.SLOT_HEAT).get().low(layout.TAKEN_SHIFT).unsigned()
        core.cell(results - start + found.get() * 8, "data").set(pc)
        found.set(found.get() + (heat >= executions).unsigned())
        at.set(at.get() + 1)
    code.give(found.get())
