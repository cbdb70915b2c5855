"""The program in a checkpoint, so that resuming needs no source and messages still name its lines."""

from bisect import bisect_right
from itertools import groupby

from asc.checkpoint.records import Fields
from isa.elf import parse_elf
from isa.elf.debug_info import ElfInfo
from isa.image import DebugInfo, Image, Location, ProgramHeaders, Segment, Simulator
from isa.symbol_map import Extent, SymbolMap

_MOST_LOCATED_BYTES = 256 << 10  # of an assembled program's code


class _SavedInfo(DebugInfo):
    def __init__(self, lines: list[tuple[int, Location]], names: SymbolMap) -> None:
        self._lines, self._names = lines, names

    def locate(self, address: int) -> Location:
        index = bisect_right(self._lines, address, key=lambda line: line[0])
        return self._lines[index - 1][1] if index else Location()

    def name_data(self, address: int) -> str | None:
        return self._names.name_with_offset(address)


def describe_image(image: Image) -> tuple[Fields, bytes]:
    """An executable is kept as it is."""
    if isinstance(image.debug_info, ElfInfo):
        return {"name": image.name}, image.debug_info.content
    fields = {
        "name": image.name,
        "entry": image.entry,
        "segments": [[each.address, len(each.data), *each[2:]] for each in image.segments],
        "symbols": dict(image.symbols),
        "labels": [name for name, address in image.symbols.items() if image.name_data(address) == name],
        "program_headers": image.program_headers,
        "executable_stack": image.executable_stack,
        "return_address": image.return_address,
        "simulator": image.simulator,
        "lines": [
            line for segment in image.segments if segment.executable for line in _lines(image, segment)
        ],
    }
    return fields, b"".join(segment.data for segment in image.segments)


def restore_image(fields: Fields, data: bytes) -> Image:
    if "segments" not in fields:
        return parse_elf(data, fields["name"])
    segments, start = [], 0
    for address, length, *rest in fields["segments"]:
        segments.append(Segment(address, data[start : start + length], *rest))
        start += length
    symbols = fields["symbols"]
    names = SymbolMap(
        Extent(symbols[name], segment.address + segment.size, name)
        for name in fields["labels"]
        for segment in segments
        if 0 <= symbols[name] - segment.address < segment.size
    )
    return Image(
        fields["name"],
        fields["entry"],
        tuple(segments),
        symbols,
        fields["program_headers"] and ProgramHeaders(*fields["program_headers"]),
        fields["executable_stack"],
        fields["return_address"],
        fields["simulator"] and Simulator(*fields["simulator"]),
        _SavedInfo([(address, Location(*place)) for address, place in fields["lines"]], names),
    )


def _lines(image: Image, segment: Segment) -> list[tuple[int, Location]]:
    end = segment.address + min(len(segment.data), _MOST_LOCATED_BYTES)
    runs = groupby(range(segment.address, end, 2), image.locate)
    return [*((next(addresses), place) for place, addresses in runs), (end, Location())]
