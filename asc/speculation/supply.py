"""Decides when the workers' replicas are filled, and keeps them current."""

import math

from asc.speculation.follower import Follower
from asc.speculation.messages import Tag
from asc.speculation.pool import Pool
from asc.speculation.replica import Feed

COPY_BYTES_PER_SECOND = 2e9  # from the main VM's memory to a replica's, page faults included
FEED_SHARE = 0.25  # of the time so far, for each worker, which the first update of a plan may take
UNNOTICED_SECONDS = 0.003  # jobs may follow so short an update at once


class Supply:
    def __init__(self, follower: Follower, pool: Pool, feed: Feed) -> None:
        self._follower, self._pool, self._feed = follower, pool, feed
        self.ready_at = math.inf  # when the replicas will have what was written before the plan

    def is_ready(self, workers: int) -> bool:
        """The main VM goes on alone until filling the replicas is worth it, and while that lasts."""
        guest = self._follower.guest
        if not self._feed.fits_in(self._pool.largest_replica_bytes):
            return False
        if self.ready_at == math.inf:
            seconds = self._feed.pending_bytes() / COPY_BYTES_PER_SECOND
            if seconds <= FEED_SHARE * workers * guest.progress / self._follower.rate:
                self.send_updates()
                self.ready_at = self._pool.now() + max(0.0, seconds - UNNOTICED_SECONDS)
        return self.ready_at <= self._pool.now() and not guest.state.memory.guarded_code

    def send_updates(self) -> None:
        for update in self._feed.updates():
            self._pool.broadcast(Tag.UPDATE, update)
