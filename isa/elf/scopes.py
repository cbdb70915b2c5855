"""What DWARF says about the scopes around an instruction: its function, and where the locals are."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.locationlists import LocationParser

from isa.elf.names import source_name, without_arguments
from isa.elf.tables import Units, code_of, placed, source_path
from isa.image import Frame, Local

_FUNCTIONS = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
_VARIABLES = ("DW_TAG_variable", "DW_TAG_formal_parameter")
_LINKS = ("DW_AT_abstract_origin", "DW_AT_specification")
_POINTER_BYTES = 8
_SP, _FP = 2, 8


class ScopeIndex:
    """Remembers the scopes that it has met, since a unit of C++ has tens of thousands of entries."""

    def __init__(self, dwarf: Any, units: Units) -> None:
        self._dwarf, self._units = dwarf, units
        self._inner = cache(lambda scope: [(each, code_of(each)) for each in _scopes_in(scope)])
        self._nested = cache(
            lambda unit: [(each, code_of(each)) for each in unit.iter_DIEs() if each.tag == _FUNCTIONS[0]]
        )

    def around(self, address: int) -> "Scopes":
        """A function that is defined within another, such as a lambda, takes a search of the whole unit."""
        scopes = []
        for unit in self._units.around(address):
            scope = _holding(self._inner(unit.get_top_DIE()), address) or _holding(
                self._nested(unit), address
            )
            while scope:
                scopes.append(scope)
                scope = _holding(self._inner(scope), address)
            if scopes:
                break
        return Scopes(self._dwarf, address, scopes)


def _scopes_in(parent: Any) -> Iterator[Any]:
    for child in parent.iter_children():
        if child.tag in (*_FUNCTIONS, "DW_TAG_lexical_block"):
            yield child
        elif child.tag in ("DW_TAG_namespace", "DW_TAG_module"):
            yield from _scopes_in(child)


def _holding(scopes: Iterable[tuple[Any, list[range]]], address: int) -> Any:
    return next((scope for scope, code in scopes if any(address in part for part in code)), None)


class Scopes:
    def __init__(self, dwarf: Any, address: int, scopes: list[Any]) -> None:
        """The outermost comes first."""
        self._dwarf, self._address, self._scopes = dwarf, address, scopes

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

    def locals(self, frame: Frame | None) -> Iterator[Local]:
        for variable in (child for scope in self._scopes for child in scope.iter_children()):
            if variable.tag in _VARIABLES and (name := _name(variable)):
                match self._location(variable, "DW_AT_location"):
                    case [("DW_OP_fbreg", offset)] if frame and (base := self._frame_base(frame)):
                        yield Local(name, addresses=range(base + offset, base + offset + _size(variable)))
                    case [("register", number)]:
                        yield Local(name, register=number)
                    case operations:  # a structure may lie in several registers
                        for operation, following in pairwise(operations):
                            if (operation[0], following[0]) == ("register", "DW_OP_piece"):
                                yield Local(name, register=operation[1])

    def _location(self, die: Any, attribute: str) -> list[tuple[Any, ...]]:
        """The operations that say where something is, each with its operands."""
        if attribute not in die.attributes:
            return []
        parser = LocationParser(self._dwarf.location_lists())
        location: Any = parser.parse_from_attribute(die.attributes[attribute], die.cu["version"], die)
        if isinstance(location, list):
            location = next(
                (entry for code, entry in placed(location, die.cu) if self._address in code), None
            )
        operations = DWARFExprParser(die.cu.structs).parse_expr(location.loc_expr) if location else []
        return [_operation(operation.op_name, operation.args) for operation in operations]

    def _frame_base(self, frame: Frame) -> int | None:
        match self._location(self._scopes[0], "DW_AT_frame_base"):
            case [("register", number)]:
                return {_SP: frame.sp, _FP: frame.fp}.get(number)
            case [("DW_OP_call_frame_cfa",)]:
                return frame.top
        return None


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
    """An operator says little without its class, which only its symbol has."""
    attributes = _declaration(die).attributes
    name, symbol = (attributes.get(key) for key in ("DW_AT_name", "DW_AT_linkage_name"))
    if name and symbol and name.value.startswith(b"operator"):
        return source_name(os.fsdecode(symbol.value))
    if "DW_AT_main_subprogram" in attributes and name and name.value == b"MAIN__":  # Fortran's `program main`
        return "the main program"
    return without_arguments(os.fsdecode(name.value)) if name else None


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
