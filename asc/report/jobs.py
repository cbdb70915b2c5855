"""Places the workers' jobs on the timeline, and marks what became of them.

Workers report how long they ran, but not when. So a job is taken to start as soon as it has been sent and its
worker is free, and each member of a team gets the team's mean.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

from asc.profiling.timeline import Fate, Lane
from asc.speculation.entry import Batch
from asc.speculation.messages import Round

if TYPE_CHECKING:
    from asc.speculation.follower import Leg


class _Team(NamedTuple):
    sent_at: float
    workers: Sequence[int]  # in ascending order


class _Work(NamedTuple):
    workers: Sequence[int]
    start: float
    end: float
    share: float = 1.0  # of the team's time


class Jobs:
    def __init__(self, bands: Mapping[range, Lane]) -> None:
        self._bands = bands
        self._free_at = [0.0] * sum(map(len, bands))
        self._teams: deque[_Team] = deque()
        self._held: dict[Batch, _Work] = {}  # until the main VM tries them
        self._totals: tuple[Sequence[float], int, int] = (), 0, 0  # of the jobs in place
        self._usual_seconds = float("inf")  # of the last jobs that were heard of

    def submit(self, round: Round, now: float) -> None:
        for row in range(0, len(round.workers), round.team_size):
            self._teams.append(_Team(now, sorted(round.workers[row : row + round.team_size])))

    def collect(self, batches: Sequence[Batch], now: float) -> None:
        team, seconds = self._teams.popleft(), sum(batch.seconds for batch in batches)
        if not seconds:
            self._mark(self._place(team, now), Fate.DISCARDED)
            return
        self._usual_seconds = seconds / len(team.workers)
        work = self._place(team, now)
        for batch in batches:
            part = work._replace(share=batch.seconds / seconds)
            if batch.reached > batch.start:
                self._held[batch] = part
            else:
                self._mark(part, Fate.DISCARDED)

    def judge(self, batch: Batch, leg: "Leg") -> None:
        work = self._held.pop(batch)
        if leg.misses:
            used = min(1.0, leg.skipped / max(batch.instructions, 1))
            self._mark(work, Fate.HIT, used)
            self._mark(work, Fate.MISS, 1 - used)
        else:
            self._mark(work, Fate.HIT if leg.hits else Fate.DISCARDED)

    def note_in_place(
        self, seconds: Sequence[float], hits: int, misses: int, start: float, end: float
    ) -> bool:
        """Jobs in place are too short to show, so their time is spread evenly. True if there were any.

        `seconds`, by worker, `hits` and `misses` are all totals so far.
        """
        (former_seconds, former_hits, former_misses), self._totals = self._totals, (seconds, hits, misses)
        hit_share = (hits - former_hits) / max(hits - former_hits + misses - former_misses, 1)
        for worker, (before, after) in enumerate(zip_longest(former_seconds, seconds, fillvalue=0.0)):
            work = _Work([worker], start, end, min(1.0, (after - before) / (end - start)))
            self._mark(work, Fate.HIT, hit_share)
            self._mark(work, Fate.MISS, 1 - hit_share)
        return sum(seconds) > sum(former_seconds)

    def drop(self, now: float) -> None:
        for work in (*self._held.values(), *(self._place(team, now) for team in self._teams)):
            self._mark(work, Fate.DISCARDED)
        self._held.clear()
        self._teams.clear()

    def _place(self, team: _Team, now: float) -> _Work:
        first, end = team.workers[0], team.workers[-1] + 1
        start = max(team.sent_at, max(self._free_at[first:end]))
        finish = min(start + self._usual_seconds, now)
        self._free_at[first:end] = [finish] * (end - first)
        return _Work(team.workers, start, finish)

    def _mark(self, work: _Work, fate: Fate, share: float = 1.0) -> None:
        workers = work.workers
        for band, lane in self._bands.items():
            if band.stop > workers[0] and band.start <= workers[-1]:
                members = bisect_left(workers, band.stop) - bisect_left(workers, band.start)
                lane.add(fate, work.start, work.end, share * work.share * members / len(band))
