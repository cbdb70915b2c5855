"""Messages as a stream of bytes: a header, then the payload. Large payloads are never copied here."""

import contextlib
import mmap
import struct
from collections import deque

from cluster.interface import Message

HEADER = struct.Struct("<iiQ")  # worker, tag, payload bytes
BATCH_BYTES = 64 << 10  # messages that fit share a piece: copying this much costs less than a send
PIECE_BYTES = 32 << 20  # MPI copies a piece in one call, which should take milliseconds
MAPPED_BYTES = 4 << 20  # above this, zeroing a bytearray would hold the GIL for over a millisecond


class Outbox:
    """Cuts queued messages into pieces, each of which fits the space that a `Decoder` offers for it."""

    def __init__(self) -> None:
        self.size = 0  # bytes, headers included
        self._messages: deque[Message] = deque()
        self._rest = memoryview(b"")  # of a large payload whose header has gone

    def add(self, message: Message) -> None:
        self._messages.append(message)
        self.size += HEADER.size + len(message.payload)

    def discard(self) -> None:
        """Forget the callers' messages that have not begun. The stream stays well formed."""
        controls = [message for message in self._messages if message.tag < 0]
        self._messages.clear()
        self.size = len(self._rest)
        for message in controls:
            self.add(message)

    def take(self) -> memoryview:
        """Remove and return the next piece."""
        if self._rest:
            piece = self._rest[:PIECE_BYTES]
            self._rest = self._rest[PIECE_BYTES:] or memoryview(b"")  # an empty slice pins its buffer
        else:
            piece = self._batch()
        self.size -= len(piece)
        return piece

    def _batch(self) -> memoryview:
        batch = bytearray()
        while self._messages and not self._rest:
            worker, tag, payload = self._messages[0]
            fits = len(batch) + HEADER.size + len(payload) <= BATCH_BYTES
            if batch and not fits:
                break
            self._messages.popleft()
            batch += HEADER.pack(worker, tag, len(payload))
            if fits:
                batch += payload
            else:
                self._rest = memoryview(payload)
        return memoryview(batch)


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
