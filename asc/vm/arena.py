"""A machine's arena: the one sparse mapping that Python and native code share. `layout` gives its offsets."""

from asc.vm.layout import ARENA_BYTES, OPEN_WINDOW_COUNT, OPEN_WINDOWS, WINDOW_HIGH, WINDOW_ROOM
from asc.vm.sparse import SparseMapping


class Arena(SparseMapping):
    def __init__(self) -> None:
        super().__init__(ARENA_BYTES)

    def close_windows(self) -> None:
        """Make every access ask again."""
        words, first = self.words, OPEN_WINDOWS // 8
        for offset in words[first : first + words[OPEN_WINDOW_COUNT]]:
            words[offset // 8 + WINDOW_HIGH] = words[offset // 8 + WINDOW_ROOM] = 0
        words[OPEN_WINDOW_COUNT] = 0
