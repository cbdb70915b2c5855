"""Sends and broadcasts reach a worker by different ways. Stamps put them back in the order given.

A stamp is 64-bit words before the payload. Both kinds of message are numbered from 0, sends for each worker.

    a send:       its number, the count of broadcasts before it
    a broadcast:  its number, n, the n workers sent to since the last broadcast, their n counts of sends
"""

import struct
import time
from array import array
from collections import Counter, deque

from cluster.interface import Message, Payload
from cluster.wire import EVERYONE, Parcel

STAMP = struct.Struct("QQ")


class Stamper:
    def __init__(self) -> None:
        self._broadcasts = 0
        self._sends: Counter[int] = Counter()
        self._recent: dict[int, int] = {}

    def stamp(self, parcel: Parcel) -> Parcel:
        worker = parcel.worker
        if worker == EVERYONE:
            words = [self._broadcasts, len(self._recent), *self._recent, *self._recent.values()]
            self._broadcasts += 1
            self._recent.clear()
        else:
            words = [self._sends[worker], self._broadcasts]
            self._recent[worker] = self._sends[worker] = self._sends[worker] + 1
        stamp = array("Q", words).tobytes()
        return Parcel(worker, parcel.tag, [stamp, *parcel.parts], len(stamp) + parcel.size)


class Merger:
    """Holds each message until all that were given before it have been delivered."""

    def __init__(self, worker: int, inbox: deque[Message]) -> None:
        self._worker, self._inbox = worker, inbox
        self._sends, self._broadcasts = _Lane(), _Lane()
        self._moved_at = 0.0

    @property
    def held_bytes(self) -> int:
        return self._sends.held_bytes + self._broadcasts.held_bytes

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - self._moved_at

    def add_send(self, tag: int, stamped: Payload) -> None:
        number, broadcasts = STAMP.unpack_from(stamped)
        self._add(self._sends, number, broadcasts, Message(self._worker, tag, stamped[STAMP.size :]))

    def add_broadcast(self, tag: int, stamped: Payload) -> None:
        number, recent = STAMP.unpack_from(stamped)
        end = STAMP.size * (1 + recent)
        words = memoryview(stamped)[STAMP.size : end].cast("Q")
        workers = words[:recent].tolist()
        sends = words[recent + workers.index(self._worker)] if self._worker in workers else 0
        self._add(self._broadcasts, number, sends, Message(self._worker, tag, stamped[end:]))

    def skip_to(self, stamped: Payload) -> int:
        """Wait for nothing that was given before this send, and return how many broadcasts that is."""
        sends, broadcasts = map(int, STAMP.unpack_from(stamped))
        self._sends.skip_to(sends)
        self._broadcasts.skip_to(broadcasts)
        return broadcasts

    def drop_held(self) -> None:
        """Nothing later is delivered either, short of `skip_to`."""
        self._sends.drop_held()
        self._broadcasts.drop_held()

    def _add(self, lane: "_Lane", number: int, after: int, message: Message) -> None:
        if not self.held_bytes:
            self._moved_at = time.monotonic()
        lane.hold(number, after, message)
        while due := self._sends.take(self._broadcasts) or self._broadcasts.take(self._sends):
            self._inbox.append(due)
            self._moved_at = time.monotonic()


class _Lane:
    """The messages of one kind. Each comes after a count of the other kind."""

    def __init__(self) -> None:
        self.delivered = 0
        self.held_bytes = 0
        self._held: dict[int, tuple[int, Message]] = {}

    def hold(self, number: int, after: int, message: Message) -> None:
        if number >= self.delivered and number not in self._held:
            self._held[number] = after, message
            self.held_bytes += _weight(message)

    def take(self, other: "_Lane") -> Message | None:
        if self.delivered not in self._held or self._held[self.delivered][0] > other.delivered:
            return None
        self.delivered += 1
        return self._remove(self.delivered - 1)

    def skip_to(self, count: int) -> None:
        self.delivered = max(self.delivered, count)
        for number in [number for number in self._held if number < count]:
            self._remove(number)

    def drop_held(self) -> None:
        self._held.clear()
        self.held_bytes = 0

    def _remove(self, number: int) -> Message:
        _, message = self._held.pop(number)
        self.held_bytes -= _weight(message)
        return message


def _weight(message: Message) -> int:
    return STAMP.size + len(message.payload)
