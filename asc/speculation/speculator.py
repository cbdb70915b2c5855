"""Runs ahead from a predicted state, records what it finds, and leaves no trace."""

import errno
import math
from collections.abc import Callable

from asc.cache import formats as f
from asc.cache.entry import Batch
from asc.linux.abi import A0, A7, CONSOLE_PRINTS, ECALL_BYTES
from asc.speculation.messages import Job, unpack_words
from asc.speculation.walker import Walker
from asc.vm import layout
from asc.vm.layout import Stop

SLICE_SECONDS = 250e-6  # between looks for a cut, which the main VM waits for; a look costs some 10 us
SLICES_IN_A_QUOTA = 128  # a long job has slices so much shorter, up to
LONGEST_SLICE_SECONDS = 0.001
FIRST_SLICE_INSTRUCTIONS = 1 << 16
ATTEMPTS = 4  # a spoilt claim teaches the masks something, so the job starts again, but not for ever

_WRITE, _BRK, _EXITS = 64, 214, (93, 94)


class Speculator:
    def __init__(self, walker: Walker) -> None:
        self._walker, self._machine, self._state = walker, walker.machine, walker.machine.state
        self._now = walker.clock.now
        self._slice = FIRST_SLICE_INSTRUCTIONS
        self._scouted: int | None = None  # the instructions before the job's start, once it is there

    def run(self, job: Job, is_cut: Callable[[], bool]) -> Batch:
        """`is_cut` is asked between slices. The caller must `date` the batch."""
        state, began = self._state, self._now()
        registers, instructions = state.words.tobytes(), state.instructions
        for attempt in range(1, ATTEMPTS + 1):
            self._may_restart = attempt < ATTEMPTS
            state.instructions, self._scouted, self._is_final = 0, None, False
            try:
                restarts = self._attempt(job, is_cut)
                batch = self._walker.end_recording(undo=True)
                self._describe(batch, job)
            except BaseException:
                self._walker.abandon(undo=True)
                raise
            finally:
                state.words[:], state.instructions = unpack_words(registers), instructions
            if not restarts:
                break
        if state.memory.guarded_code:  # it ran writable code, which no guard covers
            self._machine.forget_volatile_code()
            batch = Batch(bytearray(batch.words[: f.BATCH_HEADER]))
            batch.words[f.BATCH_CLAIMS] = batch.words[f.BATCH_WORDS] = f.BATCH_HEADER
        batch.words[f.BATCH_NANOSECONDS] = round(1e9 * (self._now() - began))
        return batch

    def _describe(self, batch: Batch, job: Job) -> None:
        words, instructions = batch.words, self._state.instructions
        words[f.BATCH_START], words[f.BATCH_INSTRUCTIONS] = job.start, instructions
        words[f.BATCH_REACHED] = job.start if self._scouted is None else batch.reached
        crossings = batch.reached - job.start
        words[f.BATCH_PERIOD] = crossings and max(1, (instructions - (self._scouted or 0)) // crossings)
        words[f.BATCH_IS_FINAL] = self._is_final

    def _attempt(self, job: Job, is_cut: Callable[[], bool]) -> bool:
        """True if it should be made again."""
        walker = self._walker
        self._state.words[:] = unpack_words(job.registers)
        walker.begin(f.SCOUT, job.origin, job.start)
        for place, value in zip(unpack_words(job.places), unpack_words(job.values), strict=True):
            walker.patch(place, value)
        if job.origin == job.start or self._walk(job, math.inf, is_cut):
            self._scouted = self._state.instructions
            walker.begin(f.RECORD, job.start, job.last)
            self._walk(job, self._scouted + job.quota, is_cut)
        return self._restarts() and not is_cut()

    def _restarts(self) -> bool:
        return self._may_restart and self._walker.spoilt_a_claim

    def _walk(self, job: Job, quota: float, is_cut: Callable[[], bool]) -> bool:
        """True if it arrives."""
        while self._state.instructions < job.budget and not is_cut() and not self._restarts():
            if self._state.instructions > quota:
                self._walker.stop_early(job.start, job.stride)
            began = self._now()
            stop = self._walker.advance(self._slice)
            if stop is Stop.FUEL:
                limit = (
                    LONGEST_SLICE_SECONDS
                    if self._slice * SLICES_IN_A_QUOTA < job.quota < math.inf
                    else SLICE_SECONDS
                )
                too_long = self._now() - began > limit
                self._slice = max(FIRST_SLICE_INSTRUCTIONS, self._slice * (3 if too_long else 5) // 4)
            elif stop is not Stop.SYSTEM_CALL or not self._pass_system_call():
                outcome = self._walker.outcome if stop is Stop.WATCH else f.LEFT
                self._is_final = outcome == f.LEFT and not self._walker.is_out_of_pages
                return outcome == f.ARRIVED
        return False

    def _pass_system_call(self) -> bool:
        """Go on without making the call. What follows it is glue, so a wrong answer costs time only."""
        registers = self._state.x
        if registers[A7] in _EXITS:
            return False
        self._walker.break_off()
        if registers[A7] == _WRITE:
            registers[A0] = registers[A0 + 2]
        elif registers[A7] == _BRK:
            registers[A0] = 0  # an error number would pass for a very high end of the heap
        elif registers[A7] not in CONSOLE_PRINTS:
            registers[A0] = -errno.ENOSYS & layout.WORD_MASK
        self._state.pc += ECALL_BYTES
        return True
