"""The state of one assembly: its sections, symbols and options, and the values still to be filled in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from isa.assembler import limits
from isa.assembler.errors import Diagnostics, FatalError, Origin, StatementError, quote
from isa.assembler.expressions import Expression, parse_expression
from isa.assembler.gaps import Alignment, Deferred
from isa.assembler.sections import Position, Section
from isa.assembler.symbols import Symbols

# Bytes of known size, which a function makes from its arguments once every symbol has a value.
Fixup = tuple[Position, Origin, Callable[..., bytes], tuple[object, ...]]


class Unit:
    def __init__(self, name: str) -> None:
        self.name = name
        self.origin = Origin(name, 1)  # Of the statement that is being assembled.
        self.diagnostics = Diagnostics()
        self.symbols = Symbols()
        self.fixups: list[Fixup] = []
        self.sections: dict[str, Section] = {name: Section(name) for name in (".text", ".data", ".bss")}
        self.section = self.previous_section = self.sections[".text"]
        self.section_stack: list[tuple[Section, Section]] = []
        self.pic = False
        self.option_stack: list[bool] = []
        self.first_instruction: Position | None = None
        self._filled_bytes = 0

    def section_named(self, name: str, flags: str = "", zeroed: bool = False) -> Section:
        if name not in self.sections:
            self.sections[name] = Section(name, flags, zeroed)
        return self.sections[name]

    def switch_to(self, section: Section) -> None:
        self.previous_section, self.section = self.section, section

    @contextmanager
    def inside(self, section: Section) -> Iterator[None]:
        current, self.section = self.section, section
        try:
            yield
        finally:
            self.section = current

    def value(self, text: str) -> Expression:
        expression = parse_expression(text)
        return expression if isinstance(expression, int) else self.symbols.bind(expression, self.section.end)

    def constant(self, text: str) -> int:
        value = self.value(text)
        if not isinstance(value, int):
            raise StatementError(f"{quote(text)} must be a constant that is known by this line")
        return value

    def fill(self, pattern: bytes, count: int) -> None:
        """Append what may be far larger than its source."""
        if not self.section.zeroed:
            self._filled_bytes += len(pattern) * count
        check_sizes(self._filled_bytes, self.section.length + len(pattern) * count)
        self.section.append(pattern, count)

    def emit_later(self, here: Position, size: int, render: Callable[..., bytes], *arguments: object) -> None:
        self.fixups.append((here, self.origin, render, arguments))
        self.section.append(bytes(size))

    def emit_integer(self, value: Expression, size: int) -> None:
        if isinstance(value, int):
            self.section.append(integer_bytes(value, size))
        else:
            self.emit_later(self.section.end, size, self._integer_bytes, value, size)

    def _integer_bytes(self, value: Expression, size: int) -> bytes:
        return integer_bytes(self.symbols.evaluate(value), size)

    def emit_sized_by(self, value: Expression, render: Callable[[int, int], tuple[bytes, int]]) -> None:
        """Emit bytes whose number depends on `value`: now if it is known, else as a `Deferred` gap."""
        if isinstance(value, int):
            self.fill(*render(value, 0))
        else:
            self.section.add_gap(Deferred(self.section.end, self.origin, self.symbols, value, render))

    def align(self, boundary: int, fill: bytes = b"", most: int = limits.ALIGNMENT_BYTES) -> None:
        if not 0 < boundary <= limits.ALIGNMENT_BYTES or boundary.bit_count() != 1:
            largest = limits.ALIGNMENT_BYTES // limits.MIB
            raise StatementError(f"an alignment must be a power of two up to {largest} MiB, not {boundary}")
        section = self.section
        section.alignment = max(section.alignment, boundary)
        if not section.gaps and not section.length % boundary:
            return
        gap = Alignment(section.end, self.origin, boundary, fill, most)
        if section.gaps:
            section.add_gap(gap)
        elif gap.fit():  # Padding at once keeps the distances between labels constant.
            self.fill(*((b"\0", gap.size) if section.zeroed else (gap.contents(), 1)))


def integer_bytes(value: int, size: int) -> bytes:
    span = 1 << 8 * size
    if not -span < value < span:
        raise StatementError(
            f"{value} does not fit in {size} byte(s), which hold {-span // 2} to {span - 1}; "
            "use a wider directive, such as .dword"
        )
    return (value % span).to_bytes(size, "little")


def check_sizes(initialised: int, total: int) -> None:
    if initialised > limits.DATA_BYTES:
        largest = limits.DATA_BYTES // limits.MIB
        raise FatalError(f"code and data exceed the limit of {largest} MiB; put large zeroed arrays in .bss")
    if total > limits.BSS_BYTES:
        raise FatalError(f"the program exceeds the limit of {limits.BSS_BYTES // 2**30} GiB")
