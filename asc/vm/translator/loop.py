"""The fast version of an innermost loop, in which one counter stands for many checks."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from llvmlite import ir

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.layout import FLOAT_REGISTERS, SP, Form
from asc.vm.native.core import PINNED
from asc.vm.translator.block import BlockEmitter
from asc.vm.translator.finish import Finish, holds_word
from asc.vm.translator.graph import Loop
from asc.vm.translator.iteration import Iteration
from asc.vm.translator.joins import (
    AS_BETWEEN_REGIONS,
    USUAL_TRIPS,
    Join,
    Place,
    Ways,
    place_in_loop,
    writers_of,
)
from asc.vm.translator.linear import evaluate
from asc.vm.translator.outlook import best
from asc.vm.translator.register_masks import masks_of_every_iteration, register_masks
from asc.vm.translator.registers import Registers
from asc.vm.translator.vector.lanes import Lanes
from asc.vm.translator.vector.loop import VectorLoop
from asc.vm.translator.vector.plan import VectorPlan
from isa.semantics import host
from isa.semantics.formats import Held, held
from isa.semantics.values import Value, Variable

if TYPE_CHECKING:
    from asc.vm.translator.region import RegionEmitter

HELD_INTEGERS, HELD_FLOATS = 12, 14  # the host would spill more, which costs as much as a load from the arena


class Plan(NamedTuple):
    loop: Loop
    iteration: Iteration
    finish: Finish | None
    laps: Value  # how many iterations may run; at least one
    go_to: Callable[[int, Registers], None]  # leads to an exit, or to the header once the laps are over
    vectors: VectorPlan | None


class FastLoop:
    is_fast_loop = True

    def __init__(
        self, region: "RegionEmitter", plan: Plan, checked: Mapping[int, Value], registers: Registers
    ) -> None:
        self.core, self.form, self.fuel, self.checked = region.core, region.form, region.fuel, checked
        self._region, self._plan, self._code, self.accesses = region, plan, region.code, region.accesses
        code, blocks, loop = region.code, region.graph.blocks, plan.loop
        self._writers = writers_of(step for node in loop.body for step in blocks[node])
        self._written = sorted(self._writers)
        touched, written, promoted = masks_of_every_iteration(region.graph, loop)
        self._settled = touched, written | promoted
        self._masks: dict[int, Variable] = {}
        self._load_masks([register_masks(blocks[node]) for node in loop.body])
        self._laps = code.variable(code.constant(0))  # the iterations that are over
        self._exits: list[tuple[Any, Callable[[], None]]] = []
        self._surrender, self._surrender_pc = Join(registers, AS_BETWEEN_REGIONS), Variable(code)
        self._last_temporaries: dict[int, Held] = {}
        self._initial = registers.copy()
        self._temporaries = self._find_temporaries()
        self._header = self._prepare_header()
        start = code.builder.block
        self._emit_lap()
        code.place(start)
        # A round of vectors leaves only at the finish, and marks no registers.
        if plan.vectors and len(self._exits) == 1 and not self._masks:
            self._run_vectors(plan.vectors)
        self._arrive(self._initial)
        while self._exits:
            label, emit = self._exits.pop()
            code.place(label)
            emit()
        registers = self._surrender.begin()
        self._write_back(registers, has_begun=self._surrender_pc.get().differs(loop.header).unsigned())
        region.leave(self._surrender_pc.get(), registers)

    def _find_temporaries(self) -> set[int]:
        """The float registers that every lap writes before it reads them. Only an exit needs them."""
        loop, seen, temporaries = self._plan.loop, set(), set()
        for node in loop.body:
            for step in self._region.graph.blocks[node]:
                seen.update(step.sources)
                if (
                    step.destination >= FLOAT_REGISTERS
                    and step.destination not in seen
                    and node in loop.spine
                ):
                    temporaries.add(step.destination)
                seen.add(step.destination)
        return temporaries

    def _prepare_header(self) -> Join:
        region, loop, initial = self._region, self._plan.loop, self._initial
        outlook, blocks, written = region.outlook, region.graph.blocks, set(self._written)
        on_spine = [step for node in loop.spine for step in blocks[node]]
        used = {number for node in loop.body for step in blocks[node] for number in step.sources}
        reads = outlook.reads[loop.header]
        chosen = best(
            {number: reads[number] for number in used - self._temporaries}, HELD_INTEGERS, HELD_FLOATS
        )
        carried = (
            written & (chosen | {step.destination for step in on_spine} | set(PINNED)) - self._temporaries
        )
        places = {number: self._place(number) for number in carried}
        self._carried, invariants = sorted(carried), (chosen | set(PINNED)) - written
        initial.save_all_but(carried | self._temporaries)
        for number in sorted(invariants):
            if outlook.reads_single(loop.header, number):
                initial.unbox(number, partial(self._refusal, initial.copy()))
            initial.get(number)
        for number in self._written:
            if number < FLOAT_REGISTERS and (stride := self._plan.iteration.stride({number: 1})) is not None:
                evaluate(stride, self._code, initial.get)  # to have its terms at hand
                initial.get(number)
        base = initial.copy()
        for number in self._temporaries:
            base.defer(number, partial(self._temporary, number))
        unchanged = invariants | self._temporaries
        self._ways = Ways(outlook, self.give_up, unchanged | carried)
        return Join(base, places, unchanged, self._refuse_lap)

    def _refuse_lap(self, registers: Registers) -> None:
        self._surrender_pc.set(self._plan.loop.header)
        self._exit(partial(self._surrender.arrive, registers.copy(), is_rare=True))

    def _refusal(self, registers: Registers) -> Any:
        with self._code.aside() as label:
            self._region.leave(self._plan.loop.header, registers)
        return label

    def _temporary(self, number: int) -> Value:
        """What a temporary held when this lap began."""
        first = self._initial.copy().get(number)
        return self._laps.get().equals(0).select(first, self._last_temporaries[number])

    def _run_vectors(self, vectors: VectorPlan) -> None:
        """Falls through if the laps are too few, or their accesses may clash."""
        code, laps, scalar = self._code, self._plan.laps, self._code.label()
        places = {number: self._place(number) for number in vectors.flow.carried}
        vector_loop = VectorLoop(vectors, self._initial.copy(), laps, scalar, self._marking)
        registers = vector_loop.run(places, self._laps, self.fuel, self._refuse_lap)
        spine_length = sum(len(self._region.graph.blocks[node]) for node in self._plan.loop.spine)
        self.fuel.set(self.fuel.get() + self._laps.get() * (self._lap_length - spine_length))
        with code.when(self._laps.get().equals(laps)):
            self._laps.set(laps - 1)
            (finished := registers.copy()).owed = self._lap_length
            self._finish(finished)
        self._arrive(registers)
        code.place(scalar)

    def _marking(self, step: Step) -> Value:
        """Whether an access marks its bytes."""
        if self.form is Form.TRACKED and (group := self.accesses.groups.get(step.pc)):
            return self.checked[group.first.pc]
        return self._code.constant(self.form is Form.TRACKED, bits=1)

    def _place(self, number: int) -> Place:
        place = place_in_loop(self._region.outlook, self._plan.loop.header, number, self._writers[number])
        return place._replace(is_unsaved=True)

    def _arrive(self, registers: Registers, is_from_lap: bool = False) -> None:
        """A loop that has run in vectors has no exit that needs an earlier lap's temporaries."""
        self._header.arrive(registers)
        for number, last in self._last_temporaries.items():
            phi = last.number.ir
            value = held(registers.get(number)).number.ir if is_from_lap else phi.type(ir.Undefined)
            phi.add_incoming(value, self._code.builder.block)

    def _begin_lap(self) -> Registers:
        """Registers that move in step follow from the count of laps, so a lap ends with just its test."""
        registers, laps = self._header.begin(), self._laps.get()
        self._next_lap, self._inductions = laps + 1, self._inductions_after(laps)
        for number, value in self._inductions.items():
            registers.set(number, value)
        return registers

    def _inductions_after(self, laps: Value) -> dict[int, Value]:
        initial, iteration = self._initial.copy(), self._plan.iteration
        return {
            number: initial.get(number) + laps * evaluate(stride, self._code, initial.get)
            for number in self._carried
            if number < FLOAT_REGISTERS and (stride := iteration.stride({number: 1}))
        }

    def _emit_lap(self) -> None:
        code, region, (loop, _, finish, *_) = self._code, self._region, self._plan
        for node in loop.body:
            if node not in region.branches.arms:
                self._node = node
                registers = self._begin_lap() if node == loop.header else self._ways.gather(node)
                condition = BlockEmitter(self, region.graph.blocks[node], registers).condition
                if finish and node == finish.block:
                    with self._if_last_lap():
                        self._exit(partial(self._finish, registers.copy()))
                    self.go_to(finish.onward, registers)
                else:
                    region.branches.follow(self, node, condition, registers)
        registers = self._ways.gather(loop.header)
        if not finish:
            with self._if_last_lap():
                self._exit(partial(self._leave_for, loop.header, None, registers.copy()))
        self._laps.set(self._next_lap)
        self._lap_length, registers.owed = registers.owed, 0  # it is paid for all laps on the way out
        for number in sorted(self._temporaries):
            last = held(registers.get(number))
            with code.at_start(self._header.label) as builder:
                self._last_temporaries[number] = Held(code.wrap(builder.phi(last.form.kind)), last.is_raw)
        self._arrive(registers, is_from_lap=True)

    @contextmanager
    def _if_last_lap(self) -> Iterator[None]:
        """Put so that the host counts and tests in one step."""
        code, staying = self._code, self._code.label()
        code.weighted_branch(
            self._next_lap.equals(self._plan.laps), 1 / USUAL_TRIPS, last := code.label(), staying
        )
        code.place(last)
        self._laps.set(self._plan.laps - 1)
        yield
        code.place(staying)

    def _exit(self, emit: Callable[[], None]) -> None:
        """Exits are emitted last, when the forms of the temporaries are known."""
        self._code.goto(label := self._code.label())
        self._exits.append((label, emit))

    def _finish(self, registers: Registers) -> None:
        """Compares the registers as written back, so that the laps need not keep what only this compares."""
        assert self._plan.finish
        region, node = self._region, self._plan.finish.block
        self._write_back(registers, after=node)
        branch, onward = region.graph.blocks[node][-1], self._plan.finish.onward
        is_taken = Lanes(self.core, registers.results).run(
            branch, {number: registers.get(number) for number in branch.sources}
        )
        with self._code.when(is_taken if onward == branch.target else ~is_taken, rare=True):
            region.go_to(onward, registers.copy(0.01))
        region.go_to(branch.next_pc if onward == branch.target else branch.target, registers)

    def stays_unsaved(self, start: int) -> set[int]:
        return self._ways.kept | self._region.outlook.overwritten_after(start)

    def go_to(self, pc: int, registers: Registers) -> None:
        if pc in self._plan.loop.body:
            self._ways.lead(pc, registers)
        else:
            after = None if self._region.branches.leaves_from_arms(self._node) else self._node
            self._exit(partial(self._leave_for, pc, after, registers.copy()))

    def give_up(self, pc: int, registers: Registers) -> None:
        self._surrender_pc.set(pc)
        self._exit(partial(self._surrender_with, registers.copy()))

    def _surrender_with(self, registers: Registers) -> None:
        """The inductions are worked out anew, or LLVM would keep a counter for each in the laps."""
        for number, value in self._inductions_after(host.opaque(self._laps.get())).items():
            registers.set(number, registers.get(number) - self._inductions[number] + value)
        self._surrender.arrive(registers, is_rare=True)

    def _leave_for(self, pc: int, after: int | None, registers: Registers) -> None:
        self._write_back(registers, after)
        self._plan.go_to(pc, registers)

    def _write_back(self, registers: Registers, after: int | None = None, has_begun: Value | int = 1) -> None:
        """At the end of a known block, registers that move in step follow from the count of laps."""
        code, plan, initial = self._code, self._plan, self._initial.copy()
        laps = host.opaque(self._laps.get())  # or LLVM keeps a counter for each use
        for number in sorted(registers.deferred.keys() & self._temporaries):
            registers.get(number)
        for number in sorted(registers.unsaved & registers.values.keys() & {*self._written}):
            if after is None or number >= FLOAT_REGISTERS:
                continue
            if stride := plan.iteration.stride(form := plan.iteration.after[after][number]):
                registers.set(
                    number, evaluate(form, code, initial.get) + laps * evaluate(stride, code, initial.get)
                )
            elif holds_word(self._region.graph, plan.loop, number, after):  # the laps need not extend it
                registers.set(number, host.opaque(registers.get(number).low(32)).signed())
        for word, mask in self._masks.items():
            self.core.word(word).set(mask.get())
        self.fuel.set(self.fuel.get() - laps * self._lap_length)
        slot = layout.slot_offset(plan.loop.header)
        countdown = self.core.slot(slot, layout.SLOT_COUNTDOWN)
        with code.when(self.core.counts_crossing(slot, registers.get(SP))):
            countdown.set(countdown.get() - (laps + has_begun))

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
