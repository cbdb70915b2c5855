"""Notices that the workers compete with other processes for their cores.

A plan may still pay then, but only by what its spinning workers take from others.
"""

import time

from asc.execution.allowance import WAIT_GROWTH
from asc.inplace.crew import Crew

WINDOW_SECONDS = 0.2
CONTENDED_SHARE = 0.3  # of a window, for which the workers were ready to run and had no core
FIRST_PAUSE_SECONDS = 2.0


class Contention:
    def __init__(self, crew: Crew) -> None:
        self._crew, self._pause = crew, FIRST_PAUSE_SECONDS
        self._opened, self._queued_seconds = time.monotonic(), 0.0
        self._pause_ends_at = 0.0

    @property
    def is_pausing(self) -> bool:
        return time.monotonic() < self._pause_ends_at

    def look(self, is_translating: bool) -> bool:
        """True if a pause begins. Translating processes are our own, and soon end."""
        if (window := (now := time.monotonic()) - self._opened) < WINDOW_SECONDS:
            return False
        queued = self._crew.queued_seconds()
        # The first reading of a worker includes all that it waited while the ranks were starting.
        waited = queued - self._queued_seconds if self._queued_seconds else 0.0
        is_contended = waited > CONTENDED_SHARE * window and not is_translating
        self._opened, self._queued_seconds = now, queued
        if is_contended:
            self._pause_ends_at, self._pause = now + self._pause, WAIT_GROWTH * self._pause
        elif not self.is_pausing:
            self._pause = max(FIRST_PAUSE_SECONDS, self._pause - window)
        return is_contended
