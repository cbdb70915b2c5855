"""What the main VM tells its workers, as packed words. They answer with batches."""

from array import array
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from asc.cache.entry import Buffer
from asc.vm.layout import STATE_WORDS


class Tag(IntEnum):
    ROUTE = 0
    UPDATE = 1  # of the replica
    JOB = 2
    CUT = 3  # send what there is of this job, and of all before it
    READY = 4
    BATCH = 5


class Segment(NamedTuple):
    """A loop, from its header to any of its `ends`; or, without ends, a call of the function at `start`."""

    start: int
    ends: tuple[int, ...] = ()


class Route(NamedTuple):
    """A recognized point, and how the way from one crossing to the next divides into glue and segments."""

    head: int
    depth: int = 0  # crossings with sp below this do not count
    exits: tuple[int, ...] = ()  # where the head's loop is left
    segments: tuple[Segment, ...] = ()  # none if stretches are skipped whole
    written_pages: tuple[int, ...] = ()  # a head start on learning which pages not to claim

    def pack(self) -> bytes:
        lists = [self.exits, self.written_pages, *((start, *ends) for start, ends in self.segments)]
        return pack_words(self.head, self.depth, *(word for words in lists for word in (len(words), *words)))

    @classmethod
    def unpack(cls, packed: Buffer) -> "Route":
        head, depth, *rest = unpack_words(packed)
        exits, written_pages, *segments = _counted_lists(iter(rest))
        return cls(
            head, depth, exits, tuple(Segment(words[0], words[1:]) for words in segments), written_pages
        )


class Job(NamedTuple):
    """Take this state as crossing `origin`, scout as far as `start`, and record from there to `last`."""

    number: int
    origin: int
    start: int
    last: int
    budget: int  # instructions
    registers: Buffer  # with status and pc
    places: Buffer = b""  # the predicted words, which replace what the registers and the replica hold
    values: Buffer = b""

    def pack(self) -> bytes:
        return b"".join((pack_words(*self[:5]), *self[5:]))

    @classmethod
    def unpack(cls, packed: Buffer) -> "Job":
        words = unpack_words(packed)
        registers, predicted = words[5 : 5 + STATE_WORDS], words[5 + STATE_WORDS :]
        half = len(predicted) // 2
        number, origin, start, last, budget = words[:5]
        return cls(number, origin, start, last, budget, registers, predicted[:half], predicted[half:])


def pack_words(*words: int) -> bytes:
    return array("Q", words).tobytes()


def unpack_words(packed: Buffer) -> memoryview:
    return memoryview(packed).cast("B").cast("Q")


def _counted_lists(words: Iterator[int]) -> Sequence[tuple[int, ...]]:
    return [tuple(islice(words, count)) for count in words]
