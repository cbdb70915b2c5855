"""Keeps a copy of the guest's memory current: the feed sends changed pages, and the replica takes them."""

from collections.abc import Iterator

from asc.cache.entry import Buffer
from asc.speculation.messages import pack_words, unpack_words
from asc.vm import layout
from asc.vm.layout import PAGE
from asc.vm.memory import Mapping, Protection
from asc.vm.state import State

UPDATE_PAGES = 64  # 256 KiB a message, so that a worker can start on one while the next is on its way
_HEADER_WORDS = 5


def changed_pages(state: State, epoch: int) -> list[tuple[int, int]]:
    """The runs of mapped pages that were written after an epoch."""
    import numpy as np  # workers never need it

    runs: list[tuple[int, int]] = []
    versions = np.asarray(state.memory.versions)
    for start, end, _ in state.memory.mappings:
        pages = (versions[start // PAGE : end // PAGE] > epoch).nonzero()[0] + start // PAGE
        if len(pages):
            breaks = (pages[1:] - pages[:-1] > 1).nonzero()[0]
            firsts, lasts = (
                [int(pages[0]), *pages[breaks + 1].tolist()],
                [*pages[breaks].tolist(), int(pages[-1])],
            )
            runs += [(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]
    return runs


class Feed:
    def __init__(self, state: State) -> None:
        self._state, self._words = state, state.arena.words
        self.epoch = 0  # the replicas have all that was written up to this one
        self._stamps = self._layout = 0
        self._most_bytes = 0  # that a replica holds; pages that were sent again may count twice
        self._counted_bytes = 0  # the same, when it was last counted exactly

    def pending_bytes(self) -> int:
        return self._bytes_since(self.epoch)

    def fits_in(self, size: float, pending_bytes: int = 0) -> bool:
        if self._most_bytes + pending_bytes <= size:
            return True
        if self._most_bytes > self._counted_bytes or pending_bytes:
            self._most_bytes = self._counted_bytes = self._bytes_since(0)
        return self._most_bytes <= size

    def _bytes_since(self, epoch: int) -> int:
        return PAGE * sum(end - first for first, end in changed_pages(self._state, epoch))

    def updates(self) -> Iterator[list[Buffer]]:
        """Their pages are not copied. One that changes on the way gets a later version than the update's."""
        if self._stamps == self._words[layout.STAMPS]:
            return
        runs = changed_pages(self._state, self.epoch)
        self.epoch, self._stamps = self._state.memory.begin_epoch(), self._words[layout.STAMPS]
        self._most_bytes += PAGE * sum(end - first for first, end in runs)
        message: list[tuple[int, int]] = []
        room = UPDATE_PAGES
        for first, end in runs:
            while first < end:
                if not room:
                    yield self._pack(message)
                    message, room = [], UPDATE_PAGES
                count = min(room, end - first)
                message.append((first, first + count))
                first, room = first + count, room - count
        yield self._pack(message)

    def _pack(self, runs: list[tuple[int, int]]) -> list[Buffer]:
        memory, version = self._state.memory, self._words[layout.LAYOUT_VERSION]
        mappings = memory.mappings if version != self._layout else []
        self._layout = version
        header = self.epoch, version, memory.code_version, len(mappings), len(runs)
        words = pack_words(*header, *(word for record in (*mappings, *runs) for word in record))
        pages = [memory.bytes[first * PAGE : end * PAGE] for first, end in runs]
        return [words, b"".join(pages)] if self._state.arena.releases_addresses else [words, *pages]


class Replica:
    def __init__(self) -> None:
        self.state = State()
        self.epoch = self.layout_version = 0  # the main VM's, when it sent the last update

    def update(self, packed: Buffer) -> None:
        memory, words = self.state.memory, unpack_words(packed)
        self.epoch, self.layout_version, memory.code_version, mapping_count, run_count = words[:_HEADER_WORDS]
        runs_at = _HEADER_WORDS + 3 * mapping_count
        if mapping_count:
            records = (words[at : at + 3] for at in range(_HEADER_WORDS, runs_at, 3))
            memory.adopt(Mapping(start, end, Protection(kind)) for start, end, kind in records)
        data = memoryview(packed)[8 * (runs_at + 2 * run_count) :]
        for at in range(runs_at, runs_at + 2 * run_count, 2):
            start, end = words[at] * PAGE, words[at + 1] * PAGE
            memory.bytes[start:end], data = data[: end - start], data[end - start :]
