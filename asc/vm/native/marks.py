"""What the tracked form adds to an instruction: marks on the registers and bytes that it touches.

A register stays relative to its initial value, and so is no input, while it is only added to, saved on
the stack and restored. A save leaves write marks that name the register, and a restore that finds them
makes the register unwritten again.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from asc.vm.layout import (
    ADDED,
    COPIES_READ,
    EACH_BYTE,
    FLOAT_REGISTERS,
    READ,
    REGISTERS,
    SAVED,
    SAVED_HIGH,
    SAVED_LOW,
    UNTOUCHED,
    UNWRITTEN,
    WRITTEN,
)
from asc.vm.native.core import Core
from asc.vm.native.term_marks import log_copy
from isa.semantics.values import Value, Variable

ALL_WRITTEN = WRITTEN * EACH_BYTE


def block(core: Core, read: int, written: int, sums: int, only_if: Value | None) -> None:
    """`added` and `registers`, behind the fewest tests. A register that is untouched is unwritten too."""
    code = core.code
    tests = {UNTOUCHED: (read | (sums | sums >> 32) & 0xFFFF_FFFF) & ~written, UNWRITTEN: written}
    if not any(tests.values()):
        return
    new, done = code.label(), code.label()
    for word, bits in tests.items():
        if bits:
            code.escape_if((core.word(word).get() & bits).differs(0), new)
    code.goto(done)
    code.place(new)

    def mask(bits: int) -> Value:
        return code.constant(bits) if only_if is None or not bits else only_if.select(bits, 0)

    if sums:
        added(core, mask(sums))
    registers(core, mask(read), mask(written))
    code.goto(done)
    code.place(done)


def registers(core: Core, read: Value, written: Value) -> None:
    """Mark a block's registers. `read` has those that it reads before it writes them."""
    untouched = core.word(UNTOUCHED).get()
    if read.constant != 0:
        core.word(READ).set(core.word(READ).get() | (read & untouched))
    core.word(UNTOUCHED).set(untouched & ~(read | written))
    if written.constant != 0:
        core.word(UNWRITTEN).set(core.word(UNWRITTEN).get() & ~written)


def added(core: Core, mask: Value) -> None:
    """Mark sums, on the registers that are still relative. One that is never made costs hits at worst."""
    relative = core.word(UNTOUCHED).get().low(32).unsigned()
    core.word(ADDED).set(core.word(ADDED).get() | (mask & (relative | relative << 32)))


def sum_shift(bits: int) -> int:
    """Where sums of this width are marked in ADDED."""
    return 64 - bits


def load(core: Core, address: Value, bits: int, lanes: int = 0) -> None:
    marks = core.read_marks(address, bits, lanes)
    marks.set(marks.get() | (core.write_marks(address, bits, lanes).get() ^ ALL_WRITTEN))


def store(core: Core, address: Value, bits: int, lanes: int = 0) -> None:
    written = core.code.constant(ALL_WRITTEN, bits)
    core.write_marks(address, bits, lanes).set(written.spread(lanes) if lanes else written)


def save(core: Core, copies: Sequence[tuple[Value, Value]]) -> None:
    """Follows stores of registers that their block has not touched: rising addresses, whole words apart."""
    code, first, last = core.code, copies[0][0], copies[-1][0]
    relative = core.word(UNTOUCHED).get() & reduce(or_, (_bit(register) for _, register in copies))
    with code.when(relative.differs(0), rare=True):
        is_aligned = (first & 7).equals(0)
        mask = core.word(is_aligned.select(SAVED, READ))
        mask.set(mask.get() | relative)
        with code.when(is_aligned):
            for address, register in copies:
                with code.when((relative & _bit(register)).differs(0)):
                    core.write_marks(address, 64).set(_copy_marks(register))
                    log_copy(core, register, address, saves=True)
            core.word(SAVED_LOW).set(core.word(SAVED_LOW).get().minimum(first))
            core.word(SAVED_HIGH).set(core.word(SAVED_HIGH).get().maximum(last + 8))


def restore(core: Core, address: Value, register: Value, restored: Variable) -> None:
    """Stands for `load` where a word goes to a register that its block does not touch again."""
    code, marks = core.code, core.write_marks(address, 64).get()
    with code.when(marks.differs(ALL_WRITTEN)):
        is_own_copy = marks.equals(_copy_marks(register)) & (address & 7).equals(0)
        restored.set(restored.get() | is_own_copy.select(_bit(register), 0))
        if register.constant is None or register.constant >= FLOAT_REGISTERS:
            with code.when(is_own_copy):
                log_copy(core, register, address, saves=False)
        with code.when(~is_own_copy):
            stack_load(core, address)


def stack_load(core: Core, address: Value) -> None:
    """Stands for `load` of a word.

    Read marks merge the tags of all copies that have lain there, so a loaded copy is noted by its register.
    """
    marks, read_marks = core.write_marks(address, 64).get(), core.read_marks(address, 64)
    register = marks >> 1 & REGISTERS - 1
    is_copy = marks.equals(_copy_marks(register))
    core.word(COPIES_READ).set(core.word(COPIES_READ).get() | is_copy.unsigned() << register)
    read_marks.set(read_marks.get() | is_copy.select(0, marks ^ ALL_WRITTEN))


def take_back(core: Core, restored: Value) -> None:
    """Follows the marks of the registers, in a block that may have restored some from their own copies."""
    with core.code.when(restored.differs(0), rare=True):
        core.word(UNTOUCHED).set(core.word(UNTOUCHED).get() | (restored & ~core.word(READ).get()))
        core.word(UNWRITTEN).set(core.word(UNWRITTEN).get() | restored)


def _bit(register: Value) -> Value:
    return register.like(1) << register


def _copy_marks(register: Value) -> Value:
    return ((register << 1) | WRITTEN) * EACH_BYTE
