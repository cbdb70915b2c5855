"""Entries and batches, unpacked for Python to look at. The kernels use the packed form."""

from collections.abc import Iterator, Sequence, Set
from typing import TYPE_CHECKING, NamedTuple

from asc.kernels.entries import formats as f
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


def page_of(place: int) -> int | None:
    """The page, if a place stands for the version of one: that is how a failed claim is reported."""
    return place - layout.PAGE_VERSIONS // 8 if layout.PAGE_VERSIONS <= 8 * place < layout.MEMORY else None


class Word(NamedTuple):
    """The bytes under `mask` of one place. With a `base`, the value is added to what that place held."""

    place: int
    mask: int
    value: int
    base: int | None = None


class _Run(NamedTuple):
    first: int
    mask: int
    values: Sequence[int]
    base: int | None = None


class Entry:
    """From any state at `start` that agrees with the guards, `length` instructions have these effects."""

    def __init__(self, packed: Sequence[int]) -> None:
        self.start, self.end, self.length = packed[f.ENTRY_START], packed[f.ENTRY_END], packed[f.ENTRY_LENGTH]
        self.index, self.position = packed[f.ENTRY_INDEX], (packed[f.ENTRY_INDEX], packed[f.ENTRY_ORDINAL])
        self.size, self.term_bytes = 8 * len(packed), 8 * packed[f.ENTRY_TERMS]
        self._guard_runs = list(_runs(packed[f.ENTRY_HEADER : packed[f.ENTRY_EFFECTS]]))
        self._effect_runs = list(_runs(packed[packed[f.ENTRY_EFFECTS] : packed[f.ENTRY_REGISTERS]]))
        self._guard_runs.append(_Run(layout.STATUS, WORD_MASK, [packed[f.ENTRY_STATUS_BEFORE]]))
        self._effect_runs.append(_Run(layout.STATUS, WORD_MASK, [packed[f.ENTRY_STATUS_AFTER]]))
        values = iter(packed[packed[f.ENTRY_REGISTERS] :])
        for part in (f.ENTRY_READS, f.ENTRY_WRITES, f.ENTRY_SUMS):
            runs = self._guard_runs if part == f.ENTRY_READS else self._effect_runs
            for register in range(layout.REGISTERS):
                if packed[part] >> register & 1:
                    runs.append(
                        _Run(register, WORD_MASK, [next(values)], register if part == f.ENTRY_SUMS else None)
                    )

    def __repr__(self) -> str:
        counts = f"{len(self.read_places)} guards, {len(self.written_places)} effects"
        return f"<Entry {self.start:#x} to {self.end:#x}: {self.length} instructions, {counts}>"

    @property
    def guards(self) -> tuple[Word, ...]:
        return _words(self._guard_runs)

    @property
    def effects(self) -> tuple[Word, ...]:
        return _words(self._effect_runs)

    def guards_at(self, places: Set[int]) -> tuple[Word, ...]:
        return _words_at(self._guard_runs, places)

    def effects_at(self, places: Set[int]) -> tuple[Word, ...]:
        return _words_at(self._effect_runs, places)

    def disagreements(self, other: "Entry") -> list[int]:
        """The places for which both have guards that no state could pass together."""
        own, others = ({run.first: run for run in entry._guard_runs} for entry in (self, other))
        same = {first for first, run in own.items() if others.get(first) == run}
        ours = _words([run for run in self._guard_runs if run.first not in same])
        theirs = {
            word.place: word for word in _words([run for run in other._guard_runs if run.first not in same])
        }
        pairs = ((word, theirs[word.place]) for word in ours if word.place in theirs)
        return [one.place for one, two in pairs if (one.value ^ two.value) & one.mask & two.mask]

    @property
    def read_places(self) -> set[int]:
        return _places(self._guard_runs)

    @property
    def written_places(self) -> set[int]:
        return _places(self._effect_runs)

    @property
    def summed_places(self) -> set[int]:
        """The words of memory that it adds to."""
        return {run.first for run in self._effect_runs if run.base == run.first >= layout.STATE_WORDS}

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
    def start(self) -> int:
        return self.words[f.BATCH_START]

    @property
    def reached(self) -> int:
        return self.words[f.BATCH_REACHED]

    @property
    def period(self) -> int:
        return self.words[f.BATCH_PERIOD]

    @property
    def is_final(self) -> bool:
        return bool(self.words[f.BATCH_IS_FINAL])

    @property
    def packed_entries(self) -> memoryview:
        return memoryview(self.packed)[8 * f.BATCH_HEADER : 8 * self.words[f.BATCH_CLAIMS]]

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

    def copy(self) -> "Batch":
        return Batch(bytearray(self.packed))

    def date(self, epoch: int, layout_version: int) -> "Batch":
        """Say which version of the main VM's memory it started from."""
        self.words[f.BATCH_EPOCH], self.words[f.BATCH_LAYOUT] = epoch, layout_version
        return self

    def entries(self) -> Iterator[Entry]:
        at = f.BATCH_HEADER
        while at < self.words[f.BATCH_CLAIMS]:
            yield Entry(packed := self.words[at : at + self.words[at + f.ENTRY_WORDS]])
            at += len(packed)


def _runs(words: Sequence[int]) -> Iterator[_Run]:
    while words:
        first, count = place_of(words[0] % ADDRESS_SPACE), words[0] >> f.RUN_COUNT_SHIFT & f.RUN_LONGEST
        values, register = words[f.RUN_HEADER :][:count], words[0] >> f.RUN_REGISTER_SHIFT
        if register > f.RUN_ADDS:
            yield _Run(register - f.RUN_ADDS, WORD_MASK, values, first)
        else:
            yield _Run(first, words[1], values, first if register == f.RUN_ADDS else register or None)
        words = words[f.RUN_HEADER + count :]


def _words(runs: list[_Run]) -> tuple[Word, ...]:
    return tuple(
        Word(place, mask, value & mask, base)
        for first, mask, values, base in sorted(runs, key=lambda run: run.first)
        for place, value in enumerate(values, start=first)
    )


def _words_at(runs: list[_Run], places: Set[int]) -> tuple[Word, ...]:
    return tuple(
        Word(place, mask, values[place - first] & mask, base)
        for first, mask, values, base in runs
        for place in filter(places.__contains__, range(first, first + len(values)) if places else ())
    )


def _places(runs: list[_Run]) -> set[int]:
    return set().union(*(range(run.first, run.first + len(run.values)) for run in runs))


def _bit_masks(words: Sequence[Word]) -> "dict[int, bitarray]":
    from bitarray.util import int2ba

    return {word.place: int2ba(word.mask, 64, "little") for word in words}
