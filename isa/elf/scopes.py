"""What DWARF says about the scopes around an instruction: its function, and where the locals are."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from elftools.dwarf.callframe import FDE
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.locationlists import LocationParser

from isa.elf.tables import extent, source_path, units_around
from isa.image import Local

_FUNCTIONS = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
_VARIABLES = ("DW_TAG_variable", "DW_TAG_formal_parameter")
_LINKS = ("DW_AT_abstract_origin", "DW_AT_specification")
_POINTER_BYTES = 8


class Scopes:
    def __init__(self, dwarf: Any, address: int) -> None:
        self._dwarf, self._address = dwarf, address
        tops = (unit.get_top_DIE() for unit in units_around(dwarf, address))
        self._scopes = next(filter(None, (list(self._within(top)) for top in tops)), [])  # outermost first

    def function(self) -> str | None:
        """The innermost one, even if it was inlined."""
        return next((_name(scope) for scope in reversed(self._scopes) if scope.tag in _FUNCTIONS), None)

    def inlined_calls(self) -> Iterator[tuple[str | None, str, int]]:
        """The calling function, path and line of each, innermost first."""
        functions = [scope for scope in reversed(self._scopes) if scope.tag in _FUNCTIONS]
        for inner, outer in pairwise(functions):
            if "DW_AT_call_line" in inner.attributes:
                file, line = (inner.attributes[f"DW_AT_call_{part}"].value for part in ("file", "line"))
                yield (
                    _name(outer),
                    source_path(inner.cu, self._dwarf.line_program_for_CU(inner.cu), file),
                    line,
                )

    def locals(self, registers: Sequence[int]) -> Iterator[Local]:
        for variable in (child for scope in self._scopes for child in scope.iter_children()):
            if variable.tag in _VARIABLES and (name := _name(variable)):
                match self._location(variable, "DW_AT_location"):
                    case [("register", number)]:
                        yield Local(name, register=number)
                    case [("DW_OP_fbreg", offset)] if registers and (base := self._frame_base(registers)):
                        yield Local(name, addresses=range(base + offset, base + offset + _size(variable)))

    def _within(self, scope: Any) -> Iterator[Any]:
        for child in scope.iter_children():
            if child.tag in (*_FUNCTIONS, "DW_TAG_lexical_block") and self._holds(child):
                yield child
                yield from self._within(child)
                return

    def _holds(self, scope: Any) -> bool:
        if ranges := scope.attributes.get("DW_AT_ranges"):
            entries = self._dwarf.range_lists().get_range_list_at_offset(ranges.value, cu=scope.cu)
            return self._covering(entries, scope.cu) is not None
        return self._address in (extent(scope) or ())

    def _covering(self, entries: Iterable[Any], unit: Any) -> Any:
        """The entry of a range list, or of a location list, that is for our address."""
        low = unit.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = low.value if low else 0
        for entry in entries:
            base = getattr(entry, "base_address", base)
            if hasattr(entry, "begin_offset"):
                offset = self._address if entry.is_absolute else self._address - base
                if entry.begin_offset <= offset < entry.end_offset:
                    return entry
        return None

    def _location(self, die: Any, attribute: str) -> list[tuple[Any, ...]]:
        """The operations that say where something is, each with its operands."""
        if attribute not in die.attributes:
            return []
        parser = LocationParser(self._dwarf.location_lists())
        location: Any = parser.parse_from_attribute(die.attributes[attribute], die.cu["version"], die)
        if isinstance(location, list):
            location = self._covering(location, die.cu)
        operations = DWARFExprParser(die.cu.structs).parse_expr(location.loc_expr) if location else []
        return [_operation(operation.op_name, operation.args) for operation in operations]

    def _frame_base(self, registers: Sequence[int]) -> int | None:
        match self._location(self._scopes[0], "DW_AT_frame_base"):
            case [("register", number)]:
                return registers[int(number)]
            case [("DW_OP_call_frame_cfa",)]:
                for entry in self._frame_descriptions():
                    start = entry["initial_location"]
                    if start <= self._address < start + entry["address_range"]:
                        *_, row = (row for row in entry.get_decoded().table if row["pc"] <= self._address)
                        return int(registers[row["cfa"].reg] + row["cfa"].offset)
        return None

    def _frame_descriptions(self) -> Iterator[Any]:
        if self._dwarf.has_CFI():
            yield from (entry for entry in self._dwarf.CFI_entries() if isinstance(entry, FDE))
        if self._dwarf.has_EH_CFI():
            yield from (entry for entry in self._dwarf.EH_CFI_entries() if isinstance(entry, FDE))


def _operation(name: str, operands: Sequence[Any]) -> tuple[Any, ...]:
    if name == "DW_OP_regx":
        return "register", *operands
    number = name.removeprefix("DW_OP_reg")
    return ("register", int(number)) if number.isdecimal() else (name, *operands)


def _declaration(die: Any) -> Any:
    """An inlined copy leaves its name and type to the original, and a method leaves them to its class."""
    while link := next(filter(die.attributes.__contains__, _LINKS), None):
        die = die.get_DIE_from_attribute(link)
    return die


def _name(die: Any) -> str | None:
    name = _declaration(die).attributes.get("DW_AT_name")
    return os.fsdecode(name.value) if name else None


def _size(die: Any) -> int:
    """The bytes of a variable or a type; 0 if they are not known."""
    die = _declaration(die)
    if size := die.attributes.get("DW_AT_byte_size"):
        return int(size.value)
    if die.tag == "DW_TAG_pointer_type":
        return _POINTER_BYTES
    if "DW_AT_type" not in die.attributes:
        return 0
    dimensions = die.iter_children() if die.tag == "DW_TAG_array_type" else ()
    return math.prod(map(_length, dimensions)) * _size(die.get_DIE_from_attribute("DW_AT_type"))


def _length(dimension: Any) -> int:
    for name, more in (("DW_AT_count", 0), ("DW_AT_upper_bound", 1)):
        if (bound := dimension.attributes.get(name)) and bound.form.startswith("DW_FORM_data"):
            return int(bound.value + more)
    return 0
