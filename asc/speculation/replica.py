"""Keeps a copy of the guest's memory current: the feed sends changed pages, and the replica takes them."""

from collections.abc import Iterable, Iterator

from asc.cache.entry import Buffer
from asc.speculation.messages import pack_words, unpack_words
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, GROUP_BITS, PAGE
from asc.vm.memory import Mapping, Memory, Protection, merge_ranges, subtract_ranges
from asc.vm.state import State

Ranges = list[tuple[int, int]]  # of addresses: whole pages, in order

UPDATE_BYTES = 256 << 10  # a message, so that a worker can start on one while the next is on its way
SHORT_RANGE_BYTES = 64 * PAGE  # to look at so many pages costs less than to ask which of them were touched
RECOUNT_SHARE = 1 / 8  # of a count, by which it may be wrong before it is taken again
FILLED_BYTES_PER_INSTRUCTION = 8  # by the widest store
_HEADER_WORDS = 6
_BLANK_PAGE = bytes(PAGE)


def changed_ranges(memory: Memory, epoch: int) -> Ranges:
    """The mapped pages that may have been written after an epoch."""
    import numpy as np  # workers never need it

    versions = np.asarray(memory.versions).reshape(-1, 1 << GROUP_BITS)
    size = PAGE << GROUP_BITS
    spans = merge_ranges((start // size, (end - 1) // size + 1) for start, end, _ in memory.mappings)
    found = [low + np.flatnonzero(versions[low:high].max(1) > epoch) for low, high in spans]
    groups = np.concatenate([np.zeros(0, int), *found])
    is_changed = np.zeros((len(groups), versions.shape[1] + 2), bool)  # the padding gives each run two edges
    is_changed[:, 1:-1] = versions[groups] > epoch
    rows, columns = np.divmod(np.flatnonzero(is_changed[:, 1:] != is_changed[:, :-1]), versions.shape[1] + 1)
    edges = (((groups[rows] << GROUP_BITS) + columns) * PAGE).tolist()
    gaps = subtract_ranges([(0, ADDRESS_SPACE)], [(start, end) for start, end, _ in memory.mappings])
    return subtract_ranges(merge_ranges(zip(edges[::2], edges[1::2], strict=True)), gaps)


def touched_parts(memory: Memory, ranges: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Scattered stores stamp a whole extent, most of which may never have been touched."""
    for start, end in ranges:
        yield from [(start, end)] if end - start <= SHORT_RANGE_BYTES else memory.touched(start, end - start)


def _filled_parts(memory: Memory, ranges: Ranges) -> Ranges:
    """The pages that hold anything but zeros. Most show that in their first word."""
    touched, words = list(touched_parts(memory, ranges)), memory.bytes.cast("Q")
    blank = [
        (page, page + PAGE)
        for start, end in touched
        for page, word in zip(range(start, end, PAGE), words[start // 8 : end // 8 : PAGE // 8], strict=True)
        if not word and _BLANK_PAGE.startswith(memory.bytes[page : page + PAGE])
    ]
    return subtract_ranges(touched, merge_ranges(blank))


def _size(ranges: Iterable[tuple[int, int]]) -> int:
    return sum(end - start for start, end in ranges)


def _mapped_bytes(memory: Memory) -> int:
    return sum(end - start for start, end, _ in memory.mappings)


class _Count:
    """About how many touched bytes were written after an epoch. It is cheap to ask again and again."""

    def __init__(self, state: State, epoch: int) -> None:
        self._state, self._epoch = state, epoch
        self._touched = self._untouched = 0  # of the changed bytes, when they were last counted
        self._stamps = self._mapped = self._instructions = 0  # at that time

    def estimate(self) -> int:
        state, memory = self._state, self._state.memory
        stamps, mapped = state.arena.words[layout.STAMPS], _mapped_bytes(memory)
        growth = PAGE * (stamps - self._stamps)
        doubt = growth + max(self._mapped - mapped, 0)
        # The untouched pages of a stamped extent can be filled without another stamp.
        if FILLED_BYTES_PER_INSTRUCTION * (state.instructions - self._instructions) > self._untouched:
            doubt += self._untouched
        if doubt <= RECOUNT_SHARE * self._touched:
            return self._touched + growth
        changed = changed_ranges(memory, self._epoch)
        self._touched = _size(touched_parts(memory, changed))
        self._untouched = _size(changed) - self._touched
        self._stamps, self._mapped, self._instructions = stamps, mapped, state.instructions
        return self._touched


class Feed:
    def __init__(self, state: State) -> None:
        self._state, self._words = state, state.arena.words
        self.epoch = 0  # the replicas have all that was written up to this one
        self._stamps = self._layout = 0
        self._held = self._pending = _Count(state, 0)

    def pending_bytes(self) -> int:
        """About how much the next updates carry."""
        return self._pending.estimate()

    def fits_in(self, size: float) -> bool:
        """Whether a replica would, once it is up to date."""
        return _mapped_bytes(self._state.memory) <= size or self._held.estimate() <= size

    def updates(self) -> Iterator[list[Buffer]]:
        """Their pages are not copied. One that changes on the way gets a later version than the update's."""
        if self._stamps == self._words[layout.STAMPS]:
            return
        memory = self._state.memory
        changed = changed_ranges(memory, self.epoch)
        filled = _filled_parts(memory, changed)
        blank = subtract_ranges(changed, filled)
        self.epoch, self._stamps = memory.begin_epoch(), self._words[layout.STAMPS]
        self._pending = _Count(self._state, self.epoch)
        message: Ranges = []
        room = UPDATE_BYTES
        for start, end in filled:
            while start < end:
                if not room:
                    yield self._pack(blank, message)
                    blank, message, room = [], [], UPDATE_BYTES
                size = min(room, end - start)
                message.append((start, start + size))
                start, room = start + size, room - size
        yield self._pack(blank, message)

    def _pack(self, blank: Ranges, filled: Ranges) -> list[Buffer]:
        memory, version = self._state.memory, self._words[layout.LAYOUT_VERSION]
        mappings = memory.mappings if version != self._layout else []
        self._layout = version
        header = self.epoch, version, memory.code_version, len(mappings), len(blank), len(filled)
        words = pack_words(*header, *(word for record in (*mappings, *blank, *filled) for word in record))
        pages = [memory.bytes[start:end] for start, end in filled]
        return [words, b"".join(pages)] if self._state.arena.releases_addresses else [words, *pages]


class Replica:
    def __init__(self) -> None:
        self.state = State()
        self.epoch = self.layout_version = 0  # the main VM's, when it sent the last update

    def update(self, packed: Buffer) -> None:
        """It writes as a loader does, so that a machine forgets the instructions that are overwritten."""
        memory, words = self.state.memory, unpack_words(packed)
        self.epoch, self.layout_version, memory.code_version, mappings, blank, filled = words[:_HEADER_WORDS]
        blank_at = _HEADER_WORDS + 3 * mappings
        filled_at = blank_at + 2 * blank
        if mappings:
            records = (words[at : at + 3] for at in range(_HEADER_WORDS, blank_at, 3))
            memory.adopt(Mapping(start, end, Protection(kind)) for start, end, kind in records)
        for at in range(blank_at, filled_at, 2):
            memory.zero(words[at], words[at + 1] - words[at])
        data = memoryview(packed)[8 * (filled_at + 2 * filled) :]
        for at in range(filled_at, filled_at + 2 * filled, 2):
            size = words[at + 1] - words[at]
            memory.load(words[at], data[:size])
            data = data[size:]
