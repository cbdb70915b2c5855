"""Words to instructions, and back."""

from functools import cache

from isa.encoding import (
    rv64a,
    rv64c,
    rv64d,
    rv64f,
    rv64i,
    rv64m,
    zba,
    zbb,
    zbs,
    zicntr,
    zicond,
    zicsr,
    zifencei,
)
from isa.encoding.row import Instruction, Row

_TABLES = rv64i, rv64m, rv64a, rv64f, rv64d, zicsr, zifencei, zicntr, zba, zbb, zbs, zicond
BASE_ROWS: tuple[Row, ...] = tuple(row for table in _TABLES for row in table.ROWS)
COMPRESSED_ROWS = rv64c.ROWS
ROWS = (*BASE_ROWS, *COMPRESSED_ROWS)

_OPCODE_BITS = 0x7F
_COMPRESSED_OPCODE_BITS = 0xE003


def _opcode(word: int) -> int:
    return word & (_OPCODE_BITS if word & 3 == 3 else _COMPRESSED_OPCODE_BITS)


@cache
def _candidates(opcode: int) -> list[tuple[int, dict[int, Row]]]:
    """An opcode's rows by mask and match. Where rows overlap, the one with more fixed bits comes first."""
    by_mask: dict[int, dict[int, Row]] = {}
    for row in ROWS:
        if _opcode(row.match) == opcode:
            by_mask.setdefault(row.mask, {})[row.match] = row
    return sorted(by_mask.items(), key=lambda group: -group[0].bit_count())


def decode(word: int) -> Instruction | None:
    """Decode 32 fetched bits, of which a compressed instruction uses the lower 16. None if illegal."""
    for mask, rows in _candidates(_opcode(word)):
        if row := rows.get(word & mask):
            return row.decode(word)
    return None


def encode(instruction: Instruction) -> int:
    """A word that decodes to `instruction`: a compressed one if its size is 2."""
    for row in ROWS:
        if row.base == instruction.name:
            word = row.encode(instruction)
            if word is not None and decode(word) == instruction:
                return word
    raise ValueError(f"{instruction} has no encoding")
