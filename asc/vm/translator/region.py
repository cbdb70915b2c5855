"""Emits a region as one host function.

Between blocks the arena holds all the guest's registers but a few pinned ones, so the region can be entered
and left almost for free. Guest calls and returns are host calls and returns, which the host predicts;
whenever one comes back with an unexpected pc, its caller passes that on, until the interpreter takes over.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from llvmlite import ir

from asc.vm import layout
from asc.vm.layout import Form
from asc.vm.native import marks, windows
from asc.vm.native.core import (
    KEEPS_NO_REGISTERS,
    PINNED,
    REGION_CONVENTION,
    REGION_TYPE,
    Cell,
    Core,
    register_type,
)
from asc.vm.translator.addresses import Accesses
from asc.vm.translator.block import BlockEmitter
from asc.vm.translator.branches import Branches
from asc.vm.translator.carried import Copies, find_carried
from asc.vm.translator.frames import Spans, check_frames
from asc.vm.translator.graph import Graph
from asc.vm.translator.loop_entry import enter_fast_loop
from asc.vm.translator.marked import Marked, find_marked
from asc.vm.translator.sums import counts_between_calls
from isa.semantics.traits import Flow
from isa.semantics.values import I64, Code, Value, Variable, add_attributes

FEW_ROOTS = 3  # a region with more is likely to hold the cases of a jump table
_EMPTY = "empty_region"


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
    ) -> None:
        self.core = _new_region(module, symbol)
        self.code = code = self.core.code
        pc, fuel, *pinned, _ = code.arguments
        self.graph, self.form, self.branches = graph, form, Branches(graph, odds)
        self.accesses, self.memoized_loops = accesses, memoized_loops
        self.checked: Mapping[int, Value] = {}
        self.fuel = code.variable(fuel)
        self._labels = {start: code.label() for start in graph.blocks if start not in self.branches.arms}
        self._exit, self._elsewhere, self._cases = code.label(), code.label(), code.label()
        self._exit_pc = Variable(code)
        self._carried = find_carried(graph)
        self._copies = Copies(self.core, set().union(*self._carried.values()))
        self._main_roots = sorted(
            pc for pc in graph.roots if pc in graph.headers or not graph.sources.get(pc)
        )
        self._copies.receive(pinned)
        self._enter(pc)
        marked = find_marked(graph) if form is Form.TRACKED else {}
        for start in self._labels:
            code.place(self._labels[start])
            self._marked = marked.get(start, Marked())
            self._copies.assume(self._carried[start])
            self._crossing: tuple[int, Cell, Value] | None = None  # its pc, and the countdown before it
            if start in graph.counted:
                self._cross(start)
            emitted = BlockEmitter(self, graph.blocks[start])
            self._copies.assume_used(graph.blocks[start])
            self._close(start, emitted)
        self._emit_shared_ways()

    def _emit_shared_ways(self) -> None:
        code = self.code
        self._copies.assume(())
        code.place(self._cases)
        if len(self._main_roots) > FEW_ROOTS:
            self._leave_if(self.fuel.get().less_signed(1), self._exit_pc.get())
            self._dispatch(self._exit_pc.get(), self.graph.roots)
        code.goto(self._elsewhere)
        code.place(self._elsewhere)
        self._continue_elsewhere(self._exit_pc.get())
        code.place(self._exit)
        self._return(self._exit_pc.get())

    def _return(self, pc: Value) -> None:
        _give(self.code, [pc, self.fuel.get(), *map(self._copies.get, PINNED)])

    def _enter(self, pc: Value) -> None:
        core = self.core
        self._leave_if(self.fuel.get().less_signed(1), pc)
        if any(block[-1].is_call for block in self.graph.blocks.values()):
            self._leave_if(core.host_stack() < core.word(layout.HOST_STACK_LIMIT).get(), pc)
        likeliest = self._main_roots if len(self._main_roots) <= FEW_ROOTS else []
        for root in likeliest:
            self._arrive_if(pc, root)
        if others := self.graph.entries.difference(likeliest):
            self._dispatch(pc, others)
        self.leave(pc)  # a slot's entry may belong to another address

    def _dispatch(self, pc: Value, targets: Collection[int]) -> None:
        """Go to `pc` if it is one of the targets. A switch on its low bits is dense enough for a table."""
        code, size = self.code, 4 << len(targets).bit_length() - 1
        buckets, first = defaultdict(list), min(targets)
        for target in sorted(targets):
            buckets[(target - first >> 1) % size].append(target)
        switch = code.builder.switch(((pc - first >> 1) % size).ir, elsewhere := code.label())
        for index, bucket in buckets.items():
            switch.add_case(index, case := code.label())
            code.place(case)
            for target in bucket:
                self._arrive_if(pc, target)
            code.goto(elsewhere)
        code.place(elsewhere)

    def _arrive_if(self, pc: Value, target: int) -> None:
        """Go to a block, if `pc` is its address, by a way that the graph does not show."""
        code = self.code
        code.branch(pc.differs(target), other := code.label(), found := code.label(), rare=True)
        code.place(found)
        is_hot = target in self.graph.roots or target in self.graph.counted  # and no mere return site
        self._check_frames(
            self.accesses.frames.granted(target), target, windows.check if is_hot else windows.ask
        )
        self.go_to(target)
        code.place(other)

    def _check_frames(self, spans: Spans, pc: int, check: windows.Check = windows.check) -> None:
        if spans:
            check_frames(self.core, self.form, spans, self.get_register, refused := self.code.label(), check)
            granted = self.code.builder.block
            self.code.place(refused)
            self.leave(pc)
            self.code.place(granted)

    def _cross(self, pc: int) -> None:
        """Count a crossing. Every cycle has such a point, so the fuel is checked here too."""
        slot = layout.slot_offset(pc)
        countdown = self.core.slot(slot, layout.SLOT_COUNTDOWN)
        counts = self.core.counts_crossing(slot, self.get_register(layout.SP))
        self._leave_if(self.fuel.get().less_signed(1), pc)
        remaining = countdown.get() - counts.unsigned()
        self._leave_if(remaining.equals(0), pc)
        if pc in self.graph.loops:
            self._check_frames(self.accesses.frames.before_loop(pc), pc)
            if self.form is Form.PLAIN or not counts_between_calls(self.graph, self.graph.loops[pc]):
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
            self._return(target)
        elif last.traits.flow is Flow.INDIRECT:
            self._go_by(self._cases if len(self._main_roots) > FEW_ROOTS else self._elsewhere, target)
        elif last.traits.flow is Flow.JUMP and last.target not in self._labels:
            self._continue_elsewhere(target)
        else:
            self.branches.follow(self, start, emitted.condition)

    def _call(self, target: Value, return_address: int) -> None:
        code = self.code
        bases = {base: self.get_register(base) for base in self.accesses.frames.granted(return_address)}
        pc, fuel, *pinned = self.core.unpack(result := self._call_region(target))
        self._copies.receive(pinned)
        self.fuel.set(fuel)
        pass_on = code.label()
        code.escape_if(pc.differs(return_address), pass_on)
        code.escape_if(fuel.less_signed(1), pass_on)
        for base, before in bases.items():
            code.escape_if(self.get_register(base).differs(before), pass_on)
        self.go_to(return_address)
        code.place(pass_on)
        code.builder.ret(result)

    def _continue_elsewhere(self, pc: Value) -> None:
        self.code.builder.ret(self._call_region(pc, tail="musttail"))

    def _call_region(self, pc: Value, tail: str = "") -> Any:
        entry = self._entry(pc)
        return self.core.call_region(entry, [pc, self.fuel.get(), *map(self._copies.get, PINNED)], tail)

    def _entry(self, pc: Value) -> Value:
        core = self.core
        if (known := pc.constant) in self.graph.entries:
            return core.address_of(self.code.function)
        entry = core.entry(core.slot_of(pc) if known is None else layout.slot_offset(known), self.form)
        return entry.equals(0).select(core.address_of(_empty_region(self.code.module)), entry)

    def _leave_if(self, condition: Value, pc: Value | int) -> None:
        with self.code.when(condition, rare=True):
            self.leave(pc)

    def go_to(self, pc: int) -> None:
        if pc in self._labels:
            self._copies.provide(self._carried[pc])
            self.code.goto(self._labels[pc])
        else:  # most such ways are cold, so they share their code
            self._go_by(self._elsewhere, pc)

    def give_up(self, pc: int) -> None:
        if self._crossing and self._crossing[0] == pc:  # the interpreter will count it
            self._crossing[1].set(self._crossing[2])
        self.leave(pc)

    def leave(self, pc: Value | int) -> None:
        self._go_by(self._exit, pc)

    def _go_by(self, way: Any, pc: Value | int) -> None:
        self._exit_pc.set(pc)
        self.code.goto(way)

    def get_register(self, number: int) -> Value:
        return self._copies.get(number).reinterpret(I64)

    def set_register(self, number: int, value: Value) -> None:
        self._copies.set(
            number, value.reinterpret(register_type(number)) if number >= layout.FLOAT_REGISTERS else value
        )

    def mark_registers(self, read: int, written: int, added: int, only_if: Value | None = None) -> None:
        touched = self._marked.touched & 0xFFFF_FFFF
        read, written = read & ~self._marked.touched, written & ~self._marked.written
        marks.block(self.core, read, written, added & ~(touched | touched << 32), only_if)


def _new_region(module: Any, symbol: str) -> Core:
    core = Core.of_new_function(module, symbol, REGION_TYPE, defines_subroutines=False)
    function = core.code.function
    function.calling_convention = REGION_CONVENTION
    function.linkage = "dso_local"  # or a recursive call goes through a table
    add_attributes(function, KEEPS_NO_REGISTERS)
    return core


def _empty_region(module: Any) -> Any:
    """Stands in for code that is not translated. It returns at once, which leads to the interpreter."""
    if _EMPTY not in module.globals:
        code = _new_region(module, _EMPTY).code
        code.function.linkage = "internal"
        _give(code, code.arguments[:-1])
    return module.globals[_EMPTY]


def _give(code: Code, values: Sequence[Value]) -> None:
    result = REGION_TYPE.return_type(ir.Undefined)
    for index, value in enumerate(values):
        result = code.builder.insert_value(result, value.ir, index)
    code.builder.ret(result)
