"""From addresses back to an assembled source's lines and labels."""

from bisect import bisect_right
from functools import cached_property

from isa.assembler.errors import printable
from isa.assembler.layout import RUNTIME_SECTION
from isa.assembler.sections import Position, Section
from isa.image import DebugInfo, Location, is_named
from isa.symbol_map import Extent, SymbolMap


class SourceInfo(DebugInfo):
    def __init__(self, sections: list[Section], labels: dict[str, Position]) -> None:
        self._sections = sections
        self._labels = labels

    def locate(self, address: int) -> Location:
        for section in self._sections:
            if section.address <= address < section.end.address:
                return self._locate_in(section, address)
        return Location()

    def _locate_in(self, section: Section, address: int) -> Location:
        if section.name == RUNTIME_SECTION:
            return Location("the code that starts and ends the program")
        label = self._names.name(address)
        index = bisect_right(section.statements, address, key=lambda entry: entry[0].address)
        if index == 0:
            return Location(label)
        origin, text, _, _ = section.statements[index - 1][1]
        return Location(label, origin.file, origin.line, printable(text))

    def line_addresses(self, file: str, line: int) -> set[int]:
        return {
            position.address
            for section in self._sections
            for position, (origin, *_) in section.statements
            if section.executable and origin.line == line and is_named(origin.file, file)
        }

    def name_data(self, address: int) -> str | None:
        return self._names.name_with_offset(address)

    @cached_property
    def _names(self) -> SymbolMap:
        return SymbolMap(
            Extent(position.address, position.section.end.address, name)
            for name, position in self._labels.items()
            if position.section.loaded
            and position.address < position.section.end.address
            and not name.startswith(".L")
        )
