"""From an address to the name of what lies there."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Extent(NamedTuple):
    """A function or variable, which ends at `end` or where the next one starts."""

    start: int
    end: int
    name: str


class SymbolMap:
    def __init__(self, extents: Iterable[Extent]) -> None:
        """Of several names for one address, the last one given is used."""
        self._extents = sorted(extents, key=lambda extent: extent.start)

    def _find(self, address: int) -> Extent | None:
        index = bisect_right(self._extents, address, key=lambda extent: extent.start) - 1
        return self._extents[index] if index >= 0 and address < self._extents[index].end else None

    def start(self, address: int) -> int | None:
        extent = self._find(address)
        return extent.start if extent else None

    def ends_at(self, address: int) -> bool:
        extent = self._find(address - 1)
        return extent is not None and extent.end == address

    def name(self, address: int) -> str | None:
        extent = self._find(address)
        return extent.name if extent else None

    def name_with_offset(self, address: int, shorten: Callable[[str], str] = str) -> str | None:
        extent = self._find(address)
        if extent is None:
            return None
        name = shorten(extent.name)
        return name if address == extent.start else f"{name}+{address - extent.start}"
