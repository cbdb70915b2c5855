"""Broadcasts go down a binary tree of the workers, and around those that do not answer.

The workers of each subtree have consecutive numbers. Launchers number a host's ranks in a row, so only a
few copies of a broadcast cross the link to each host.
"""

import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from cluster.wire import Parcel

if TYPE_CHECKING:
    from cluster.mpi_wire import MpiWire

# A false alarm costs a copy of what is kept, so the patience grows with that. It also grows with the
# levels below a child, so that the rank nearest to a lost worker goes round it before any other does.
LEVEL_SECONDS = 0.015  # an idle worker's nap on the way down, and one on the way up, with some to spare
COPY_BYTES_PER_SECOND = 100e6  # a slow network's
LONGEST_COPY_SECONDS = 0.5


def subtree(worker: int, workers: int) -> range:
    """The worker and all those below it."""
    span = range(workers)
    while span.start != worker:
        middle = span.start + 1 + len(span) // 2
        span = range(span.start + 1, middle) if worker < middle else range(middle, span.stop)
    return span


@cache
def children(address: int, workers: int) -> tuple[int, ...]:
    """A main process, whose address is -1, has worker 0 alone."""
    if address < 0:
        return (0,)
    span = subtree(address, workers)
    return tuple(child for child in sorted({address + 1, address + 1 + len(span) // 2}) if child in span)


@dataclass
class _Child:
    """A worker that we feed. Both counts are of broadcasts from the first."""

    sent: int = 0
    confirmed: int = 0  # for itself and those below it
    waiting_since: float = 0.0
    late: bool = False


class Branch:
    """Passes broadcasts on, and keeps each until the workers below have confirmed it.

    A late child is still fed, but no longer waited for. Its children are fed from here until it catches up.
    """

    def __init__(self, wire: "MpiWire") -> None:
        self.count = 0  # broadcasts passed on
        self.settled = 0  # those no longer kept
        self.kept_bytes = 0
        self._wire = wire
        self._kept: dict[int, Parcel] = {}
        self._children: defaultdict[int, _Child] = defaultdict(_Child)

    def forward(self, parcel: Parcel) -> None:
        self._kept[self.count] = parcel
        self.kept_bytes += parcel.size
        self.count += 1
        self.tend()

    def confirm(self, worker: int, count: int) -> None:
        child = self._children[worker]
        child.confirmed, child.waiting_since = count, time.monotonic()
        child.late = child.late and count < self.settled

    def tend(self) -> None:
        if not self._kept:
            return
        confirmed, workers = self.count, self._below(self._wire.address)
        while workers:
            worker = workers.pop(0)
            child = self._children[worker]
            self._feed(worker, child)
            if child.late:
                workers += self._below(worker)
            else:
                confirmed = min(confirmed, child.confirmed)
        self.settle(confirmed)

    def settle(self, count: int) -> None:
        """Let go of the first `count` broadcasts, even if they have not come yet."""
        for number in range(self.settled, min(count, self.count)):
            self.kept_bytes -= self._kept.pop(number).size
        self.settled, self.count = max(self.settled, count), max(self.count, count)

    def _feed(self, worker: int, child: _Child) -> None:
        if child.sent <= max(child.confirmed, self.settled):
            child.waiting_since = time.monotonic()
        elif time.monotonic() - child.waiting_since > self._patience(worker):
            child.late = True
        for number in range(max(child.sent, self.settled), self.count):
            self._wire.post(worker, self._kept[number])
        child.sent = self.count

    def _patience(self, worker: int) -> float:
        levels = len(subtree(worker, self._wire.workers)).bit_length()
        return levels * LEVEL_SECONDS + min(self.kept_bytes / COPY_BYTES_PER_SECOND, LONGEST_COPY_SECONDS)

    def _below(self, address: int) -> list[int]:
        return list(children(address, self._wire.workers))
