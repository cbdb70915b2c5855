"""Finds the loops and recursions that the guest is in the middle of, and how often each comes round."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from asc.cache.formats import MOST_ENDS
from asc.guest import Guest
from asc.recognizer.outline import Loop, Outline


class Candidate(NamedTuple):
    head: int
    loop: Loop | None  # None for a recursive function
    period: float  # instructions between crossings, roughly


class _Sighting(NamedTuple):
    instructions: int
    crossings: int
    period: float | None


class Survey:
    def __init__(self, guest: Guest, outline: Outline) -> None:
        self._guest, self._state, self._outline = guest, guest.state, outline
        self._sightings: dict[Loop, _Sighting] = {}

    def candidates(self) -> Iterator[Candidate]:
        """From the outside in."""
        addresses = self._outline.return_addresses()
        calls = {address: call for address in set(addresses) if (call := self._outline.call_before(address))}
        callees = {address: self._outline.callee(call) for address, call in calls.items()}
        frames = Counter(callees[address] for address in addresses[:-1] if address in calls)
        points: list[Loop | int] = []
        for address in dict.fromkeys(address for address in addresses if address in calls):
            points += self._outline.loops_around(calls[address].pc)
            if (callee := callees[address]) and frames[callee] > 1:
                points.append(callee)
        for point in dict.fromkeys([*points, *self._outline.loops_around(self._state.pc)]):
            if isinstance(point, int):
                yield Candidate(point, None, 0)
            elif len(point.exits) <= MOST_ENDS and (period := self._period(point)):
                yield Candidate(point.header, point, period)

    def count_afresh(self) -> None:
        """Skipped crossings are not counted, so a count that spans a plan gives far too long a period."""
        now = self._guest.progress
        for loop, last in self._sightings.items():
            self._sightings[loop] = _Sighting(now, self._outline.crossings(loop), last.period)

    def _period(self, loop: Loop) -> float | None:
        now, crossings = self._guest.progress, self._outline.crossings(loop)
        last = self._sightings.get(loop)
        if last is None:
            period = now / crossings if crossings > 1 else None
        elif crossings < last.crossings:  # a walk has used the counter
            period = last.period
        elif crossings > last.crossings + 1:
            period = (now - last.instructions) / (crossings - last.crossings)
        else:
            return last.period
        self._sightings[loop] = _Sighting(now, crossings, period)
        return period
