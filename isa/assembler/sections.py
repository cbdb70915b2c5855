"""Sections: runs of bytes, with gaps whose sizes are known only when addresses are."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from isa.assembler.errors import Origin, StatementError
from isa.assembler.source import Statement, new_tuple

# The flags that a section has by its name, or by the start of its name: .text.startup is like .text.
_STANDARD_FLAGS = {
    **dict.fromkeys(("text", "init", "fini"), "ax"),
    **dict.fromkeys(("rodata", "srodata"), "a"),
    **dict.fromkeys(("data", "sdata", "tdata", "bss", "sbss", "tbss", "got"), "aw"),
    **dict.fromkeys(("preinit_array", "init_array", "fini_array", "ctors", "dtors"), "aw"),
}
_ZEROED_FAMILIES = ("bss", "sbss", "tbss")


class Position(NamedTuple):
    """A place in a section: after `offset` fixed bytes and `gaps` gaps."""

    section: "Section"
    offset: int
    gaps: int

    @property
    def address(self) -> int:
        section, offset, gaps = self
        return section.address + offset + section.gap_totals[gaps]

    def moved(self, distance: int) -> "Position":
        return Position(self.section, self.offset + distance, self.gaps)

    def is_fixed_to(self, other: "Position") -> bool:
        """Whether the distance between the two is known already."""
        return self.section is other.section and self.gaps == other.gaps


class Gap(ABC):
    """Bytes whose number depends on addresses."""

    size = 0

    def __init__(self, position: Position, origin: Origin) -> None:
        self.position = position
        self.origin = origin

    def fit(self) -> int:
        """The size, given that everything before the gap has its address."""
        return self.size

    def resize(self, hurry: bool) -> bool:
        """Adapt to the addresses of a whole layout, and say whether the size changed.

        With `hurry`, a gap that may yet have to grow does so now.
        """
        return False

    @abstractmethod
    def contents(self) -> bytes:
        """The `size` bytes, once the layout has settled. A zeroed section's gaps give no bytes."""

    def _repeat(self, pattern: bytes, count: int) -> bytes:
        if self.position.section.zeroed:
            self.position.section.require_zeros(pattern)
            return b""
        return pattern * count


class Section:
    def __init__(self, name: str, flags: str = "", zeroed: bool = False) -> None:
        self.name = name
        self.family = name.split(".")[1] if name.startswith(".") else ""
        flags += _STANDARD_FLAGS.get(self.family, "")
        self.loaded, self.writable, self.executable = "a" in flags, "w" in flags, "x" in flags
        self.zeroed = (zeroed or self.family in _ZEROED_FAMILIES) and not self.executable
        self.alignment = 4 if self.executable else 1
        self.address = 0
        self.data = bytearray()  # The fixed bytes. A zeroed section only counts them.
        self.length = 0
        self.gaps: list[Gap] = []
        self.gap_totals = [0]  # The bytes in the first n gaps.
        self.statements: list[tuple[Position, Statement]] = []  # Those that may have been executed.

    @property
    def start(self) -> Position:
        return Position(self, 0, 0)

    @property
    def end(self) -> Position:
        return new_tuple(Position, (self, self.length, len(self.gaps)))

    def append(self, data: bytes, count: int = 1) -> None:
        if self.zeroed:
            self.require_zeros(data)
        else:
            self.data += data * count
        self.length += len(data) * count

    def require_zeros(self, data: bytes) -> None:
        if any(data):
            raise StatementError(f"section {self.name} holds only zeros; use .data or .text for this")

    def add_gap(self, gap: Gap) -> None:
        self.gaps.append(gap)
        self.gap_totals.append(0)

    def patch(self, position: Position, data: bytes) -> None:
        if self.zeroed:
            self.require_zeros(data)
        else:
            self.data[position.offset : position.offset + len(data)] = data

    def place(self, address: int) -> int:
        """Put the section at the first aligned address from `address`, and return its end."""
        self.address = address + -address % self.alignment
        totals = self.gap_totals
        for index, gap in enumerate(self.gaps):
            totals[index + 1] = totals[index] + gap.fit()
        return self.end.address
