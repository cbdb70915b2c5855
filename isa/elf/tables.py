"""The symbol table and the DWARF line tables, read through pyelftools."""

import os
from collections.abc import Iterator
from io import BytesIO
from itertools import pairwise
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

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
        # Later ones win: a global over a local, and printf over its alias _IO_printf.
        symbols = sorted(symbols, key=lambda symbol: (not symbol.name.startswith("_"), symbol.is_global))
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
        return self._sized.name(address) or self._labels.name(address)

    def start(self, address: int) -> int | None:
        return self._sized.start(address) or self._labels.start(address)

    def name_with_offset(self, address: int) -> str | None:
        return self._sized.name_with_offset(address) or self._labels.name_with_offset(address)


def _is_linker_mark(name: str) -> bool:
    return name.startswith("__") or name in ("_edata", "_end")


class _Row(NamedTuple):
    addresses: range
    file: int
    line: int
    is_statement: bool


class LineTable:
    """Decodes a compilation unit's lines only when an address may lie in it: a C library has hundreds."""

    def __init__(self, dwarf: Any) -> None:
        self._dwarf = dwarf
        self._rows: dict[int, list[_Row]] = {}

    def find(self, address: int) -> tuple[str, int] | None:
        """The path and line of the source of the instruction at `address`."""
        for unit in units_around(self._dwarf, address):
            if program := self._dwarf.line_program_for_CU(unit):
                if unit.cu_offset not in self._rows:
                    self._rows[unit.cu_offset] = list(_rows(program))
                for row in self._rows[unit.cu_offset]:
                    if address in row.addresses:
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


def read_dwarf(content: bytes) -> Any:
    elf = ELFFile(BytesIO(content))
    return elf.get_dwarf_info() if elf.has_dwarf_info(strict=True) else None


def units_around(dwarf: Any, address: int) -> Iterator[Any]:
    """The compilation units that may hold an address."""
    for unit in dwarf.iter_CUs() if dwarf else ():
        if (addresses := extent(unit.get_top_DIE())) is None or address in addresses:
            yield unit


def extent(die: Any) -> range | None:
    """The code of a unit or a scope, if it is in one piece."""
    low, high = die.attributes.get("DW_AT_low_pc"), die.attributes.get("DW_AT_high_pc")
    if low is None or high is None:
        return None
    return range(low.value, high.value if high.form.startswith("DW_FORM_addr") else low.value + high.value)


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
