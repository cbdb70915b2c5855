"""Shared memory in which a worker on the main VM's host leaves large reports, instead of sending them."""

import ctypes
import mmap
import weakref
from collections.abc import Sequence

from asc.speculation.entry import Buffer
from asc.speculation.messages import pack_words, unpack_words
from asc.vm.layout import PAGE
from asc.vm.shared_file import SharedFile

SLOTS = 4  # two rounds are out, and the main VM may hold two more
SLOT_BYTES = 8 << 20
LEAST_BYTES = 32 << 10  # a shorter report costs no more to send
FILE_BYTES = PAGE + SLOTS * SLOT_BYTES


class Shelf:
    """Its first bytes say which slots are free. Only the main VM frees one, and only the worker takes one."""

    def __init__(self, file: SharedFile) -> None:
        self._bytes = memoryview(mmap.mmap(file.descriptor, FILE_BYTES))

    def open(self) -> None:
        self._bytes[:SLOTS] = b"\1" * SLOTS

    def put(self, parts: Sequence[Buffer]) -> bytes | None:
        """Return a ticket for them, or None if they are to be sent."""
        size, slot = sum(map(len, parts)), self._bytes[:SLOTS].tobytes().find(1)
        if slot < 0 or not LEAST_BYTES <= size <= SLOT_BYTES:
            return None
        self._bytes[slot], at = 0, PAGE + slot * SLOT_BYTES
        for part in parts:
            self._bytes[at : at + len(part)] = part
            at += len(part)
        return pack_words(slot, size)

    def take(self, ticket: Buffer) -> memoryview:
        """The slot is freed when the last view of its bytes is gone."""
        slot, size = unpack_words(ticket)
        contents = _Slot.from_buffer(self._bytes, PAGE + slot * SLOT_BYTES)
        weakref.finalize(contents, self._bytes.__setitem__, slot, 1)
        return memoryview(contents).cast("B")[:size]


_Slot = ctypes.c_uint8 * SLOT_BYTES
