"""The interpreter, generated from the semantics. It also hands over to translated code where there is some."""

from functools import reduce
from operator import or_, xor
from typing import Any

from llvmlite import ir

from asc.vm import layout
from asc.vm.decoder import OPERATIONS
from asc.vm.layout import Form, Stop
from asc.vm.native import llvm, marks, windows
from asc.vm.native.core import Core
from isa.semantics import MEANINGS, Hart, Trap
from isa.semantics.control import enter_guest, leave_guest
from isa.semantics.traits import Traits, traits
from isa.semantics.values import I8, I64, POINTER, Value, Variable

RUN_TYPE = ir.FunctionType(I64, [POINTER, I64])  # (arena, whether to enter translated code) -> Stop

HOST_STACK_BYTES = 256 << 10  # guest calls nest as host calls this far, and then unwind


def build(form: Form) -> bytes:
    """Object code for `asc_run`, `asc_widen` and the subroutines that translated code calls."""
    module = ir.Module()
    windows.define_widen(module)
    _Interpreter(module, form)
    return llvm.compile_module(module, effort=1)


class _Interpreter(Hart):
    rounds_as_host = False

    def __init__(self, module: Any, form: Form) -> None:
        self._core = core = Core.of_new_function(module, "asc_run", RUN_TYPE)
        self.code = code = core.code
        self._form = form
        self._fields: dict[str, Value] = {}
        core.word(layout.HOST_STACK_LIMIT).set(core.host_stack() - HOST_STACK_BYTES)
        callers_environment = enter_guest(self.status())
        self._pc = code.variable(core.word(layout.PC).get())
        self._fuel = code.variable(core.word(layout.FUEL).get())
        self._reason, self._next_pc = Variable(code), Variable(code)
        self._fetch, self._stopped = code.label(), code.label()
        code.goto(self._fetch)

        code.place(self._fetch)
        self._stop(Stop.FUEL, self._fuel.get().less_signed(1))
        self._slot = core.slot_of(self._pc.get())
        self._stop(Stop.UNDECODED, core.slot(self._slot, layout.SLOT_TAG).get().differs(self._pc.get() + 1))
        countdown = core.slot(self._slot, layout.SLOT_COUNTDOWN).get()
        countdown -= core.counts_crossing(self._slot).unsigned()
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
            pc, fuel = core.unpack(core.call_region(entry, self._pc.get(), self._fuel.get()))
            with code.when(fuel.differs(self._fuel.get())):  # otherwise it has left this instruction to us
                self._pc.set(pc)
                self._fuel.set(fuel)
                code.goto(self._fetch)

    def _execute(self) -> None:
        code = self.code
        self._next_pc.set(self._pc.get() + self.field("size"))
        done, illegal = code.label(), code.label()
        # What every instruction needs is computed once, before the switch, which keeps the cases small.
        self._fields = {name: self.field(name) for name in ("imm", "rd", "rs1", "rs2")}
        self._address = self.rs1 + self.imm
        switch = code.builder.switch(self.field("operation").ir, illegal)
        for name in MEANINGS:
            switch.add_case(OPERATIONS[name], case := code.label())
            code.place(case)
            self._traits = traits(name)
            if self._traits.access_bytes:
                self._check_access()
            MEANINGS[name](self)
            if self._form is Form.TRACKED and not code.builder.block.is_terminated:
                self._mark_registers(self._traits)
            code.goto(done)
        code.place(illegal)
        self._stop(Stop.ILLEGAL)
        code.place(done)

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
            self._reason.set(reason)
            self.code.goto(self._stopped)
        else:
            with self.code.when(condition, rare=True):
                self._stop(reason)

    def _check_access(self) -> None:
        code, stores = self.code, self._traits.stores
        site = (self._pc.get() >> 1) % layout.WINDOW_SITES * layout.WINDOW_BYTES
        own_window = site + layout.window_offset(0, stores)
        self._on_stack = self.field("rs1").equals(layout.SP)
        # Tracked restores are marked whatever the window says, so they need one that allows marks.
        may_restore = self._form is Form.TRACKED and self._traits.restores
        self._window = self._on_stack.select(layout.STACK_WINDOW, own_window) if may_restore else own_window
        refused = code.label()
        windows.check(
            self._core, self._window, self._address, code.constant(self._traits.access_bytes), refused
        )
        granted = code.builder.block
        code.place(refused)
        self._core.word(layout.FAULT_ADDRESS).set(self._address)
        self._stop(Stop.BAD_STORE if stores else Stop.BAD_LOAD)
        code.place(granted)

    def _mark_registers(self, instruction: Traits) -> None:
        one = self.code.constant(1)
        read = written = self.code.constant(0)
        for field, floating in sorted(instruction.sources):
            bit = one << self._register(field, floating)
            read |= self._on_stack.select(0, bit) if instruction.saves and field == "rs2" else bit
        if instruction.destination is not None:
            written = one << self._register("rd", instruction.destination)
        if instruction.addends:
            target = self.field("rd")
            uses = {field: self.field(field).equals(target) for field, _ in sorted(instruction.sources)}
            used_once = reduce(xor, uses.values())
            accumulator = (used_once & reduce(or_, map(uses.__getitem__, instruction.addends))).select(
                written, 0
            )
            marks.added(self._core, accumulator << marks.sum_shift(instruction.sum_bits))
            read, written = read & ~accumulator, written & ~accumulator
        marks.registers(self._core, read, written)

    def _register(self, field: str, floating: bool) -> Value:
        return self.field(field) + layout.FLOAT_REGISTERS if floating else self.field(field)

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
        return self._core.word(self._register(field, floating)).get()

    def write(self, value: Value, floating: bool = False) -> None:
        self._core.word(self._register("rd", floating)).set(value)

    def load(self, bits: int) -> Value:
        if self._form is Form.TRACKED:
            marking = self._core.window(self._window, layout.WINDOW_MARKING).get().differs(0)
            if self._traits.restores:
                with self.code.when(self._on_stack):
                    marks.restore(
                        self._core, self._address, self._register("rd", bool(self._traits.destination))
                    )
                marking &= ~self._on_stack
            with self.code.when(marking):
                marks.load(self._core, self._address, bits)
        return self._core.memory(self._address, bits).get()

    def store(self, value: Value) -> None:
        self._core.memory(self._address, value.bits).set(value)
        if self._form is Form.TRACKED:
            marks.store(self._core, self._address, value.bits)
            if self._traits.saves:
                with self.code.when(self._on_stack):
                    floating = ("rs2", True) in self._traits.sources
                    marks.save(self._core, self._address, self._register("rs2", floating))

    def status(self) -> Value:
        return self._core.word(layout.STATUS).get()

    def set_status(self, status: Value, may_change_rounding: bool = False) -> None:
        self._core.word(layout.STATUS).set(status)

    def branch(self, condition: Value) -> None:
        self._next_pc.set(condition.select(self.pc + self.imm, self._next_pc.get()))

    def jump(self, target: Value | None = None) -> None:
        self._next_pc.set(self.pc + self.imm if target is None else target)

    def trap(self, trap: Trap, condition: Value | None = None) -> None:
        self._stop(Stop[trap.name], condition)
