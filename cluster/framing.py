"""Messages as a stream of bytes: a header, then the payload. Large payloads are never copied here."""

import contextlib
import mmap
import struct
from collections import deque

from cluster.interface import Message
from cluster.wire import Parcel

HEADER = struct.Struct("<iiQ")  # worker, tag, payload bytes
BATCH_BYTES = 64 << 10  # messages that fit share a piece: copying this much costs less than a send
GATHER_PARTS = 1024  # Linux's IOV_MAX
MAPPED_BYTES = 4 << 20  # above this, zeroing a bytearray would hold the GIL for over a millisecond


class Outbox:
    """Cuts queued messages into pieces, each of which fits the space that a `Decoder` offers for it."""

    def __init__(self) -> None:
        self.size = 0  # bytes, headers included
        self._parcels: deque[Parcel] = deque()
        self._rest: deque[memoryview] = deque()  # of what has begun to go

    def add(self, parcel: Parcel) -> None:
        self._parcels.append(parcel)
        self.size += HEADER.size + parcel.size

    def discard(self) -> None:
        """Forget the callers' messages that have not begun. The stream stays well formed."""
        controls = [parcel for parcel in self._parcels if parcel.tag < 0]
        self._parcels.clear()
        self.size = sum(map(len, self._rest))
        for parcel in controls:
            self.add(parcel)

    def take(self, limit: int) -> list[memoryview]:
        """Remove and return the parts of the next piece: a batch, or up to `limit` bytes of a payload."""
        piece = cut(self._rest, limit) if self._rest else [self._batch()]
        self.size -= sum(map(len, piece))
        return piece

    def put_back(self, piece: list[memoryview], sent: int) -> None:
        """Keep the end of a piece that a stream did not accept."""
        self._rest.extendleft(reversed(piece))
        self.size += sum(map(len, piece)) - sent
        cut(self._rest, sent)

    def _batch(self) -> memoryview:
        batch = bytearray()
        while self._parcels and not self._rest:
            worker, tag, parts, size = self._parcels[0]
            if batch and len(batch) + HEADER.size + size > BATCH_BYTES:
                break
            self._parcels.popleft()
            batch += HEADER.pack(worker, tag, size)
            self._rest.extend(map(memoryview, parts))
            while self._rest and len(batch) + len(self._rest[0]) <= BATCH_BYTES:
                batch += self._rest.popleft()
        return memoryview(batch)


def cut(parts: deque[memoryview], limit: int) -> list[memoryview]:
    """Remove and return the first `limit` bytes, or as many as one gather write takes."""
    front: list[memoryview] = []
    while parts and limit and len(front) < GATHER_PARTS:
        part = parts.popleft()
        if len(part) > limit:
            parts.appendleft(part[limit:])
        front.append(part[:limit])
        limit -= len(front[-1])
    return front


class Decoder:
    """Rebuilds messages. A reader puts bytes into `space()` and reports their number to `filled`."""

    def __init__(self, inbox: deque[Message]) -> None:
        self._inbox = inbox
        self._batch = memoryview(bytearray(BATCH_BYTES))
        self._held = 0  # bytes of an incomplete header at the start of the batch
        self._partial: Message | None = None
        self._missing = memoryview(b"")  # the unfilled end of its payload

    @property
    def busy(self) -> bool:
        return self._partial is not None

    def space(self) -> memoryview:
        return self._missing or self._batch[self._held :]

    def filled(self, count: int) -> None:
        if self._partial is None:
            self._split(self._batch[: self._held + count])
            return
        self._missing = self._missing[count:]
        if not self._missing:
            self._inbox.append(self._partial)
            self._partial, self._missing = None, memoryview(b"")

    def _split(self, data: memoryview) -> None:
        while len(data) >= HEADER.size:
            worker, tag, size = HEADER.unpack_from(data)
            present, data = data[HEADER.size : HEADER.size + size], data[HEADER.size + size :]
            payload = _allocate(size)
            payload[: len(present)] = present
            message = Message(worker, tag, payload.toreadonly())
            if len(present) == size:
                self._inbox.append(message)
            else:
                self._partial, self._missing = message, payload[len(present) :]
        self._held = len(data)
        self._batch[: self._held] = data


def _allocate(size: int) -> memoryview:
    if size > MAPPED_BYTES:
        pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        with contextlib.suppress(OSError):  # a kernel without huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)  # page faults cost more than the copy
        return memoryview(pages)
    return memoryview(bytearray(size))
