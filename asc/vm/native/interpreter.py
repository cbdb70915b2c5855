"""The interpreter, generated from the semantics. It hands over to translated code where there is some.

A first run waits for it to be compiled, so whatever instructions have in common happens once, around the
switch, and a case holds only the arithmetic.
"""

from functools import reduce
from operator import or_, xor
from typing import Any

from llvmlite import ir

from asc.vm import layout
from asc.vm.decoder import OPERATIONS
from asc.vm.layout import Form, Stop
from asc.vm.native import heat, llvm, marks, misses, windows
from asc.vm.native.core import PINNED, Core
from asc.vm.native.trait_table import SOURCE_FIELDS, TraitRow
from isa.semantics import MEANINGS, Hart, Trap
from isa.semantics.control import enter_guest, leave_guest
from isa.semantics.values import I8, I64, POINTER, Value, Variable

RUN_TYPE = ir.FunctionType(I64, [POINTER, I64])  # (arena, whether to enter translated code) -> Stop

HOST_STACK_BYTES = 256 << 10  # guest calls nest as host calls this far, and then unwind

_ACCESS_BYTES = 1, 2, 4, 8


def build(form: Form) -> bytes:
    """Object code for `asc_run`, `asc_widen`, `asc_find_hot` and the subroutines of translated code."""
    module = ir.Module()
    windows.define_widen(module)
    misses.define_miss(module)
    heat.define_find_hot(module)
    _Interpreter(module, form)
    return llvm.compile_module(module, effort=1, is_lowered=True)


class _Interpreter(Hart):
    rounds_as_host = False

    def __init__(self, module: Any, form: Form) -> None:
        self._core = core = Core.of_new_function(module, "asc_run", RUN_TYPE)
        self.code = code = core.code
        self._form = form
        self._fields: dict[str, Value] = {}
        self._stops: dict[Stop, Any] = {}
        core.word(layout.HOST_STACK_LIMIT).set(core.host_stack() - HOST_STACK_BYTES)
        callers_environment = enter_guest(self.status())
        self._pc = code.variable(core.word(layout.PC).get())
        self._fuel = code.variable(core.word(layout.FUEL).get())
        self._reason, self._next_pc, self._result = Variable(code), Variable(code), Variable(code)
        self._fetch, self._stopped = code.label(), code.label()
        code.goto(self._fetch)

        code.place(self._fetch)
        self._stop(Stop.FUEL, self._fuel.get().less_signed(1))
        self._slot = core.slot_of(self._pc.get())
        self._stop(Stop.UNDECODED, core.slot(self._slot, layout.SLOT_TAG).get().differs(self._pc.get() + 1))
        countdown = core.slot(self._slot, layout.SLOT_COUNTDOWN).get()
        countdown -= core.counts_crossing(self._slot, core.word(layout.SP).get()).unsigned()
        self._stop(Stop.WATCH, countdown.equals(0))
        self._enter_translated_code()
        self._stop(Stop.HOT, core.word(layout.PATIENCE).get().equals(0))
        self._execute()
        self._retire(countdown)

        code.place(self._stopped)
        core.word(layout.PC).set(self._pc.get())
        core.word(layout.FUEL).set(self._fuel.get())
        self.set_status(leave_guest(self.status(), callers_environment))
        code.give(self._reason.get())

    def _enter_translated_code(self) -> None:
        core, code = self._core, self.code
        entry = core.entry(self._slot, self._form)
        with code.when(entry.differs(0) & code.arguments[1].differs(0) & core.rounds_as_host(self.status())):
            copies = [core.register(number).get() for number in PINNED]
            pc, fuel, *copies = core.unpack(
                core.call_region(entry, [self._pc.get(), self._fuel.get(), *copies])
            )
            for number, value in zip(PINNED, copies, strict=True):
                core.register(number).set(value)
            with code.when(fuel.differs(self._fuel.get())):  # otherwise it has left this instruction to us
                self._pc.set(pc & ~1)
                self._fuel.set(fuel)
                code.goto(self._fetch)

    def _execute(self) -> None:
        code, core = self.code, self._core
        self._fields = {name: self.field(name) for name in ("pc", "imm", *layout.FIELD_BYTES)}
        self._next_pc.set(self.pc + self.field("size"))
        self._row = row = TraitRow(self.field("operation"))
        self._registers = {
            field: self.field(field) + row.number(f"float {field}") * layout.FLOAT_REGISTERS
            for field in ("rd", *SOURCE_FIELDS)
        }
        self._sources = {field: core.word(self._registers[field]).get() for field in SOURCE_FIELDS}
        self._address, self._on_stack = self.rs1 + self.imm, self.field("rs1").equals(layout.SP)
        self._window = self._choose_window()
        with code.when(row.has("access bytes")):
            self._check_access()
        self._result.set(0)
        done = code.label()
        switch = code.builder.switch(self.field("operation").ir, self._stop_label(Stop.ILLEGAL))
        for name, number in OPERATIONS.items():
            switch.add_case(number, case := code.label())
            code.place(case)
            MEANINGS[name](self)
            code.goto(done)
        code.place(done)
        core.word(self._registers["rd"] * row.number("uses rd")).set(self._result.get())
        if self._form is Form.TRACKED:
            restored = code.variable(code.constant(0))
            self._mark_bytes(restored)
            self._mark_registers()
            marks.take_back(core, restored.get())

    def _retire(self, countdown: Value) -> None:
        core = self._core
        core.word(0).set(0)
        core.word(layout.LAST_JUMP).set(self._pc.get())
        core.slot(self._slot, layout.SLOT_COUNTDOWN).set(countdown)
        for counter, step in ((core.slot(self._slot, layout.SLOT_HEAT), 1), (core.word(layout.PATIENCE), -1)):
            counter.set(counter.get() + step)
        self._pc.set(self._next_pc.get())
        self._fuel.set(self._fuel.get() - 1)
        self.code.goto(self._fetch)

    def _stop(self, reason: Stop, condition: Value | None = None) -> None:
        if condition is None:
            self.code.goto(self._stop_label(reason))
        else:
            self.code.escape_if(condition, self._stop_label(reason))

    def _stop_label(self, reason: Stop) -> Any:
        if reason not in self._stops:
            code, here = self.code, self.code.builder.block
            code.place(self._stops.setdefault(reason, code.label()))
            if reason in (Stop.BAD_LOAD, Stop.BAD_STORE):
                self._core.word(layout.FAULT_ADDRESS).set(self._address)
            self._reason.set(reason)
            code.goto(self._stopped)
            code.place(here)
        return self._stops[reason]

    def _choose_window(self) -> Value:
        site = (self.pc >> 1) % layout.WINDOW_SITES * layout.WINDOW_BYTES
        window = site + self._row.has("stores").select(layout.STORE_WINDOWS, layout.LOAD_WINDOWS)
        if self._form is Form.PLAIN:
            return window
        # Restores are marked whatever the window says, so they need one that allows marks.
        return (self._on_stack & self._row.has("restores")).select(layout.STACK_WINDOW, window)

    def _check_access(self) -> None:
        code, refused = self.code, self.code.label()
        windows.check(
            self._core, self._window, self._address, self._row.number("access bytes"), refused, self._form
        )
        granted = code.builder.block
        code.place(refused)
        code.branch(self._row.has("stores"), *map(self._stop_label, (Stop.BAD_STORE, Stop.BAD_LOAD)))
        code.place(granted)

    def _mark_bytes(self, restored: Variable) -> None:
        code, core, row, address = self.code, self._core, self._row, self._address
        with code.when(row.has("access bytes")):
            stores, restores = row.has("stores"), row.has("restores") & self._on_stack
            marking = stores | windows.is_marking(core, self._window)
            marks_load = row.has("loads") & marking & ~restores
            for size in _ACCESS_BYTES:
                with code.when(row.number("access bytes").equals(size)):
                    with code.when(marks_load):
                        marks.load(core, address, 8 * size)
                    with code.when(stores):
                        marks.store(core, address, 8 * size)
            with code.when(restores):
                marks.restore(core, address, self._registers["rd"], restored)
            with code.when(row.has("saves") & self._on_stack):
                marks.save(core, [(address, self._registers["rs2"])])

    def _mark_registers(self) -> None:
        row = self._row
        bits = {field: row.number(f"uses {field}") << number for field, number in self._registers.items()}
        written = bits.pop("rd")
        bits["rs2"] = (row.has("saves") & self._on_stack).select(0, bits["rs2"])
        addends = reduce(or_, (bit * row.number(f"adds {field}") for field, bit in bits.items()))
        accumulator = written & addends & reduce(xor, bits.values())
        shift = row.has("sums words").select(marks.sum_shift(32), marks.sum_shift(64))
        marks.added(self._core, accumulator << shift)
        marks.registers(self._core, reduce(or_, bits.values()) & ~accumulator, written & ~accumulator)

    def field(self, name: str) -> Value:
        if name in self._fields:
            return self._fields[name]
        if name == "pc":
            return self._pc.get()
        if name == "imm":
            return self._core.slot(self._slot, layout.SLOT_IMMEDIATE).get()
        offset = 8 * layout.SLOT_FIELDS + layout.FIELD_BYTES.index(name)
        return self._core.cell(self._slot + offset, "slot", I8).get().unsigned()

    def read(self, field: str, floating: bool = False) -> Value:
        return self._sources[field]

    def write(self, value: Value, floating: bool = False) -> None:
        self._result.set(value)

    def load(self, bits: int) -> Value:
        return self._core.memory(self._address, bits).get()

    def store(self, value: Value) -> None:
        self._core.memory(self._address, value.bits).set(value)

    def status(self) -> Value:
        return self._core.word(layout.STATUS).get()

    def set_status(self, status: Value, may_change_rounding: bool = False) -> None:
        self._core.word(layout.STATUS).set(status)

    def branch(self, condition: Value) -> None:
        counts = self._core.slot(self._slot, layout.SLOT_HEAT)
        counts.set(counts.get() + (condition.unsigned() << layout.TAKEN_SHIFT))
        # As a branch of the host, so that the next fetch does not wait for the operands.
        self._next_pc.set(condition.select(self.pc + self.imm, self._next_pc.get(), rare=True))

    def jump(self, target: Value | None = None) -> None:
        self._next_pc.set(self.pc + self.imm if target is None else target)

    def trap(self, trap: Trap, condition: Value | None = None) -> None:
        self._stop(Stop[trap.name], condition)
