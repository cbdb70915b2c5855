"""The state vector: instruction pointer, registers and memory. Execution is a pure function of it."""

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from asc.vm import layout
from asc.vm.layout import PAGE, Arena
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

    def _chunks(self) -> Iterator[tuple[int, memoryview]]:
        for start, end, _ in self.memory.mappings:
            for address in range(start, end, len(_BLANK_CHUNK)):
                yield address, self.memory.bytes[address : min(end, address + len(_BLANK_CHUNK))]
