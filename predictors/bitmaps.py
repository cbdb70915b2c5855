"""Affine maps over GF(2): learning one from examples, and applying it by table look-up."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from predictors.bits import WORD_BITS, WORD_MASK
from predictors.protocol import Words

_BYTE_BITS = 8


def join(state: Sequence[int], words: Sequence[int]) -> int:
    """Concatenate the chosen words into one integer, the first lowest."""
    joined = 0
    for word in reversed(words):
        joined = joined << WORD_BITS | state[word]
    return joined


def word_of(joined: int, word: int) -> int:
    return joined >> word * WORD_BITS & WORD_MASK


class Basis:
    """Examples of an affine map, in echelon form.

    A row is one integer: a constant 1, the input bits, then the output bits. So one XOR eliminates an
    input bit and does the same to the outputs.
    """

    def __init__(self, input_bits: int, output_bits: int) -> None:
        self._one = 1 << input_bits
        self._output_bits = output_bits
        self._rows: dict[int, int] = {}

    @property
    def rank(self) -> int:
        return len(self._rows)

    def add(self, inputs: int, outputs: int) -> int | None:
        """Keep an example that says something new. Of any other, return the output bits that disagree."""
        row = self._reduce((self._one | inputs) << self._output_bits | outputs)
        if row.bit_length() <= self._output_bits:
            return row
        self._rows[row.bit_length()] = row
        return None

    def image(self, inputs: int) -> int:
        """Map `inputs`. A direction that no example covers adds nothing."""
        row = (self._one | inputs) << self._output_bits
        while (row := self._reduce(row)).bit_length() > self._output_bits:
            row ^= 1 << row.bit_length() - 1
        return row

    def _reduce(self, row: int) -> int:
        pivot_for = self._rows.get
        while pivot := pivot_for(row.bit_length()):
            row ^= pivot
        return row


class TableMap:
    """An affine map on rows of words that reads only their first words, with a table for each byte."""

    def __init__(self, images: Words) -> None:
        """`images` holds the image of zero, then that of each input bit alone."""
        self._images = images
        width = images.shape[1]
        columns = (images[1:] ^ images[0]).reshape(-1, _BYTE_BITS, width)
        tables = np.zeros((len(columns), 1 << _BYTE_BITS, width), np.uint64)
        tables[0, 0] = images[0]
        for bit in range(_BYTE_BITS):
            tables[:, 1 << bit : 2 << bit] = tables[:, : 1 << bit] ^ columns[:, bit, None]
        self._table = tables.reshape(-1, width)
        self._starts = np.arange(len(columns))[:, None] << _BYTE_BITS

    def apply(self, states: Words) -> Words:
        entries = states.view(np.uint8).T[: len(self._starts)] + self._starts
        result: Words = np.bitwise_xor.reduce(self._table.take(entries, axis=0))
        return result

    def squared(self) -> Self:
        return type(self)(self.apply(self._images))
