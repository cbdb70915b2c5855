"""Decides when the workers' replicas are filled, whether they are copies or views, and keeps them current."""

import math

from asc.clock import BYTE_SECONDS, SHARING_BYTE_SECONDS
from asc.speculation.follower import Follower
from asc.speculation.messages import Tag
from asc.speculation.pool import Pool
from asc.speculation.replica import Feed

LARGEST_LOCAL_COPY_BYTES = 32 << 20  # workers on the main VM's host view a larger guest
FEED_SHARE = 0.25  # of the time so far, for each worker, which the first update of a plan may take
UNNOTICED_SECONDS = 0.003  # jobs may follow so short an update at once


class Supply:
    def __init__(self, follower: Follower, pool: Pool, feed: Feed) -> None:
        self._follower, self._pool, self._feed = follower, pool, feed
        self._state = follower.guest.state
        self.ready_at = math.inf  # when the replicas will have what was written before the plan

    def is_ready(self, workers: int) -> bool:
        """The main VM goes on alone until filling the replicas is worth it, and while that lasts."""
        follower, feed, is_first = self._follower, self._feed, self.ready_at == math.inf
        budget = FEED_SHARE * workers * follower.guest.progress / follower.rate if is_first else math.inf
        if self._wants_views():
            seconds = 0.0 if self._state.arena.shared_file else SHARING_BYTE_SECONDS * feed.held_bytes()
            if seconds > budget:
                return False
            with follower.clock.stopped():  # it is paid for once, and must not put off all later trials
                feed.shared_file = self._state.memory.share()
        if self._serves_copies() and not feed.fits_in(self._pool.largest_replica_bytes):
            return False
        if is_first and (seconds := BYTE_SECONDS * feed.pending_bytes() * self._serves_copies()) <= budget:
            self.send_updates()
            self.ready_at = follower.now() + max(0.0, seconds - UNNOTICED_SECONDS)
        return self.ready_at <= follower.now() and not self._state.memory.guarded_code

    def send_updates(self) -> None:
        for update in self._feed.updates(self._serves_copies()):
            self._pool.broadcast(Tag.UPDATE, update)

    def _wants_views(self) -> bool:
        if self._feed.shared_file or not self._pool.local_workers:
            return False
        return bool(self._state.arena.shared_file) or not self._feed.fits_in(LARGEST_LOCAL_COPY_BYTES)

    def _serves_copies(self) -> bool:
        return not self._feed.shared_file or bool(self._pool.remote_workers)
