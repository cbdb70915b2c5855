"""The symbol table and the DWARF line tables, read through pyelftools."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import pairwise
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from isa.elf.names import source_name
from isa.image import is_named
from isa.symbol_map import Extent, SymbolMap


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    is_global: bool
    section_end: int | None  # None for a constant.


def read_symbols(content: bytes, base: int) -> list[Symbol]:
    """The functions, variables, labels and constants that a program's author would know."""
    elf = ELFFile(BytesIO(content))
    table = elf.get_section_by_name(".symtab")
    if not isinstance(table, SymbolTableSection):
        return []
    ends = [base + section["sh_addr"] + section["sh_size"] for section in elf.iter_sections()]
    symbols = []
    for symbol in table.iter_symbols():
        section, info = symbol["st_shndx"], symbol["st_info"]
        is_named = symbol.name and not symbol.name.startswith(("$", ".L"))
        if is_named and section != "SHN_UNDEF" and info["type"] not in ("STT_FILE", "STT_TLS"):
            end = ends[section] if isinstance(section, int) else None
            address = symbol["st_value"] + (0 if end is None else base)
            symbols.append(Symbol(symbol.name, address, symbol["st_size"], info["bind"] != "STB_LOCAL", end))
    return symbols


class SymbolTable:
    """Names addresses by the functions and variables that hold them, else by the label before them."""

    def __init__(self, symbols: list[Symbol]) -> None:
        # Later ones win: a global over a local, and printf over its longer aliases, such as _IO_printf.
        symbols = sorted(
            symbols, key=lambda symbol: (not symbol.name.startswith("_"), symbol.is_global, -len(symbol.name))
        )
        self.addresses = {symbol.name: symbol.address for symbol in symbols}
        self._sized = SymbolMap(
            Extent(address, address + size, name) for name, address, size, _, end in symbols if size and end
        )
        self._labels = SymbolMap(
            Extent(address, end, name)
            for name, address, size, _, end in symbols
            if not size and end and address < end and not _is_linker_mark(name)
        )

    def name(self, address: int) -> str | None:
        name = self._sized.name(address) or self._labels.name(address)
        return name and source_name(name)

    def ends_at(self, address: int) -> bool:
        return self._sized.ends_at(address)

    def start(self, address: int) -> int | None:
        return self._sized.start(address) or self._labels.start(address)

    def name_with_offset(self, address: int) -> str | None:
        return self._sized.name_with_offset(address, source_name) or self._labels.name_with_offset(address)


def _is_linker_mark(name: str) -> bool:
    return name.startswith("__") or name in ("_edata", "_end")


class _Row(NamedTuple):
    addresses: range
    file: int
    line: int
    is_statement: bool


class Units:
    """The compilation units. Each is decoded only when an address lies in it: a C library has hundreds."""

    def __init__(self, dwarf: Any) -> None:
        self._dwarf = dwarf
        self._units = [(unit, code_of(unit.get_top_DIE())) for unit in (dwarf.iter_CUs() if dwarf else ())]
        self._rows: dict[int, list[_Row]] = {}

    def around(self, address: int) -> list[Any]:
        """Those that may hold an address."""
        return [unit for unit, code in self._units if not code or any(address in part for part in code)]

    def find_line(self, address: int) -> tuple[str, int] | None:
        """The path and line of the source of the instruction at `address`."""
        for unit in self.around(address):
            if program := self._dwarf.line_program_for_CU(unit):
                if unit.cu_offset not in self._rows:
                    self._rows[unit.cu_offset] = sorted(
                        (row for row in _rows(program) if row.addresses), key=_first_address
                    )
                rows = self._rows[unit.cu_offset]
                index = bisect_right(rows, address, key=_first_address)
                if index and address in (row := rows[index - 1]).addresses:
                    return source_path(unit, program, row.file), row.line
        return None

    def statements(self, file: str, line: int) -> Iterator[int]:
        """The addresses at which a debugger would stop for a line."""
        for unit in self._dwarf.iter_CUs():
            if program := self._dwarf.line_program_for_CU(unit):
                files = enumerate(program["file_entry"], start=program["version"] < 5)
                numbers = {
                    number for number, _ in files if is_named(source_path(unit, program, number), file)
                }
                for row in _rows(program) if numbers else ():
                    if row.is_statement and row.line == line and row.file in numbers:
                        yield row.addresses.start


def _first_address(row: _Row) -> int:
    return row.addresses.start


def read_dwarf(content: bytes) -> Any:
    elf = ELFFile(BytesIO(content))
    return elf.get_dwarf_info() if elf.has_dwarf_info(strict=True) else None


def code_of(die: Any) -> list[range]:
    """The addresses of a unit or a scope. Linkers leave the code that they discard at address 0."""
    low, high = die.attributes.get("DW_AT_low_pc"), die.attributes.get("DW_AT_high_pc")
    if ranges := die.attributes.get("DW_AT_ranges"):
        entries = die.dwarfinfo.range_lists().get_range_list_at_offset(ranges.value, cu=die.cu)
        return [addresses for addresses, _ in placed(entries, die.cu) if addresses.start]
    if not (low and high and low.value):
        return []
    return [range(low.value, high.value if high.form.startswith("DW_FORM_addr") else low.value + high.value)]


def placed(entries: Iterable[Any], unit: Any) -> Iterator[tuple[range, Any]]:
    """The entries of a range list, or of a location list, each with its addresses."""
    low = unit.get_top_DIE().attributes.get("DW_AT_low_pc")
    base = low.value if low else 0
    for entry in entries:
        base = getattr(entry, "base_address", base)
        if hasattr(entry, "begin_offset"):
            origin = 0 if entry.is_absolute else base
            yield range(origin + entry.begin_offset, origin + entry.end_offset), entry


def _rows(program: Any) -> Iterator[_Row]:
    states = (entry.state for entry in program.get_entries() if entry.state)
    start = None
    for state, following in pairwise(states):
        if state.end_sequence:
            start = None
            continue
        start = state.address if start is None else start
        if start:  # Linkers leave the lines of the code that they discard at address 0.
            yield _Row(range(state.address, following.address), state.file, state.line, state.is_stmt)


def source_path(unit: Any, program: Any, file_number: int) -> str:
    attribute = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    working_directory = attribute.value if attribute else b""
    files, directories = program["file_entry"], program["include_directory"]
    if program["version"] < 5:  # Numbers start at 1, and directory 0 is the compiler's own.
        files, directories = [None, *files], [b"", *directories]
    file = files[file_number]
    return os.fsdecode(
        os.path.normpath(os.path.join(working_directory, directories[file.dir_index], file.name))
    )
