"""What the interpreter has counted: how often it ran each instruction, and took each branch."""

import ctypes
from array import array
from collections.abc import Iterable
from itertools import islice

from asc.vm import layout
from asc.vm.arena import Arena
from asc.vm.decoder import Decoder

_FIND_HOT_TYPE = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 6)


class Profile:
    def __init__(self, arena: Arena, decoder: Decoder, find_hot: int) -> None:
        """`find_hot` is the address of that native function."""
        self._arena, self._words, self._decoder = arena.address, arena.words, decoder
        self._find_hot = _FIND_HOT_TYPE(find_hot)
        self._addresses, self._forgettings = array("Q"), decoder.forgettings  # of the decoder's steps

    def counts(self, pc: int) -> tuple[int, int]:
        """How often the interpreter took the branch at `pc`, and how often it came there."""
        return divmod(self._words[_counter(pc)], 1 << layout.TAKEN_SHIFT)

    def heat(self, pc: int) -> int:
        return self._words[_counter(pc)] % (1 << layout.TAKEN_SHIFT)

    def at_least(self, executions: int) -> set[int]:
        """The instructions that were interpreted so often."""
        steps, addresses = self._decoder.steps, self._addresses
        if self._forgettings != self._decoder.forgettings:
            self._forgettings = self._decoder.forgettings
            del addresses[:]
        addresses.extend(islice(reversed(steps), len(steps) - len(addresses)))
        hot = addresses[:]
        count = self._find_hot(self._arena, *addresses.buffer_info(), executions, hot.buffer_info()[0])
        return set(hot[:count])

    def reset(self, addresses: Iterable[int]) -> None:
        for pc in addresses:
            self._words[_counter(pc)] = 0


def _counter(pc: int) -> int:
    return layout.slot_offset(pc) // 8 + layout.SLOT_HEAT
