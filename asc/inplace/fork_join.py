"""Runs the guest with all plans armed, and between slices decides which loops deserve one."""

import math
from collections import Counter

from asc.execution.allowance import MAIN_VM_SHARE, SPARE_SHARE, Allowance
from asc.execution.clock import INSTRUCTION_SECONDS, LOGGED_BYTE_SECONDS, PAUSE_SECONDS, SHARING_BYTE_SECONDS
from asc.execution.errors import VerificationError
from asc.execution.guest import SLICE_INSTRUCTIONS, Guest
from asc.inplace.contention import Contention
from asc.inplace.crew import Crew
from asc.inplace.ledger import NEVER
from asc.inplace.plan import NANOSECOND, PlanTable
from asc.inplace.recognizer import SweepRecognizer
from asc.inplace.snapshots import SnapshotAccount
from asc.kernels.inplace import formats as p
from asc.options import Options
from asc.recognizer.outline import Outline
from asc.recognizer.translation_budget import TranslationBudget
from asc.speculation.findings import Finding, Objection
from asc.vm.layout import Stop

STEADY_LOOP_FUEL = 8 * SLICE_INSTRUCTIONS  # a return to Python costs a run its place, and two observed steps
SHORTEST_AUDIT_WAIT_SECONDS = 0.002
LONGEST_AUDIT_WAIT_SECONDS = 0.03
COVERED_SHARE = 0.15  # of the recent instructions, which must lie in sweeps for plans to cover the run
RECENT_INSTRUCTIONS = 1 << 29


class ForkJoin:
    def __init__(
        self, guest: Guest, crew: Crew, outline: Outline, translation: TranslationBudget, options: Options
    ) -> None:
        self._guest, self.crew, self._now = guest, crew, guest.clock.now
        self._words, self._plans = crew.context.words, PlanTable(crew.context)
        self._drive = crew.kernels.function("run_in_place", 2)
        self._end_stalled_round = crew.kernels.function("end_stalled_round", 1)
        self.recognizer = SweepRecognizer(guest, self._plans, outline, translation, options, crew)
        self._contention = Contention(crew)
        self._code_version = guest.state.memory.code_version
        self._audit_at, self._looking = self._now(), Allowance(self._now, MAIN_VM_SHARE)
        self._snapshots, self._is_settled = SnapshotAccount(crew.context, self._now()), False
        self._audited_progress = guest.progress
        self.learning_seconds = self._share_at = 0.0
        self._left_at = 0  # the count of instructions from which the next slice should go on
        self._covered = self._recent_instructions = 0.0

    @property
    def covers_the_run(self) -> bool:
        """If so, entries are not tried. They cost far more to try, so plans get the first turn."""
        has_turn = self.recognizer.offer_ends_at <= self._now() < self.recognizer.turn_ends_at
        return self._contention.is_pausing or has_turn or self.needs_the_workers()

    def needs_the_workers(self) -> bool:
        """Whether the guest now spends so much time in planned loops that a trial of entries should end."""
        is_covered = self._covered > COVERED_SHARE * self._recent_instructions
        return is_covered and self._now() >= self.recognizer.offer_ends_at

    @property
    def hits_by_worker(self) -> Counter[int]:
        return Counter({index: job[p.JOB_HITS] for index, job in enumerate(self._jobs)})

    @property
    def seconds_by_worker(self) -> list[float]:
        return [job[p.JOB_NANOSECONDS] * NANOSECOND for job in self._jobs]

    @property
    def waited_instructions(self) -> int:
        """Those on the critical path that the main VM did not execute."""
        return self._words[p.WAITED]

    @property
    def planned_findings(self) -> list[Finding]:
        return self.recognizer.planned_findings

    @property
    def has_plans(self) -> bool:
        return bool(self._plans)

    def advance(self, budget: int) -> Stop:
        """Run to a stop, which the caller settles. The budget is for instructions outside the plans."""
        guest, origin = self._guest, self._guest.state.instructions
        if origin != self._left_at:
            self.recognizer.restart_trials()
        self.crew.keep_current()
        self._words[p.INSTRUCTION_LIMIT] = int(min(max(guest.instruction_limit - origin, 0), NEVER))
        # A snapshot would hold up a timer's signal.
        self._snapshots.permit(self._now(), self._is_settled and not guest.process.timers.armed)
        try:
            stop = guest.machine.run(budget, driver=self._drive)
        finally:
            outside = guest.state.instructions - origin
            try:
                self._end_stall()
            finally:
                self._take_counts()
        self._left_at = guest.state.instructions + (stop is Stop.SYSTEM_CALL)
        guest.clock.count(PAUSE_SECONDS + INSTRUCTION_SECONDS * outside)
        if self._snapshots.settle(self._now()):
            self.recognizer.rearm()
        return stop

    def learn(self, stop: Stop) -> None:
        """From the slice that has just ended, with plans or without."""
        self.drop_outdated_plans()
        began = self._now()
        is_due = began >= self._audit_at
        if stop is Stop.WATCH:
            is_due |= self.recognizer.attend()
        elif not is_due:
            return
        if is_due:
            self._audit()
            if self._may_look() and stop in (Stop.FUEL, Stop.WATCH):
                self.recognizer.look()
        self._looking.spent += self._now() - began
        self._is_settled = not (self.recognizer.is_trying or self._words[p.WANTS_WORKERS])
        if (self._words[p.WANTS_WORKERS] or self._words[p.HAS_REVOKED]) and self._is_time_to_share():
            self._call_workers()
        self._words[p.LOOP_FUEL] = STEADY_LOOP_FUEL if self._is_settled else SLICE_INSTRUCTIONS
        if is_due:  # most is learnt early in a run, and while a plan is on trial
            wait = SHORTEST_AUDIT_WAIT_SECONDS + MAIN_VM_SHARE * began * self._is_settled
            self._audit_at = began + min(wait, LONGEST_AUDIT_WAIT_SECONDS)
        self.learning_seconds += self._now() - began

    def drop_outdated_plans(self) -> None:
        """Workers have no tables for memoized loops, and what a plan says of its code must be true."""
        guest = self._guest
        if guest.state.memory.code_version != self._code_version or guest.machine.memoized_loops:
            self._code_version = guest.state.memory.code_version
            self.recognizer.forget_all()

    def close(self) -> None:
        self.crew.dismiss()
        self.recognizer.forget_all()

    @property
    def _jobs(self) -> list[memoryview]:
        return self.crew.context.mailbox.jobs if self.crew.context.mailbox else []

    def _end_stall(self) -> None:
        try:
            while self._words[p.STALLED_JOB]:
                self.crew.rescue()
                self._end_stalled_round(self._guest.state.arena.address)
        except Exception as error:
            raise VerificationError(f"a job that had stalled could not be rolled back: {error}") from error

    def _audit(self) -> None:
        length = self._guest.progress - self._audited_progress
        decay = math.exp(-length / RECENT_INSTRUCTIONS)
        self._covered = decay * self._covered + self._words[p.SWEPT]
        self._recent_instructions = decay * self._recent_instructions + length
        self._audited_progress, self._words[p.SWEPT] = self._guest.progress, 0
        self.recognizer.audit()
        if not self.recognizer.has_covering_plan:
            self._covered = 0.0
        if self._contention.look(bool(self._guest.machine.library.pending)):
            self.crew.dismiss()
            self.recognizer.forget_all(Objection.BUSY_CORES)

    def _call_workers(self) -> None:
        self.crew.call()
        self._words[p.WANTS_WORKERS] = self._words[p.HAS_REVOKED] = 0
        if not self.crew.is_possible:
            self.recognizer.forget_all()

    def _take_counts(self) -> None:
        """Credit the guest with what the kernels have done."""
        guest = self._guest
        executed, skipped, hits, misses, logged, offset, refuelled = self.crew.context.take(
            p.EXECUTED, p.SKIPPED, p.HITS, p.MISSES, p.LOGGED, p.CLOCK_OFFSET, p.REFUELLED
        )
        guest.state.instructions += executed + skipped
        guest.skipped += skipped
        guest.executed_in_place += executed - refuelled
        guest.skipped_in_place += skipped
        guest.hits += hits
        guest.misses += misses
        guest.clock.count(INSTRUCTION_SECONDS * executed + LOGGED_BYTE_SECONDS * logged)
        guest.clock.spend(offset * NANOSECOND)

    def _may_look(self) -> bool:
        self._looking.saved = self.recognizer.saved_seconds * SPARE_SHARE / MAIN_VM_SHARE
        is_possible = self.crew.is_possible and not self._guest.machine.memoized_loops
        is_possible &= not self._contention.is_pausing
        return is_possible and self._guest.running and self._looking.left > 0

    def _is_time_to_share(self) -> bool:
        if not self._guest.state.arena.shared_file and self._now() >= self._share_at:
            seconds = SHARING_BYTE_SECONDS * self._guest.state.memory.touched_bytes()
            self._share_at = Allowance(self._now, SPARE_SHARE).moment_for(seconds)
        return self._now() >= self._share_at
