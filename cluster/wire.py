"""What every transport offers, and the addresses and tags that this package keeps for itself."""

import math
import time
from collections import deque
from typing import NamedTuple, Protocol

from cluster.interface import Message, Parts, Payload

EVERYONE = -1  # in place of a worker's number
SIDEWAYS = -2  # likewise: from one worker to another. It is one less for each earlier cluster of the ranks

FAULT = -1  # from a worker: why it stopped serving, as text
CLOSE = -2  # from main: stop serving
LEAVE = -3  # from main: stop serving, and expect no further cluster
GOODBYE = -4  # a worker's answer to either: its CPU seconds
CONFIRM = -5  # up the tree: how many broadcasts have reached a worker and those below it
BUSY = -6  # from a worker that is alive, but may be slow to notice a dismissal

TAG_LIMIT = 1 << 31  # a header holds the tag as a signed 32-bit number

# MPI's own waits spin, so we poll, and sleep for a share of the time since anything last moved.
NAP_SHARE = 1 / 16
SHORTEST_NAP_SECONDS = 20e-6  # the kernel adds about 50 µs
LONGEST_NAP_SECONDS = 5e-3  # about 1% of a core


class Parcel(NamedTuple):
    """A message on its way out."""

    worker: int
    tag: int
    parts: Parts  # each of single bytes
    size: int

    @classmethod
    def of(cls, worker: int, tag: int, payload: Payload = b"") -> "Parcel":
        return cls(worker, tag, (payload,), len(payload))


class Wire(Protocol):
    """Carries messages in order. Only `wait` blocks, and only `wait` may overlap another call."""

    inbox: deque[Message]

    @property
    def backlog(self) -> int:
        """Bytes posted but not yet handed over."""

    @property
    def busy(self) -> bool:
        """Whether a transfer is under way that needs `pump` to finish."""

    @property
    def ended(self) -> bool:
        """Whether the other side is known to be gone."""

    def post(self, parcel: Parcel) -> None:
        """Queue a message, and send what can go at once."""

    def pump(self) -> None:
        """Move a bounded number of bytes each way. Whole messages land in the inbox."""

    def wait(self, seconds: float) -> None:
        """Sleep until pumping is worth another try, at most this long."""


def check_worker(worker: int, workers: int) -> None:
    if not 0 <= worker < workers:
        raise ValueError(f"there is no worker {worker} among {workers}")


def outgoing(worker: int, tag: int, payload: Payload | Parts) -> Parcel:
    """Make a caller's message safe to queue."""
    if not 0 <= tag < TAG_LIMIT:
        raise ValueError(f"a tag must be from 0 to {TAG_LIMIT - 1}, not {tag}")
    if isinstance(payload, bytes | bytearray | memoryview):
        return Parcel.of(worker, tag, bytes(payload))
    parts = [memoryview(part).cast("B") for part in payload if len(part)]
    return Parcel(worker, tag, parts, sum(map(len, parts)))


def loss(worker: int, reason: str) -> Message:
    return Message(worker, FAULT, f"worker {worker} is lost: {reason}".encode())


def nap_after(quiet_seconds: float) -> float:
    return min(max(quiet_seconds * NAP_SHARE, SHORTEST_NAP_SECONDS), LONGEST_NAP_SECONDS)


def next_message(wire: Wire, timeout: float | None) -> Message | None:
    """Pump until a message is there, the time is up or the wire has ended."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while True:
        if not wire.inbox:  # a pump brings many messages, which would pile up before a slow reader
            wire.pump()
        if wire.inbox:
            return wire.inbox.popleft()
        remaining = deadline - time.monotonic()
        if remaining <= 0 or wire.ended:
            return None
        wire.wait(remaining)
