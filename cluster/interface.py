"""What the main process and its workers see of each other."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

Payload = bytes | bytearray | memoryview
Parts = Sequence[Payload]  # contiguous buffers that form one message


class Message(NamedTuple):
    """A tagged buffer, to or from one worker. A received payload is a read-only memoryview."""

    worker: int
    tag: int
    payload: Payload


class ClusterError(Exception):
    """The ranks that a launcher gave us cannot be used."""


class Closed(BaseException):
    """Main has closed the cluster or is gone. Like `SystemExit`, it passes `except Exception`."""


class Cluster(Protocol):
    """The main side, for use by one thread. Each worker gets sends and broadcasts in the order given.

    Sending neither blocks nor fails, whatever has become of the workers. A single buffer is copied, so
    the caller may reuse it at once. A sequence of buffers is not: they arrive joined, and a worker may or
    may not see later changes to them.
    """

    @property
    def workers(self) -> int:
        """How many workers there are. They are numbered from 0."""

    @property
    def backlog(self) -> int:
        """Bytes accepted but not yet handed over."""

    @property
    def failure(self) -> str | None:
        """The first thing known to have gone wrong. Workers that it did not touch carry on."""

    def send(self, worker: int, tag: int, payload: Payload | Parts) -> None:
        """Send to one worker."""

    def broadcast(self, tag: int, payload: Payload | Parts) -> None:
        """Send to every worker."""

    def receive(self, timeout: float) -> Message | None:
        """Return the next message from any worker, or None after `timeout` seconds."""

    def close(self) -> float:
        """End the workers, and return the CPU seconds that they and their launcher used."""


class Link(Protocol):
    """A worker's side. Large messages, and those that it relays, move slowly unless it calls `receive`."""

    @property
    def worker(self) -> int:
        """This worker's number."""

    def receive(self, timeout: float | None) -> Message | None:
        """Return the next message, or None after `timeout` seconds. Raise `Closed` at the end.

        Its `worker` is the sender's number, or our own if main sent it.
        """

    def send(self, tag: int, payload: Payload | Parts, to: int | None = None) -> None:
        """Send to main, or to a worker, without waiting for it to read.

        Messages to a worker keep their order, but not against main's. They are dropped while it is
        far behind.
        """
