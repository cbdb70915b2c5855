"""What the main VM tells its workers, as packed words. They answer with reports."""

import marshal
import math
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import Any, Final, NamedTuple

from asc.speculation.entry import Buffer
from asc.vm.layout import REGISTERS


class Tag(IntEnum):
    ROUTE = 0
    UPDATE = 1  # of the replica
    ROUND = 2
    CUT = 3  # end the jobs of this round, and of all before it, where they are
    RECALL = 4  # the same, and report straight to the main VM, without waiting for others
    READY = 5  # with the handle of the worker's shelf, which the main VM can open only on the same host
    REPORT = 6
    INVITATION = 7  # to serve in place
    START = 8  # it says nothing, but the first message starts the workers
    EXPERIMENT = 9
    ANSWER = 10
    TICKET = 11  # for a report that lies in shared memory


class Segment(NamedTuple):
    """From `start` to any of the `ends`: a loop, or a call through a pointer. Without ends, a function."""

    start: int
    ends: tuple[int, ...] = ()


Division = tuple[Segment, ...]  # of an iteration; empty if stretches are skipped whole


class Generator(NamedTuple):
    """A random generator that a scout moves on by repeating the one call that updates it.

    That call makes one draw, or else refills a block of draws, of which a counter says how many are used.
    """

    call: tuple[int, ...]  # the function's address, then the registers with which it is called
    places: tuple[int, ...]  # of its state
    draws: int  # in each iteration
    block: int = 1  # draws for each call
    counters: tuple[int, ...] = ()  # the places that hold the count, from 1 to `block`


class Route(NamedTuple):
    """A recognized point, and how the way from one crossing to the next divides into glue and segments."""

    head: int
    depth: int = 0  # crossings with sp below this do not count
    exits: tuple[int, ...] = ()  # where the head's loop is left
    segments: Division = ()
    written_pages: tuple[int, ...] = ()  # a head start on learning which pages not to claim
    memoized_loops: tuple[int, ...] = ()  # the headers of those that the main VM memoizes
    logged: int = 0  # a mask of the floating-point sums whose terms are logged: see layout.LOGS
    guarded: int = 0  # a mask of registers that long entries take for inputs once they are saved
    forgets: bool = False  # workers learn anew which pages the loop writes
    generator: Generator | None = None
    has_sums: bool = True  # in memory. Without any, a worker need not translate all its hot code.

    def without_guards_on(self, places: Sequence[int]) -> "Route | None":
        """None if that changes nothing."""
        registers = self.guarded & sum({1 << place for place in places if place < REGISTERS})
        return self._replace(guarded=self.guarded & ~registers) if registers else None

    def pack(self) -> bytes:
        return pack_record(self)


class Job(NamedTuple):
    """Take this state as crossing `origin`, scout as far as `start`, and record from there to `last`."""

    origin: int
    start: int
    last: int
    budget: int  # instructions, after which it is cut
    registers: Buffer  # with status and pc
    places: Buffer = b""  # the predicted words, which replace what the registers and the replica hold
    values: Buffer = b""
    quota: float = math.inf  # instructions, after which it ends at the next whole step
    stride: int = 1  # crossings in a step
    lag: int = 0  # crossings by which the registers and the replica lie before `origin`
    series: int = -1  # jobs of one series lie on one trajectory, as far as the main VM knows


class Round(NamedTuple):
    """A job for each of some workers, in rows, and all in one message. Neighbouring rows form teams."""

    number: int
    team_size: int
    origin: int  # a crossing that the main VM has reached. No job sets out before it,
    lead: int  # nor more than so many crossings before its start
    budget: int
    quota: int
    stride: int
    present: int  # the crossing at which it was made
    series: int
    registers: memoryview
    places: memoryview
    workers: memoryview  # in ascending or descending order
    starts: memoryview
    lasts: memoryview
    values: memoryview

    def row_of(self, worker: int) -> int | None:
        sign = 1 if self.workers[0] <= self.workers[-1] else -1
        row = bisect_left(self.workers, sign * worker, key=lambda other: sign * other)
        return row if row < len(self.workers) and self.workers[row] == worker else None

    def team_of(self, row: int) -> range:
        leader = row - row % self.team_size
        return range(leader, min(leader + self.team_size, len(self.workers)))

    def job(self, row: int) -> Job:
        start, count = self.starts[row], len(self.places)
        origin, values = max(self.origin, start - self.lead), self.values[row * count :][:count]
        limits = self.quota, self.stride, origin - self.present, self.series
        return Job(origin, start, self.lasts[row], self.budget, self.registers, self.places, values, *limits)

    def pack(self) -> bytes:
        numbers, tables = self[:_ROUND_NUMBERS], self[_ROUND_NUMBERS:]
        return b"".join((pack_words(*numbers, *map(len, tables)), *tables))

    @classmethod
    def unpack(cls, packed: Buffer) -> "Round":
        words, fields = unpack_words(packed), len(cls._fields)
        bounds = accumulate(words[_ROUND_NUMBERS:fields], initial=fields)
        return cls._make((*words[:_ROUND_NUMBERS], *(words[start:end] for start, end in pairwise(bounds))))


_ROUND_NUMBERS: Final = 9  # the fields before its tables


def pack_words(*words: int) -> bytes:
    return array("Q", words).tobytes()


def unpack_words(packed: Buffer) -> memoryview:
    return memoryview(packed or b"").cast("B").cast("Q")


def pack_record(record: object) -> bytes:
    """Named tuples, as mere data. Ranks never unpickle, which could run any code."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if hasattr(value, "_fields"):
            return [type(value).__name__, *map(plain, value)]
        return tuple(map(plain, value)) if isinstance(value, tuple | list) else value

    return marshal.dumps(plain(record))


def unpack_record(packed: Buffer, *further_kinds: type) -> Any:
    kinds = {kind.__name__: kind for kind in (Route, Segment, Generator, Job, *further_kinds)}

    def rich(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rich(item) for key, item in value.items()}
        if isinstance(value, list):
            return kinds[value[0]](*map(rich, value[1:]))
        return tuple(map(rich, value)) if isinstance(value, tuple) else value

    return rich(marshal.loads(packed))
