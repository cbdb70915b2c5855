"""Emits a region as one host function.

Between blocks the guest's registers live in the arena, so the region can be entered and left almost for
free. Guest calls and returns are host calls and returns, which the host predicts; whenever one comes
back with an unexpected pc, its caller passes that on, until the interpreter takes over.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from llvmlite import ir

from asc.vm import layout
from asc.vm.layout import Form
from asc.vm.native import marks
from asc.vm.native.core import REGION_CONVENTION, REGION_TYPE, Cell, Core
from asc.vm.translator.addresses import Accesses
from asc.vm.translator.block import BlockEmitter
from asc.vm.translator.branches import Branches
from asc.vm.translator.graph import Graph
from asc.vm.translator.loop_entry import enter_fast_loop
from isa.semantics.formats import DOUBLE, bits_of
from isa.semantics.traits import Flow
from isa.semantics.values import Value, Variable

FEW_ROOTS = 3  # a region with more is likely to hold the cases of a jump table


class RegionEmitter:
    is_fast_loop = False

    def __init__(
        self,
        module: Any,
        symbol: str,
        graph: Graph,
        odds: Mapping[int, float],
        accesses: Accesses,
        form: Form,
    ) -> None:
        self.core = Core.of_new_function(module, symbol, REGION_TYPE, defines_subroutines=False)
        self.code = code = self.core.code
        code.function.calling_convention = REGION_CONVENTION
        self.graph, self.form, self.branches = graph, form, Branches(graph, odds)
        self.accesses = accesses
        self.checked: Mapping[int, Value] = {}
        self.fuel = code.variable(code.arguments[2])
        self._labels = {start: code.label() for start in graph.blocks if start not in self.branches.arms}
        self._exit, self._exit_pc = code.label(), Variable(code)
        self._enter(code.arguments[1])
        for start in self._labels:
            code.place(self._labels[start])
            self._crossing: tuple[int, Cell, Value] | None = None  # its pc, and the countdown before it
            if start in graph.counted:
                self._cross(start)
            self._close(start, BlockEmitter(self, graph.blocks[start]))
        code.place(self._exit)
        result = code.builder.insert_value(REGION_TYPE.return_type(ir.Undefined), self._exit_pc.get().ir, 0)
        code.builder.ret(code.builder.insert_value(result, self.fuel.get().ir, 1))

    def _enter(self, pc: Value) -> None:
        core, code = self.core, self.code
        self._leave_if(self.fuel.get().less_signed(1), pc)
        if any(block[-1].is_call for block in self.graph.blocks.values()):
            self._leave_if(core.host_stack() < core.word(layout.HOST_STACK_LIMIT).get(), pc)
        for root in sorted(self.graph.roots) if len(self.graph.roots) <= FEW_ROOTS else ():
            with code.when(pc.equals(root)):
                self.go_to(root)
        self._dispatch(pc, self.graph.entries)
        self.leave(pc)  # a slot's entry may belong to another address

    def _dispatch(self, pc: Value, targets: Collection[int]) -> None:
        """Go to `pc` if it is one of the targets. A switch on its low bits is dense enough for a table."""
        code, size = self.code, 4 << len(targets).bit_length() - 1
        buckets = defaultdict(list)
        for target in sorted(targets):
            buckets[(target >> 1) % size].append(target)
        switch = code.builder.switch(((pc >> 1) % size).ir, elsewhere := code.label())
        for index, bucket in buckets.items():
            switch.add_case(index, case := code.label())
            code.place(case)
            for target in bucket:
                with code.when(pc.differs(target), rare=True):
                    code.goto(other := code.label())
                self.go_to(target)
                code.place(other)
            code.goto(elsewhere)
        code.place(elsewhere)

    def _cross(self, pc: int) -> None:
        """Count a crossing. Every cycle has such a point, so the fuel is checked here too."""
        slot = layout.slot_offset(pc)
        countdown, counts = self.core.slot(slot, layout.SLOT_COUNTDOWN), self.core.counts_crossing(slot)
        self._leave_if(self.fuel.get().less_signed(1), pc)
        remaining = countdown.get() - counts.unsigned()
        self._leave_if(remaining.equals(0), pc)
        if pc in self.graph.loops:
            enter_fast_loop(self, self.graph.loops[pc], countdown, counts)
        self._crossing = pc, countdown, countdown.get()
        countdown.set(remaining)

    def _close(self, start: int, emitted: BlockEmitter) -> None:
        code, last = self.code, self.graph.blocks[start][-1]
        target = code.constant(last.target) if emitted.target is None else emitted.target
        if last.traits.flow is Flow.INDIRECT:
            self.core.word(layout.LAST_JUMP).set(last.pc)
        if last.is_call:
            self._call(target, last.next_pc)
        elif last.is_return:
            self.leave(target)
        elif last.traits.flow is Flow.INDIRECT:
            if len(self.graph.roots) > FEW_ROOTS:
                self._leave_if(self.fuel.get().less_signed(1), target)
                self._dispatch(target, self.graph.roots)
            self._continue_elsewhere(target)
        else:
            self.branches.follow(self, start, emitted.condition)

    def _call(self, target: Value, return_address: int) -> None:
        pc, fuel = self.core.unpack(self.core.call_region(self._entry(target), target, self.fuel.get()))
        self.fuel.set(fuel)
        self._leave_if(pc.differs(return_address), pc)
        self._leave_if(fuel.less_signed(1), return_address)
        self.go_to(return_address)

    def _continue_elsewhere(self, pc: Value) -> None:
        self.code.builder.ret(self.core.call_region(self._entry(pc), pc, self.fuel.get(), tail="musttail"))

    def _entry(self, pc: Value) -> Value:
        entry = self.core.entry(self.core.slot_of(pc), self.form)
        self._leave_if(entry.equals(0), pc)
        return entry

    def _leave_if(self, condition: Value, pc: Value | int) -> None:
        with self.code.when(condition, rare=True):
            self.leave(pc)

    def go_to(self, pc: int) -> None:
        if pc in self._labels:
            self.code.goto(self._labels[pc])
        else:
            self._continue_elsewhere(self.code.constant(pc))

    def give_up(self, pc: int) -> None:
        if self._crossing and self._crossing[0] == pc:  # the interpreter will count it
            self._crossing[1].set(self._crossing[2])
        self.leave(pc)

    def leave(self, pc: Value | int) -> None:
        self._exit_pc.set(pc)
        self.code.goto(self._exit)

    def get_register(self, number: int) -> Value:
        if number >= layout.FLOAT_REGISTERS:
            return bits_of(self.core.cell(8 * number, "register", DOUBLE.kind).get())
        return self.core.word(number).get()

    def set_register(self, number: int, value: Value) -> None:
        self.core.word(number).set(
            value.reinterpret(DOUBLE.kind) if number >= layout.FLOAT_REGISTERS else value
        )

    def mark_registers(self, read: int, written: int, added: int, only_if: Value | None = None) -> None:
        def mask(bits: int) -> Value:
            return self.code.constant(bits) if only_if is None else only_if.select(bits, 0)

        if added:
            marks.added(self.core, mask(added))
        if read or written:
            marks.registers(self.core, mask(read), mask(written))
