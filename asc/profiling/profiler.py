"""Samples a running guest's call stack, and now and then copies the guest."""

import time
from array import array
from copy import deepcopy

import numpy as np

from asc.checkpoint.machine import describe_machine, memory_chunks
from asc.execution.guest import SLICE_INSTRUCTIONS, Guest
from asc.host.limits import usable_memory_bytes
from asc.profiling.profile import GuestCopy, Profile, Sample, Work
from asc.vm.layout import FP, LOOP_MEMOIZED, RA, SLOT_HEAT, SP, WORD_MASK, Stop, slot_offset

# The gaps between samples, and between copies, grow with the run. All are in instructions.
LEAST_SAMPLE_GAP = 1 << 17
SAMPLE_GAP_SHARE = 1 / 256
LEAST_COPY_GAP = 1 << 21
COPY_GAP_SHARE = 1 / 6
GAP_PER_BYTE = 8  # that is scanned or copied, so that a large guest is not slowed much

STACK_BYTES = 16 << 20  # frames further up than this are not seen
MOST_STACK_WORDS = 2048  # that one sample keeps
HEAD_SAMPLES = 8  # of each loop that speculation watches, to learn who calls it
MOST_COPIES = 12
MOST_COPY_BYTES = 2 << 30  # of all together,
COPY_MEMORY_SHARE = 1 / 8  # or this much of the host's memory, if that is less

_GOLDEN_RATIO = 0.618034  # its multiples vary the gaps, so that no loop keeps step with them


class Profiler:
    def __init__(self, guest: Guest) -> None:
        self._guest, self._profile = guest, Profile()
        self._usable_bytes = usable_memory_bytes()
        self._counts, self._began = self._read_counts(), self._read_clocks()
        self._sampled_at, self._gap, self._copy_at = 0, LEAST_SAMPLE_GAP, 0
        self._head_samples: dict[int, int] = {}
        self._on_pause, guest.on_pause = guest.on_pause, self._pause
        guest.slice_limit = self._gap

    def finish(self) -> Profile:
        guest, profile = self._guest, self._profile
        self._note_code()
        wall, busy, translating = (
            now - then for now, then in zip(self._read_clocks(), self._began, strict=True)
        )
        profile.wall_seconds, profile.translating_seconds = wall, translating
        profile.idle_seconds = max(0.0, wall - busy)
        guest.on_pause, guest.slice_limit = self._on_pause, WORD_MASK
        return profile

    def _pause(self, guest: Guest, stop: Stop) -> None:
        """Only a slice that runs out of fuel ends at a fair place. Other pauses serve if none does."""
        if self._on_pause:
            self._on_pause(guest, stop)
        progress, pc = guest.progress, guest.state.pc
        delay = {Stop.FUEL: 0, Stop.SYSTEM_CALL: 4 * SLICE_INSTRUCTIONS}.get(stop, self._gap)
        if progress >= self._sampled_at + self._gap + delay:
            work = self._take_work()
            with guest.clock.stopped():
                scanned = self._sample(work)
                if progress >= self._copy_at:
                    self._note_code()
                    self._copy_guest()
            gap = max(LEAST_SAMPLE_GAP, SAMPLE_GAP_SHARE * progress, GAP_PER_BYTE * scanned)
            self._gap = round(gap * (0.5 + len(self._profile.samples) * _GOLDEN_RATIO % 1))
            self._sampled_at = progress
        elif stop is Stop.WATCH and (count := self._head_samples.get(pc, 0)) < HEAD_SAMPLES:
            self._head_samples[pc] = count + 1
            with guest.clock.stopped():
                self._sample(Work())
        guest.slice_limit = max(1, self._sampled_at + self._gap - progress)

    def _read_clocks(self) -> tuple[float, float, float]:
        return time.perf_counter(), time.thread_time(), self._guest.machine.translating_seconds

    def _read_counts(self) -> tuple[Work, int]:
        guest = self._guest
        executed = guest.progress - guest.skipped - guest.state.arena.words[LOOP_MEMOIZED]
        speculated = guest.skipped - guest.skipped_in_place
        outside = Work(guest.clock.now(), executed - guest.executed_in_place, speculated, guest.memoized)
        return outside, guest.executed_in_place

    def _take_work(self) -> Work:
        """That which has been done since the last sample, outside plans in place."""
        (before, in_place_before), self._counts = self._counts, self._read_counts()
        work = Work._make(now - then for now, then in zip(self._counts[0], before, strict=True))
        in_place = self._counts[1] - in_place_before
        seconds = work.seconds * in_place / max(1, in_place + work.executed)
        self._profile.in_place_seconds += seconds
        return work._replace(seconds=work.seconds - seconds)

    def _sample(self, work: Work) -> int:
        """Return how many bytes it scanned."""
        state, sp = self._guest.state, self._guest.state.x[SP] & -8
        memory, stack = state.memory, state.memory.mapping_at(sp)
        end = min(stack.end, sp + STACK_BYTES) if stack and stack.protection else sp
        words = np.frombuffer(memory.bytes[sp:end], np.uint64)
        is_link = (words >= sp) & (words <= end)
        for code in memory.executable():
            is_link |= (words >= code.start) & (words < code.end)
        kept = np.flatnonzero(is_link)[:MOST_STACK_WORDS]
        registers = {register: state.x[register] for register in (RA, SP, FP)}
        links = (array("Q", part.tobytes()) for part in (8 * kept.astype(np.uint64) + sp, words[kept]))
        self._profile.samples.append(Sample(self._guest.progress, work, state.pc, registers, *links))
        return end - sp

    def _note_code(self) -> None:
        """What has run was counted by the interpreter, or is translated. Translations come and go."""
        machine, words = self._guest.machine, self._guest.state.arena.words
        executed = self._profile.executed
        decoded = machine.decoder.steps.keys() - executed
        executed.update(pc for pc in decoded if words[slot_offset(pc) // 8 + SLOT_HEAT])
        executed.update(*(region.steps for region in machine.library.regions))

    def _copy_guest(self) -> None:
        guest, copies, progress = self._guest, self._profile.copies, self._guest.progress
        memory, now = guest.state.memory, self._counts[0].seconds
        size = memory.touched_bytes()
        gap = max(LEAST_COPY_GAP, COPY_GAP_SHARE * progress, GAP_PER_BYTE * size)
        self._copy_at = progress + round(gap)
        usable = self._usable_bytes
        room = min(MOST_COPY_BYTES, COPY_MEMORY_SHARE * usable, usable / 2 - size)
        needed = size if size <= room else 0
        while copies and (len(copies) >= MOST_COPIES or needed + sum(each.size for each in copies) > room):
            del copies[_most_crowded([each.seconds for each in copies], now)]
        if needed:
            try:
                chunks = [(fields, bytes(data)) for fields, data in memory_chunks(memory)]
            except MemoryError:  # the guest has more need of what is left
                copies.clear()
                return
            machine = deepcopy(describe_machine(guest))
            copies.append(GuestCopy(progress, now, guest.process.is_repeatable, machine, chunks, size))


def _most_crowded(moments: list[float], now: float) -> int:
    """The index of the one whose loss leaves the smallest gap."""
    bounds = [0, *moments, now]
    return min(range(len(moments)), key=lambda index: bounds[index + 2] - bounds[index])
