"""What the tracked form adds to an instruction: marks on the registers and bytes that it touches.

A register stays relative to its initial value, and so is no input, while it is only added to, saved on
the stack and restored. A save leaves write marks that name the register, and a restore that finds them
makes the register unwritten again.
"""

from asc.vm.layout import (
    ADDED,
    EACH_BYTE,
    READ,
    RESTORED,
    SAVED,
    SAVED_HIGH,
    SAVED_LOW,
    UNTOUCHED,
    UNWRITTEN,
    WRITTEN,
)
from asc.vm.native.core import Core
from isa.semantics.values import VOID, Code, Value

_ALL_WRITTEN = WRITTEN * EACH_BYTE


def are_new(core: Core, touched: Value, written: Value) -> Value:
    """Whether touching and writing these registers would change a mask."""
    return ((touched & core.word(UNTOUCHED).get()) | (written & core.word(UNWRITTEN).get())).differs(0)


def registers(core: Core, read: Value, written: Value) -> None:
    """Mark a block's registers. `read` has those that it reads before it writes them."""
    with core.code.when(are_new(core, read, written), rare=True):
        core.code.subroutine("asc_mark_registers", VOID, [core.arena, read, written], _mark_registers)


def added(core: Core, mask: Value) -> None:
    """Mark sums, on the registers that are still relative. One that is never made costs hits at worst."""
    relative = core.word(UNTOUCHED).get().low(32).unsigned()
    core.word(ADDED).set(core.word(ADDED).get() | (mask & (relative | relative << 32)))


def sum_shift(bits: int) -> int:
    """Where sums of this width are marked in ADDED."""
    return 64 - bits


def _mark_registers(code: Code, _: Value, read: Value, written: Value) -> None:
    core = Core(code)
    untouched, restored = core.word(UNTOUCHED).get(), core.word(RESTORED).get()
    inputs = core.word(READ).get() | (read & untouched)
    core.word(READ).set(inputs)
    core.word(UNTOUCHED).set((untouched & ~(read | written)) | (restored & ~inputs))
    core.word(UNWRITTEN).set((core.word(UNWRITTEN).get() & ~written) | restored)
    core.word(RESTORED).set(0)


def load(core: Core, address: Value, bits: int) -> None:
    marks = core.read_marks(address, bits)
    marks.set(marks.get() | (core.write_marks(address, bits).get() ^ _ALL_WRITTEN))


def store(core: Core, address: Value, bits: int) -> None:
    core.write_marks(address, bits).set(_ALL_WRITTEN)


def save(core: Core, address: Value, register: Value) -> None:
    """Follows the store of a register that its block has not touched."""
    with core.code.when((core.word(UNTOUCHED).get() & _bit(register)).differs(0), rare=True):
        core.code.subroutine("asc_mark_save", VOID, [core.arena, address, register], _mark_save)


def _mark_save(code: Code, _: Value, address: Value, register: Value) -> None:
    core = Core(code)
    with code.when((address & 7).equals(0)):
        core.write_marks(address, 64).set(_copy_marks(register))
        core.word(SAVED).set(core.word(SAVED).get() | _bit(register))
        core.word(SAVED_LOW).set(core.word(SAVED_LOW).get().minimum(address))
        core.word(SAVED_HIGH).set(core.word(SAVED_HIGH).get().maximum(address + 8))
        code.give()
    core.word(READ).set(core.word(READ).get() | _bit(register))


def restore(core: Core, address: Value, register: Value) -> None:
    """Stands for `load` where a word goes to a register that its block does not touch again."""
    with core.code.when(core.write_marks(address, 64).get().differs(_ALL_WRITTEN), rare=True):
        core.code.subroutine("asc_mark_restore", VOID, [core.arena, address, register], _mark_restore)


def _mark_restore(code: Code, _: Value, address: Value, register: Value) -> None:
    core = Core(code)
    is_own_copy = core.write_marks(address, 64).get().equals(_copy_marks(register))
    with code.when(is_own_copy & (address & 7).equals(0)):
        # The second mask makes sure that the end of the block notices the first.
        for mask in (core.word(RESTORED), core.word(UNWRITTEN)):
            mask.set(mask.get() | _bit(register))
        code.give()
    load(core, address, 64)


def _bit(register: Value) -> Value:
    return register.like(1) << register


def _copy_marks(register: Value) -> Value:
    return ((register << 1) | WRITTEN) * EACH_BYTE
