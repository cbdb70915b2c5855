"""Instructions that end in a label: branches, jumps, calls, la and loads.

Few of them are alike, but many differ only in the label, so each is parsed once with a placeholder.
"""

from functools import lru_cache
from typing import NamedTuple

from isa.assembler.errors import StatementError
from isa.assembler.expressions import REMEMBERED, Expression
from isa.assembler.forms import Word, parse_instruction
from isa.assembler.operands import Immediate, immediate_bits
from isa.assembler.relocations import upper_part
from isa.assembler.sections import Position
from isa.assembler.symbols import Symbols

PLACEHOLDER = "label"


class Reference(NamedTuple):
    first: Word
    second: Word | None  # After an auipc, the word that adds the rest of the distance.
    size: int
    is_branch: bool

    def complete(self, symbols: Symbols, target: Expression, here: Position) -> bytes:
        (row, bits, _), second, size, _ = self
        distance = symbols.evaluate(target) - here.address
        if second is None:
            return (bits | immediate_bits(row, "target", distance)).to_bytes(size, "little")
        bits |= row.fields["imm"].insert(upper_part(distance) << 12)
        return (bits | (second.bits | second.row.fields["imm"].insert(distance)) << 32).to_bytes(
            size, "little"
        )


@lru_cache(REMEMBERED)
def find_reference(name: str, *operands: str) -> Reference | None:
    """None if the instruction does something else with the placeholder, or is wrong."""
    try:
        first, *others = parse_instruction(name, list(operands))
    except StatementError:
        return None
    if PLACEHOLDER in operands[:-1]:
        return None
    if first.pending == (Immediate("target", PLACEHOLDER),):
        return Reference(first, None, first.row.size, first.row.operands == ("rs1", "rs2", "target"))
    if others and first.pending == (Immediate("upper", PLACEHOLDER, "pcrel_hi"),):
        return Reference(first, others[0], 8, False)
    return None
