"""The kinds of gap: padding, branches that may be far, and whatever waits for a later symbol."""

from collections.abc import Callable

from isa.assembler.errors import Origin, StatementError
from isa.assembler.expressions import Expression
from isa.assembler.forms import Word
from isa.assembler.operands import immediate_bits
from isa.assembler.sections import Gap, Position
from isa.assembler.symbols import Symbols
from isa.encoding import BASE_ROWS

NOP = (0x00000013).to_bytes(4, "little")
_COMPRESSED_NOP = (0x0001).to_bytes(2, "little")
_JUMP = next(row for row in BASE_ROWS if row.name == "jal")
_OPPOSITE_CONDITION = 1 << 12  # The bit by which beq and bne, blt and bge, bltu and bgeu differ.
_BRANCH_REACH = 4096  # Bytes.


class Alignment(Gap):
    """Padding up to a boundary, unless that takes more than `most` bytes. Code is padded with nops."""

    def __init__(self, position: Position, origin: Origin, boundary: int, fill: bytes, most: int) -> None:
        super().__init__(position, origin)
        self._boundary, self._fill, self._most = boundary, fill, most

    def fit(self) -> int:
        needed = -self.position.address % self._boundary
        self.size = needed if needed <= self._most else 0
        return self.size

    def contents(self) -> bytes:
        if self._fill or not self.position.section.executable:
            return self._repeat(self._fill or b"\0", self.size)
        return bytes(self.size % 2) + _COMPRESSED_NOP * (self.size // 2 % 2) + NOP * (self.size // 4)


class Advance(Gap):
    """Padding up to an earlier position plus a distance, for `.org`."""

    def __init__(self, position: Position, origin: Origin, goal: Position, fill: bytes) -> None:
        super().__init__(position, origin)
        self._goal, self._fill = goal, fill or b"\0"

    def fit(self) -> int:
        self.size = max(0, self._goal.address - self.position.address)
        return self.size

    def contents(self) -> bytes:
        if self._goal.address < self.position.address:
            raise StatementError(".org cannot move backwards")
        return self._repeat(self._fill, self.size)


class Branch(Gap):
    """A conditional branch. One that cannot reach becomes the opposite branch over a jump."""

    def __init__(
        self, position: Position, origin: Origin, symbols: Symbols, word: Word, target: Expression
    ) -> None:
        super().__init__(position, origin)
        self._symbols, self._word, self._target = symbols, word, target
        # At the very end of its reach either size may be consistent, so the first guess is that of GNU as.
        is_past_first_reach = position.offset + 4 * position.gaps > _BRANCH_REACH
        self.size = 8 if is_past_first_reach and not isinstance(target, Position) else 4

    def resize(self, hurry: bool) -> bool:
        if not isinstance(self._target, Position):
            self._target = self._symbols.simplify(self._target)
        target, (section, offset, gaps), size = self._target, self.position, 8
        if isinstance(target, Position) and target.section is section:
            distance = target.offset - offset + section.gap_totals[target.gaps] - section.gap_totals[gaps]
            # Were all the code in between to grow, its size would double.
            reach = _BRANCH_REACH // 2 if hurry else _BRANCH_REACH
            if -reach <= distance < reach:
                size = self.size if hurry else 4
        size, self.size = self.size, size
        return size != self.size

    def contents(self) -> bytes:
        row, bits, _ = self._word
        distance = self._symbols.evaluate(self._target) - self.position.address
        if self.size == 4:
            return (bits | immediate_bits(row, "target", distance)).to_bytes(4, "little")
        skip = bits ^ _OPPOSITE_CONDITION | immediate_bits(row, "target", self.size)
        far = _JUMP.match | immediate_bits(_JUMP, "target", distance - 4)
        return skip.to_bytes(4, "little") + far.to_bytes(4, "little")


class Deferred(Gap):
    """Bytes that `render` makes from a value that was not known at their statement.

    It is also given their size so far. Rendering no fewer bytes than that lets the layout settle.
    """

    def __init__(
        self,
        position: Position,
        origin: Origin,
        symbols: Symbols,
        value: Expression,
        render: Callable[[int, int], tuple[bytes, int]],
    ) -> None:
        super().__init__(position, origin)
        self._symbols, self._value, self._render = symbols, value, render

    def _pattern(self) -> tuple[bytes, int]:
        """Some bytes, and how often they repeat."""
        return self._render(self._symbols.evaluate(self._value), self.size)

    def resize(self, hurry: bool) -> bool:
        pattern, count = self._pattern()
        size, self.size = self.size, len(pattern) * count
        return size != self.size

    def contents(self) -> bytes:
        return self._repeat(*self._pattern())
