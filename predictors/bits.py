"""Views of words: as bits, as read-only arrays and as repeated rows."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from predictors.protocol import Words

WORD_BITS = 64
WORD_MASK = (1 << WORD_BITS) - 1
HALF_BITS = 32
HALF_MASK = (1 << HALF_BITS) - 1

Scalar = TypeVar("Scalar", bound=np.generic)


def unpack(words: Words) -> NDArray[np.uint8]:
    """Spread the last axis into bits, lowest first."""
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, bitorder="little")


def pack(bits: NDArray[Any]) -> Words:
    """Undo `unpack`."""
    return np.ascontiguousarray(np.packbits(bits, axis=-1, bitorder="little")).view(np.uint64)


def frozen(vector: NDArray[Scalar]) -> NDArray[Scalar]:
    """Copy a 1-D array into one that cannot be made writable."""
    return np.frombuffer(vector.tobytes(), vector.dtype)


def repeated(state: Words, rows: int) -> Words:
    """Make a new 2-D array with `state` in each row."""
    return state[None].repeat(rows, axis=0)
