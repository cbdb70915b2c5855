"""The fast version of an innermost loop.

On the way in it works out how many iterations are sure to stay within the fuel, the countdown and the
windows of its streams. One counter then stands for all those checks, and the guest's registers stay in
host registers until the loop is left.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from asc.vm import layout
from asc.vm.layout import FLOAT_REGISTERS, Form
from asc.vm.native import marks
from asc.vm.native.core import Cell
from asc.vm.translator.addresses import ONE, Linear, Stream, constant, find_streams
from asc.vm.translator.block import BlockEmitter, added_mask, register_masks
from asc.vm.translator.graph import Graph, Loop
from isa.semantics.formats import FloatVariable
from isa.semantics.values import Value, Variable

if TYPE_CHECKING:
    from asc.vm.translator.region import RegionEmitter


def enter_fast_loop(region: "RegionEmitter", loop: Loop, countdown: Cell, counts: Value) -> None:
    """Falls through if this iteration must be a general one, which opens the windows and sets the marks."""
    core, code, graph = region.core, region.code, region.graph
    general = code.label()

    def refuse_if(condition: Value) -> None:
        with code.when(condition, rare=True):
            code.goto(general)

    longest = sum(len(graph.blocks[node]) for node in loop.body)
    spare = (region.fuel.get() >> longest.bit_length()).minimum(counts.select(countdown.get() - 2, -1))
    marking, any_marks = {}, None
    for stream in find_streams(graph, loop):
        group, start = stream.group, _evaluate(region, stream.start)
        low, high = (
            core.window(group.window, word).get() for word in (layout.WINDOW_LOW, layout.WINDOW_HIGH)
        )
        refuse_if(start.less_signed(low))
        refuse_if(start + group.size > high)
        if stream.stride:
            spare = spare.minimum(_strides_within(region, stream, start - low, high - start - group.size))
        marking[group.first.pc] = code.constant(1, bits=1)
        if region.form is Form.TRACKED and group.is_for_loads:
            marking[group.first.pc] = flag = core.window(group.window, layout.WINDOW_MARKING).get().differs(0)
            any_marks = flag if any_marks is None else any_marks | flag
    if region.form is Form.TRACKED:
        refuse_if(marks.are_new(core, *map(code.constant, _masks_of_every_iteration(graph, loop))))
        region.mark_registers(
            0, 0, added_mask(tuple(step for node in loop.body for step in graph.blocks[node]))
        )
    if any_marks is not None:
        with code.when(any_marks):
            _FastLoop(region, loop, marking, spare + 1, countdown, counts)
        marking = {pc: flag.like(flag.constant is not None) for pc, flag in marking.items()}
    _FastLoop(region, loop, marking, spare + 1, countdown, counts)
    code.place(general)


def _evaluate(region: "RegionEmitter", form: Linear) -> Value:
    total = region.code.constant(form.get(ONE, 0))
    for symbol, coefficient in form.items():
        if isinstance(symbol, int):
            total += region.get_register(symbol) * coefficient
    return total


def _strides_within(region: "RegionEmitter", stream: Stream, below: Value, above: Value) -> Value:
    if (known := constant(stream.stride)) is not None:
        return (above if known > 0 else below) // abs(known)
    stride = _evaluate(region, stream.stride)
    falls = stride.less_signed(0)
    return falls.select(below, above) // falls.select(-stride, stride).maximum(1)


def _masks_of_every_iteration(graph: Graph, loop: Loop) -> tuple[int, int]:
    """The registers that are touched, and those that are written, whichever path an iteration takes."""
    arriving: dict[int, tuple[int, int]] = {}
    for node in loop.body:
        (touched, written), (reads, writes) = arriving.get(node, (0, 0)), register_masks(graph.blocks[node])
        for successor in graph.edges[node]:
            other_touched, other_written = arriving.get(successor, (-1, -1))
            arriving[successor] = (
                other_touched & (touched | reads | writes),
                other_written & (written | writes),
            )
    return arriving[loop.header]


class _FastLoop:
    follows_copies = False

    def __init__(
        self,
        region: "RegionEmitter",
        loop: Loop,
        checked: Mapping[int, Value],
        iterations: Value,
        countdown: Cell,
        counts: Value,
    ) -> None:
        self.core, self.form, self.fuel, self.checked = region.core, region.form, region.fuel, checked
        self._region, self._loop, self._code = region, loop, region.code
        code, blocks = region.code, region.graph.blocks
        steps = [step for node in loop.body for step in blocks[node]]
        self._written = sorted({step.destination for step in steps} - {0})
        used = {*self._written, *(number for step in steps for number in step.sources)} - {0}
        self._registers = {number: _local(number, region.get_register(number)) for number in sorted(used)}
        self._settled = _masks_of_every_iteration(region.graph, loop)
        self._masks: dict[int, Variable] = {}
        self._load_masks([register_masks(blocks[node]) for node in loop.body])
        self._left = code.variable(iterations)
        self._countdown, self._counts = countdown, counts
        self._lowest_countdown = countdown.get() - iterations
        self._labels = {node: code.label() for node in loop.body if node not in region.branches.arms}
        self._latch, self._exit, self._exit_pc = code.label(), code.label(), Variable(code)
        code.goto(self._labels[loop.header])
        for node, label in self._labels.items():
            code.place(label)
            region.branches.follow(self, node, BlockEmitter(self, blocks[node]).condition)
        self._close()

    def _close(self) -> None:
        code = self._code
        code.place(self._latch)
        self._left.set(self._left.get() - 1)
        with code.when(self._left.get().equals(0), rare=True):
            self._write_back(unfinished=0)
            self._region.go_to(self._loop.header)
        code.goto(self._labels[self._loop.header])
        code.place(self._exit)
        self._write_back(unfinished=1)
        self._region.leave(self._exit_pc.get())

    def go_to(self, pc: int) -> None:
        if pc in self._labels:
            self._code.goto(self._latch if pc == self._loop.header else self._labels[pc])
        else:
            self._write_back(unfinished=1)
            self._region.go_to(pc)

    def _write_back(self, unfinished: int) -> None:
        for number in self._written:
            self._region.set_register(number, self.get_register(number))
        for word, mask in self._masks.items():
            self.core.word(word).set(mask.get())
        with self._code.when(self._counts):
            self._countdown.set(self._lowest_countdown + self._left.get() - unfinished)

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

    def leave(self, pc: int) -> None:
        self._exit_pc.set(pc)
        self._code.goto(self._exit)


def _local(register: int, initial: Value) -> Variable | FloatVariable:
    return initial.code.variable(initial) if register < FLOAT_REGISTERS else FloatVariable(initial)
