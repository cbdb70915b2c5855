"""Weighs what a plan saves against what it costs."""

from asc.execution.clock import BYTE_SECONDS
from asc.speculation.findings import Objection
from asc.speculation.follower import Follower, Leg
from asc.speculation.pool import Pool

APPLYING_SECONDS = BYTE_SECONDS / 2  # for a byte that has arrived
AUDIT_JOBS = 12  # a verdict needs this many jobs,
AUDIT_SECONDS = 0.15  # and this much time,
MISSES_IN_A_ROW = 6  # but this many misses need no audit
WARM_UP_AUDITS = 2  # workers may still be translating, so these pass unless the main VM has lost
WARM_UP_LOSS_SECONDS = 0.05  # this much
FRUITLESS_SECONDS = 1.0  # for which workers may be busy and bring nothing at all
LEAST_GAIN = 1.3  # time saved for each second of the main VM's overhead
LEAST_YIELD = 0.25  # time saved for each second of the workers' CPU time
WARM_UP_YIELD = 0.2  # the same, while they warm up
FREQUENT_MISSES = 0.2  # of the batches
POOR_YIELD = 0.6  # net of the overhead; another division of the iterations may do better


class Ledger:
    def __init__(self, follower: Follower, pool: Pool, has_rivals: bool, is_on_probation: bool) -> None:
        """A plan with rivals must do well, and not just pay, if it misses often or is on probation."""
        self._follower, self._pool = follower, pool
        self._has_rivals, self._is_on_probation = has_rivals, is_on_probation
        self.saved_seconds = 0.0
        self.objection: Objection | None = None  # why the plan does not pay
        self._misses, self._audits, self._has_begun = 0, 0, False
        self._open_books()

    def enter(self, leg: Leg, batch_bytes: int | None) -> None:
        """`batch_bytes` is None for a leg that no job covered."""
        self.saved_seconds += leg.skipped / self._follower.rate
        if batch_bytes is None:
            worker_seconds = self._pool.worker_seconds - self._worker_seconds_before
            if (
                not self._jobs
                and min(worker_seconds, self._follower.now() - self._opened) > FRUITLESS_SECONDS
            ):
                self.objection = Objection.FRUITLESS
            return
        if not self._has_begun:  # filling the replicas is paid for once, and says nothing of what is to come
            self._has_begun = True
            self._open_books()
        self._jobs += 1
        self._missed_jobs += bool(leg.misses)
        self._bytes += batch_bytes
        if leg.misses or leg.skipped:
            self._misses = 0 if leg.skipped > leg.executed or not leg.misses else self._misses + 1
        if self._misses >= MISSES_IN_A_ROW:
            self.objection = Objection.MISPREDICTED
        elif self._is_audit_due():
            self._audit()

    def _is_audit_due(self) -> bool:
        """Long jobs are judged after fewer of them."""
        seconds = self._follower.now() - self._opened
        return (self._jobs >= AUDIT_JOBS and seconds >= AUDIT_SECONDS) or (
            self._missed_jobs == self._jobs >= 3 and seconds >= FRUITLESS_SECONDS
        )

    def _audit(self) -> None:
        saved = self.saved_seconds - self._saved_before
        applying = self._bytes * APPLYING_SECONDS  # which the follower cannot tell from running
        overhead = self._follower.overhead() - self._overhead_before + applying
        worker_seconds = self._pool.worker_seconds - self._worker_seconds_before
        misses_often = self._missed_jobs > FREQUENT_MISSES * self._jobs
        is_poor = self._has_rivals and saved - overhead < POOR_YIELD * worker_seconds
        self._audits += 1
        self._open_books()
        is_hopeless = (
            misses_often or overhead - saved > WARM_UP_LOSS_SECONDS or saved < WARM_UP_YIELD * worker_seconds
        )
        if self._audits <= WARM_UP_AUDITS and not is_hopeless:
            return
        if is_poor and misses_often:
            self.objection = Objection.MISPREDICTED
        elif saved < LEAST_GAIN * overhead:
            self.objection = Objection.COSTLY_DATA
        elif saved < LEAST_YIELD * worker_seconds or (is_poor and self._is_on_probation):
            self.objection = Objection.FRUITLESS

    def _open_books(self) -> None:
        self._jobs = self._missed_jobs = self._bytes = 0
        self._opened, self._overhead_before = self._follower.now(), self._follower.overhead()
        self._saved_before, self._worker_seconds_before = self.saved_seconds, self._pool.worker_seconds
