"""Marks for a word of memory that is loaded, added to and stored again, as a counter or a histogram's bin is.

Such a word is no input, as long as nothing else looks at it or at the registers that held its total. Its
write marks say that it was summed, so that any other load makes it an input. The registers are *borrowed*:
they pose as untouched, so that any other use of them shows in the masks.
"""

from typing import NamedTuple

from asc.vm import layout
from asc.vm.layout import BORROWED, EACH_BYTE, READ, SUMMED_DOUBLE, SUMMED_WORD, WRITTEN
from asc.vm.native import marks
from asc.vm.native.core import Core
from isa.semantics.values import Value


class Loaded(NamedTuple):
    """The load of a sum. It is marked when its store, or an exit, shows what it was."""

    address: Value
    write_marks: Value  # as they were then
    is_marking: Value

    def mark_as_plain(self, core: Core) -> None:
        with core.code.when(self.is_marking):
            read_marks = core.read_marks(self.address, self.write_marks.bits)
            read_marks.set(read_marks.get() | (self.write_marks ^ WRITTEN * EACH_BYTE))


def store(core: Core, loaded: Loaded, address: Value, is_logged: Value | None = None) -> Value:
    """Stands for the marks of both accesses. True if the total is still relative to the initial word.

    The sum of a float needs `is_logged` to hold.
    """
    code, before, bits = core.code, loaded.write_marks, loaded.write_marks.bits
    kind = (SUMMED_DOUBLE if bits == 64 else SUMMED_WORD) | layout.SUMMED_FLOAT * (is_logged is not None)
    tag = before.like(kind * EACH_BYTE)
    write_marks, read_marks = core.write_marks(address, bits), core.read_marks(address, bits)
    is_in_place = address.equals(loaded.address) & write_marks.get().equals(before)
    is_in_place &= (address & bits // 8 - 1).equals(0)
    is_in_place = is_in_place if is_logged is None else is_in_place & is_logged
    is_sum = is_in_place & (before.equals(tag) | before.equals(0))
    with code.when(is_in_place & before.equals(0), rare=True):
        write_marks.set(tag)
        read_marks.set(read_marks.get() | SUMMED_DOUBLE * EACH_BYTE)
        core.word(layout.HAS_SUMS).set(1)
    with code.when(~is_sum):
        loaded.mark_as_plain(core)
        marks.store(core, address, bits)
    return is_sum


def borrow(core: Core, register: int, lender: Value) -> None:
    """Follows the marks of a block that leaves a total in a register. `lender` is as in LENDERS."""
    bit, earlier = 1 << register, core.word(layout.READ_BEFORE_BORROWING)
    with core.code.when((core.word(BORROWED).get() & bit).equals(0), rare=True):
        earlier.set(earlier.get() | (core.word(READ).get() & bit))
        core.word(READ).set(core.word(READ).get() & ~bit)
        core.word(BORROWED).set(core.word(BORROWED).get() | bit)
    for mask in (core.word(layout.UNTOUCHED), core.word(layout.UNWRITTEN)):
        mask.set(mask.get() | bit)
    core.word(layout.LENDERS + register).set(lender)
