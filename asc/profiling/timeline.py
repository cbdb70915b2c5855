"""What each core did when, summed into a bounded number of columns of time."""

import math
from collections import defaultdict
from enum import StrEnum

FIRST_COLUMN_SECONDS = 1e-5  # columns double in length as the run goes on
MOST_COLUMNS = 512  # about two pixels each in a wide window
MOST_BANDS = 32  # of workers; more would not fit on a screen


class Activity(StrEnum):
    RUNNING = "running"
    FAST_FORWARDING = "fast-forwarding"
    MEMOIZING = "memoizing"
    RECOGNIZING = "recognizing"
    DISPATCHING = "dispatching"
    WAITING = "waiting"
    TRANSLATING = "translating"


class Fate(StrEnum):
    """Of a worker's time."""

    HIT = "hit"
    MISS = "miss"
    DISCARDED = "discarded"


class Lane:
    """The seconds of each kind, by column."""

    def __init__(self) -> None:
        self.column_seconds = FIRST_COLUMN_SECONDS
        self.kinds: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))

    def add(self, kind: str, start: float, end: float, share: float = 1.0) -> None:
        """So much of the time from `start` to `end` was of this kind."""
        if share <= 0 or end <= start:
            return
        self.reach(end)
        columns, length = self.kinds[kind], self.column_seconds
        for column in range(int(start / length), math.ceil(end / length)):
            columns[column] += share * (min(end, (column + 1) * length) - max(start, column * length))

    def reach(self, moment: float) -> None:
        """Join neighbouring columns until they go this far."""
        while moment > MOST_COLUMNS * self.column_seconds:
            self.column_seconds *= 2
            for kind, columns in self.kinds.items():
                joined = self.kinds[kind] = defaultdict(float)
                for column, seconds in columns.items():
                    joined[column // 2] += seconds

    def seconds(self, kind: str) -> float:
        return sum(self.kinds.get(kind, {}).values())


class Timeline:
    """Times count from the guest's first instruction. Those of a simulated run are virtual."""

    def __init__(self, workers: int) -> None:
        self.seconds = 0.0
        self.main = Lane()  # by Activity
        size = max(1, math.ceil(workers / MOST_BANDS))
        # By Fate, as the mean of a band's workers. They are idle for the rest of the time.
        self.bands = {range(first, min(first + size, workers)): Lane() for first in range(0, workers, size)}
        self.weights: dict[int, Lane] = defaultdict(Lane)  # by a loop's head, and then by predictor

    def close(self, seconds: float) -> None:
        """Give all lanes the same columns."""
        self.seconds = seconds
        for lane in (self.main, *self.bands.values(), *self.weights.values()):
            lane.reach(seconds)

    def worker_share(self, *fates: Fate) -> float:
        """Of all the workers' time."""
        seconds = sum(len(band) * lane.seconds(fate) for band, lane in self.bands.items() for fate in fates)
        return seconds and seconds / (sum(map(len, self.bands)) * self.seconds)
