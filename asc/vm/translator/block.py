"""Emits one basic block from the semantics. Within it, guest registers are SSA values."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.layout import Form
from asc.vm.native import marks, windows
from asc.vm.native.core import Core
from asc.vm.placeholders import is_placeholder
from asc.vm.translator.addresses import Accesses, Group
from asc.vm.translator.frames import check_frames
from asc.vm.translator.graph import Block
from asc.vm.translator.linear import evaluate
from asc.vm.translator.outlook import singles_read
from asc.vm.translator.register_masks import added_mask, register_masks
from asc.vm.translator.registers import Registers
from asc.vm.translator.stack_marks import StackMarks
from asc.vm.translator.sums import Sums
from isa.semantics import MEANINGS, Hart, Trap
from isa.semantics.control import FFLAGS, accrue
from isa.semantics.formats import FORMATS, Held, bits_of, held, is_nan, operand
from isa.semantics.host import FLAGS_MASK, came_out_nan
from isa.semantics.values import I64, Value


class Surroundings(Protocol):
    """What a block is part of: a region's general code, or the fast version of a loop."""

    core: Core
    form: Form
    accesses: Accesses
    is_fast_loop: bool  # it does not follow saved copies, or sums
    checked: Mapping[int, Value]  # groups checked already, by their first pc: whether their loads mark

    def stays_unsaved(self, start: int) -> set[int]:
        """The registers that need not be stored in the arena at the end of a block."""

    def mark_registers(self, read: int, written: int, added: int, only_if: Value | None = None) -> None: ...

    def go_to(self, pc: int, registers: Registers) -> None: ...

    def give_up(self, pc: int, registers: Registers) -> None:
        """Hand the instruction at `pc` to the interpreter."""


def _leaves_trace(step: Step) -> bool:
    """Whether it may change memory or the flags, which a block does not hold back until its end."""
    return step.traits.stores or step.traits.uses_status or (_is_float(step) and not step.traits.loads)


def _is_float(step: Step) -> bool:
    return max([step.destination, *step.sources]) >= layout.FLOAT_REGISTERS


def _compares_floats(step: Step) -> bool:
    return step.instruction.name.startswith(("flt.", "fle.", "feq."))


def _is_quiet_comparison(steps: Block) -> bool:
    """Whether they save the flags, compare and restore the flags, as compilers make a comparison quiet."""
    if len(steps) != 3 or steps[0].instruction.name != "csrrs" or steps[2].instruction.name != "csrrw":
        return False
    save, compare, restore = (step.instruction for step in steps)
    return (
        _compares_floats(steps[1])
        and save.imm == restore.imm == FFLAGS
        and save.rs1 == restore.rd == 0
        and restore.rs1 == save.rd not in (0, compare.rd)
    )


def _looks_at_bits(step: Step) -> bool:
    """Whether the sign or the payload of a NaN among its operands shows in what it does."""
    name = step.instruction.name
    is_move_or_size = name.startswith(("fsgnj.", "fsgnjx.")) and step.instruction.rs1 == step.instruction.rs2
    return step.traits.stores or (name.startswith(("fsgnj", "fmv.x", "fclass")) and not is_move_or_size)


class BlockEmitter(Hart):
    rounds_as_host = True

    def __init__(
        self, surroundings: Surroundings, block: Block, registers: Registers, may_leave: bool = True
    ) -> None:
        """Advances the registers to the end of the block."""
        self._around, self._block, self._registers = surroundings, block, registers
        self._core, self.code = surroundings.core, surroundings.core.code
        self._tracked = surroundings.form is Form.TRACKED
        self._groups, self._literals = surroundings.accesses.groups, surroundings.accesses.literals
        self._marking = dict(surroundings.checked)
        self._duties: list[tuple[Value, Callable[[], object]]] = []  # what is to be done if a result is a NaN
        self._done = self._read = self._written = 0  # the count of steps so far, and their register masks
        self._added = 0
        follows_sums = self._tracked and not surroundings.is_fast_loop
        self._sums = Sums(self._core, block if follows_sums else (), registers.get)
        self._stack_marks = StackMarks(self._core)
        self._is_repeatable = True  # the steps so far have left no trace
        self._restart: Any = None
        self._at_start = registers.copy()
        self._last_writes = {step.destination: step for step in block}
        self._unsaved_at_end = surroundings.stays_unsaved(block[0].pc)
        self.condition: Value | None = None  # of the closing branch
        self.target: Value | None = None  # of the closing indirect jump
        self._step = block[0]
        self._check_known_groups()
        for number in singles_read(block) if may_leave else ():
            registers.unbox(number, self._exit_label)
        for self._step in block:
            self._emit_step()
        self._settle([])
        self._commit(registers)

    def _emit_step(self) -> None:
        step, registers = self._step, self._registers
        self._new_status: Value | None = None
        if step.traits.access_bytes:
            self._address = self.rs1 + self.imm
        if (group := self._groups.get(step.pc)) and group.first.pc not in self._marking:
            self._check(group, self._address + group.offset, self._exit_label())
        self._sums.terms.precede(step)
        self._emit_meaning()
        if _compares_floats(step):
            numbers = [held(registers.get(number)).number for number in step.sources]
            registers.results.add_comparison(registers.get(step.destination), numbers)
        self._sums.follow(step)
        read, written = register_masks((step,))
        if self._is_followed_save():
            read = 1 << layout.SP
        if not self._written >> step.destination & 1:
            self._added |= added_mask((step,))
        self._read |= read & ~self._written
        self._written |= written
        self._done += 1
        self._is_repeatable &= not (_leaves_trace(step) or (self._may_follow_copy() and step.traits.restores))
        if self._is_final_value() and not self._awaits_check():
            # A long block would otherwise hold more values than the host has registers.
            registers.save([step.destination])
            self._is_repeatable = False
        if self._new_status is not None:
            with self.code.when(~self._core.rounds_as_host(self._new_status), rare=True):
                self._leave(step.next_pc)

    def _emit_meaning(self) -> None:
        step, registers, code = self._step, self._registers, self.code
        places = (self._done - back for back in range(3) if back <= self._done)
        start = next((at for at in places if _is_quiet_comparison(self._block[at : at + 3])), None)
        if start == self._done:
            self._settle([])
            registers.defer(step.destination, lambda: accrue(code, self.status()) & FLAGS_MASK)
        if start is not None:
            if start + 1 == self._done:
                self._compare_quietly()
            return
        if step.traits.uses_status or step.traits.number_bits:  # the flags may change
            for number in sorted(registers.deferred):
                if number < layout.FLOAT_REGISTERS:
                    registers.get(number)
        for number in step.sources:
            registers.get(number)
        if step.traits.uses_status and step.destination < layout.FLOAT_REGISTERS:
            self._settle([])
        if _looks_at_bits(step) and _is_float(step):
            self._settle(self._stored_next() if step.traits.stores else step.sources)
        MEANINGS[step.instruction.name](self)

    def _compare_quietly(self) -> None:
        """With a NaN every comparison is false, and without one it raises no flag."""
        step, code = self._step, self.code
        form = next(form for form in FORMATS if form.bits == step.traits.number_bits)

        def is_unordered(field: str) -> Value:
            number = operand(register := self.read(field, floating=True), form)
            return came_out_nan(number) if isinstance(register, Held) and register.is_raw else is_nan(number)

        def compare() -> Value:
            MEANINGS[step.instruction.name](self)
            return self._registers.get(step.destination).low(1)

        either = is_unordered("rs1") | is_unordered("rs2")
        self.write(code.unless_rare(either, lambda: code.constant(False, 1), compare).unsigned())

    def _stored_next(self) -> set[int]:
        """The registers whose present values the block stores. Testing them together takes fewer tests."""
        stored, overwritten = set(), set()
        for step in self._block[self._done :]:
            if step.traits.stores and step.saved not in overwritten:
                stored.add(step.saved)
            overwritten.add(step.destination)
        return stored

    def _is_final_value(self) -> bool:
        number, value = self._step.destination, self._registers.values.get(self._step.destination)
        is_ready = value is not None and not (isinstance(value, Held) and value.is_raw)
        is_tested = number == self._block[-1].instruction.rs1
        return (
            is_ready
            and self._last_writes[number] is self._step
            and not (is_tested or number in self._unsaved_at_end)
        )

    def _awaits_check(self) -> bool:
        """Whether the block's cheap exit, which repeats it from the start, is still of use."""
        groups = (self._groups.get(step.pc) for step in self._block[self._done :])
        return self._is_repeatable and any(group and group.first.pc not in self._marking for group in groups)

    def _settle(self, numbers: Iterable[int]) -> None:
        """Make these registers exact, and the flags too."""
        self._registers.settle(self._registers.values if self._duties else numbers, self._duties)
        self._duties = []

    def _commit(self, registers: Registers) -> None:
        """Make the steps so far visible outside the block."""
        registers.owed += self._done
        if self._tracked:
            restored = self._stack_marks.on_way_out()
            inputs = self._read & 0xFFFF_FFFF
            self._around.mark_registers(self._read, self._written, self._added & ~(inputs | inputs << 32))
            if restored is not None:
                marks.take_back(self._core, restored)
            self._sums.commit()

    def _leave(self, pc: int) -> None:
        for _, duty in self._duties:
            duty()
        self._commit(registers := self._registers.copy())
        self._around.give_up(pc, registers)

    def _exit_label(self) -> Any:
        """A place from which the interpreter takes over at the current step, or repeats the block."""
        if self._restart and self._is_repeatable:
            return self._restart
        with self.code.aside() as label:
            if self._is_repeatable:
                self._restart = label
                self._around.give_up(self._block[0].pc, self._at_start)
            else:
                self._leave(self._step.pc)
        return label

    def _check_known_groups(self) -> None:
        """At the start of the block, a refusal has nothing to put in order."""
        if spans := self._around.accesses.frames.before_block(self._block[0].pc):
            check_frames(self._core, self._around.form, spans, self._registers.get, self._exit_label())
        first_store = next((step.pc for step in self._block if step.traits.stores), math.inf)
        for group in self._around.accesses.groups_of(self._block):
            must_wait = group.first.pc > first_store and self._is_marked_with_check(group)
            if group.start is not None and group.first.pc not in self._marking and not must_wait:
                self._check(group, evaluate(group.start, self.code, self._registers.get), self._exit_label())

    def _is_marked_with_check(self, group: Group) -> bool:
        """True of a lone load. No store may come between its check and itself."""
        is_lone = sum(self._groups.get(step.pc) is group for step in self._block) == 1
        return self._tracked and group.is_for_loads and is_lone and not self._sums.includes(group.first)

    def _check(self, group: Group, start: Value, refused: Any) -> None:
        core, code, window, form = self._core, self.code, group.window, self._around.form
        if self._is_marked_with_check(group):
            self._stack_marks.flush()
            with code.when(windows.lacks_room(core, window, start), rare=True):
                windows.check(core, window, start, code.constant(group.size), refused, form)
                with code.when(windows.is_marking(core, window)):
                    marks.load(core, start, 8 * group.size)
            self._marking[group.first.pc] = code.constant(False, bits=1)
            return
        windows.check(core, window, start, code.constant(group.size), refused, form)
        may_be_quiet = self._tracked and group.is_for_loads
        self._marking[group.first.pc] = (
            windows.is_marking(core, window) if may_be_quiet else code.constant(True, bits=1)
        )

    def _may_follow_copy(self) -> bool:
        return self._tracked and not self._around.is_fast_loop and self._step.instruction.rs1 == layout.SP

    def _is_followed_save(self) -> bool:
        if not (self._step.traits.saves and self._may_follow_copy()):
            return False
        return not (self._read | self._written | 1 | 1 << layout.SP) >> self._step.saved & 1

    def _is_followed_restore(self) -> bool:
        if not (self._step.traits.restores and self._may_follow_copy()):
            return False
        later = self._block[self._done + 1 :]
        return self._step.destination not in {0}.union(*([step.destination, *step.sources] for step in later))

    def field(self, name: str) -> Value:
        if name == "imm" and is_placeholder(imm := self._step.instruction.imm):
            return self.code.wrap(I64(str(imm)))  # as text, so that nothing is folded into it
        return self.code.constant(self._step.pc if name == "pc" else getattr(self._step.instruction, name))

    def read(self, field: str, floating: bool = False) -> Value:
        return self._registers.get(self._step.register(field, floating))

    def write(self, value: Value, floating: bool = False) -> None:
        self._registers.set(self._step.register("rd", floating), value)

    def load(self, bits: int) -> Value:
        if self._step.pc in self._literals:
            return self.code.constant(self._literals[self._step.pc], bits)
        if self._tracked:
            self._mark_load(bits)
        if self._step.traits.destination:
            return bits_of(self._core.float_memory(self._address, bits).get())
        return self._core.memory(self._address, bits).get()

    def store(self, value: Value) -> None:
        self._core.memory(self._address, value.bits).set(value)
        if self._tracked:
            self._mark_store(value.bits)

    def _mark_load(self, bits: int) -> None:
        step = self._step
        if step.traits.restores and self._may_follow_copy() and not self._sums.includes(step):
            self._hold_back(step.destination if self._is_followed_restore() else 0)
            return
        group = self._groups.get(step.pc)
        is_marking = self._marking[group.first.pc] if group else self.code.constant(True, bits=1)
        if is_marking.constant == 0 and not self._sums.includes(step):
            return
        self._stack_marks.flush()
        if not self._sums.take_load(step, self._address, is_marking):
            with self.code.when(is_marking, rare=not self._around.is_fast_loop):
                marks.load(self._core, self._address, bits)

    def _mark_store(self, bits: int) -> None:
        step = self._step
        if step.traits.saves and self._may_follow_copy() and not self._sums.includes(step):
            self._hold_back(step.saved if self._is_followed_save() else 0)
            return
        self._stack_marks.flush()
        if not self._sums.take_store(step, self._address):
            marks.store(self._core, self._address, bits)

    def _hold_back(self, followed: int) -> None:
        self._stack_marks.add(self.rs1, self._step.instruction.imm, followed, self._step.traits.stores)

    def computed(self, result: Value, operands: Sequence[Value], if_nan: Callable[[], object] | None) -> None:
        self._registers.results.add(result, operands)
        if if_nan:
            self._duties.append((result, if_nan))

    def status(self) -> Value:
        return self._core.word(layout.STATUS).get()

    def set_status(self, status: Value, may_change_rounding: bool = False) -> None:
        self._core.word(layout.STATUS).set(status)
        if may_change_rounding:
            self._new_status = status

    def branch(self, condition: Value) -> None:
        self.condition = condition

    def jump(self, target: Value | None = None) -> None:
        self.target = target

    def trap(self, trap: Trap, condition: Value | None = None) -> None:
        assert condition is not None, "an instruction that always traps is never part of a region"
        self.code.escape_if(condition, self._exit_label())
