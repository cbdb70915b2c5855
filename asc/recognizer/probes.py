"""What two tracked stretches in a row show about the words that one iteration passes to the next."""

from functools import cached_property

import numpy as np

from asc.cache.entry import Entry, place_of
from asc.speculation.plan import Places
from asc.vm import layout
from predictors.protocol import Words


class Probes:
    def __init__(self, first: Entry, second: Entry) -> None:
        self._first, self._second = first, second
        self.length = second.length
        self.read, self.written = second.read_places, first.written_places
        also_written = second.written_places
        self._fresh, self._second_writes = also_written - self.written, len(also_written)
        self.written |= self._fresh.intersection(range(layout.REGISTERS))

    @property
    def output_bytes(self) -> int:
        """What the second wrote where the first did not, unless that is only the fringe of scratch memory."""
        return 8 * len(self._fresh) if 2 * len(self._fresh) > self._second_writes else 0

    @cached_property
    def carried_memory(self) -> set[int]:
        return {place for place in self.read & self.written if place >= layout.STATE_WORDS}

    def note_change(self, before: Words, after: Words) -> None:
        """If the second was cut short, a register that changed and is not known to be dead may be live."""
        changed = set(np.flatnonzero(before != after).tolist())
        self.read |= changed - self._second.written_places
        self.written |= changed

    def cursors(self, words: Words) -> list[int]:
        """The carried words of memory that point to the end of the output, as a stream's does."""
        return [place for place in self.carried_memory if place_of(int(words[place]) - 1) in self._fresh]

    def places(self, suspects: set[int]) -> Places:
        """Those that one writes and the next reads, and the suspects."""
        masks = dict.fromkeys(self.read & self.written, layout.WORD_MASK)
        masks |= self._carried_bytes() | dict.fromkeys(suspects, layout.WORD_MASK)
        indices = sorted(place for place, mask in masks.items() if mask and place != layout.STATUS)
        return Places(np.array(indices, np.int64), np.array([masks[place] for place in indices], np.uint64))

    def _carried_bytes(self) -> dict[int, int]:
        if not (written := dict.fromkeys(self.carried_memory, 0)):
            return {}
        for word in (*self._first.effects, *self._second.effects):
            if word.place in written:
                written[word.place] |= word.mask
        guards = (word for word in self._second.guards if word.place in written)
        return {word.place: word.mask & written[word.place] for word in guards}
