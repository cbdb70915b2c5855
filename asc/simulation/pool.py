"""Simulated workers. One real worker plays them all, each job when the main VM comes to ask for it.

Messages are played in the order in which they were sent, so a job sees the replica as it was then,
and it runs only for as long as its worker would have had by the time that it is cut.
"""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from asc.cache.entry import Batch, Buffer
from asc.cache.native import Kernels
from asc.guest import Guest
from asc.options import Options
from asc.simulation.clock import Clock
from asc.speculation.messages import Job, Tag
from asc.speculation.worker import Worker

MESSAGE_SECONDS = 6e-6  # of the main VM's time, to send or receive one through its socket


class _Posted(NamedTuple):
    arrival: float
    cycle: int
    tag: Tag
    payload: Buffer
    job: int = -1


@dataclass
class _Core:
    free_at: float = 0.0
    free_cycle: int = 0
    updating_seconds: float = 0.0  # how much of the replica's upkeep it has paid for


class SimulatedPool:
    def __init__(self, guest: Guest, kernels: Kernels, workers: int, options: Options) -> None:
        self._guest, self._options = guest, options
        self._worker, self._cores = Worker(kernels), [_Core() for _ in range(workers)]
        self._posted: deque[_Posted] = deque()
        self._updating_seconds = self._updated_at = self._last_job_seconds = 0.0
        self._waited_cycles = 0
        self.worker_seconds = 0.0
        self.bytes_moved = 0
        self.clock = Clock(guest.machine)
        self.now = self.clock.now

    @property
    def cycles(self) -> int:
        """Instructions on the critical path so far."""
        return self._guest.state.instructions - self._guest.skipped + self._waited_cycles

    def available(self) -> Sequence[int]:
        return range(len(self._cores))

    def broadcast(self, tag: Tag, payload: Buffer) -> None:
        hops = len(self._cores).bit_length()  # down a binary tree, each of whose nodes sends it twice
        self._posted.append(_Posted(self._send(len(payload), hops), self.cycles, tag, payload))
        self.bytes_moved += len(payload) * len(self._cores)

    def submit(self, worker: int, job: Job) -> None:
        payload = job.pack()
        self._posted.append(_Posted(self._send(len(payload), 1), self.cycles, Tag.JOB, payload, job.number))
        self.bytes_moved += len(payload)

    def collect(self, worker: int, job: Job, worth_seconds: float) -> Batch | None:
        core = self._cores[worker]
        with self.clock.stopped() as now:
            posted = self._play_until(job)
            start = self._start(core, posted)
            batch, seconds = self._run(
                Job.unpack(posted.payload), now + MESSAGE_SECONDS + self._options.latency - start
            )
            core.free_at, self._last_job_seconds = start + seconds, seconds
            core.free_cycle = max(core.free_cycle, posted.cycle) + batch.instructions
            self._waited_cycles += max(0, core.free_cycle - self.cycles)
            self.worker_seconds += seconds
            self.bytes_moved += len(batch.packed)
        self.clock.wait_until(core.free_at + self._options.latency)
        self._send(len(batch.packed), 0)
        return batch

    def cancel(self, jobs: Sequence[tuple[int, Job]]) -> None:
        """Their results would not be looked at, so they are charged for and not run."""
        self.clock.spend(MESSAGE_SECONDS * len(dict(jobs)))
        with self.clock.stopped() as now:
            for worker, job in jobs:
                core = self._cores[worker]
                start = self._start(core, self._play_until(job))
                seconds = max(0.0, now - start)
                seconds = min(seconds, self._last_job_seconds or seconds)
                core.free_at = start + seconds
                self.worker_seconds += seconds

    def _send(self, size: int, hops: int) -> float:
        """Charge the main VM for a message, and return when it arrives."""
        transfer = size / self._options.bandwidth
        self.clock.spend(MESSAGE_SECONDS + transfer)
        return self.now() + hops * self._options.latency + 2 * max(0, hops - 1) * transfer

    def _play_until(self, job: Job) -> _Posted:
        while (posted := self._posted.popleft()).job != job.number:
            began = self._worker_time()
            self._worker.take(posted.tag, posted.payload)
            seconds = self._worker_time() - began
            self._updating_seconds += seconds
            self._updated_at = max(self._updated_at, posted.arrival) + seconds  # on an idle worker
        return posted

    def _start(self, core: _Core, posted: _Posted) -> float:
        upkeep, core.updating_seconds = self._updating_seconds - core.updating_seconds, self._updating_seconds
        self.worker_seconds += upkeep
        return max(core.free_at + upkeep, self._updated_at, posted.arrival)

    def _run(self, job: Job, allowed_seconds: float) -> tuple[Batch, float]:
        began = self._worker_time()
        batch = self._worker.speculate(job, lambda: self._worker_time() - began >= allowed_seconds)
        return batch, self._worker_time() - began

    def _worker_time(self) -> float:
        return time.thread_time() - self._worker.machine.translating_seconds
