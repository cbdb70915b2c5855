"""An executable's symbols and source lines. pyelftools is imported only when one is asked for."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from isa.image import DebugInfo, Frame, Local, Location

if TYPE_CHECKING:
    from isa.elf.scopes import ScopeIndex, Scopes
    from isa.elf.tables import SymbolTable, Units


class ElfInfo(DebugInfo):
    """Damaged tables count as absent: the program runs without them, and pyelftools may raise anything."""

    def __init__(self, content: bytes, base: int) -> None:
        self.content = content
        self._base = base

    @cached_property
    def symbols(self) -> "SymbolTable":
        from isa.elf.tables import SymbolTable, read_symbols

        with suppress(Exception):
            return SymbolTable(read_symbols(self.content, self._base))
        return SymbolTable([])

    @cached_property
    def _dwarf(self) -> Any:
        from isa.elf.tables import read_dwarf

        return read_dwarf(self.content)

    @cached_property
    def _units(self) -> "Units":
        from isa.elf.tables import Units

        return Units(self._dwarf)

    @cached_property
    def _index(self) -> "ScopeIndex":
        from isa.elf.scopes import ScopeIndex

        return ScopeIndex(self._dwarf, self._units)

    def _scopes(self, address: int) -> "Scopes":
        return self._index.around(address - self._base)

    def locate(self, address: int) -> Location:
        function = self.symbols.name(address)
        with suppress(Exception):
            function = self._scopes(address).function() or function
        with suppress(Exception):
            if place := self._units.find_line(address - self._base):
                return _location(function, *place)
        return Location(function)

    def inlined_at(self, address: int) -> list[Location]:
        with suppress(Exception):
            return [_location(*call) for call in self._scopes(address).inlined_calls()]
        return []

    def line_addresses(self, file: str, line: int) -> set[int]:
        with suppress(Exception):
            return {self._base + address for address in self._units.statements(file, line)}
        return set()

    def function_start(self, address: int) -> int | None:
        return self.symbols.start(address)

    def is_function_end(self, address: int) -> bool:
        return self.symbols.ends_at(address)

    def name_data(self, address: int) -> str | None:
        return self.symbols.name_with_offset(address)

    def local_variables(self, address: int, frame: Frame | None) -> list[Local]:
        with suppress(Exception):
            return list(self._scopes(address).locals(frame))
        return []


def source_lines(path: str) -> Sequence[str]:
    """None of them, if the file cannot be read."""
    try:
        return _read_lines(path, os.stat(path).st_mtime_ns) if os.path.isfile(path) else ()
    except OSError:
        return ()


@lru_cache(maxsize=64)
def _read_lines(path: str, _version: int) -> Sequence[str]:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.readlines()


def _location(function: str | None, path: str, line: int) -> Location:
    text = "".join(source_lines(path)[line - 1 : line]).strip()
    return Location(function, path, line or None, text or None)


class ElfSymbols(Mapping[str, int]):
    def __init__(self, info: ElfInfo) -> None:
        self._info = info

    def __getitem__(self, name: str) -> int:
        return self._info.symbols.addresses[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._info.symbols.addresses)

    def __len__(self) -> int:
        return len(self._info.symbols.addresses)
