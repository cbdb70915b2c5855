"""The two rules by which every part of the runtime limits what it spends on looking for a gain."""

from collections.abc import Callable
from dataclasses import dataclass

GRACE_SECONDS = 6.0  # Every run is treated as this much older than it is, so that a young one may look too.
MAIN_VM_SHARE = 0.01  # Of a run, for work that holds up the guest again and again.
SPARE_SHARE = 0.1  # Of a run, for work on other cores, and for work that is done only once.
FIRST_WAIT_SECONDS = 0.1
WAIT_GROWTH = 4


@dataclass
class Allowance:
    """A share of the time that a run has taken, or has saved."""

    now: Callable[[], float]
    share: float
    spent: float = 0.0
    saved: float = 0.0

    @property
    def total(self) -> float:
        return self.share * (GRACE_SECONDS + self.now() + max(self.saved, 0.0))

    @property
    def left(self) -> float:
        return self.total - self.spent

    def moment_for(self, seconds: float) -> float:
        """When so much will be left, if nothing more is spent."""
        return self.now() + (seconds - self.left) / self.share


@dataclass
class Backoff:
    """After each failure the wait grows. It is long enough to keep failures within their share of the run."""

    now: Callable[[], float]
    share: float
    wait: float = 0.0
    due: float = 0.0

    @property
    def is_due(self) -> bool:
        return self.due <= self.now()

    def fail(self, lost_seconds: float = 0.0) -> None:
        self.wait = max(FIRST_WAIT_SECONDS, WAIT_GROWTH * self.wait, lost_seconds / self.share)
        self.due = self.now() + self.wait
