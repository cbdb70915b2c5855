"""Keeps a copy of the guest's memory current: the feed sends changed pages, and the replica takes them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from asc.speculation.entry import Buffer
from asc.speculation.messages import pack_words, unpack_words
from asc.speculation.view import Ranges, View, carried_ranges, fixed_code, total_bytes
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, GROUP_BITS, PAGE
from asc.vm.memory import Mapping, Memory, Protection, merge_ranges, subtract_ranges
from asc.vm.shared_file import Handle, SharedFile
from asc.vm.state import State

UPDATE_BYTES = 256 << 10  # a message, so that a worker can start on one while the next is on its way
SHORT_RANGE_BYTES = 64 * PAGE  # to look at so many pages costs less than to ask which of them were touched
RECOUNT_SHARE = 1 / 8  # of a count, by which it may be wrong before it is taken again
FILLED_BYTES_PER_INSTRUCTION = 8  # by the widest store
_BLANK_PAGE = bytes(PAGE)


class _Header(NamedTuple):
    """Of one message of an update. Mappings, blank ranges, filled ranges and their bytes follow."""

    since: int  # the epoch of the update before, or 0 if this one has all that was ever written
    epoch: int
    layout_version: int
    code_version: int
    lacks_bulk: int  # the update leaves out what views do not need, so it is of no use to a copy
    is_bulk: int  # this message is of that kind
    process: int  # with the next two, the handle of the guest's memory; 0 while there are no views
    descriptor: int
    token: int
    mappings: int = 0  # how many
    blank: int = 0
    filled: int = 0


def changed_ranges(memory: Memory, epoch: int) -> Ranges:
    """The mapped pages that may have been written after an epoch. Only their own groups are searched."""
    import numpy as np  # workers never need it

    versions = np.asarray(memory.versions).reshape(-1, 1 << GROUP_BITS)
    groups = np.flatnonzero(np.asarray(memory.group_versions)[: len(versions)] > epoch)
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
        self._touched = total_bytes(touched_parts(memory, changed))
        self._untouched = total_bytes(changed) - self._touched
        self._stamps, self._mapped, self._instructions = stamps, mapped, state.instructions
        return self._touched


class Feed:
    def __init__(self, state: State) -> None:
        self._state, self._words = state, state.arena.words
        self.epoch = 0  # the replicas have all that was written up to this one
        self._stamps = self._layout = 0
        self._held = self._pending = _Count(state, 0)
        self.shared_file: SharedFile | None = None  # once this is set, local workers view it
        self._viewed_code: int | None = None  # the version of the code that views were last sent
        self._copies_are_behind = False

    def held_bytes(self) -> int:
        """About how much a copy holds."""
        return self._held.estimate()

    def pending_bytes(self) -> int:
        """About how much the next updates carry."""
        return self._pending.estimate()

    def fits_in(self, size: float) -> bool:
        """Whether a replica would, once it is up to date."""
        return _mapped_bytes(self._state.memory) <= size or self.held_bytes() <= size

    def updates(self, serves_copies: bool = True) -> Iterator[list[Buffer]]:
        """Their pages are not copied. One that changes on the way gets a later version than the update's."""
        memory, file = self._state.memory, self.shared_file
        lacks_bulk = bool(file) and not serves_copies
        since = 0 if self._copies_are_behind and not lacks_bulk else self.epoch
        if since == self.epoch and self._stamps == self._words[layout.STAMPS]:
            return
        changed = changed_ranges(memory, since)
        carried = self._carried(changed) if file else _filled_parts(memory, changed)
        blank = subtract_ranges(changed, carried)  # a view drops these, and so sees the main VM's bytes
        bulk = _filled_parts(memory, blank) if file and serves_copies else []
        self.epoch, self._stamps = memory.begin_epoch(), self._words[layout.STAMPS]
        self._pending, self._copies_are_behind = _Count(self._state, self.epoch), lacks_bulk
        versions = self._words[layout.LAYOUT_VERSION], memory.code_version
        header = _Header(
            since, self.epoch, *versions, lacks_bulk, False, *(file.handle if file else (0, 0, 0))
        )
        first, *others = list(_messages(carried)) or [[]]
        yield self._pack(header, blank, first)
        yield from (self._pack(header, [], ranges) for ranges in others)
        yield from (self._pack(header._replace(is_bulk=True), [], ranges) for ranges in _messages(bulk))

    def _carried(self, changed: Ranges) -> Ranges:
        memory, carried = self._state.memory, carried_ranges(self._state, changed)
        if self._viewed_code == memory.code_version:
            return carried
        self._viewed_code = memory.code_version
        return merge_ranges(sorted(carried + fixed_code(memory)))

    def _pack(self, header: _Header, blank: Ranges, filled: Ranges) -> list[Buffer]:
        memory = self._state.memory
        mappings = memory.mappings if header.layout_version != self._layout else []
        self._layout = header.layout_version
        header = header._replace(mappings=len(mappings), blank=len(blank), filled=len(filled))
        words = pack_words(*header, *(word for record in (*mappings, *blank, *filled) for word in record))
        pages = [memory.bytes[start:end] for start, end in filled]
        return [words, b"".join(pages)] if self._state.arena.releases_addresses else [words, *pages]


def _messages(ranges: Ranges) -> Iterator[Ranges]:
    """Divide ranges into parts of at most UPDATE_BYTES."""
    message: Ranges = []
    room = UPDATE_BYTES
    for start, end in ranges:
        while start < end:
            if not room:
                yield message
                message, room = [], UPDATE_BYTES
            size = min(room, end - start)
            message.append((start, start + size))
            start, room = start + size, room - size
    if message:
        yield message


class Replica:
    """A copy, which becomes a view if the guest's memory is shared and within reach."""

    def __init__(self) -> None:
        self.state = State()
        self.epoch = self.layout_version = 0  # the main VM's, when it sent the last update
        self.view: View | None = None
        self.may_view = not self.state.arena.releases_addresses
        self.is_complete = True  # but for a copy that has had an update meant for views alone

    def update(self, packed: Buffer) -> None:
        """It writes as a loader does, so that a machine forgets the instructions that are overwritten."""
        memory, words, at = self.state.memory, unpack_words(packed), len(_Header._fields)
        header = _Header(*words[:at])
        self.epoch, self.layout_version = header.epoch, header.layout_version
        memory.code_version = header.code_version
        if header.process and self.may_view and not self.view:
            file = SharedFile.open(Handle(header.process, header.descriptor, header.token))
            self.view, self.may_view = View(self.state, file) if file else None, bool(file)
        self.is_complete = bool(
            self.view or ((self.is_complete or not header.since) and not header.lacks_bulk)
        )
        if header.is_bulk and self.view:
            return
        blank_at = at + 3 * header.mappings
        data_at = blank_at + 2 * (header.blank + header.filled)
        if header.mappings:
            records = (words[first : first + 3] for first in range(at, blank_at, 3))
            memory.adopt(Mapping(start, end, Protection(kind)) for start, end, kind in records)
        ranges = list(zip(words[blank_at:data_at:2], words[blank_at + 1 : data_at : 2], strict=True))
        for start, end in ranges[: header.blank]:
            memory.zero(start, end - start)
        data = memoryview(packed)[8 * data_at :]
        for start, end in ranges[header.blank :]:
            memory.load(start, data[: end - start])
            data = data[end - start :]
        if self.view:
            self.view.note_carried(header.epoch, ranges[header.blank :])
