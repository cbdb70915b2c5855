"""Decides when the workers' replicas are filled, whether they are copies or views, and keeps them current."""

import math

from asc.execution.clock import BYTE_SECONDS, SHARING_BYTE_SECONDS
from asc.speculation.follower import Follower
from asc.speculation.messages import Tag
from asc.speculation.pool import Pool
from asc.speculation.replica import Feed

# Workers on the main VM's host view a guest whose copies take more than this in all, unless it is small.
LOCAL_COPIES_BYTES, LEAST_VIEWED_BYTES = 32 << 20, 4 << 20
FEED_SHARE = 0.2  # of the time so far, for each worker, which the first update after a pause may take
UNNOTICED_SECONDS = 0.003  # jobs may follow so short an update at once


class Supply:
    def __init__(self, follower: Follower, pool: Pool, feed: Feed) -> None:
        self._follower, self._pool, self._feed = follower, pool, feed
        self._state = follower.guest.state
        self.ready_at = math.inf  # when the replicas will have what was written before the first update

    def pause(self) -> None:
        """Updates stop for now, so the next one may be large again."""
        self.ready_at = math.inf

    def is_affordable(self, workers: int) -> bool:
        """Whether the run has been long enough for the first update, and the workers have room for it."""
        follower, feed = self._follower, self._feed
        budget = FEED_SHARE * workers * follower.guest.progress / follower.rate
        is_first = self.ready_at == math.inf
        if self._wants_views():
            seconds = 0.0 if self._state.arena.shared_file else SHARING_BYTE_SECONDS * feed.held_bytes()
            if is_first and seconds > budget:
                return False
            with follower.clock.stopped():  # it is paid for once, and must not put off all later trials
                feed.shared_file = self._state.memory.share()
        if self._serves_copies() and not feed.fits_in(self._pool.largest_replica_bytes):
            return False
        return not (is_first and self._update_seconds() > budget) and not self._state.memory.guarded_code

    def is_ready(self, workers: int) -> bool:
        """The main VM goes on alone until filling the replicas is affordable, and while that lasts."""
        if not self.is_affordable(workers):
            return False
        if self.ready_at == math.inf:
            seconds = self._update_seconds()
            self.send_updates()
            self.ready_at = self._follower.now() + max(0.0, seconds - UNNOTICED_SECONDS)
        return self.ready_at <= self._follower.now()

    def send_updates(self) -> None:
        for update in self._feed.updates(self._serves_copies()):
            self._pool.broadcast(Tag.UPDATE, update)

    def _update_seconds(self) -> float:
        return BYTE_SECONDS * self._feed.pending_bytes() if self._serves_copies() else 0.0

    def _wants_views(self) -> bool:
        if self._feed.shared_file or not self._pool.local_workers:
            return False
        each = max(LEAST_VIEWED_BYTES, LOCAL_COPIES_BYTES // len(self._pool.local_workers))
        return bool(self._state.arena.shared_file) or not self._feed.fits_in(each)

    def _serves_copies(self) -> bool:
        return not self._feed.shared_file or bool(self._pool.remote_workers)
