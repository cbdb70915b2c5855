"""Runs ahead from a predicted state, records what it finds, and leaves no trace."""

import errno
import math
from collections.abc import Callable, Sequence

from asc.kernels.entries import formats as f
from asc.linux.abi import A0, A7, CONSOLE_PRINTS, ECALL_BYTES
from asc.speculation.entry import Batch
from asc.speculation.generator_scout import GeneratorScout
from asc.speculation.messages import Job, unpack_words
from asc.speculation.walker import Walker
from asc.vm import layout
from asc.vm.layout import Stop
from asc.vm.machine import PATIENCE_INSTRUCTIONS
from asc.vm.memory import Protection

SLICE_SECONDS = 250e-6  # between looks for a cut, which the main VM waits for; a look costs some 10 us
SLICES_IN_A_QUOTA = 128  # a long job has slices so much shorter, up to
LONGEST_SLICE_SECONDS = 0.001
FIRST_SLICE_INSTRUCTIONS = 1 << 16
LONGEST_SLICE_INSTRUCTIONS = 1 << 23
SHORTENED_MULTIPLE = (
    12  # iterations, after which temporaries that take turns at heap blocks are back in place
)
HEAP_GROWTH_BYTES = 32 << 20  # at one call
ATTEMPTS = 8  # a spoilt claim teaches the masks something, so the job starts again, but not for ever

_WRITE, _BRK, _EXITS = 64, 214, (93, 94)


class Speculator:
    def __init__(self, walker: Walker) -> None:
        self.walker, self._machine, self._state = walker, walker.machine, walker.machine.state
        self._now = walker.clock.now
        self._slice, self._generator_scout = FIRST_SLICE_INSTRUCTIONS, GeneratorScout(walker)
        self.words = self._state.arena.words
        self.interpreted = 0  # instructions of the last run
        self.has_mapped = False  # it used pages that the main VM may lack
        self._heap_growth: list[tuple[int, int]] = []  # each part's start and size
        self._scouted: int | None = None  # the instructions before the job's start, once it is there

    def run(
        self,
        job: Job,
        is_cut: Callable[[], bool],
        on_step: Callable[[int], object] | None = None,
        records: bool = True,
        longest_segment: float = math.inf,
    ) -> Batch:
        """`is_cut` is asked between slices. The caller must `date` the batch.

        The rest is for trials. `on_step` is given the count of whole steps, at the job's start and after
        each, and no entry then spans two steps. A segment that is a loop is left after `longest_segment`
        instructions, which makes the batch untrue from there on.
        """
        self._on_step, self._longest_segment = on_step, longest_segment
        self._role = f.RECORD if records else f.SCOUT
        state, began = self._state, self._now()
        registers, instructions = state.words.tobytes(), state.instructions
        for attempt in range(1, ATTEMPTS + 1):
            self._may_restart = attempt < ATTEMPTS
            state.instructions, self._scouted, self._is_final = 0, None, False
            self.interpreted, self.has_mapped = 0, False
            try:
                restarts = self._attempt(job, is_cut)
                batch = self.walker.end_recording(undo=True)
                self._describe(batch, job)
            except BaseException:
                self.walker.abandon(undo=True)
                raise
            finally:
                state.words[:], state.instructions = unpack_words(registers), instructions
                while self._heap_growth:
                    state.memory.unmap(*self._heap_growth.pop())
            if not restarts:
                break
        if state.memory.guarded_code:  # it ran writable code, which no guard covers
            self._machine.forget_volatile_code()
            batch = Batch(bytearray(batch.words[: f.BATCH_HEADER]))
            batch.words[f.BATCH_CLAIMS] = batch.words[f.BATCH_WORDS] = f.BATCH_HEADER
        batch.words[f.BATCH_NANOSECONDS] = round(1e9 * (self._now() - began))
        return batch

    def observe(
        self, job: Job, places: Sequence[int], is_cut: Callable[[], bool]
    ) -> tuple[list[list[int]], int]:
        """Scout through a job. Return some words at its start and after each step, and the instructions."""
        rows: list[list[int]] = []
        batch = self.run(job, is_cut, lambda _: rows.append([self.words[at] for at in places]), records=False)
        return rows, batch.instructions

    def _describe(self, batch: Batch, job: Job) -> None:
        words, instructions = batch.words, self._state.instructions
        words[f.BATCH_START], words[f.BATCH_INSTRUCTIONS] = job.start, instructions
        words[f.BATCH_REACHED] = job.start if self._scouted is None else batch.reached
        # An iteration that was cut short counts as half. By itself it says nothing about the period.
        iterations = batch.reached - job.start - (self._state.pc != self.walker.route.head) / 2
        recorded = instructions - (self._scouted or 0)
        words[f.BATCH_PERIOD] = max(1, int(recorded / iterations)) if iterations >= 1 else 0
        words[f.BATCH_IS_FINAL] = self._is_final

    def _attempt(self, job: Job, is_cut: Callable[[], bool]) -> bool:
        """True if it should be made again."""
        walker = self.walker
        self._state.words[:] = unpack_words(job.registers)
        walker.begin(f.SCOUT, job.origin, job.start)
        for place, value in zip(unpack_words(job.places), unpack_words(job.values), strict=True):
            walker.patch(place, value)
        self._generator_scout.advance(job)
        status = self.words[layout.STATUS]
        if not (is_at_head := self._state.pc == walker.route.head):
            walker.arm()
        if (is_at_head and job.origin == job.start) or self._walk(job, math.inf, is_cut):
            if walker.route.segments:  # glue without its segments computes nonsense, which may raise flags
                self.words[layout.STATUS] = status
            self._scouted = self._state.instructions
            self._walk_steps(job, self._scouted + job.quota, is_cut)
        return self._restarts() and not is_cut()

    def _walk_steps(self, job: Job, quota: float, is_cut: Callable[[], bool]) -> None:
        stops = range(job.start, job.last + 1, job.stride) if self._on_step else (job.start, job.last)
        for steps, index in enumerate(stops):
            if steps:
                self.walker.begin(self._role, stops[steps - 1], index)
                if not self._walk(job, quota, is_cut):
                    return
            if self._on_step:
                self._on_step(steps)

    def _restarts(self) -> bool:
        return self._may_restart and self.walker.spoilt_a_claim

    def _walk(self, job: Job, quota: float, is_cut: Callable[[], bool]) -> bool:
        """True if it arrives."""
        longest_slice = (
            f.LOGGED_SLICE_INSTRUCTIONS if self.walker.route.logged else LONGEST_SLICE_INSTRUCTIONS
        )
        while self._state.instructions < job.budget and not is_cut() and not self._restarts():
            if self._state.instructions > quota:
                self.walker.stop_early(job.start, job.stride)
            if (excess := self.walker.recorded_instructions / self._longest_segment) > 1:
                self.walker.shorten_segment(SHORTENED_MULTIPLE if excess < 2 else 1)
            self.walker.guard_saved_registers()
            if self.walker.logged_bytes > f.TERMS_BUDGET_BYTES:
                break
            began, patience = self._now(), self.words[layout.PATIENCE]
            stop = self.walker.advance(min(self._slice, longest_slice))
            self.interpreted += (patience - self.words[layout.PATIENCE]) % PATIENCE_INSTRUCTIONS
            if stop is Stop.FUEL:
                limit = (
                    LONGEST_SLICE_SECONDS
                    if self._slice * SLICES_IN_A_QUOTA < job.quota < math.inf
                    else SLICE_SECONDS
                )
                too_long = self._now() - began > limit
                self._slice = min(self._slice, longest_slice) * (3 if too_long else 5) // 4
                self._slice = max(FIRST_SLICE_INSTRUCTIONS, self._slice)
            elif stop is not Stop.SYSTEM_CALL or not self._pass_system_call():
                outcome = self.walker.outcome if stop is Stop.WATCH else f.LEFT
                self._is_final = outcome == f.LEFT and not self.walker.is_out_of_pages
                return outcome == f.ARRIVED
        return False

    def _pass_system_call(self) -> bool:
        """Go on without making the call. The next entry guards the answer, so a wrong one costs time only."""
        registers = self._state.x
        if registers[A7] in _EXITS:
            return False
        if registers[A7] == _WRITE:
            registers[A0] = registers[A0 + 2]
        elif registers[A7] == _BRK:
            self._move_heap_end(registers[A0])
        elif registers[A7] not in CONSOLE_PRINTS:
            registers[A0] = -errno.ENOSYS & layout.WORD_MASK
            if not self.walker.is_in_glue:  # an entry that rested on this answer would miss
                self.walker.break_off()
        self._state.pc += ECALL_BYTES
        return True

    def _move_heap_end(self, address: int) -> None:
        """Map what the heap grows by, until the job ends. If that is too much, the call fails with 0."""
        memory, top = self._state.memory, address + -address % layout.PAGE
        below = max((end for start, end, _ in memory.mappings if start < top), default=0)
        if top - below > HEAP_GROWTH_BYTES or top > layout.ADDRESS_SPACE:
            self._state.x[A0] = 0
        elif top > below:
            memory.map(below, top - below, Protection.READ | Protection.WRITE)
            self._heap_growth.append((below, top - below))
            self.has_mapped = True
