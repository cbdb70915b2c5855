"""The log of a tracked stretch's floating-point sums, whose order matters, so that no difference will do.

While a total is only added to, saved and restored, it is no input: each of those steps goes in the log, and
the main VM replays them on the true total. Any other use shows in the masks, and makes it an input after all.
"""

from typing import NamedTuple

from asc.vm import layout
from asc.vm.native.core import Core
from isa.semantics.formats import SINGLE, Format, bits_of, operand
from isa.semantics.hart import rounding_mode
from isa.semantics.values import Value

_INEXACT = 1


class Addition(NamedTuple):
    """Its operands and result, as the registers held them."""

    form: Format
    factors: list[Value]  # one, or two if it is fused
    subtracts: bool
    result: Value

    def may_be_logged(self, core: Core) -> Value:
        """If so, it has changed no flag on the worker, whose total may be wrong, but for an underflow."""
        status, result = core.word(layout.STATUS).get(), bits_of(operand(self.result, self.form))
        is_finite = result << 1 < self.form.infinity << 1
        return is_finite & (status & _INEXACT).differs(0) & rounding_mode(status).equals(0)

    def log(self, core: Core, place: Value) -> Value:
        """Return where its last record lies."""
        *first, last = (bits_of(operand(factor, self.form)) for factor in self.factors)
        if self.subtracts:
            last ^= 1 << self.form.bits - 1
        kind = layout.TERM_FUSES if first else layout.TERM_ADDS
        for factor in first:
            _append(core, layout.TERM_FACTOR, place, factor)
        return _append(core, kind | layout.TERM_IS_SINGLE * (self.form is SINGLE), place, last)


def log_copy(core: Core, register: Value, address: Value, saves: bool) -> None:
    """For a register that goes to the stack untouched, or comes back from its own copy."""
    if register.constant is None or register.constant >= layout.FLOAT_REGISTERS:
        with core.code.when((core.word(layout.LOGS).get() >> register & 1).differs(0), rare=True):
            places = address + layout.MEMORY, register * 8
            _append(core, layout.TERM_COPIES, *(places if saves else places[::-1]))


def _append(core: Core, kind: int, place: Value, word: Value) -> Value:
    end = core.word(layout.TERMS_END).get()
    core.cell(end, "mark").set(place | kind << layout.TERM_KIND_SHIFT)
    core.cell(end + 8, "mark").set(word if word.bits == 64 else word.unsigned())
    core.word(layout.TERMS_END).set(end + layout.TERM_BYTES)
    return end
