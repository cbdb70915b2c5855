"""Finds the loops and recursions that the guest is in the middle of, and how often each comes round."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import sub
from typing import NamedTuple

from asc.execution.guest import Guest
from asc.kernels.entries.formats import MOST_ENDS
from asc.recognizer.outline import Loop, Outline
from asc.speculation.messages import Segment

LONG_PERIOD_INSTRUCTIONS = 1 << 24  # a trial does not wait for an iteration this long to end
SHORTEST_RUN_INSTRUCTIONS = 1 << 20  # of a loop; a round of messages takes longer
RECURSION_DEPTHS = 3  # stale words may name a function twice, but only a recursion is seen at many depths


class Candidate(NamedTuple):
    head: int
    loop: Loop | None  # None for a recursive function
    period: float  # instructions between crossings, roughly
    has_come_round: bool = True  # if not, the period is only a lower bound
    inner: Mapping[Segment, float] = {}  # the loops in which its iterations were seen, with their periods
    has_short_runs: bool = False


@dataclass
class _Count:
    """A loop's count of crossings, and the main VM's of instructions, when its period was last measured."""

    instructions: int = 0
    crossings: Sequence[int] = ()  # of each of its own blocks
    period: float = 0.0
    least_period: float = 0.0  # of a loop that is slow to come round
    inner: dict[Segment, float] = field(default_factory=dict)


class Survey:
    def __init__(self, guest: Guest, outline: Outline, is_in_place: Callable[[int], bool]) -> None:
        self._guest, self._state, self._outline = guest, guest.state, outline
        self._is_in_place = is_in_place
        self._counts: dict[int, _Count] = defaultdict(_Count)  # by header
        self._depths: dict[int, set[int]] = defaultdict(set)  # at which each function has been seen

    def candidates(self) -> list[Candidate] | None:
        """From the outside in. None while a function on the stack is being outlined."""
        if (points := self._active_points()) is None:
            return None
        candidates: list[Candidate] = []
        running: dict[Segment, float] = {}  # the nearest loop within that has just come round
        for point in reversed(points):
            if isinstance(point, int):
                candidates.append(Candidate(point, None, 0))
            elif len(point.exits) <= MOST_ENDS:
                count, is_running = self._recount(point)
                period = max(count.period, count.least_period)
                count.inner |= running
                if count.period:
                    candidates = [_within(one, point, period) for one in candidates]
                if count.period or period >= LONG_PERIOD_INSTRUCTIONS:
                    candidates.append(
                        Candidate(point.header, point, period, count.period > 0, {**count.inner})
                    )
                if is_running and point.exits and period < 2 * LONG_PERIOD_INSTRUCTIONS:
                    running = {
                        Segment(point.header, point.exits): period or max(running.values(), default=1.0)
                    }
        return candidates[::-1]

    def count_afresh(self) -> None:
        """A walk uses the counters of its route, so a count that spans one is wrong."""
        for count in self._counts.values():
            count.crossings = ()

    def _active_points(self) -> list[Loop | int] | None:
        outline, addresses = self._outline, self._outline.return_addresses()
        calls = {address: call for address in set(addresses) if (call := outline.call_before(address))}
        callees = {address: outline.callee(call) for address, call in calls.items()}
        frames = Counter(callees[address] for address in addresses[:-1] if address in calls)
        places = [(calls[at].pc, callees[at]) for at in dict.fromkeys(addresses) if at in calls]
        points: list[Loop | int] = []
        for pc, callee in (*places, (self._state.pc, None)):
            if (loops := outline.request(pc)) is None:
                return None
            if outline.never_returns(pc):  # so the loops around its call are false, unless it throws
                points = [
                    point for point in points if isinstance(point, int) or self._counts[point.header].period
                ]
            points += loops
            if callee and frames[callee] > 1:
                self._depths[callee].add(frames[callee])
            if callee and frames[callee] > 1 and len(self._depths[callee]) >= RECURSION_DEPTHS:
                points.append(callee)
        return list(dict.fromkeys(points))

    def _recount(self, loop: Loop) -> tuple[_Count, bool]:
        """Also says whether it has come round twice since its period was last measured."""
        now, crossings = self._guest.progress - self._guest.skipped, self._outline.block_crossings(loop)
        count = self._counts[loop.header]
        changes, elapsed = list(map(sub, crossings, count.crossings)), now - count.instructions
        if self._is_in_place(loop.header):  # which shows that it comes round
            count.crossings = ()
            return count, True
        # A counter that has fallen or leapt was armed by a walk.
        is_valid = changes and min(changes) >= 0 and max(crossings) <= now
        if is_valid and max(changes) < 2:
            count.least_period = max(count.least_period, elapsed / 2)
            return count, False
        if is_valid:
            count.period, count.least_period = max(1.0, elapsed / max(changes)), 0.0
        count.instructions, count.crossings = now, crossings
        return count, bool(is_valid)


def _within(candidate: Candidate, outer: Loop, period: float) -> Candidate:
    """A loop of another function that comes round as often was only named by a stale word on the stack."""
    is_inside = candidate.head in outer.body or 2 * candidate.period <= period
    return (
        candidate._replace(has_short_runs=True)
        if is_inside and period < SHORTEST_RUN_INSTRUCTIONS
        else candidate
    )
