"""Emits a region as one host function.

Between regions the arena holds all the guest's registers but a few pinned ones. Within one, a register
reaches the arena only if it is not about to be overwritten, or else on the way to an exit.
Guest calls and returns are host calls and returns, which the host predicts;
whenever one comes back with an unexpected pc, its caller passes that on, until the interpreter takes over.
Only the interpreter clears the lowest bit of such a pc.
"""

from collections.abc import Collection, Mapping
from typing import Any

from llvmlite import ir

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.layout import Form
from asc.vm.native import windows
from asc.vm.native.core import (
    KEEPS_NO_REGISTERS,
    REGION_CONVENTION,
    REGION_TYPE,
    Core,
)
from asc.vm.translator.addresses import Accesses
from asc.vm.translator.block import BlockEmitter
from asc.vm.translator.branches import Branches
from asc.vm.translator.frames import Spans, check_frames
from asc.vm.translator.graph import Graph
from asc.vm.translator.inlining import InlinedCall, likeliest_path
from asc.vm.translator.joins import AS_BETWEEN_REGIONS, RARE_WAY, Join, Ways
from asc.vm.translator.loop_entry import deserves_fast_version, enter_fast_loop
from asc.vm.translator.marked import Marked, find_marked
from asc.vm.translator.nans import Results
from asc.vm.translator.outlook import Outlook
from asc.vm.translator.registers import Registers
from isa.semantics import host
from isa.semantics.traits import Flow
from isa.semantics.values import Value, Variable, add_attributes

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
        memoized_loops: Collection[int],
        leaves: Mapping[int, Graph],
    ) -> None:
        """`leaves` has the functions to inline, by the pcs of their calls."""
        self.odds, self._leaves = odds, leaves
        self.core = _new_region(module, symbol)
        self.code = code = self.core.code
        pc, fuel, *pinned, _ = code.arguments
        self.graph, self.form, self.branches = graph, form, Branches(graph, odds)
        self.accesses, self.memoized_loops = accesses, memoized_loops
        self.checked: Mapping[int, Value] = {}
        self.fuel = code.variable(fuel)
        fast = {header for header, loop in graph.loops.items() if deserves_fast_version(self, loop)}
        self.outlook = Outlook(graph, odds, fast, {pc: likeliest_path(leaves[pc], odds) for pc in leaves})
        self._ways, self._results = Ways(self.outlook, self.leave), Results()
        registers = Registers(self.core, self._results, self.fuel, pinned)
        self._exit, self._elsewhere, self._cases = (Join(registers, AS_BETWEEN_REGIONS) for _ in range(3))
        self._exit_pc = Variable(code)
        self._main_roots = sorted(
            pc for pc in graph.roots if pc in graph.headers or not graph.sources.get(pc)
        )
        self._enter(pc, registers)
        marked, revisited = find_marked(graph) if form is Form.TRACKED else {}, _revisited(graph)
        for start in graph.order:
            if start not in self.branches.arms:
                self._marked = marked.get(start, Marked())
                cycle = [step for node in graph.cycles.get(start, ()) for step in graph.blocks[node]]
                registers = self._ways.gather(start, bool(cycle) or start in revisited, cycle)
                self._crossed: int | None = None
                if start in graph.counted:
                    self._cross(start, registers)
                self._close(start, BlockEmitter(self, graph.blocks[start], registers), registers)
        self._emit_shared_ways()

    def _emit_shared_ways(self) -> None:
        registers = self._cases.begin()
        if len(self._main_roots) > FEW_ROOTS and _has_table(self.graph):
            self._leave_if(self.fuel.get().less_signed(1), self._exit_pc.get(), registers)
            self._dispatch(self._exit_pc.get(), self.graph.roots, registers)
        self._elsewhere.arrive(registers)
        registers = self._elsewhere.begin()
        self._continue_elsewhere(self._exit_pc.get(), registers)
        registers = self._exit.begin()
        self._return(self._exit_pc.get(), registers)

    def _handed_over(self, pc: Value, registers: Registers) -> list[Value]:
        """What one region passes to another."""
        registers.settle(registers.unsaved)
        registers.save_all_but(())
        registers.pay()
        return [pc, self.fuel.get(), *registers.pinned()]

    def _return(self, pc: Value, registers: Registers) -> None:
        result = REGION_TYPE.return_type(ir.Undefined)
        for index, value in enumerate(self._handed_over(pc, registers)):
            result = self.code.builder.insert_value(result, value.ir, index)
        self.code.builder.ret(result)

    def _enter(self, pc: Value, registers: Registers) -> None:
        core = self.core
        self._leave_if(self.fuel.get().less_signed(1), pc, registers)
        if any(block[-1].is_call for block in self.graph.blocks.values()):
            self._leave_if(core.host_stack() < core.word(layout.HOST_STACK_LIMIT).get(), pc, registers)
        likeliest = self._main_roots if len(self._main_roots) <= FEW_ROOTS else []
        for root in likeliest:
            self.code.escape_if(pc.differs(root), other := self.code.label())
            self._arrive(root, registers)
            self.code.place(other)
        if others := self.graph.entries.difference(likeliest):
            self._dispatch(pc, others, registers)
        self.leave(pc, registers)  # a slot's entry may belong to another address

    def _dispatch(self, pc: Value, targets: Collection[int], registers: Registers) -> None:
        """Go to `pc` if it is one of the targets."""
        code, first = self.code, min(targets)
        switch = code.builder.switch((pc - first >> 1).ir, elsewhere := code.label())
        for target in sorted(targets):
            switch.add_case(target - first >> 1, case := code.label())
            code.place(case)
            self._arrive(target, registers)
        code.place(elsewhere)

    def _arrive(self, target: int, registers: Registers) -> None:
        """Go to a block by a way that the graph does not show."""
        is_hot = target in self.graph.roots or target in self.graph.counted  # and no mere return site
        registers = registers.copy(1 if target in self._main_roots else RARE_WAY)
        spans = self.accesses.frames.granted(target)
        self._check_frames(spans, target, registers, windows.check if is_hot else windows.ask)
        self.go_to(target, registers)

    def _check_frames(
        self, spans: Spans, pc: int, registers: Registers, check: windows.Check = windows.check
    ) -> None:
        if spans:
            with self.code.aside() as refused:
                self.leave(pc, registers)
            check_frames(self.core, self.form, spans, registers.get, refused, check)

    def _cross(self, pc: int, registers: Registers) -> None:
        """Count a crossing. Every cycle has such a point, so the fuel is checked here too."""
        code, loop, slot = self.code, self.graph.loops.get(pc), layout.slot_offset(pc)
        registers.pay()
        with code.aside() as stop:
            self.leave(host.opaque(code.constant(pc)), registers)  # or every lap loads that constant
        code.escape_if(self.fuel.get().less_signed(1), stop)
        if loop:
            check_frames(self.core, self.form, self.accesses.frames.before_loop(pc), registers.get, stop)
            if self.outlook.has_fast_version(pc):
                enter_fast_loop(self, loop, registers)
                registers.frequency *= RARE_WAY
        countdown, counted = self.core.slot(slot, layout.SLOT_COUNTDOWN), code.label()
        code.escape_if(~self.core.counts_crossing(slot, registers.get(layout.SP)), counted)
        countdown.set(remaining := countdown.get() - 1)
        code.branch(remaining.equals(0), last := code.label(), counted, rare=True)
        code.place(last)
        countdown.set(1)
        code.goto(stop)
        code.place(counted)
        self._crossed = pc

    def _close(self, start: int, emitted: BlockEmitter, registers: Registers) -> None:
        code, last = self.code, self.graph.blocks[start][-1]
        target = code.constant(last.target) if emitted.target is None else emitted.target
        if last.traits.flow is Flow.INDIRECT:
            self.core.word(layout.LAST_JUMP).set(last.pc)
        if last.pc in self._leaves:
            InlinedCall(self, last, self._leaves[last.pc], registers)
        elif last.is_call:
            self.call(target, last.next_pc, registers, self.frame_bases(last, registers))
        elif last.is_return:
            self._return(registers.get(layout.RA) + last.instruction.imm, registers)
        elif last.is_table_jump and len(self._main_roots) > FEW_ROOTS:
            self._exit_pc.set(target)
            self._cases.arrive(registers)
        elif last.is_table_jump or (last.traits.flow is Flow.JUMP and last.target not in self.graph.blocks):
            self._continue_elsewhere(target, registers)
        else:
            self.branches.follow(self, start, emitted.condition, registers)

    def frame_bases(self, call: Step, registers: Registers) -> dict[int, Value]:
        """The registers that must be as they were when a call returns."""
        return {base: registers.get(base) for base in self.accesses.frames.granted(call.next_pc)}

    def call(
        self, target: Value, return_address: int, registers: Registers, bases: Mapping[int, Value]
    ) -> None:
        code = self.code
        pc, fuel, *pinned = self.core.unpack(result := self._call_region(target, registers))
        returned = Registers(self.core, self._results, self.fuel, pinned)
        returned.frequency = registers.frequency
        self.fuel.set(fuel)
        pass_on = code.label()
        code.escape_if(pc.differs(return_address), pass_on)
        code.escape_if(fuel.less_signed(1), pass_on)
        for base, before in bases.items():
            code.escape_if(returned.get(base).differs(before), pass_on)
        self.go_to(return_address, returned)
        code.place(pass_on)
        code.builder.ret(result)

    def _continue_elsewhere(self, pc: Value, registers: Registers) -> None:
        self.code.builder.ret(self._call_region(pc, registers, tail="musttail"))

    def _call_region(self, pc: Value, registers: Registers, tail: str = "") -> Any:
        core, arguments = self.core, self._handed_over(pc, registers)
        if (known := pc.constant) in self.graph.entries:
            return core.call_region(core.address_of(self.code.function), arguments, tail)
        entry = core.entry(core.slot_of(pc) if known is None else layout.slot_offset(known), self.form)
        self._leave_if(entry.equals(0), pc, registers)
        return core.call_region(entry, arguments, tail)

    def _leave_if(self, condition: Value, pc: Value | int, registers: Registers) -> None:
        with self.code.when(condition, rare=True):
            self.leave(pc, registers)

    def stays_unsaved(self, start: int) -> set[int]:
        return self._ways.kept | self.outlook.overwritten_after(start)

    def go_to(self, pc: int, registers: Registers) -> None:
        if pc in self.graph.blocks:
            self._ways.lead(pc, registers)
        else:  # most such ways are cold, so they share their code
            self._exit_pc.set(pc)
            self._elsewhere.arrive(registers, is_rare=True)

    def give_up(self, pc: int, registers: Registers) -> None:
        if self._crossed == pc:  # the interpreter will count it
            countdown = self.core.slot(slot := layout.slot_offset(pc), layout.SLOT_COUNTDOWN)
            countdown.set(
                countdown.get() + self.core.counts_crossing(slot, registers.get(layout.SP)).unsigned()
            )
        self.leave(pc, registers)

    def leave(self, pc: Value | int, registers: Registers) -> None:
        self._exit_pc.set(pc)
        self._exit.arrive(registers, is_rare=True)

    def mark_registers(self, read: int, written: int, added: int, only_if: Value | None = None) -> None:
        self._marked.mark_the_rest(self.core, read, written, added, only_if)


def _new_region(module: Any, symbol: str) -> Core:
    core = Core.of_new_function(module, symbol, REGION_TYPE, defines_subroutines=False)
    function = core.code.function
    function.calling_convention = REGION_CONVENTION
    function.linkage = "dso_local"  # or a recursive call goes through a table
    add_attributes(function, KEEPS_NO_REGISTERS)
    return core


def _revisited(graph: Graph) -> set[int]:
    """The blocks to which some way is emitted after the block itself."""
    places = {start: place for place, start in enumerate(graph.order)}
    latest = dict(places)
    for header, loop in graph.loops.items():  # the fast version is emitted with the header
        latest |= {node: max(places[node], places[header]) for node in loop.body}
    cases = {pc for start in graph.order for pc in graph.edges[start] if places[pc] <= latest[start]}
    return cases | graph.roots if _has_table(graph) else cases


def _has_table(graph: Graph) -> bool:
    return any(block[-1].is_table_jump for block in graph.blocks.values())
