"""Results travel up a tree within each team, and are merged on the way."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from asc.kernels.entries import formats as f
from asc.speculation.entry import Batch, Buffer
from asc.speculation.merging import Merger
from asc.speculation.messages import Round, Tag, pack_words, unpack_words
from asc.speculation.shelves import Shelf
from cluster import Link

FAN_IN = 8  # a level of the tree costs about as much time as merging so many reports
KEPT_ROUNDS = 8  # a report that a lost worker never completes is dropped so many rounds later


class Report(NamedTuple):
    """Batches of one round. It is whole if it has all that is wanted of the sender and those below it."""

    number: int
    is_whole: bool
    batches: Sequence[Batch]

    def pack(self) -> list[Buffer]:
        return [pack_words(self.number, self.is_whole), *(batch.packed for batch in self.batches)]

    @classmethod
    def unpack(cls, packed: Buffer) -> "Report":
        words, batches, at = unpack_words(packed), [], 2
        while at < len(words):
            batches.append(Batch(words[at : at + words[at + f.BATCH_WORDS]].cast("B")))
            at += words[at + f.BATCH_WORDS]
        return cls(words[0], bool(words[1]), batches)


def rows_below(row: int, team: range) -> list[int]:
    """The rows that report to this one. With those below them, they follow it without a gap."""
    span, rows = 1, list[int]()
    while span < len(team) and (row - team.start) % (span * FAN_IN) == 0:
        rows += range(row + span, min(row + span * FAN_IN, team.stop), span)
        span *= FAN_IN
    return rows


def row_above(row: int, team: range) -> int | None:
    """None for the team's leader, which reports to the main VM."""
    span = FAN_IN
    while row != team.start and (row - team.start) % span == 0:
        span *= FAN_IN
    return None if row == team.start else row - (row - team.start) % span


def reach_the_end(batches: Sequence[Batch], start: int) -> bool:
    """Whether they lead from this crossing out of the loop. Later jobs are then not worth waiting for."""
    by_start = {batch.start: batch for batch in batches}
    while (batch := by_start.pop(start, None)) and not batch.is_final:
        start = batch.reached
    return batch is not None


class Gatherer:
    """One worker's part in that."""

    def __init__(self, link: Link, merger: Merger, shelf: Shelf | None = None) -> None:
        self._link, self._merger, self._shelf = link, merger, shelf
        self._reports: dict[int, list[Sequence[Batch]]] = defaultdict(list)
        self._finished: dict[int, tuple[Round, int]] = {}  # rounds, and our rows, that wait only for others
        self._done = self._recalled = -1

    def add_own(self, round: Round, row: int, batch: Batch) -> None:
        for number in [number for number in self._reports if number < round.number - KEPT_ROUNDS]:
            self._take(number)
        self._done = round.number
        if round.number != self._recalled:
            self._finished[round.number] = round, row
        self.add(Report(round.number, True, [batch]))
        if round.number == self._recalled:
            self.recall(round.number)

    def add(self, report: Report) -> None:
        self._reports[report.number].append(report.batches)
        if report.number in self._finished:
            round, row = self._finished[report.number]
            team, reports = round.team_of(row), self._reports[round.number]
            batches = [batch for batches in reports for batch in batches]
            if len(reports) > len(rows_below(row, team)) or reach_the_end(batches, round.starts[row]):
                above = row_above(row, team)
                whole = Report(round.number, True, self._take(round.number))
                self._send(whole, None if above is None else round.workers[above])

    def recall(self, number: int) -> None:
        """Send the main VM what we hold of a round, once our own row is done. Even nothing says we live."""
        self._recalled = number
        if number <= self._done:
            self._send(Report(number, False, self._take(number)), None)

    def _send(self, report: Report, to: int | None) -> None:
        if to is None and self._shelf and (ticket := self._shelf.put(report.pack())):
            self._link.send(Tag.TICKET, ticket)
        else:
            self._link.send(Tag.REPORT, report.pack(), to)

    def _take(self, number: int) -> list[Batch]:
        self._finished.pop(number, None)
        return self._merger.merge(batch for batches in self._reports.pop(number, ()) for batch in batches)
