"""Weighs a plan's accounts against what its loop takes on one core, and decides what becomes of it."""

import math
from enum import Enum, auto

from asc.execution.clock import INSTRUCTION_SECONDS, LOGGED_BYTE_SECONDS
from asc.inplace.plan import NANOSECOND, Accounts, SweepPlan
from asc.kernels.inplace import formats as p
from asc.speculation.findings import Objection

# The cost model. A plan measures the time of an instruction of its loop; these say how to cut that up.
SHORTEST_JOB_SECONDS = 4e-6  # about what a fork, a warm-up and a join take
USUAL_JOB_SECONDS = 3e-4  # beside which that is nothing, while a conflict or a late worker still costs little
LONG_JOB_SECONDS = 5e-3  # if rounds do not fail, and logs are short. Most runs are then one round.
AUDIT_SECONDS = 0.02  # of a loop's time, for a verdict on its gain
AUDIT_FAILURES = 4  # but so many failed rounds are enough for a verdict on its prediction
PROVEN_FAILURES = 32  # or so many, if that has been right before
NEVER = 1 << 62
LEAST_GAIN = 1.05
# A plan is dropped once it has fallen short of that gain by its credit. Good audits add to the credit.
FIRST_CREDIT_SECONDS = 0.02
MOST_CREDIT_SECONDS = 0.1
GOOD_GAIN = 1.4  # below this, entries may try a loop that writes no array
DRIFT = 1.03  # times the first timings, at most. A loop that really slows gets a new plan.
RETRY_DRIFT = 1.15  # of that from the last plan's, since a first timing may be of a slow part of the loop

# The ways to predict a loop's writes, in the order in which they are tried: a pattern, and a step in
# crossings. A longer step gives a longer warm-up, and makes a regular sweep of a loop over tiles.
VARIANTS = (
    *((pattern, 1) for pattern in (p.FROM_STORES, p.FROM_LOADS, p.FROM_INDEX)),
    *((p.FROM_STORES, 1 << power) for power in range(1, 9)),
)

OBJECTIONS = {
    p.TOO_SHORT: Objection.SHORT_RUNS,
    p.INTERRUPTED: Objection.INTERRUPTED,
    p.SCATTERED: Objection.SCATTERED,
    p.DEPENDENT: Objection.DEPENDENT,
    p.CONFLICT: Objection.CONFLICT,
    p.MISPREDICTED: Objection.DEPENDENT,
    p.LATE: Objection.BUSY_CORES,
    p.NO_OBSTACLE: Objection.UNPROFITABLE,
}
_FAILURES = p.INTERRUPTED, p.SCATTERED, p.DEPENDENT, p.CONFLICT, p.MISPREDICTED


class Verdict(Enum):
    PENDING = auto()  # the accounts say too little as yet
    KEEP = auto()
    VARY = auto()  # the prediction was wrong, and another variant has been set
    DROP = auto()


class SweepLedger:
    def __init__(
        self, plan: SweepPlan, period: int, may_vary: bool, former_seconds: float = math.inf
    ) -> None:
        """`period` is the instructions of an iteration. `former_seconds` is a losing plan's baseline."""
        self._plan, self._period = plan, period
        self._variants = list(VARIANTS[1:] if may_vary else ())
        self._alone_seconds = self._alone_instructions = 0.0
        self._has_forked = self._fell_short = False
        self._ceiling = RETRY_DRIFT * former_seconds
        self.baseline_seconds = self._ceiling  # of an instruction, before any fork
        self._credit, self._job_seconds = FIRST_CREDIT_SECONDS, USUAL_JOB_SECONDS
        self._audit_failures = AUDIT_FAILURES if may_vary else AUDIT_FAILURES // 2
        self.obstacle = p.NO_OBSTACLE  # the worst one, at the last verdict
        self.saved_seconds = 0.0  # at the last verdict
        self.is_proven = False  # it has paid, with its present variant
        self._size_jobs()

    @property
    def instruction_seconds(self) -> float:
        return (
            self._alone_seconds / self._alone_instructions
            if self._alone_instructions
            else INSTRUCTION_SECONDS
        )

    @property
    def step_seconds(self) -> float:
        """In the loop's last run, on one core."""
        return self._plan.words[p.PLAN_STEP_INSTRUCTIONS] * self.instruction_seconds

    @property
    def run_seconds(self) -> float:
        return self._plan.words[p.PLAN_STEPS] * self.step_seconds

    def audit(self, accounts: Accounts) -> Verdict:
        """Unless the verdict is pending, the accounts are then to be cleared."""
        verdict, words = self._judge(accounts), self._plan.words
        if verdict is not Verdict.PENDING:
            self._tune(accounts)
        if verdict is Verdict.VARY or not self._alone_instructions:  # a few more runs will tell
            words[p.PLAN_AUDIT_RUNS] = AUDIT_FAILURES + 2 * accounts.runs * (verdict is Verdict.PENDING)
        else:
            words[p.PLAN_AUDIT_RUNS] = NEVER
        return verdict

    def _judge(self, accounts: Accounts) -> Verdict:
        failures = sum(accounts.obstacles[obstacle] for obstacle in _FAILURES)
        enough = PROVEN_FAILURES if self.is_proven else self._audit_failures
        has_failed = failures >= enough and 8 * accounts.skipped < accounts.executed
        is_new = not self._alone_instructions and accounts.alone_instructions > 0
        if not (failures >= PROVEN_FAILURES or has_failed or is_new or accounts.seconds >= AUDIT_SECONDS):
            return Verdict.PENDING
        self._time_the_loop(accounts)
        surplus = self._weigh(accounts)
        self.obstacle = max(
            _FAILURES if has_failed else range(p.OBSTACLES), key=accounts.obstacles.__getitem__
        )
        pays = accounts.hits > 0 and surplus > 0
        if has_failed or (self.obstacle in _FAILURES and not (self.is_proven or is_new or pays)):
            self.is_proven = False
            return self._vary()
        self.is_proven |= pays
        if is_new:  # workers take a few runs to get the pages and the code
            self._credit += 2 * self.run_seconds
        else:  # one bad moment costs little, however long it lasts
            at_stake = max(accounts.seconds, AUDIT_SECONDS) if self._fell_short else AUDIT_SECONDS
            self._credit += max(surplus, -at_stake / 3)
        self._fell_short = surplus < 0
        self._credit = min(self._credit, MOST_CREDIT_SECONDS)
        return Verdict.DROP if self._credit < 0 else Verdict.KEEP

    def _time_the_loop(self, accounts: Accounts) -> None:
        self._has_forked |= accounts.jobs > 0
        if accounts.alone_instructions:  # older timings count for less
            self._alone_seconds = 0.75 * self._alone_seconds + accounts.alone_nanoseconds * NANOSECOND
            self._alone_instructions = 0.75 * self._alone_instructions + accounts.alone_instructions
            if not self._has_forked:
                self.baseline_seconds = min(self.instruction_seconds, self._ceiling)

    def _weigh(self, accounts: Accounts) -> float:
        """The seconds by which the plan has passed the least gain, or that of the plans that it suspends."""
        words = self._plan.words
        is_waiting = not accounts.jobs and 2 * accounts.alone_instructions >= accounts.executed
        inner_gain = max(words[p.PLAN_INNER_GAIN] / p.RATIO_UNIT, 1.0)
        if is_waiting or not (accounts.executed and accounts.nanoseconds):
            self.saved_seconds = accounts.seconds / inner_gain - accounts.seconds
            return 0.0
        # Once workers hold part of the data in their caches, a round run alone is slower than with no plan.
        alone = accounts.instructions * min(self.instruction_seconds, DRIFT * self.baseline_seconds)
        alone = min(alone, accounts.seconds * accounts.instructions / accounts.executed)  # no more is gained
        gain = round(p.RATIO_UNIT * alone / accounts.seconds)
        words[p.PLAN_GAIN] = (gain + (words[p.PLAN_GAIN] or gain)) // 2
        self.saved_seconds = alone / inner_gain - accounts.seconds
        return alone / max(inner_gain, LEAST_GAIN) - accounts.seconds

    def _tune(self, accounts: Accounts) -> None:
        """A plan whose rounds do not fail gets long jobs and, if its logs cost much, snapshots."""
        words, obstacles = self._plan.words, accounts.obstacles
        log_seconds = words[p.PLAN_STEP_BYTES] * LOGGED_BYTE_SECONDS
        is_costly = log_seconds > (LEAST_GAIN - 1) / 2 * self.step_seconds
        fits = words[p.PLAN_STEPS] * words[p.PLAN_STEP_BYTES] < p.SNAPSHOT_CAPACITY_BYTES
        is_sure = accounts.hits > 0 and not obstacles[p.CONFLICT] + obstacles[p.MISPREDICTED]
        words[p.PLAN_USES_SNAPSHOT] = is_costly and fits and is_sure
        mispredicts = 8 * obstacles[p.MISPREDICTED] > accounts.jobs
        is_good = (
            words[p.PLAN_GAIN] > GOOD_GAIN * p.RATIO_UNIT
            if self._has_forked
            else self.run_seconds > AUDIT_SECONDS
        )
        words[p.PLAN_COVERS] = is_costly or (not mispredicts and (is_good or log_seconds > 0))
        self._job_seconds = LONG_JOB_SECONDS if is_sure and (fits or not is_costly) else USUAL_JOB_SECONDS
        self._size_jobs()

    def _vary(self) -> Verdict:
        """Only variants that could remove the obstacle are tried, and no step that is longer than a job."""
        if self._plan.words[p.PLAN_PATTERN] != p.FROM_STORES:
            pass  # the pattern itself may have caused the obstacle
        elif self.obstacle == p.SCATTERED:
            self._variants = [variant for variant in self._variants if variant[1] == 1]
        elif self.obstacle == p.MISPREDICTED:
            self._variants = [variant for variant in self._variants if variant[1] > 1]
        elif self.obstacle != p.CONFLICT:
            self._variants = []
        longest = self._plan.words[p.PLAN_STEP] * USUAL_JOB_SECONDS / max(self.step_seconds, NANOSECOND)
        self._variants = [variant for variant in self._variants if variant[1] <= max(longest, 1)]
        if not self._variants:
            return Verdict.DROP
        self._plan.words[p.PLAN_PATTERN], self._plan.words[p.PLAN_STEP] = self._variants.pop(0)
        return Verdict.VARY

    def _size_jobs(self) -> None:
        words = self._plan.words
        words[p.PLAN_SHORTEST_JOB] = max(1, round(SHORTEST_JOB_SECONDS / self.instruction_seconds))
        words[p.PLAN_USUAL_JOB] = round(self._job_seconds / self.instruction_seconds)
        words[p.PLAN_LONGEST_STEP] = 8 * self._period * words[p.PLAN_STEP] + words[p.PLAN_USUAL_JOB]
