"""Emits a copy of a short function in place of a call, so that registers stay at hand across it.

The copy has only the usual ways through the function. On any other way the rest of the function is called.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.translator.addresses import Accesses
from asc.vm.translator.block import BlockEmitter
from asc.vm.translator.branches import Branches
from asc.vm.translator.graph import Block, Graph
from asc.vm.translator.joins import AS_BETWEEN_REGIONS, RARE_WAY, Join, Ways
from asc.vm.translator.marked import Marked, find_marked
from asc.vm.translator.outlook import Outlook
from asc.vm.translator.registers import Registers
from isa.semantics.values import Value, Variable

if TYPE_CHECKING:
    from asc.vm.translator.region import RegionEmitter


def likeliest_path(leaf: Graph, odds: Mapping[int, float]) -> Block:
    path = leaf.blocks[leaf.order[0]]
    while (ways := path[-1].successors) and (pc := ways[odds.get(path[-1].pc, 1.0) < 0.5]) in leaf.blocks:
        path += leaf.blocks[pc]
    return path


class InlinedCall:
    is_fast_loop = False

    def __init__(self, region: "RegionEmitter", call: Step, leaf: Graph, registers: Registers) -> None:
        self.core, self.form, self._region, self._call = region.core, region.form, region, call
        self.accesses = Accesses(leaf, region.odds, region.accesses.literals, region.form)
        self.checked: Mapping[int, Value] = {}
        self._leaf, self._bases = leaf, region.frame_bases(call, registers)
        self._outlook = Outlook(leaf, region.odds, (), {}, (region.outlook, call.next_pc))
        self._ways, branches = Ways(self._outlook, region.leave), Branches(leaf, region.odds)
        self._rest, self._rest_pc = Join(registers.copy(RARE_WAY), AS_BETWEEN_REGIONS), Variable(region.code)
        self.go_to(call.target, registers)
        marked = find_marked(leaf) if self.form is layout.Form.TRACKED else {}
        for start in leaf.order:
            if start not in branches.arms:
                self._marked = marked.get(start, Marked())
                block, registers = leaf.blocks[start], self._ways.gather(start)
                condition = BlockEmitter(self, block, registers).condition
                if block[-1].is_return:
                    self._return(block[-1], registers)
                else:
                    branches.follow(self, start, condition, registers)
        registers = self._rest.begin()
        region.call(self._rest_pc.get(), call.next_pc, registers, self._bases)

    def _return(self, step: Step, registers: Registers) -> None:
        """LLVM sees through these tests, unless the function has changed the registers in earnest."""
        code, target = self.core.code, registers.get(layout.RA) + step.instruction.imm
        with code.aside() as surprise:
            self.core.word(layout.LAST_JUMP).set(step.pc)
            self._region.leave(target, registers)
        code.escape_if(target.differs(self._call.next_pc), surprise)
        for base, before in self._bases.items():
            code.escape_if(registers.get(base).differs(before), surprise)
        self._region.go_to(self._call.next_pc, registers)

    def stays_unsaved(self, start: int) -> set[int]:
        return self._ways.kept | self._outlook.overwritten_after(start)

    def go_to(self, pc: int, registers: Registers) -> None:
        if pc in self._leaf.blocks:
            self._ways.lead(pc, registers)
        else:
            self._rest_pc.set(pc)
            self._rest.arrive(registers, is_rare=True)

    def give_up(self, pc: int, registers: Registers) -> None:
        self._region.leave(pc, registers)

    def mark_registers(self, read: int, written: int, added: int, only_if: Value | None = None) -> None:
        self._marked.mark_the_rest(self.core, read, written, added, only_if)
