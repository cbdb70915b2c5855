"""The notation of the encoding tables.

A row's layout lists its bits from the highest to the lowest, as the manual does:

    0110011         fixed bits
    -----           bits that a machine ignores
    rd rs1 rs2 rs3  a register; rd' is one of x8-x15 in three bits; rd!=0 reserves zero
    rm              a rounding mode
    imm[12|10:5]    those bits of a signed immediate; uimm is unsigned; nzimm and nzuimm reserve zero

A row's syntax lists its operands as they are written:

    rd rs1 rs2      integer registers
    fd fs1 fs2 fs3  floating-point registers, in the fields rd, rs1, rs2 and rs3
    sp              the stack pointer, implied by the encoding
    imm             the immediate; upper is its bits from 12 up, and target is it plus the pc
    imm(rs1) (rs1)  an address
    csr uimm        a control register, in imm, and a five-bit constant, in rs1
    pred succ       a fence's two sets, in imm
    rm exact_rm     an optional rounding mode, by default dyn; by default rne where nothing can round
"""

from functools import cache
from typing import NamedTuple


class Instruction(NamedTuple):
    """A decoded instruction. A compressed one is its base expansion with size 2. Unused fields are 0."""

    name: str
    rd: int = 0
    rs1: int = 0
    rs2: int = 0
    rs3: int = 0
    imm: int = 0
    rm: int = 0
    size: int = 4


SLOTS = {name: index for index, name in enumerate(Instruction._fields)}
_RESERVED_ROUNDING_MODES = (5, 6)
_FIRST_COMPRESSED_REGISTER = 8

Piece = tuple[int, int, int]  # A run of bits: its position in the word, its position in the value, its mask.


class Field:
    """Where one field of `Instruction` lies in a word, and which values it can hold."""

    def __init__(self, kind: str, pieces: tuple[Piece, ...]) -> None:
        self.name = "imm" if kind.endswith("imm") else kind.removesuffix("!=0").removesuffix("'")
        self.slot = SLOTS[self.name]
        self.pieces = pieces
        self.reserved: tuple[int, ...] = ()
        if kind.startswith("nz") or kind.endswith("!=0"):
            self.reserved = (0,)
        elif kind == "rm":
            self.reserved = _RESERVED_ROUNDING_MODES
        bits = sum(mask << position for _, position, mask in pieces)
        self._sign = 1 << (bits.bit_length() - 1) if kind in ("imm", "nzimm") else 0
        lowest = _FIRST_COMPRESSED_REGISTER if kind.endswith("'") else -self._sign
        self.values = range(lowest, lowest + bits + 1, bits & -bits)

    def holds(self, value: int) -> bool:
        return value in self.values and value not in self.reserved

    def extract(self, word: int) -> int:
        value = 0
        for in_word, in_value, mask in self.pieces:
            value |= (word >> in_word & mask) << in_value
        return (value ^ self._sign) + self.values.start

    def insert(self, value: int) -> int:
        word = 0
        for in_word, in_value, mask in self.pieces:
            word |= (value >> in_value & mask) << in_word
        return word


_shared_field = cache(Field)


@cache
def _bit_runs(token: str) -> tuple[str, list[tuple[int, int]]]:
    """Split a field of a layout into its kind and its runs of value bits, each as (highest, lowest)."""
    kind, _, runs = token.removesuffix("]").partition("[")
    if not runs:
        return kind, [(2 if kind == "rm" or kind.endswith("'") else 4, 0)]
    bounds = [run.split(":") for run in runs.split("|")]
    return kind, [(int(run[0]), int(run[-1])) for run in bounds]


class Row:
    """One instruction of a table.

    A compressed row has an `expansion`: its base instruction, and the fields that it implies, each a
    number or a copy of another field, as in "addi rs1=rd".
    """

    def __init__(self, name: str, syntax: str, layout: str, expansion: str = "") -> None:
        self.name = name
        self.operands = tuple(syntax.split(", ")) if syntax else ()
        self.size = 2 if expansion else 4
        self.base, *implied = (expansion or name).split()
        self._implied = [(SLOTS[slot], source) for slot, source in (item.split("=") for item in implied)]
        self.mask = self.match = 0
        pieces: dict[str, tuple[Piece, ...]] = {}
        position = 8 * self.size
        for token in layout.split():
            if token[0] in "01-":
                position -= len(token)
                if token[0] != "-":
                    self.mask |= ((1 << len(token)) - 1) << position
                    self.match |= int(token, 2) << position
                continue
            kind, runs = _bit_runs(token)
            for high, low in runs:
                position -= high - low + 1
                pieces[kind] = (*pieces.get(kind, ()), (position, low, (2 << (high - low)) - 1))
        assert position == 0, f"the layout of {name} is not {8 * self.size} bits wide"
        self.fields = {field.name: field for field in map(_shared_field, pieces, pieces.values())}

    def __repr__(self) -> str:
        return f"<Row {self.name}>"

    def decode(self, word: int) -> Instruction | None:
        """Read a word that matches this row. None if a field holds a reserved value."""
        values = [0, 0, 0, 0, 0, 0, 0, self.size]
        for field in self.fields.values():
            value = values[field.slot] = field.extract(word)
            if value in field.reserved:
                return None
        for slot, source in self._implied:
            values[slot] = values[SLOTS[source]] if source in SLOTS else int(source)
        return Instruction(self.base, *values[1:])

    def encode(self, instruction: Instruction) -> int | None:
        """The word of this row that decodes to `instruction`, if there is one."""
        word = self.match
        for field in self.fields.values():
            word |= field.insert(getattr(instruction, field.name))
        return word if self.decode(word) == instruction else None
