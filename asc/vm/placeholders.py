"""Numbers that stand for addresses while a region is translated, so that its code can be moved.

The emitters treat them as any other constants. Each then becomes a symbol, which is bound when the region is
placed. From the top, a placeholder has a tag, a salt, a kind, a position and an addend. An address has no
addend, so that the instructions of a region keep their distances.
"""

from enum import IntEnum

TAG, TAG_SHIFT = 0x5C, 56
SALT_SHIFT = 34  # the salt differs between regions, so no constant of a guest's is taken for a placeholder
POSITION_BITS = 24
_KIND_SHIFT, _ADDEND_BITS = 30, 6


class Kind(IntEnum):
    ADDRESS = 0
    SLOT = 1
    LOAD_WINDOW = 2
    STORE_WINDOW = 3
    LOOP_TALLY = 4


def is_placeholder(number: int) -> bool:
    return number >> TAG_SHIFT == TAG


def base(salt: int) -> int:
    """The placeholder for the address at position 0."""
    return TAG << TAG_SHIFT | (salt << SALT_SHIFT) % (1 << TAG_SHIFT)


def derived(address: int, kind: Kind) -> int:
    """The placeholder for the offset in the arena that belongs to an address."""
    position = address % (1 << POSITION_BITS)
    return address - position | kind << _KIND_SHIFT | position << _ADDEND_BITS


def parts(placeholder: int) -> tuple[int, int, int]:
    """Its kind, its position and its addend."""
    kind, rest = divmod(placeholder % (1 << SALT_SHIFT), 1 << _KIND_SHIFT)
    return (kind, rest, 0) if kind == Kind.ADDRESS else (kind, *divmod(rest, 1 << _ADDEND_BITS))
