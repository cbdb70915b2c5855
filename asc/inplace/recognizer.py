"""Finds the loops that are worth a plan, from the innermost out, and keeps only those plans that pay."""

import math
from dataclasses import dataclass, field

from asc.execution.allowance import FIRST_WAIT_SECONDS, MAIN_VM_SHARE, Backoff
from asc.execution.clock import INSTRUCTION_SECONDS
from asc.execution.guest import Guest
from asc.inplace import shape
from asc.inplace.crew import Crew
from asc.inplace.ledger import (
    OBJECTIONS,
    SHORTEST_JOB_SECONDS,
    SweepLedger,
    Verdict,
)
from asc.inplace.plan import PlanTable, SweepPlan
from asc.inplace.trial import SweepTrial
from asc.kernels.inplace import formats as p
from asc.options import Options
from asc.recognizer.outline import Loop, Outline
from asc.recognizer.translation_budget import TranslationBudget
from asc.speculation.entry import place_of
from asc.speculation.findings import Finding, Objection
from asc.vm.decoder import Step
from asc.vm.layout import REGISTERS, SP, STATE_WORDS

SHORTEST_RUN_INSTRUCTIONS = round(8 * SHORTEST_JOB_SECONDS / INSTRUCTION_SECONDS)
LONGEST_PERIOD_INSTRUCTIONS = 1 << 26  # a round takes several iterations, and Python must have its turns
LONG_RUN_SECONDS = 0.001  # for each worker; the loop around a longer run has little more to offer
ENTRIES_SECONDS = 0.01  # a run this long is worth the round trips of entries, which any rank can make
FEWEST_CORE_STEPS = 16  # in a run, and in the longest job, so that the warm-ups cost little
ENTRY_BYTE_SECONDS = 2e-7  # of computing, for each byte of results, so that many ranks can send theirs to one
OFFER_SECONDS = 0.5  # for which entries may try a loop that suits them better
TRIAL_RUNS = 2  # since the first samples may be of a run's end
TRIAL_SECONDS = 0.1  # for which a loop that is yet to prove itself keeps the loops around it waiting
MOST_HEADS = 3  # that are tried for one loop


@dataclass
class _Candidate:
    loop: Loop
    finding: Finding
    backoff: Backoff
    head: int = 0  # of its plan, if it has one
    trial: SweepTrial | None = None
    ledger: SweepLedger | None = None
    baseline_seconds: float = math.inf  # of an instruction, as its last plan timed it, if that lost
    saved_seconds: float = 0.0  # by its present plan
    dead_registers: set[int] | None = None  # they are worked out only if a register is mispredicted
    body: list[Step] = field(default_factory=list)
    tests: list[shape.ExitTest] = field(default_factory=list)
    failed_heads: set[int] = field(default_factory=set)
    reductions: dict[int, int] = field(default_factory=dict)  # the kind of each
    trial_runs: int = 0
    has_inner_plan: bool = False
    has_covered: bool = False
    has_failed: bool = False  # a plan of it was dropped before it had paid
    was_offered: bool = False  # to entries
    tried_at: float = 0.0


class SweepRecognizer:
    def __init__(
        self,
        guest: Guest,
        plans: PlanTable,
        outline: Outline,
        translation: TranslationBudget,
        options: Options,
        crew: Crew,
    ) -> None:
        self._guest, self._plans, self._options, self._crew = guest, plans, options, crew
        self._outline, self._translation = outline, translation
        self._candidates: dict[int, _Candidate] = {}  # by header
        self._planned: dict[int, _Candidate] = {}  # by head
        self.offer_ends_at = -math.inf
        self._prolong_turn()
        self.has_new_long_plan = False
        self.saved_seconds = 0.0
        self.failures: dict[str, str] = {}  # the tracebacks of predictors that raised

    @property
    def findings(self) -> list[Finding]:
        return [candidate.finding for candidate in self._candidates.values()]

    @property
    def planned_findings(self) -> list[Finding]:
        return [candidate.finding for candidate in self._planned.values() if candidate.ledger]

    @property
    def is_trying(self) -> bool:
        """Whether a loop has lately passed its trial, and its plan is yet to prove itself."""
        return any(one.ledger and self._is_being_tried(one) for one in self._planned.values())

    @property
    def has_covering_plan(self) -> bool:
        return any(plan.words[p.PLAN_COVERS] for plan in self._plans.values())

    def look(self) -> None:
        """Have the next loop around the guest's pc sampled."""
        has_inner_plan, self.turn_ends_at = False, -math.inf
        for loop in self._outline.active_loops():
            candidate = self._candidates.get(loop.header)
            if candidate is None or not (candidate.head or candidate.body or candidate.loop is loop):
                finding = (
                    candidate.finding if candidate else Finding(loop.header, body=loop.body, is_in_place=True)
                )
                candidate = self._candidates[loop.header] = _Candidate(
                    loop, finding, Backoff(self._guest.clock.now, MAIN_VM_SHARE)
                )
            if not candidate.head and candidate.backoff.is_due:
                candidate.has_inner_plan = has_inner_plan
                self._begin_trial(candidate)
            if candidate.head:
                ledger = candidate.ledger
                is_long = ledger and ledger.run_seconds > LONG_RUN_SECONDS * self._crew.job_count
                if is_long or self._is_being_tried(candidate):
                    is_measured = self._plans[candidate.head].words[p.PLAN_WORKERS] > 0
                    is_slow = self._guest.clock.now() > candidate.tried_at + ENTRIES_SECONDS
                    is_hopeful = (candidate.has_covered or not is_measured) and not candidate.has_failed
                    if is_hopeful and not (is_long or (candidate.trial and is_slow)):
                        self._prolong_turn()
                    return
                has_inner_plan |= bool(ledger)
        if self._outline.is_exploring:
            self._prolong_turn()

    def attend(self) -> bool:
        """At a head, whose loop may be on trial or due for an audit. True if it is then given up."""
        if not (candidate := self._planned.get(self._guest.state.pc)):
            return False
        plan = self._plans[candidate.head]
        if trial := candidate.trial:
            trial.sample()
            plan.stop_after(1)
            if trial.period > LONGEST_PERIOD_INSTRUCTIONS:
                self._drop(candidate, None)
            elif trial.is_complete:
                self._conclude(candidate, trial, plan)
        elif plan.words[p.PLAN_RUNS] >= plan.words[p.PLAN_AUDIT_RUNS]:
            self._audit(candidate)
        return not candidate.head

    def restart_trials(self) -> None:
        """The guest has run with no plan armed, so crossings may have gone by unseen."""
        for candidate in self._planned.values():
            if candidate.trial:
                candidate.trial.restart()

    def rearm(self) -> None:
        """The machine has been rewound, so the countdowns no longer fit its state."""
        self.restart_trials()
        for plan in self._plans.values():
            plan.stop_after(0)

    def audit(self) -> None:
        for candidate in list(self._planned.values()):
            self._audit(candidate)

    def forget_all(self, objection: Objection | None = None) -> None:
        """The code has changed, the cores are busy, or the run is over."""
        self._plans.forget_private_pages()
        for candidate in self._candidates.values():
            candidate.body = []
        for candidate in list(self._planned.values()):
            self._drop(candidate, objection)

    def _audit(self, candidate: _Candidate) -> None:
        plan, ledger = self._plans[candidate.head], candidate.ledger
        if ledger and plan.words[p.PLAN_RUNS]:
            accounts = plan.accounts()
            if accounts.obstacles[p.MISPREDICTED] and self._excuse_dead_registers(candidate, plan):
                self._close_accounts(candidate, plan)
                return
            verdict = ledger.audit(accounts)
            if verdict in (Verdict.VARY, Verdict.DROP):
                self._plans.forget_private_pages()
            if verdict is not Verdict.PENDING:
                self._apply(verdict, candidate, plan, ledger)

    def _prolong_turn(self) -> None:
        """Entries wait while loops are tried here. That lapses if no look comes, as among system calls."""
        self.turn_ends_at = self._guest.clock.now() + TRIAL_SECONDS / 2

    def _is_being_tried(self, candidate: _Candidate) -> bool:
        is_proven = candidate.ledger and candidate.ledger.is_proven
        return not is_proven and self._guest.clock.now() < candidate.tried_at + TRIAL_SECONDS

    def _begin_trial(self, candidate: _Candidate) -> None:
        loop = candidate.loop
        # In a recursion, the crossings of a head belong to many runs at once. One address may be in ra too.
        is_recursive = sum(address in loop.body for address in self._outline.return_addresses()) > 2
        if is_recursive or self._outline.run_instructions(loop) < SHORTEST_RUN_INSTRUCTIONS / 2:
            candidate.backoff.fail()
            return
        candidate.body = candidate.body or self._outline.steps(loop.body)
        tests = list(shape.exit_tests(candidate.body))
        # Crossings of a header are counted anyway. Any other head needs a new translation.
        heads = sorted(
            {test.head for test in tests} - candidate.failed_heads, key=lambda pc: (pc != loop.header, -pc)
        )
        if not heads or (head := heads[0]) in self._plans or self._plans.is_full:
            candidate.backoff.fail()
            return
        if self._guest.machine.counting_price({head}) and not self._outline.has_come_round(loop):
            candidate.backoff.fail()
            return
        if not self._count_crossings({head}):
            candidate.backoff.due = self._guest.clock.now() + FIRST_WAIT_SECONDS
            return
        candidate.head, candidate.tests = head, [test for test in tests if test.head == head]
        candidate.trial, candidate.trial_runs = SweepTrial(self._guest, candidate.tests), 1
        self._planned[head], candidate.tried_at = candidate, self._guest.clock.now()
        self._plans.add(head)

    def _count_crossings(self, addresses: set[int]) -> bool:
        """False if the run cannot yet afford the translating that this takes."""
        if not self._translation.affords(addresses):
            return False
        self._translation.count_crossings(addresses)
        return True

    def _conclude(self, candidate: _Candidate, trial: SweepTrial, plan: SweepPlan) -> None:
        length = trial.length()
        if length and length.iterations * trial.period >= SHORTEST_RUN_INSTRUCTIONS:
            self._make_plan(candidate, trial, plan, length.test)
        elif candidate.trial_runs < TRIAL_RUNS:
            candidate.trial, candidate.trial_runs = (
                SweepTrial(self._guest, candidate.tests),
                candidate.trial_runs + 1,
            )
            plan.stop_after(length.iterations if length else 1)
        else:
            head = candidate.head
            self._drop(candidate, None)
            if not length and trial.is_within_a_run() and len(candidate.failed_heads) < MOST_HEADS:
                candidate.failed_heads.add(head)  # its test is not the one that counts the iterations
                self._begin_trial(candidate)

    def _make_plan(
        self, candidate: _Candidate, trial: SweepTrial, plan: SweepPlan, test: shape.ExitTest
    ) -> None:
        finding, changed = candidate.finding, trial.changed()
        reductions = self._reductions(candidate, trial)
        carried = (changed & shape.carried_registers(candidate.body)) - reductions.keys()
        counters = trial.counters(self._options) if carried <= trial.steady() else []
        finding.places = tuple(map(self._place_of, counters))
        if trial.ensemble:
            finding.shares = trial.ensemble.shares
            self.failures |= trial.ensemble.failures
        if not counters or carried - set(counters):
            finding.culprits.update(carried - set(counters or trial.steady()))
            self._drop(candidate, Objection.DEPENDENT)
            return
        if reductions and not self._combine(candidate, plan, reductions):
            self._drop(candidate, None)
            return
        plan.describe(test, counters)
        candidate.trial, candidate.ledger = (
            None,
            SweepLedger(plan, trial.period, not candidate.has_inner_plan, candidate.baseline_seconds),
        )

    def _reductions(self, candidate: _Candidate, trial: SweepTrial) -> dict[int, int]:
        """A steady sum is left to the predictors, since a reduction needs the loop's exits watched."""
        if not self._exits(candidate):
            return {}
        kinds, steady = shape.reductions(candidate.body), trial.steady()
        return {register: kinds[register] for register in kinds.keys() - steady}

    def _exits(self, candidate: _Candidate) -> list[int]:
        """Where a job would leave the loop's own code. Empty if it usually does, or if there are too many."""
        departures = shape.departures(candidate.body)
        exits = [*candidate.loop.exits, *(step.pc for step in departures)]
        is_usual = any(not step.is_call or self._outline.call_before(step.next_pc) for step in departures)
        return [] if is_usual or len(exits) > p.MOST_EXITS else exits

    def _combine(self, candidate: _Candidate, plan: SweepPlan, reductions: dict[int, int]) -> bool:
        exits = self._exits(candidate)
        if not (exits and self._count_crossings(set(exits))):
            return False
        candidate.reductions = reductions
        plan.combine(reductions, exits)
        return True

    def _excuse_dead_registers(self, candidate: _Candidate, plan: SweepPlan) -> bool:
        """A register that only some iterations write holds a stale value, which no warm-up reproduces."""
        culprit = plan.words[p.PLAN_CULPRIT]
        if culprit >= REGISTERS or culprit in candidate.reductions:
            return False
        if candidate.dead_registers is None:
            candidate.dead_registers = shape.dead_registers(candidate.body, plan.head)
        dead = dict.fromkeys(candidate.dead_registers, p.LAST)
        return culprit in dead and self._combine(candidate, plan, dead | candidate.reductions)

    def _place_of(self, word: int) -> int:
        return word if word < STATE_WORDS else place_of(self._guest.state.x[SP]) + word - STATE_WORDS

    def _apply(self, verdict: Verdict, candidate: _Candidate, plan: SweepPlan, ledger: SweepLedger) -> None:
        self._close_accounts(candidate, plan)
        self.saved_seconds += ledger.saved_seconds
        candidate.saved_seconds += ledger.saved_seconds
        plan_writes = plan.words[p.PLAN_STEP_BYTES] > 0
        is_long = ledger.run_seconds > ENTRIES_SECONDS
        if (is_long or not plan_writes) and self._suits_entries(candidate, plan, ledger):
            self._drop(candidate, None)
            if is_long:
                self.turn_ends_at = -math.inf
            if plan_writes and not candidate.was_offered:  # plans of its inner loops would keep entries away
                candidate.was_offered = True
                candidate.backoff.due = self.offer_ends_at = self._guest.clock.now() + OFFER_SECONDS
        elif verdict is Verdict.DROP:
            if ledger.obstacle in (p.DEPENDENT, p.CONFLICT, p.MISPREDICTED):
                candidate.finding.culprits[plan.words[p.PLAN_CULPRIT]] += 1
            self._drop(candidate, OBJECTIONS[ledger.obstacle])
        else:
            candidate.has_failed &= not ledger.is_proven
            plan.words[p.PLAN_COVERS] &= not candidate.has_failed  # entries have waited for it once already
            if (plan_writes or is_long) and not candidate.has_covered:
                candidate.has_covered = True
                self.has_new_long_plan |= is_long
                self._prolong_turn()
            plan.words[p.PLAN_WORKERS] = self._crew.job_count
            candidate.tried_at = self._guest.clock.now() if verdict is Verdict.VARY else candidate.tried_at
            candidate.backoff.wait *= not ledger.is_proven

    def _suits_entries(self, candidate: _Candidate, plan: SweepPlan, ledger: SweepLedger) -> bool:
        """They pay where a step computes much and writes little.

        Only they reach other hosts, and they balance long steps better, with no warm-up.
        """
        words = plan.words
        job_steps = p.LONGEST_JOB_INSTRUCTIONS / max(words[p.PLAN_STEP_INSTRUCTIONS], 1)
        core_steps = min(job_steps, words[p.PLAN_STEPS] / (self._crew.job_count + 1))
        has_few_steps = core_steps < FEWEST_CORE_STEPS and not (candidate.was_offered or ledger.is_proven)
        needs_hosts = self._crew.has_remote_workers and ledger.run_seconds > ENTRIES_SECONDS
        writes_little = words[p.PLAN_STEP_BYTES] * ENTRY_BYTE_SECONDS <= ledger.step_seconds
        return writes_little and (has_few_steps or needs_hosts)

    def _close_accounts(self, candidate: _Candidate, plan: SweepPlan) -> None:
        accounts, finding = plan.accounts(), candidate.finding
        plan.clear_accounts()
        if accounts.hits:
            finding.recognized, finding.objection = True, None
        if finding.recognized:
            finding.add(accounts.executed, accounts.skipped, ())

    def _drop(self, candidate: _Candidate, objection: Objection | None) -> None:
        self._close_accounts(candidate, self._plans[candidate.head])
        self._plans.remove(candidate.head)
        del self._planned[candidate.head]
        candidate.has_failed |= objection not in (None, Objection.BUSY_CORES) and candidate.saved_seconds <= 0
        if candidate.ledger:
            has_lost = candidate.saved_seconds < 0
            candidate.baseline_seconds = candidate.ledger.baseline_seconds if has_lost else math.inf
        candidate.backoff.fail(-candidate.saved_seconds)
        candidate.saved_seconds, candidate.dead_registers, candidate.reductions = 0.0, None, {}
        candidate.head, candidate.trial, candidate.ledger = 0, None, None
        candidate.finding.objection = objection or candidate.finding.objection
