"""Entries and batches, unpacked for Python to look at. The kernels use the packed form."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from asc.cache import formats as f
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, PAGE, WORD_MASK

if TYPE_CHECKING:
    from bitarray import bitarray

Buffer = bytes | bytearray | memoryview


def place_of(address: int) -> int:
    """A *place* is a word of the state: a register's number, or else a word of memory, as given here."""
    return (layout.MEMORY + address) // 8


def address_of(place: int) -> int:
    return 8 * place - layout.MEMORY


class Word(NamedTuple):
    """The bytes under `mask` of one place. With a `base`, the value is added to that register's."""

    place: int
    mask: int
    value: int
    base: int | None = None


class Entry(NamedTuple):
    """From any state at `start` that agrees with the guards, `length` instructions have these effects."""

    start: int
    end: int
    length: int
    guards: tuple[Word, ...]
    effects: tuple[Word, ...]

    @property
    def read_mask(self) -> "dict[int, bitarray]":
        """The bits of each place that are read before they are written."""
        return _bit_masks(self.guards)

    @property
    def write_mask(self) -> "dict[int, bitarray]":
        return _bit_masks(self.effects)


class Batch:
    """What one speculation found."""

    def __init__(self, packed: Buffer) -> None:
        self.packed = packed
        self.words = memoryview(packed).cast("Q")

    @property
    def instructions(self) -> int:
        return self.words[f.BATCH_INSTRUCTIONS]

    @property
    def seconds(self) -> float:
        return self.words[f.BATCH_NANOSECONDS] / 1e9

    @property
    def claims(self) -> list[range]:
        """The addresses that all its entries may have read, beyond their guards."""
        pages = self.words[self.words[f.BATCH_CLAIMS] :]
        return [range(first * PAGE, end * PAGE) for first, end in zip(pages[::2], pages[1::2], strict=True)]

    def date(self, epoch: int, layout_version: int) -> "Batch":
        """Say which version of the main VM's memory it started from."""
        self.words[f.BATCH_EPOCH], self.words[f.BATCH_LAYOUT] = epoch, layout_version
        return self

    def entries(self) -> Iterator[Entry]:
        at = f.BATCH_HEADER
        while at < self.words[f.BATCH_CLAIMS]:
            yield _unpack(packed := self.words[at : at + self.words[at + f.ENTRY_WORDS]])
            at += len(packed)


def _unpack(entry: Sequence[int]) -> Entry:
    guards = [Word(layout.STATUS, WORD_MASK, entry[f.ENTRY_STATUS_BEFORE])]
    effects = [Word(layout.STATUS, WORD_MASK, entry[f.ENTRY_STATUS_AFTER])]
    values = iter(entry[entry[f.ENTRY_REGISTERS] :])
    for part, words in ((f.ENTRY_READS, guards), (f.ENTRY_WRITES, effects), (f.ENTRY_SUMS, effects)):
        for register in range(layout.REGISTERS):
            if entry[part] >> register & 1:
                words.append(
                    Word(register, WORD_MASK, next(values), register if part == f.ENTRY_SUMS else None)
                )
    guards += _runs(entry[f.ENTRY_HEADER : entry[f.ENTRY_EFFECTS]])
    effects += _runs(entry[entry[f.ENTRY_EFFECTS] : entry[f.ENTRY_REGISTERS]])
    return Entry(
        entry[f.ENTRY_START], entry[f.ENTRY_END], entry[f.ENTRY_LENGTH], tuple(guards), tuple(effects)
    )


def _runs(words: Sequence[int]) -> Iterator[Word]:
    while words:
        first, count = place_of(words[0] % ADDRESS_SPACE), words[0] >> f.RUN_COUNT_SHIFT & f.RUN_LONGEST
        mask, base = words[1], words[0] >> f.RUN_REGISTER_SHIFT or None
        for place, value in enumerate(words[f.RUN_HEADER : f.RUN_HEADER + count], start=first):
            yield Word(place, mask, value & mask, base)
        words = words[f.RUN_HEADER + count :]


def _bit_masks(words: Sequence[Word]) -> "dict[int, bitarray]":
    from bitarray.util import int2ba

    return {word.place: int2ba(word.mask, 64, "little") for word in words}
