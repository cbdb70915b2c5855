"""The A extension. With one hart, a load and a store in one instruction are atomic."""

import operator
from functools import partial

from isa.semantics.hart import RESERVATION_SHIFT, Hart, Trap, meaning
from isa.semantics.integer import Operation
from isa.semantics.values import Value

_FCSR = (1 << RESERVATION_SHIFT) - 1
_OPERATIONS: dict[str, Operation] = {
    "swap": lambda _, new: new,
    "add": operator.add,
    "xor": operator.xor,
    "and": operator.and_,
    "or": operator.or_,
    "min": lambda old, new: old.less_signed(new).select(old, new),
    "max": lambda old, new: old.less_signed(new).select(new, old),
    "minu": Value.minimum,
    "maxu": Value.maximum,
}


def _load_aligned(hart: Hart, bits: int) -> Value:
    hart.trap(Trap.MISALIGNED, (hart.rs1 & bits // 8 - 1).differs(0))
    return hart.load(bits)


def _reservation(hart: Hart) -> Value:
    """Never 0, since the address is aligned."""
    return (hart.rs1 | 1) << RESERVATION_SHIFT


def _load_reserved(hart: Hart, bits: int) -> None:
    value = _load_aligned(hart, bits)
    hart.set_status(hart.status() & _FCSR | _reservation(hart))
    hart.write(value.signed())


def _store_conditional(hart: Hart, bits: int) -> None:
    old, status = _load_aligned(hart, bits), hart.status()
    fails = (status & ~_FCSR).differs(_reservation(hart))
    hart.store(fails.select(old, hart.rs2.low(bits)))
    hart.set_status(status & _FCSR)
    hart.write(fails.unsigned())


def _modify(hart: Hart, bits: int, operation: Operation) -> None:
    old = _load_aligned(hart, bits)
    hart.store(operation(old, hart.rs2.low(bits)))
    hart.write(old.signed())


for _letter, _bits in (("w", 32), ("d", 64)):
    meaning(f"lr.{_letter}")(partial(_load_reserved, bits=_bits))
    meaning(f"sc.{_letter}")(partial(_store_conditional, bits=_bits))
    for _name, _operation in _OPERATIONS.items():
        meaning(f"amo{_name}.{_letter}")(partial(_modify, bits=_bits, operation=_operation))
