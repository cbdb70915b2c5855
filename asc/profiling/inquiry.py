"""Traces the loops of a run that has ended, within a budget for them all."""

from collections.abc import Sequence
from contextlib import suppress

from asc.execution.clock import INSTRUCTION_SECONDS
from asc.profiling.loops import Loop, Loops
from asc.profiling.profile import GuestCopy, Profile
from asc.profiling.replay import Replay
from asc.profiling.trace import Trace
from asc.profiling.tracer import trace_loop
from isa.image import Image

LEAST_SECONDS = 10.0  # that all the tracing may take,
RUN_SHARE = 0.2  # or this much of the run's own instructions,
MOST_SECONDS = 120.0  # up to this
LOOP_SHARE = 0.3  # of that, for one loop,
LEAST_LOOP_SECONDS = 0.3  # which gets this much even if all is spent


class Inquiry:
    def __init__(self, image: Image, loops: Loops, profile: Profile) -> None:
        self._image, self._loops, self._copies = image, loops, profile.copies
        run_seconds = INSTRUCTION_SECONDS * max((sample.progress for sample in profile.samples), default=0)
        self._seconds_left = min(MOST_SECONDS, max(LEAST_SECONDS, RUN_SHARE * run_seconds))
        self._loop_seconds = LOOP_SHARE * self._seconds_left

    def trace(self, loop: Loop, moments: Sequence[int]) -> Trace | None:
        """`moments` are those at which the guest was seen in the loop."""
        best = None
        for copy in self._starts(moments):
            if not (best and len(best.crossings) > 2):
                seconds = max(LEAST_LOOP_SECONDS, min(self._loop_seconds, self._seconds_left))
                with suppress(MemoryError):
                    replay = Replay(self._image, copy, seconds)
                    trace = trace_loop(replay, self._loops, loop)
                    self._seconds_left -= replay.seconds
                    if trace and not (best and len(best.crossings) >= len(trace.crossings)):
                        best = trace
        return best

    def _starts(self, moments: Sequence[int]) -> list[GuestCopy]:
        """One that is well into the run is typical. The first has most iterations ahead."""
        ahead = [
            (min(moment for moment in moments if moment >= copy.progress) - copy.progress, copy)
            for copy in self._copies
            if moments and copy.progress <= moments[-1]
        ]
        nearest = min((distance for distance, _ in ahead), default=0)
        starts = [copy for distance, copy in ahead if distance == nearest]
        if len(starts) < 2:
            return starts
        middle = min(starts, key=lambda copy: abs(copy.progress - moments[-1] // 3))
        return [middle] if middle is starts[0] else [middle, starts[0]]
