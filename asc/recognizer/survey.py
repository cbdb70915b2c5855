"""Finds the loops and recursions that the guest is in the middle of, and how often each comes round."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from asc.cache.formats import MOST_ENDS
from asc.guest import Guest
from asc.recognizer.outline import Loop, Outline
from asc.vm import layout
from asc.vm.layout import RA, SP

STACK_SCAN_BYTES = 1 << 20  # frames further up than this are not looked at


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
        addresses = self._return_addresses()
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

    def _return_addresses(self) -> list[int]:
        """The words on the stack that point into code, outermost first, then ra. Some may be stale."""
        memory, sp = self._state.memory, self._state.x[SP] & ~7
        stack, code = memory.mapping_at(sp), memory.executable()
        if not stack or not code:
            return [self._state.x[RA]]
        words = np.frombuffer(memory.bytes[sp : min(stack.end, sp + STACK_SCAN_BYTES)], np.uint64)
        pointers: list[int] = words[(words >= code[0].start) & (words < code[0].end)].tolist()
        return [*reversed(pointers), self._state.x[RA]]

    def count_afresh(self) -> None:
        """Skipped crossings are not counted, so a count that spans a plan gives far too long a period."""
        now = self._guest.progress
        for loop, last in self._sightings.items():
            self._sightings[loop] = _Sighting(now, self._crossings(loop), last.period)

    def _crossings(self, loop: Loop) -> int:
        """Every instruction counts its crossings when it is interpreted, and headers when translated too."""
        words = self._state.arena.words
        countdowns = (words[layout.slot_offset(pc) // 8 + layout.SLOT_COUNTDOWN] for pc in loop.own_blocks)
        return max(-countdown & layout.WORD_MASK for countdown in countdowns)

    def _period(self, loop: Loop) -> float | None:
        now, crossings = self._guest.progress, self._crossings(loop)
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
