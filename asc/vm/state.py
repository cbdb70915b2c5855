"""The state vector: instruction pointer, registers and memory. Execution is a pure function of it."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from asc.vm import layout
from asc.vm.arena import Arena
from asc.vm.layout import PAGE
from asc.vm.memory import Memory

if TYPE_CHECKING:
    from bitarray import bitarray

_BLANK_CHUNK = bytes(16 * PAGE)


class State:
    def __init__(self) -> None:
        self.arena = Arena()
        self.memory = Memory(self.arena)
        self.words = self.arena.words[: layout.STATE_WORDS]
        self.x = self.words[: layout.FLOAT_REGISTERS]
        self.f = self.words[layout.FLOAT_REGISTERS : layout.REGISTERS]
        self.instructions = 0  # executed or skipped on the way here

    @property
    def pc(self) -> int:
        return self.words[layout.PC]

    @pc.setter
    def pc(self, address: int) -> None:
        self.words[layout.PC] = address

    def bits(self) -> "bitarray":
        """A copy as one bit vector: x0-x31, f0-f31, status and pc, then each mapping in turn."""
        from bitarray import bitarray

        vector = bitarray(endian="little")
        vector.frombytes(self.words.tobytes())
        for start, end, _ in self.memory.mappings:
            vector.frombytes(self.memory.bytes[start:end].tobytes())
        return vector

    def digest(self) -> str:
        """A hash of the whole state."""
        digest = hashlib.sha256(self.words)
        digest.update(repr([tuple(map(int, mapping)) for mapping in self.memory.mappings]).encode())
        for address, chunk in self._chunks():
            if not _BLANK_CHUNK.startswith(chunk):
                digest.update(address.to_bytes(8, "little"))
                digest.update(chunk)
        return digest.hexdigest()

    def _chunks(self) -> Iterator[tuple[int, bytearray]]:
        """Those that may not be blank. Each mapping is cut into chunks from its own start."""
        for start, end, _ in self.memory.mappings:
            touched = self.memory.touched(start, end - start)
            for address, parts in groupby(_cut(touched, start), key=itemgetter(0)):
                chunk = bytearray(min(end - address, len(_BLANK_CHUNK)))
                for _address, low, high in parts:
                    chunk[low - address : high - address] = self.memory.bytes[low:high]
                yield address, chunk


def _cut(ranges: Iterable[tuple[int, int]], origin: int) -> Iterator[tuple[int, int, int]]:
    """Cut ranges at the ends of chunks. Each part is the address of its chunk, its start and its end."""
    size = len(_BLANK_CHUNK)
    for low, high in ranges:
        for address in range(low - (low - origin) % size, high, size):
            yield address, max(low, address), min(high, address + size)
