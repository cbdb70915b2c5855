"""The translation of one region. It needs nothing of the machine, so any process can do it."""

import re
from typing import NamedTuple

from asc.vm import placeholders
from asc.vm.decoder import Step
from asc.vm.layout import Form
from asc.vm.native import blob, llvm
from asc.vm.native.blob import Blob
from asc.vm.regions.leaves import leaf_graph
from asc.vm.translator.graph import Graph
from isa.encoding import Instruction
from isa.semantics.traits import traits

ADDRESS_LIMIT = 1 << 30  # every symbol is less, so that it fits in an instruction of the host's

# A place in the code for what a placeholder stands for: its offset and size, then `placeholders.parts`.
Hole = tuple[int, int, int, int, int]
Translation = tuple[Blob, list[Hole]]

_FUNCTION = "region"
_RANGE = 1 << 30  # the number of a metadata node, beyond those of any module


class Job(NamedTuple):
    form: Form
    base: int  # of the placeholders among its addresses; 0 if they are all real
    instructions: dict[int, Instruction]
    roots: set[int]
    watched: set[int]
    predecessors: dict[int, set[int]]
    odds: dict[int, float]
    literals: dict[int, int]  # what each load of a constant gives
    memoized_loops: frozenset[int]
    inlined: dict[int, set[int]]  # the instructions that run in place of each call


def translate(job: Job) -> Translation:
    from llvmlite import ir

    from asc.vm.translator.addresses import Accesses
    from asc.vm.translator.region import RegionEmitter

    steps = {pc: Step(pc, what, traits(what.name)) for pc, what in job.instructions.items()}
    leaves = {
        call: leaf_graph({pc: steps[pc] for pc in sorted(pcs)}, steps[call].target)
        for call, pcs in job.inlined.items()
    }
    own = {pc: step for pc, step in steps.items() if not any(pc in pcs for pcs in job.inlined.values())}
    graph, module = Graph(own, job.roots, job.watched, job.predecessors), ir.Module()
    accesses = Accesses(graph, job.odds, job.literals, job.form)
    RegionEmitter(module, _FUNCTION, graph, job.odds, accesses, job.form, job.memoized_loops, leaves)
    text = _with_symbols(str(module), job.base, steps) if job.base else str(module)
    code, uses = blob.flatten(llvm.compile_module(text, is_lowered=True), _FUNCTION, "at.")
    holes = []
    for offset, size, symbol, addend in uses:
        _, kind, position, part = symbol.split(".")
        holes.append((offset, size, int(kind), int(position), int(part) + addend))
    return code, holes


def _with_symbols(text: str, base: int, steps: dict[int, Step]) -> str:
    """Turn the placeholders in IR into symbols."""
    known = {
        address - base
        for step in steps.values()
        for address in (step.pc, step.next_pc, step.target, step.instruction.imm)
    }
    symbols: dict[str, None] = {}

    def replace(match: re.Match[str]) -> str:
        if (number := int(match[0])) >> placeholders.SALT_SHIFT != base >> placeholders.SALT_SHIFT:
            return match[0]
        kind, position, addend = placeholders.parts(number)
        assert position in known, "an emitter has computed with a placeholder"
        # Each addend has a symbol of its own, since LLVM would not fold a sum into a load.
        symbols[symbol := f"@at.{kind}.{position}.{addend}"] = None
        return f"ptrtoint (ptr {symbol} to i64)"

    digits = str(base)
    text = re.sub(rf"{digits[0]}(?<![\w.].)\d{{{len(digits) - 1}}}\b", replace, text)
    # Weak and empty, or LLVM would take each to differ from 0 and from all the others.
    declaration = f"= extern_weak hidden global [0 x i8], align 1, !absolute_symbol !{_RANGE}\n"
    declarations = "".join(f"{symbol} {declaration}" for symbol in symbols)
    return f"{text}\n{declarations}!{_RANGE} = !{{i64 0, i64 {ADDRESS_LIMIT}}}\n"
