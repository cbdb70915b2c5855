"""Memoizes the rest of an innermost loop, without leaving translated code.

Every few iterations the loop looks its inputs up in a table of its own. A row is an entry whose masks all
rows share: the inputs, then the outputs, the sums' differences and the exit. Inputs that miss wait on a
list, and get their rows when the loop is left.
"""

from typing import TYPE_CHECKING

from llvmlite import ir

from asc.vm import layout
from asc.vm.layout import LOOP_TABLE_BYTES, Form
from asc.vm.native.core import Cell
from asc.vm.translator.graph import Loop
from asc.vm.translator.joins import AS_BETWEEN_REGIONS, Join, Place
from asc.vm.translator.loop_masks import LoopMasks
from asc.vm.translator.registers import Registers
from isa.semantics.values import I8, I64, Value, Variable

if TYPE_CHECKING:
    from asc.vm.translator.region import RegionEmitter

LAPS_PER_LOOK = 16  # fewer cost more look-ups; more run further past the point from which they could hit
MOST_WAITING = 64
LOOK_INSTRUCTIONS = 40  # that the loop runs in the time of a look-up
MOST_DEBT = 1 << 17  # instructions that look-ups may cost beyond what hits save,
PAUSE_ENTRIES = 1 << 18  # before the loop runs this many times without them

_MULTIPLIERS = 0x9E37_79B9_7F4A_7C15, 0xD6E8_FEB8_6659_FD93
_DEBT, _PAUSE, _WAITING = 0, 8, 64  # in bytes after the rows


class LoopMemo:
    def __init__(
        self,
        region: "RegionEmitter",
        loop: Loop,
        masks: LoopMasks,
        countdown: Cell,
        counts: Value,
        registers: Registers,
    ) -> None:
        """Emits the way in."""
        self._region, self._core, self._loop, self._masks = region, region.core, loop, masks
        self._code, self._countdown = region.code, countdown
        graph, code = region.graph, region.code
        successors = {pc for node in loop.body for pc in graph.blocks[node][-1].successors}
        self._exits = sorted(successors - set(loop.body))
        words = len(masks.inputs) + len(masks.outputs) + len(masks.sums) + 3
        self._row_bytes = 8 << (words - 1).bit_length()
        self._table = self._allocate(LOOP_TABLE_BYTES + _WAITING + MOST_WAITING * self._row_bytes)
        places = AS_BETWEEN_REGIONS | dict.fromkeys([*masks.inputs, *masks.outputs, *masks.sums], Place())
        self._again, self._finished, self._exit = (
            Join(registers, places),
            Join(registers, places),
            Variable(code),
        )
        self._waiting = code.variable(code.constant(0))
        pause = self._control(_PAUSE)
        self._is_active = counts & pause.get().equals(0)  # the countdown then counts the iterations
        pause.set(pause.get() - pause.get().differs(0).unsigned())
        self.spare_laps = self._is_active.select(LAPS_PER_LOOK - 1, 1 << 30)
        self._again.arrive(registers)
        self._finish(self._finished.begin())

    def begin(self) -> Registers:
        """Go on emitting where each run of iterations starts."""
        return self._again.begin()

    def go_to(self, pc: int, registers: Registers) -> None:
        """From the fast loop."""
        (registers := registers.copy()).pay()
        if pc == self._loop.header:
            self._look_up(registers)
        else:
            self._exit.set(pc)
            self._finished.arrive(registers)

    def _allocate(self, size: int) -> Value:
        """Zeroed bytes that last as long as this translation, as an offset from the arena."""
        code, kind = self._code, ir.ArrayType(I8, size)
        table = ir.GlobalVariable(code.module, kind, code.module.get_unique_name("rows"))
        table.initializer, table.linkage, table.align = kind(None), "internal", 64
        start, arena = (
            code.wrap(code.builder.ptrtoint(value, I64)) for value in (table, self._core.arena.ir)
        )
        return start - arena

    def _control(self, offset: int) -> Cell:
        return self._core.cell(self._table + (LOOP_TABLE_BYTES + offset), "row")

    def _cells(self, start: Value) -> list[Cell]:
        return [self._core.cell(start + offset, "row") for offset in range(0, self._row_bytes, 8)]

    def _waiter(self, index: Value) -> list[Cell]:
        """Where its row lies, then its inputs and its tallies."""
        return self._cells(self._table + (LOOP_TABLE_BYTES + _WAITING) + index * self._row_bytes)

    def _tallies(self, registers: Registers) -> list[Value]:
        """What a stretch changes by a difference: its sums, its instructions and its crossings."""
        sums = map(registers.get, self._masks.sums)
        return [*sums, -self._region.fuel.get(), -self._countdown.get()]

    def _look_up(self, registers: Registers) -> None:
        code, region, debt = self._code, self._region, self._control(_DEBT)
        fuel, spare_crossings = region.fuel.get(), self._countdown.get() - 1
        with code.when(~self._is_active | fuel.less_signed(1) | spare_crossings.equals(0), rare=True):
            region.go_to(self._loop.header, registers)
        inputs = [registers.get(number) for number in self._masks.inputs]
        row, tallies = self._row_for(inputs), self._tallies(registers)
        cells = self._cells(row)
        mismatch = code.constant(0)
        for cell, value in zip(cells, inputs, strict=False):
            mismatch |= cell.get() ^ value
        with code.when(mismatch.equals(0)):
            *effects, length, crossings, end = (cell.get() for cell in self._effects(cells))
            # An empty row has no crossings. A watched crossing, and the end of the fuel, are not jumped over.
            with code.when((crossings - 1 < spare_crossings) & (length <= fuel)):
                debt.set(debt.get() - debt.get().minimum(length))
                self._apply(skipped := registers.copy(), effects, length, crossings)
                self._exit.set(end)
                self._finished.arrive(skipped)
        with code.when(self._waiting.get() < MOST_WAITING):
            waiter = self._waiter(self._waiting.get())
            for cell, value in zip(waiter, [row, *inputs, *tallies], strict=False):
                cell.set(value)
            self._waiting.set(self._waiting.get() + 1)
        debt.set(debt.get() + LOOK_INSTRUCTIONS)
        with code.when(debt.get() > MOST_DEBT, rare=True):
            debt.set(0)
            self._control(_PAUSE).set(PAUSE_ENTRIES)
            region.go_to(self._loop.header, registers)
        self._again.arrive(registers)

    def _row_for(self, inputs: list[Value]) -> Value:
        """What the loop changes is mixed in last, so that the rest need not wait for it."""
        digest = self._code.constant(0)
        pairs = sorted(
            zip(self._masks.inputs, inputs, strict=True), key=lambda pair: pair[0] in self._masks.outputs
        )
        for index, (_, value) in enumerate(pairs):
            digest = (digest ^ value) * _MULTIPLIERS[index % 2]
        rows = LOOP_TABLE_BYTES // self._row_bytes
        return self._table + (digest >> 65 - rows.bit_length()) * self._row_bytes

    def _effects(self, row: list[Cell]) -> list[Cell]:
        inputs, outputs, sums = self._masks
        return row[len(inputs) :][: len(outputs) + len(sums) + 3]

    def _apply(self, registers: Registers, effects: list[Value], length: Value, crossings: Value) -> None:
        region, core, (inputs, outputs, sums) = self._region, self._core, self._masks
        for number, value in zip([*outputs, *sums], effects, strict=True):
            if number in sums:
                value = (registers.get(number) + value).low(sums[number]).signed()
            registers.set(number, value)
        region.fuel.set(region.fuel.get() - length)
        self._countdown.set(self._countdown.get() - crossings)
        tallies: list[tuple[Cell, Value | int]] = [(core.word(layout.LOOP_HITS), 1)]
        if region.form is Form.TRACKED:  # it may be undone, so its instructions are not tallied
            region.mark_registers(sum(1 << at for at in inputs), sum(1 << at for at in outputs), 0)
        else:
            own = core.cell(layout.loop_tally_offset(self._loop.header), "row")
            tallies += [(own, length), (core.word(layout.LOOP_MEMOIZED), length)]
        for cell, amount in tallies:
            cell.set(cell.get() + amount)

    def _finish(self, registers: Registers) -> None:
        """Give the waiting inputs their rows, and leave the loop."""
        code, region, waiting, count = self._code, self._region, self._waiting, len(self._masks.inputs)
        outputs, tallies = [registers.get(number) for number in self._masks.outputs], self._tallies(registers)
        with code.repeat_while(lambda: waiting.get().differs(0)):
            waiting.set(waiting.get() - 1)
            row, *noted = (cell.get() for cell in self._waiter(waiting.get())[: 1 + count + len(tallies)])
            *differences, crossings = (now - then for now, then in zip(tallies, noted[count:], strict=True))
            crossings = (crossings > 1).select(crossings, 0)  # the masks hold only after a full iteration
            values = [*noted[:count], *outputs, *differences, crossings, self._exit.get()]
            for cell, value in zip(self._cells(row), values, strict=False):
                cell.set(value)
        for pc in self._exits:
            with code.when(self._exit.get().equals(pc)):
                region.go_to(pc, registers)
        code.builder.unreachable()
