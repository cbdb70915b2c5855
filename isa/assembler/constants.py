"""The code that loads a constant: the same instructions that GNU as chooses."""

from isa.assembler.expressions import signed
from isa.encoding import BASE_ROWS

_ROWS = {row.name: row for row in BASE_ROWS}
_ZERO = 0


def load_constant(register: int, value: int) -> bytes:
    """What `li` does."""
    if value == signed(value, 12):
        return _encode("addi", register, _ZERO, value)
    return build_constant(register, value)


def build_constant(register: int, value: int) -> bytes:
    """The general case of `li`, and what `la` does with any constant."""
    low = signed(value, 12)
    high = signed(value - low)
    if high == 0:
        return _encode("addiw", register, _ZERO, low)
    if -(2**31) <= value < 2**31:
        # addiw wraps at 32 bits, which makes this right just under 2^31, where lui gives a negative number.
        code, add = _encode("lui", register, _ZERO, high), "addiw"
    else:
        shift = (high & -high).bit_length() - 1
        code = build_constant(register, high >> shift) + _encode("slli", register, register, shift)
        add = "addi"
    return code + _encode(add, register, register, low) if low else code


def _encode(name: str, rd: int, rs1: int, immediate: int) -> bytes:
    row = _ROWS[name]  # All four have their registers in the usual places, and lui's rs1 is zero.
    return (row.match | rd << 7 | rs1 << 15 | row.fields["imm"].insert(immediate)).to_bytes(4, "little")
