"""A replica that is no copy: a worker on the main VM's host maps the guest's memory privately.

It sees a page as the main VM has it now, until it writes or opens that page, or an update brings its bytes.
That is as exact as a copy. A claim holds only if the page has not changed since the last update, and a guard
comes from an open line, which is private. An update replaces or drops each private page that has changed.
"""

import re
from collections.abc import Iterable
from itertools import accumulate

from asc.kernels.entries import formats as f
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, PAGE, SP
from asc.vm.memory import Memory, Protection, merge_ranges, subtract_ranges
from asc.vm.shared_file import SharedFile
from asc.vm.state import State

Ranges = list[tuple[int, int]]  # of addresses: whole pages, in order

SHORT_RUN_BYTES = 16 * PAGE  # of changed pages; a longer one holds an array, not the variables of a loop
MOST_CARRIED_BYTES = 1 << 20  # of short runs in one update
# A page that is opened costs up to four: itself, its saved bytes, and its read and write marks.
MOST_OPENED_BYTES = 24 << 20  # a job stops at this
KEPT_BYTES = 8 << 20  # of private pages, which may stay from one job to the next

_SET_FLAGS = re.compile(b"\1\1*")  # a literal at the start makes the search fast


def total_bytes(ranges: Iterable[tuple[int, int]]) -> int:
    return sum(end - start for start, end in ranges)


def fixed_code(memory: Memory) -> Ranges:
    """It must be private, or the translations of other code could be filed on disk under its name."""
    return [(start, end) for start, end, kind in memory.executable() if Protection.WRITE not in kind]


def carried_ranges(state: State, changed: Ranges) -> Ranges:
    """The changed pages whose bytes a view gets, so that glue and scouts find what fits the registers."""
    short = sorted((end - start, start, end) for start, end in changed if end - start <= SHORT_RUN_BYTES)
    totals = accumulate(size for size, _, _ in short)
    runs = [run[1:] for run, total in zip(short, totals, strict=True) if total <= MOST_CARRIED_BYTES]
    frames = state.x[SP] & -PAGE
    wanted = merge_ranges(sorted([*runs, (frames, frames + SHORT_RUN_BYTES), *fixed_code(state.memory)]))
    return subtract_ranges(changed, subtract_ranges([(0, ADDRESS_SPACE)], wanted))


class View:
    """Bounds the memory that a worker has to itself."""

    def __init__(self, state: State, file: SharedFile) -> None:
        self._arena, self._memory = state.arena, state.memory
        self._arena.map_file(layout.MEMORY, ADDRESS_SPACE, file.descriptor, 0, shared=False)
        self._arena.words[f.MOST_OPENED_PAGES] = MOST_OPENED_BYTES // PAGE
        self._epoch = 0
        self._latest: Ranges = []  # the pages that the last update brought,
        self._earlier: Ranges = []  # and those before it
        self._forget_marks()

    def note_carried(self, epoch: int, ranges: Ranges) -> None:
        if epoch != self._epoch:
            ours = subtract_ranges(self._latest, fixed_code(self._memory))
            self._epoch, self._earlier, self._latest = epoch, merge_ranges(sorted(self._earlier + ours)), []
        self._latest += ranges

    def trim(self) -> None:
        """Between jobs, give back the private pages if they have become many."""
        if PAGE * self._arena.words[f.OPENED_PAGES] + total_bytes(self._earlier) <= KEPT_BYTES:
            return
        needed = merge_ranges(sorted(self._latest + fixed_code(self._memory)))
        for start, end in subtract_ranges(self._earlier + self._opened(), needed):
            self._arena.clear(layout.MEMORY + start, end - start)
        self._earlier = []
        self._forget_marks()

    def _opened(self) -> Ranges:
        flags = self._arena.bytes[f.PAGE_WAS_OPENED : f.PAGE_WAS_OPENED + ADDRESS_SPACE // PAGE]
        return [
            (run.start() * PAGE, run.end() * PAGE)
            for start, end, _ in self._memory.mappings
            for run in _SET_FLAGS.finditer(flags, start // PAGE, end // PAGE)
        ]

    def _forget_marks(self) -> None:
        """Between jobs the marks are all zero, and what was saved is of no use."""
        first = layout.WRITE_MARKS & -PAGE
        self._arena.clear(first, f.PAGE_FLAGS - first)  # both masks, and which lines are open
        self._arena.clear(f.PAGE_WAS_OPENED, f.INBOX - f.PAGE_WAS_OPENED)
        self._arena.words[f.OPENED_PAGES] = 0
