"""The questions that a trial puts to a worker, which answers them by speculating on its replica.

Each one starts from the same snapshot of the main VM and leaves no trace. Its limits count instructions and
not time, so the answer is the same on a busy host or with a cold cache.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from asc.speculation.entry import Batch, Buffer, Entry, address_of, place_of
from asc.speculation.messages import Job, Route, unpack_record
from asc.speculation.slicing import Slicing
from asc.speculation.speculator import Speculator
from asc.vm import layout

INTERPRETED_SHARE = 0.02  # a run that interprets more is repeated, since only translated code marks sums
MOST_REPEATS = 8
REPEATED_INSTRUCTIONS = 1 << 25  # a longer run has had its hot code translated on the way


Answer = TypeVar("Answer", covariant=True)


class Experiment(Protocol[Answer]):
    def run(self, speculator: Speculator, is_cut: Callable[[], bool]) -> Answer: ...


class Dependences(NamedTuple):
    """What consecutive steps of a loop pass on to each other."""

    steps: int  # that were completed
    is_final: bool  # the loop ended
    period: float  # instructions in an iteration
    cover: float = 0.0  # the share of them in entries. The rest follow a system call such as `read`.
    carried: dict[int, int] = {}  # noqa: RUF012 (for each place that one writes and the next reads, its bytes)
    has_cursor: bool = False  # one of them points to the end of the output, as a stream's does
    sums: frozenset[int] = frozenset()  # the places of memory that are only added to
    written_pages: tuple[int, ...] = ()
    scratch_bytes: int = 0  # of a step's entry, which a longer stretch pays for only once
    output_bytes: int = 0  # that each step adds to it


class Probe(NamedTuple):
    """Records an entry for each step of a job."""

    route: Route
    job: Job
    likely_stops: frozenset[int]  # of later routes, for which the code need not then be translated again
    is_interpreted: bool

    def run(self, speculator: Speculator, is_cut: Callable[[], bool]) -> Dependences:
        speculator.walker.set_route(self.route, self.is_interpreted)
        if not self.is_interpreted:
            speculator.walker.machine.count_crossings(set(self.likely_stops))
        states: list[list[int]] = []
        words, job = speculator.words, self.job

        def on_step(steps: int) -> None:
            states[steps:] = [words[: layout.REGISTERS].tolist()]  # a job may start again

        batch = _translated(lambda: speculator.run(job, is_cut, on_step), speculator)
        steps, period = max(0, len(states) - 1), batch.instructions / max(1, batch.reached - job.start)
        by_step: list[list[Entry]] = [[] for _ in range(steps)]
        for entry in batch.entries():
            if (step := (entry.index - job.start) // job.stride) < steps:
                by_step[step].append(entry)
        if steps < 2 or not all(by_step):
            return Dependences(steps, batch.is_final, period)
        return _dependences(by_step, states, period, job.stride)._replace(is_final=batch.is_final)


def _dependences(
    steps: Sequence[Sequence[Entry]], states: Sequence[list[int]], period: float, stride: int
) -> Dependences:
    entries = [entry for step in steps for entry in step]
    cover = sum(entry.length for entry in entries) / (period * stride * len(steps))
    carried, written, fresh, last_writes = set[int](), set[int](), set[int](), set[int]()
    for step in steps:
        reads, last_writes = set[int](), set[int]()
        for entry in step:
            reads |= entry.read_places - last_writes
            last_writes |= entry.written_places
        carried |= reads & (written | last_writes.intersection(range(layout.REGISTERS)))
        fresh = last_writes - written
        written |= fresh
    if cover < 1 - 1 / stride / len(steps) / 4:  # a register that changed in what was not tracked may be live
        changed = {number for number, value in enumerate(states[-1]) if value != states[-2][number]}
        carried |= changed - last_writes
    carried.discard(layout.STATUS)
    memory = {place for place in carried if place >= layout.STATE_WORDS}
    read_bytes, written_bytes, has_cursor = Counter[int](), Counter[int](), False
    for entry in entries:
        for word in entry.guards_at(memory):
            read_bytes[word.place] |= word.mask
        for word in entry.effects_at(memory):
            written_bytes[word.place] |= word.mask
            has_cursor |= entry in steps[-1] and place_of(word.value - 1) in fresh
    masks = dict.fromkeys(carried, layout.WORD_MASK) | {
        at: read_bytes[at] & written_bytes[at] for at in memory
    }
    pages = {address_of(place) // layout.PAGE for place in written if place >= layout.STATE_WORDS}
    # A few fresh words beside many that are written again are only the fringe of scratch memory.
    output_bytes = 8 * len(fresh) if 2 * len(fresh) > len(last_writes) else 0
    term_bytes = sum(entry.term_bytes for entry in steps[-1])
    return Dependences(
        len(steps),
        False,
        period,
        cover,
        {place: mask for place, mask in masks.items() if mask},
        has_cursor,
        frozenset(place for entry in entries for place in entry.summed_places) - carried,
        tuple(pages),
        sum(entry.size for entry in steps[-1]) - term_bytes,
        output_bytes + term_bytes,
    )


class Observation(NamedTuple):
    """Scouts through a job, and gives the words at some places, at its start and after each step."""

    route: Route
    job: Job
    places: tuple[int, ...]
    is_interpreted: bool = False

    def run(self, speculator: Speculator, is_cut: Callable[[], bool]) -> Sequence[Sequence[int]]:
        speculator.walker.set_route(self.route, self.is_interpreted)
        return speculator.observe(self.job, self.places, is_cut)[0]


class Tally(NamedTuple):
    """Of the entries that start at one address."""

    entries: int = 0
    instructions: int = 0
    skipped: int = 0  # the instructions of those that the guess would have skipped
    size: int = 0  # bytes


class Verdict(NamedTuple):
    is_complete: bool  # the true run reached its end
    is_final: bool  # it left the loop
    period: float
    cover: float  # the share of its instructions that lie in entries
    tallies: dict[int, Tally]
    culprits: tuple[int, ...]  # the places whose guards would have failed
    has_sums: bool  # in memory


class Rehearsal(NamedTuple):
    """Runs a job from the true state, and then its last part from a guess, and compares their guards."""

    route: Route
    truth: Job
    guess: Job | None  # without one, it only shows where the instructions go
    longest_segment: float = math.inf  # instructions, after which a loop is left as a scout would leave it
    is_interpreted: bool = False
    sums: frozenset[int] = frozenset()  # which the interpreter would take for inputs

    def run(self, speculator: Speculator, is_cut: Callable[[], bool]) -> Verdict:
        def record(job: Job) -> Batch:
            on_step = None if self.route.segments else lambda _: None
            return speculator.run(job, is_cut, on_step, longest_segment=self.longest_segment)

        speculator.walker.set_route(self.route, self.is_interpreted)
        truth = _translated(lambda: record(self.truth), speculator)
        guess = self.guess
        is_complete = truth.reached >= self.truth.last and not truth.is_final
        guessed = {}
        if guess and is_complete:  # a wrong guess may send a loop far beyond its end
            guess = guess._replace(budget=min(guess.budget, 2 * truth.instructions))
            guessed = {entry.position: entry for entry in record(guess).entries()}
        tallies, culprits, recorded = dict[int, Tally](), set[int](), 0
        for entry in truth.entries():
            recorded += entry.length
            if entry.index >= (guess or self.truth).start:
                other = guessed.get(entry.position)
                other = other if other and other.start == entry.start else None
                wrong = set(entry.disagreements(other)) - self.sums if other else set()
                culprits |= wrong
                count, instructions, skipped, size = tallies.get(entry.start, Tally())
                skipped += min(entry.length, other.length) if other and not wrong else 0
                tallies[entry.start] = Tally(
                    count + 1, instructions + entry.length, skipped, size + entry.size
                )
        return Verdict(
            is_complete,
            truth.is_final,
            truth.period,
            recorded / max(1, truth.instructions),
            tallies,
            tuple(sorted(culprits)),
            any(entry.summed_places for entry in truth.entries()),
        )


def _translated(record: Callable[[], Batch], speculator: Speculator) -> Batch:
    """Repeat a recording until little of it is interpreted, unless all of it is to be."""
    for _ in range(MOST_REPEATS):
        batch = record()
        if speculator.walker.is_interpreted:
            break
        if not speculator.interpreted / INTERPRETED_SHARE > batch.instructions < REPEATED_INSTRUCTIONS:
            break
        speculator.words[layout.PATIENCE] = 1  # the translator looks for hot code at once
    return batch


def unpack(packed: Buffer) -> Any:
    """An experiment or an answer."""
    return unpack_record(packed, Probe, Observation, Rehearsal, Slicing, Dependences, Verdict, Tally)
