"""Giving sections their addresses, in the order of GNU ld, and joining them into segments."""

from isa.assembler.errors import FatalError, Origin, StatementError
from isa.assembler.expressions import Operation
from isa.assembler.relocations import THREAD_POINTER
from isa.assembler.sections import Gap, Section
from isa.assembler.unit import Unit, check_sizes
from isa.image import Segment, Simulator

TEXT_ADDRESS = 0x10000
PAGE_SIZE = 4096
RUNTIME_SECTION = "<runtime>"  # Ends the segment of the entry, so that a program can run off its end into it.

_GLOBAL_POINTER_BIAS = 0x800  # Bytes. Puts the first 4 KiB of data within an offset's reach of gp.
_CAREFUL_PASSES = 12  # Real code settles in two or three. Past this, branches in doubt grow at once.
_MOST_PASSES = 24

# Segments, by whether they are writable and executable.
_TEXT, _READ_ONLY, _WRITABLE_CODE, _DATA = (False, True), (False, False), (True, True), (True, False)
_EARLY_TEXT = (".init", ".text.unlikely", ".text.exit", ".text.startup", ".text.hot")
# The order of sections in a segment. "other" stands for all that are not listed.
_FAMILIES = ("text", "rodata", "tdata", "tbss", "data", "other", "got", "srodata", "sdata", "sbss", "bss")


def _rank(section: Section) -> tuple[bool, bool, int]:
    for index, prefix in enumerate(_EARLY_TEXT):
        if f"{section.name}.".startswith(f"{prefix}."):
            return False, False, index - len(_EARLY_TEXT)
    family = section.family if section.family in _FAMILIES else "other"
    return section.name == RUNTIME_SECTION, section.zeroed and family != "tbss", _FAMILIES.index(family)


class Layout:
    def __init__(self, unit: Unit, simulator: Simulator | None) -> None:
        self._unit = unit
        self._starts = {_TEXT: TEXT_ADDRESS}  # The other segments follow.
        if simulator:
            self._starts = {_TEXT: simulator.text_address, _DATA: simulator.data_address}
        self.sections = sorted((section for section in unit.sections.values() if section.loaded), key=_rank)
        self._groups: dict[tuple[bool, bool], list[Section]] = {
            kind: [section for section in self.sections if (section.writable, section.executable) == kind]
            for kind in (_TEXT, _READ_ONLY, _WRITABLE_CODE, _DATA)
        }
        self._provide_symbols()

    def _provide_symbols(self) -> None:
        data = self._groups[_DATA]
        last_initialised = [section for section in data if not section.zeroed][-1]
        for names, value in (
            (("__executable_start",), self._starts[_TEXT]),
            (("etext", "_etext", "__etext"), self._unit.sections[RUNTIME_SECTION].start),
            (("__DATA_BEGIN__", "__SDATA_BEGIN__", THREAD_POINTER), data[0].start),
            (("__global_pointer$",), data[0].start.moved(_GLOBAL_POINTER_BIAS)),
            (("edata", "_edata", "__bss_start"), last_initialised.end),
            (("end", "_end", "__BSS_END__"), Operation("&", data[-1].end.moved(7), -8)),
        ):
            for name in names:
                self._unit.symbols.provide(name, value)

    def settle(self) -> None:
        """Place the sections, and again for as long as gaps change their sizes."""
        gaps = [gap for section in self.sections for gap in section.gaps]
        for passes in range(_MOST_PASSES):
            self._place()
            changed = [gap for gap in gaps if self._resize(gap, hurry=passes >= _CAREFUL_PASSES)]
            if not changed:
                self._check_sizes()
                return
        self._unit.diagnostics.report(changed[0].origin, FatalError("this size depends on itself"))

    def _place(self) -> None:
        address = 0
        for kind, group in self._groups.items():
            address = max(address + -address % PAGE_SIZE, self._starts.get(kind, 0))
            for section in group:
                address = section.place(address)

    def _resize(self, gap: Gap, hurry: bool) -> bool:
        try:
            return gap.resize(hurry)
        except (StatementError, RecursionError):
            return False  # The error may hold in this layout only. If not, it comes again from `contents`.

    def _check_sizes(self) -> None:
        initialised = sum(_initialised_size(group) for group in self._groups.values() if group)
        try:
            check_sizes(initialised, self._groups[_DATA][-1].end.address)
        except FatalError as error:
            gaps = (gap for section in self.sections for gap in section.gaps)
            largest = max(gaps, key=lambda gap: gap.size, default=None)
            self._unit.diagnostics.report(largest.origin if largest else Origin(self._unit.name, 1), error)

    def segments(self) -> tuple[Segment, ...]:
        segments = []
        for (writable, executable), group in self._groups.items():
            if group and (size := group[-1].end.address - group[0].address):
                data = bytearray(_initialised_size(group))
                for section in group:
                    self._copy(section, data, section.address - group[0].address)
                segments.append(Segment(group[0].address, bytes(data), size, writable, executable))
        return tuple(segments)

    def _copy(self, section: Section, segment: bytearray, start: int) -> None:
        """Write a section's fixed bytes and gaps into its segment."""
        pieces: list[bytes | bytearray] = []
        copied = 0
        for gap in section.gaps:
            pieces.append(section.data[copied : gap.position.offset])
            copied = gap.position.offset
            try:
                pieces.append(gap.contents())
            except (StatementError, RecursionError) as error:
                self._unit.diagnostics.report(gap.origin, error)
        if not section.zeroed:
            content = b"".join([*pieces, section.data[copied:]])
            segment[start : start + len(content)] = content


def _initialised_size(group: list[Section]) -> int:
    start = group[0].address
    ends = (section.end.address for section in group if not section.zeroed and section.end != section.start)
    return max(ends, default=start) - start
