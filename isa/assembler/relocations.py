"""%hi, %lo and their relatives, and the global offset table that some of them go through."""

from functools import cached_property

from isa.assembler.errors import StatementError
from isa.assembler.expressions import Expression, Operation, signed
from isa.assembler.operands import Immediate
from isa.assembler.sections import Position
from isa.assembler.unit import Unit

THREAD_POINTER = "__tdata_start"  # The symbol at the start of the one thread's variables.
_DYNAMIC_THREAD_BIAS = 0x800  # Bytes. The ABI's offset of what __tls_get_addr is given.


def upper_part(value: int, may_wrap: bool = False) -> int:
    upper = (value + 0x800) >> 12  # Rounded, because the lower part is signed.
    if not (-(2**19) <= upper < 2**19 or may_wrap):
        raise StatementError("the address is more than 2 GiB away; put huge arrays last in .bss")
    return upper & 0xFFFFF


class Relocations:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._table_entries: dict[tuple[Expression, ...], Position] = {}
        self._upper_parts: list[tuple[Position, Expression]] = []  # Each auipc, and what it aims at.

    def bind(self, immediate: Immediate, here: Position) -> Immediate:
        """Bind an operand's names, and reduce its relocation to hi, lo, pcrel_hi or pcrel_lo."""
        kind, expression, relocation = immediate
        value = self._unit.symbols.bind(expression, here)
        if not relocation:
            return Immediate(kind, value)
        if relocation.startswith(("tprel", "tls")):
            value = Operation("-", value, THREAD_POINTER)
        if relocation == "tls_gd_pcrel_hi":
            value = self._table_entry(1, Operation("-", value, _DYNAMIC_THREAD_BIAS))
        elif relocation in ("got_pcrel_hi", "tls_ie_pcrel_hi"):
            value = self._table_entry(value)
        if relocation.endswith("pcrel_hi"):
            self.note_upper_part(here, value)
            relocation = "pcrel_hi"
        return Immediate(kind, value, relocation.removeprefix("tprel_"))

    def note_upper_part(self, here: Position, target: Expression) -> None:
        self._upper_parts.append((here, target))

    def evaluate(self, immediate: Immediate, here: Position) -> int:
        kind, expression, relocation = immediate
        value = self._unit.symbols.evaluate(expression)
        if kind == "target" or relocation == "pcrel_hi":
            value -= here.address
        elif relocation == "pcrel_lo":
            if value not in self._targets:
                raise StatementError("%pcrel_lo takes the label of an instruction that uses %pcrel_hi")
            value = self._unit.symbols.evaluate(self._targets[value]) - value
        if relocation.endswith("lo"):
            return signed(value, 12)
        if relocation:
            return upper_part(value, may_wrap=relocation == "hi" and isinstance(expression, int))
        return value

    @cached_property
    def _targets(self) -> dict[int, Expression]:
        return {position.address: target for position, target in self._upper_parts}

    def _table_entry(self, *values: Expression) -> Position:
        if values not in self._table_entries:
            unit = self._unit
            with unit.inside(unit.section_named(".got")):
                unit.align(8)
                self._table_entries[values] = unit.section.end
                for value in values:
                    unit.emit_integer(value, 8)
        return self._table_entries[values]
