"""The fast version of an innermost loop, which keeps the guest's registers in host registers."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from asc.vm import layout
from asc.vm.layout import FLOAT_REGISTERS, SP, Form
from asc.vm.native.core import Cell
from asc.vm.translator.block import BlockEmitter
from asc.vm.translator.graph import Loop
from asc.vm.translator.iteration import Finish, Iteration
from asc.vm.translator.linear import evaluate
from asc.vm.translator.register_masks import masks_of_every_iteration, register_masks
from isa.semantics import host
from isa.semantics.formats import FloatVariable
from isa.semantics.values import Value, Variable

if TYPE_CHECKING:
    from asc.vm.translator.region import RegionEmitter

UNROLL_LIMIT = 12  # instructions; in a longer loop the counter costs little
UNROLL_COPIES = 4
UNROLL_TRIPS = 24  # iterations that a loop must usually run, to pay for a second mispredicted exit


class Plan(NamedTuple):
    loop: Loop
    iteration: Iteration
    finish: Finish | None
    laps: Value  # how many iterations may run; at least one
    countdown: Cell
    go_to: Callable[[int], None]  # leads to an exit, or to the header once the laps are over


class FastLoop:
    is_fast_loop = True

    def __init__(self, region: "RegionEmitter", plan: Plan, checked: Mapping[int, Value]) -> None:
        self.core, self.form, self.fuel, self.checked = region.core, region.form, region.fuel, checked
        self._region, self._plan, self._code, self.accesses = region, plan, region.code, region.accesses
        code, blocks, loop = region.code, region.graph.blocks, plan.loop
        steps = [step for node in loop.body for step in blocks[node]]
        self._written = sorted({step.destination for step in steps} - {0})
        used = {*self._written, *(number for step in steps for number in step.sources)} - {0}
        self._initial = {number: region.get_register(number) for number in sorted(used)}
        self._registers = {number: _local(number, value) for number, value in self._initial.items()}
        touched, written, promoted = masks_of_every_iteration(region.graph, loop)
        self._settled = touched, written | promoted
        self._masks: dict[int, Variable] = {}
        self._load_masks([register_masks(blocks[node]) for node in loop.body])
        self._laps = code.variable(code.constant(0))  # the iterations that are over
        self._spine_length = sum(len(blocks[node]) for node in loop.spine)
        self._exits: dict[tuple[int, int], Any] = {}
        self._surrender, self._surrender_pc = code.label(), Variable(code)
        if len(steps) <= UNROLL_LIMIT and region.branches.usual_trips(loop) >= UNROLL_TRIPS:
            limit = (plan.laps - 1) & -UNROLL_COPIES
            with code.repeat_while(lambda: self._laps.get().differs(limit)):
                for _ in range(UNROLL_COPIES):
                    self._emit_lap(may_be_last=False)
                    self._hide_counters()
        code.goto(again := code.label())
        code.place(again)
        self._emit_lap(may_be_last=True)
        code.goto(again)
        code.place(self._surrender)
        self._write_back(has_begun=self._surrender_pc.get().differs(loop.header).unsigned())
        region.leave(self._surrender_pc.get())

    def _hide_counters(self) -> None:
        """LLVM would fold their steps into the sums that use them. That is free in an address only."""
        iteration = self._plan.iteration
        for number in set(self._written).difference(*iteration.addresses.values()):
            if iteration.stride({number: 1}):
                self.set_register(number, host.opaque(self.get_register(number)))

    def _emit_lap(self, may_be_last: bool) -> None:
        code, region, (loop, _, finish, *_) = self._code, self._region, self._plan
        self._labels = {node: code.label() for node in loop.body if node not in region.branches.arms}
        self._latch = code.label()
        code.goto(self._labels[loop.header])
        for node, label in self._labels.items():
            self._node = node
            code.place(label)
            condition = BlockEmitter(self, region.graph.blocks[self._node]).condition
            if not finish or self._node != finish.block:
                region.branches.follow(self, self._node, condition)
                continue
            if may_be_last:
                with self._if_last_lap():
                    self._write_back(after=self._node)
                    region.branches.follow(region, self._node, self._finish_condition())
            self.go_to(finish.onward)
        code.place(self._latch)
        if may_be_last and not finish:
            with self._if_last_lap():
                self._write_back()
                self._plan.go_to(loop.header)
        self._laps.set(self._laps.get() + 1)
        self.fuel.set(self.fuel.get() + self._spine_length)  # it is paid for all laps on the way out

    def _finish_condition(self) -> Value:
        """From the registers as written back, so that the laps need not keep what only this compares."""
        branch = self._region.graph.blocks[self._node][-1].instruction
        left, right = (
            self._region.get_register(number) if number else self._code.constant(0)
            for number in (branch.rs1, branch.rs2)
        )
        return left.equals(right) if branch.name == "beq" else left.differs(right)

    @contextmanager
    def _if_last_lap(self) -> Iterator[None]:
        """Put so that the host counts and tests in one step."""
        with self._code.when((self._laps.get() + 1).equals(self._plan.laps), rare=True):
            self._laps.set(self._plan.laps - 1)
            yield

    def go_to(self, pc: int) -> None:
        code, edge = self._code, (self._node, pc)
        if pc in self._labels:
            code.goto(self._latch if pc == self._plan.loop.header else self._labels[pc])
        elif edge in self._exits:
            code.goto(self._exits[edge])
        else:
            code.goto(self._exits.setdefault(edge, code.label()))
            code.place(self._exits[edge])
            self._write_back(after=self._node)
            self._plan.go_to(pc)

    def _write_back(self, after: int | None = None, has_begun: Value | int = 1) -> None:
        """At the end of a known block, registers that move in step follow from the count of laps."""
        code, plan = self._code, self._plan
        laps = host.opaque(self._laps.get())  # or LLVM keeps a counter for each use
        for number in self._written:
            value = self.get_register(number)
            if after is not None and (
                stride := plan.iteration.stride(form := plan.iteration.after[after][number])
            ):
                value = evaluate(form, code, self._initial.__getitem__)
                value += laps * evaluate(stride, code, self._initial.__getitem__)
            elif after is not None and self._holds_word(number, after):
                value = host.opaque(value.low(32)).signed()  # so that the laps need not extend it
            self._region.set_register(number, value)
        for word, mask in self._masks.items():
            self.core.word(word).set(mask.get())
        self.fuel.set(self.fuel.get() - laps * self._spine_length)
        # Asked again, so that the answer takes up none of the host's registers during the laps.
        counts = self.core.counts_crossing(
            layout.slot_offset(plan.loop.header), self._region.get_register(SP)
        )
        plan.countdown.set(plan.countdown.get() - ((laps + has_begun) & counts.signed()))

    def _holds_word(self, number: int, after: int) -> bool:
        """Whether a register is sure to be a sign-extended word at the end of a block."""
        loop, blocks = self._plan.loop, self._region.graph.blocks
        last_writers = {
            node: step for node in loop.body for step in blocks[node] if step.destination == number
        }
        passed = loop.spine.intersection(loop.body[: loop.body.index(after) + 1])
        return bool(passed & last_writers.keys()) and all(
            step.traits.gives_word for step in last_writers.values()
        )

    def _load_masks(self, masks: list[tuple[int, int]]) -> None:
        """Only registers that some paths leave alone need marking in the loop."""
        touched, written = self._settled
        if self.form is Form.TRACKED and any(
            reads & ~touched or writes & ~written for reads, writes in masks
        ):
            words = layout.READ, layout.UNTOUCHED, layout.UNWRITTEN
            self._masks = {word: self._code.variable(self.core.word(word).get()) for word in words}

    def mark_registers(self, read: int, written: int, added: int, only_if: Value | None = None) -> None:
        if self._masks:
            inputs, untouched, unwritten = self._masks.values()
            happens = self._code.constant(-1) if only_if is None else only_if.signed()
            inputs.set(inputs.get() | (untouched.get() & happens & (read & ~self._settled[0])))
            untouched.set(untouched.get() & ~(happens & ((read | written) & ~self._settled[0])))
            unwritten.set(unwritten.get() & ~(happens & (written & ~self._settled[1])))

    def get_register(self, number: int) -> Value:
        return self._registers[number].get()

    def set_register(self, number: int, value: Value) -> None:
        self._registers[number].set(value)

    def give_up(self, pc: int) -> None:
        self._surrender_pc.set(pc)
        self._code.goto(self._surrender)


def _local(register: int, initial: Value) -> Variable | FloatVariable:
    return initial.code.variable(initial) if register < FLOAT_REGISTERS else FloatVariable(initial)
