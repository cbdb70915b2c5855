"""Zicsr and Zicntr. A user program can write three control registers, all of them parts of fcsr.

While the guest runs, its accrued flags are those of the status word together with the host's sticky ones.
"""

import operator
from functools import partial

from isa.semantics import host
from isa.semantics.hart import ROUNDING_SHIFT, Hart, Trap, meaning, rounding_mode
from isa.semantics.host import FLAGS_MASK
from isa.semantics.integer import Operation
from isa.semantics.values import I64, VOID, Code, Value

FFLAGS, FRM, FCSR = 1, 2, 3
_ROUNDING_MASK = 7 << ROUNDING_SHIFT


def enter_guest(status: Value) -> Value:
    """Set the host's floating point up for the guest, and return the caller's environment."""
    host.require_support()
    host.adopt(callers := host.environment(status.code), rounding_mode(status), status)
    return callers


def leave_guest(status: Value, callers: Value) -> Value:
    """Return the whole status word. The caller gets its rounding mode back, but not its flags."""
    host.switch_controls(current := host.environment(status.code), callers)
    host.clear_upper_halves(status.code)
    return status | host.flags(current)


def accrue(code: Code, status: Value) -> Value:
    return status | host.flags(host.environment(code))


def _adopt(code: Code, status: Value) -> None:
    host.adopt(host.environment(code), rounding_mode(status), status)


def _access(hart: Hart, update: Operation, is_immediate: bool) -> None:
    register, source = hart.imm, hart.field("rs1") if is_immediate else hart.rs1
    hart.trap(Trap.ILLEGAL, register - FFLAGS > FCSR - FFLAGS)
    status, only_reads = hart.status(), update is not _replace and hart.field("rs1").constant == 0
    only_writes = update is _replace and hart.field("rd").constant == 0
    if not ((only_reads and register.constant == FRM) or (only_writes and register.constant != FRM)):
        status = hart.inline_if_translated("asc_accrue_flags", I64, [status], accrue)
    shift = register.equals(FRM).select(ROUNDING_SHIFT, 0)
    mask = register.equals(FRM).select(0, FLAGS_MASK) | register.equals(FFLAGS).select(0, _ROUNDING_MASK)
    hart.write((status & mask) >> shift)
    if not only_reads:
        status = status & ~mask | update(status, source << shift) & mask
        hart.inline_if_translated("asc_adopt_status", VOID, [status], _adopt)
        hart.set_status(status, may_change_rounding=register.constant != FFLAGS)


def _replace(_: Value, bits: Value) -> Value:
    return bits


_UPDATES: dict[str, Operation] = {"w": _replace, "s": operator.or_, "c": lambda old, bits: old & ~bits}
for _letter, _update in _UPDATES.items():
    meaning(f"csrr{_letter}")(partial(_access, update=_update, is_immediate=False))
    meaning(f"csrr{_letter}i")(partial(_access, update=_update, is_immediate=True))


@meaning("rdcycle", "rdtime", "rdinstret")
def read_counter(hart: Hart) -> None:
    """Counters are outside the state, so a read traps and the kernel answers it, as on many real harts."""
    hart.trap(Trap.ILLEGAL)
