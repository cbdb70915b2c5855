"""A program that is ready to load, whether it was assembled or read from an executable."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class ProgramError(Exception):
    """Something about a program that its user must fix. The message is ready to print."""


class Segment(NamedTuple):
    """`size` readable bytes at `address`: `data`, then zeros."""

    address: int
    data: bytes
    size: int
    writable: bool
    executable: bool


class ProgramHeaders(NamedTuple):
    """Where an executable's program headers lie in memory, for the auxiliary vector."""

    address: int
    count: int  # type: ignore[assignment]  # Hides tuple.count, which means nothing here.
    entry_size: int


class Simulator(NamedTuple):
    """The teaching simulator, RARS or Ripes, whose console a program expects in place of Linux."""

    is_ripes: bool
    bits: int  # Of a register.
    has_low_memory: bool = False  # Below the code, as in Ripes. So has a program that may be for either.

    @property
    def text_address(self) -> int:
        return 0x0040_0000

    @property
    def data_address(self) -> int:
        return 0x1000_0000 if self.is_ripes else 0x1001_0000


class Location(NamedTuple):
    """What is known about the source of an instruction."""

    function: str | None = None  # In assembly, the nearest label before it.
    file: str | None = None
    line: int | None = None
    text: str | None = None

    def __str__(self) -> str:
        """
        >>> str(Location("loop", "sum.s", 12, "ld a0, 0(a1)"))
        'sum.s:12 in loop: ld a0, 0(a1)'
        """
        line = f"{self.file}:{self.line}" if self.file and self.line else self.file
        place = " in ".join(filter(None, (line, self.function))) or "an unknown place"
        return f"{place}: {self.text}" if self.text else place


def is_named(path: str, name: str) -> bool:
    """Whether a source file goes by a name: its whole path, or the end of it."""
    path, name = os.path.abspath(path), os.path.normpath(name)
    return path == os.path.abspath(name) or path.endswith(os.sep + name)


class Frame(NamedTuple):
    """The instruction that a function has reached, and what locates its variables."""

    pc: int
    sp: int
    fp: int
    top: int | None = None  # Its caller's sp, if that is known.


class Local(NamedTuple):
    """Where a local variable is, at one instruction."""

    name: str
    register: int | None = None  # x0-x31, then f0-f31.
    addresses: range = range(0)


class DebugInfo:
    """Names for addresses. This base knows none; the others do their work only when asked."""

    def locate(self, address: int) -> Location:
        return Location()

    def inlined_at(self, address: int) -> list[Location]:
        """The calls by which an instruction was inlined, innermost first."""
        return []

    def line_addresses(self, file: str, line: int) -> set[int]:
        """Where the code of a source line begins. `file` may be the end of a path."""
        return set()

    def function_start(self, address: int) -> int | None:
        return None

    def is_function_end(self, address: int) -> bool:
        return False

    def name_data(self, address: int) -> str | None:
        return None

    def local_variables(self, address: int, frame: Frame | None) -> list[Local]:
        return []


@dataclass(frozen=True)
class Image:
    """A program's memory and entry point.

    If `return_address` is not None, the loader puts it in `ra`, so that a return from the entry exits.
    """

    name: str
    entry: int
    segments: tuple[Segment, ...] = field(repr=False)
    symbols: Mapping[str, int] = field(default_factory=dict, repr=False, compare=False)
    program_headers: ProgramHeaders | None = None
    executable_stack: bool = False
    return_address: int | None = None
    simulator: Simulator | None = None
    debug_info: DebugInfo = field(default_factory=DebugInfo, repr=False, compare=False)

    def locate(self, address: int) -> Location:
        """The function and source line of the instruction at `address`, as far as they are known."""
        return self.debug_info.locate(address)

    def name_data(self, address: int) -> str | None:
        """The variable that holds `address`, such as "count" or "table+16"."""
        return self.debug_info.name_data(address)

    def local_variables(self, address: int, frame: Frame | None = None) -> list[Local]:
        """Those in scope at an instruction, outermost first. Those on the stack need its frame."""
        return self.debug_info.local_variables(address, frame)
