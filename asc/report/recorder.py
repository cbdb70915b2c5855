"""Fills a timeline from the guest's pauses, and from what the scheduler tells."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from asc.execution.guest import Guest
from asc.options import SCOUT
from asc.profiling.timeline import Activity, Timeline
from asc.report.jobs import Jobs
from asc.speculation.watcher import InPlace, Watcher
from asc.vm.layout import Stop

if TYPE_CHECKING:
    from asc.speculation.entry import Batch
    from asc.speculation.follower import Follower, Leg
    from asc.speculation.messages import Round
    from asc.speculation.plan import Plan
    from predictors.ensemble import Ensemble

PAUSE_COLUMNS = 4  # between records of a guest that only runs: each finds cold caches, and takes some 50 us
WEIGHING_SHARE = 0.002  # of the time, which reading the predictors' weights may take


class Recorder(Watcher):
    def __init__(self, guest: Guest, cores: int, is_simulated: bool) -> None:
        self._guest, self._is_simulated, self._timeline = guest, is_simulated, Timeline(cores - 1)
        self._clock: Callable[[], float] = guest.clock.now if is_simulated else time.perf_counter
        self._stop_clock: Callable[[], AbstractContextManager[object]] = (
            guest.clock.stopped if is_simulated else nullcontext
        )
        self._origin, self._since, self._latest = self._clock(), 0.0, 0.0
        self._fork_join: InPlace | None = None
        self._counts = self._read_counts()
        self._is_moving, self._chore = True, Activity.RECOGNIZING  # what is done while the guest stands
        self._jobs = Jobs(self._timeline.bands)
        self._follower: Follower | None = None
        self._plan: Plan | None = None
        self._shares: Mapping[str, float] = {}
        self._weigh_at = self._forked_at = 0.0
        self._on_pause, guest.on_pause = guest.on_pause, self._pause

    def finish(self) -> Timeline:
        """The timeline ends with the guest, and not after the ranks have been stopped."""
        self._close_span(self._latest)
        self._timeline.close(self._latest)
        self._guest.on_pause, self._follower = self._on_pause, None  # cycles would keep its memory alive
        self._fork_join = None
        return self._timeline

    def join(self, follower: "Follower") -> None:
        with self._turning():
            self._follower, self._is_moving = follower, False

    def set_moving(self, is_moving: bool) -> None:
        with self._turning():
            self._is_moving = is_moving

    def tried(self, head: int, ensemble: "Ensemble | None") -> None:
        since = self._since
        with self._turning() as now:
            self._add_weights(head, ensemble.shares if ensemble else {}, since, now)

    def set_plan(self, plan: "Plan | None") -> None:
        with self._turning():
            self._plan, self._weigh_at, self._forked_at = plan, 0.0, self._now()
            self._chore = Activity.DISPATCHING if plan else Activity.RECOGNIZING

    def forked(self, fork_join: InPlace) -> None:
        self._fork_join = fork_join
        if self._now() - self._forked_at > self._timeline.main.column_seconds:
            with self._turning() as now:
                began, self._forked_at = self._forked_at, now
                if self._jobs.note_in_place(
                    fork_join.seconds_by_worker, self._guest.hits, self._guest.misses, began, now
                ):
                    for finding in fork_join.planned_findings:
                        self._add_weights(finding.head, finding.shares, began, now)

    def submitted(self, round: "Round") -> None:
        with self._stop_clock():
            self._jobs.submit(round, self._now())

    def collecting(self) -> None:
        with self._turning():
            self._chore = Activity.WAITING

    def collected(self, batches: "Sequence[Batch]") -> None:
        with self._turning() as now:
            self._chore = Activity.DISPATCHING
            self._jobs.collect(batches, now)

    def followed(self, batch: "Batch | None", leg: "Leg") -> None:
        if batch:
            with self._stop_clock():
                self._jobs.judge(batch, leg)

    def dropped(self) -> None:
        with self._turning() as now:
            self._jobs.drop(now)

    def _pause(self, guest: Guest, stop: Stop) -> None:
        if self._on_pause:
            self._on_pause(guest, stop)
        if (now := self._now()) - self._since > PAUSE_COLUMNS * self._timeline.main.column_seconds:
            with self._stop_clock():
                self._close_span(now)

    def _now(self) -> float:
        self._latest = max(self._latest, self._clock() - self._origin)
        return self._latest

    @contextmanager
    def _turning(self) -> Iterator[float]:
        """The main VM turns to something else. A simulated one is not charged for the recording."""
        with self._stop_clock():
            self._close_span(now := self._now())
            yield now

    def _close_span(self, now: float) -> None:
        start, self._since = self._since, now
        if now > start:
            for activity, seconds in self._divide(now - start):
                self._timeline.main.add(activity, start, now, seconds / (now - start))
            if self._plan:
                self._add_weights(self._plan.route.head, self._weigh(self._plan, now), start, now)

    def _divide(self, seconds: float) -> Iterator[tuple[Activity, float]]:
        """Native code mixes running with skipping, so the counts since the last time tell them apart."""
        before, self._counts = self._counts, self._read_counts()
        executed, skipped, memoized, translating, learning = (
            new - old for new, old in zip(self._counts, before, strict=True)
        )
        translating = 0.0 if self._is_simulated else min(translating, seconds)
        yield Activity.TRANSLATING, translating
        seconds -= translating
        yield Activity.RECOGNIZING, (learning := min(learning, seconds))  # of plans in place, between slices
        seconds -= learning
        if skipped and self._follower:
            running = min(seconds, executed / self._follower.rate)
            yield from ((Activity.RUNNING, running), (Activity.FAST_FORWARDING, seconds - running))
        elif memoized:
            yield Activity.MEMOIZING, seconds
        else:
            yield Activity.RUNNING if self._is_moving else self._chore, seconds

    def _read_counts(self) -> tuple[int, int, int, float, float]:
        guest = self._guest
        executed = guest.state.instructions - guest.skipped - guest.memoized
        learning = self._fork_join.learning_seconds if self._fork_join else 0.0
        return executed, guest.skipped, guest.memoized, guest.machine.translating_seconds, learning

    def _weigh(self, plan: "Plan", now: float) -> Mapping[str, float]:
        if now >= self._weigh_at:
            began = time.thread_time()
            self._shares = plan.ensemble.shares if plan.ensemble else {SCOUT: 1.0}
            cost = 0.0 if self._is_simulated else time.thread_time() - began
            self._weigh_at = now + max(cost / WEIGHING_SHARE, self._timeline.main.column_seconds)
        return self._shares

    def _add_weights(self, head: int, shares: Mapping[str, float], start: float, end: float) -> None:
        for name, share in shares.items():
            self._timeline.weights[head].add(name, start, end, share)
