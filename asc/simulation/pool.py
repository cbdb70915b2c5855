"""Simulated workers. One real worker plays them all, each team when the main VM comes to ask for it.

Messages are played in the order in which they were sent, so a job sees the replica as it was then,
and it runs only for as long as its worker would have had by the time that it is recalled.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from asc.cache.entry import Batch, Buffer
from asc.cache.merging import Merger
from asc.cache.native import Kernels
from asc.clock import BYTE_SECONDS, MESSAGE_SECONDS
from asc.guest import Guest
from asc.options import Options
from asc.speculation.gathering import reach_the_end, rows_below
from asc.speculation.messages import Round, Tag
from asc.speculation.speculator import SLICE_SECONDS
from asc.speculation.worker import Worker

NOTICE_SECONDS = SLICE_SECONDS / 2  # until a worker that is busy or asleep sees a message for passing on


class _Posted(NamedTuple):
    arrival: float
    cycle: int
    tag: Tag
    payload: bytes
    number: int  # of a round


@dataclass
class _Core:
    free_at: float = 0.0
    free_cycle: int = 0
    updating_seconds: float = 0.0  # how much of the replica's upkeep it has paid for


class _Result(NamedTuple):
    ready_at: float
    batches: list[Batch]
    end_row: int  # the rows before this one have run

    @property
    def size(self) -> int:
        return sum(len(batch.packed) for batch in self.batches)


class SimulatedPool:
    largest_replica_bytes = math.inf
    local_workers: frozenset[int] = frozenset()  # a view would show a job the main VM's future

    def __init__(self, guest: Guest, kernels: Kernels, workers: int, options: Options) -> None:
        self._guest, self._options = guest, options
        self._worker, self._cores = Worker(kernels), [_Core() for _ in range(workers)]
        self._merger, self._everyone = Merger(kernels), list(range(workers))
        self._posted: deque[_Posted] = deque()
        self._updating_seconds = self._updated_at = self._last_job_seconds = self._tree_free_at = 0.0
        self._waited_cycles = 0
        self.worker_seconds = 0.0
        self.bytes_moved = 0
        self.round_numbers: Iterator[int] = count()
        self.clock, self._worker_time = guest.clock, self._worker.clock.now
        self.remote_workers = frozenset(self._everyone)

    @property
    def cycles(self) -> int:
        """Instructions on the critical path so far."""
        return self._guest.progress - self._guest.skipped + self._waited_cycles

    def available(self) -> Sequence[int]:
        return self._everyone

    def broadcast(self, tag: Tag, parts: Sequence[Buffer], number: int = -1) -> None:
        with self.clock.stopped():
            payload = b"".join(parts)
        self._posted.append(_Posted(self._send_down_tree(len(payload)), self.cycles, tag, payload, number))

    def submit(self, round: Round) -> None:
        self.broadcast(Tag.ROUND, [round.pack()], round.number)

    def collect(self, round: Round, team: range, wait_seconds: float, worth_seconds: float) -> list[Batch]:
        with self.clock.stopped() as now:
            posted, recall = self._play_until(round), now + wait_seconds
            heard = recall + MESSAGE_SECONDS + self._options.latency
            whole = self._gather(round, team.start, team, posted, heard)
            self._abandon(round, range(whole.end_row, team.stop), posted, whole.ready_at)
            self._waited_cycles += max(0, *(self._core(round, row).free_cycle - self.cycles for row in team))
        if whole.ready_at > recall:  # each worker is asked, and answers
            self.clock.wait_until(recall)
            self.clock.spend(MESSAGE_SECONDS * (2 * len(team) - 1))
        self.clock.wait_until(whole.ready_at + self._options.latency)
        self.clock.spend(self._transfer_seconds(whole.size))
        return whole.batches

    def cancel(self, teams: Sequence[tuple[Round, range]]) -> None:
        heard = self._send_down_tree(8)
        self.clock.spend(MESSAGE_SECONDS * len(teams))  # for their reports
        with self.clock.stopped():
            for round, team in teams:
                self._abandon(round, team, self._play_until(round), heard)

    def _abandon(self, round: Round, rows: range, posted: _Posted, cut_at: float) -> None:
        """Charge for jobs whose results would not be looked at, without running them."""
        for core in (self._core(round, row) for row in rows):
            start = self._start(core, posted)
            seconds = max(0.0, cut_at - start)
            seconds = min(seconds, self._last_job_seconds or seconds)
            core.free_at = start + seconds
            self.worker_seconds += seconds

    def _transfer_seconds(self, size: int) -> float:
        self.bytes_moved += size
        return MESSAGE_SECONDS + size / self._options.bandwidth

    def _send_down_tree(self, size: int) -> float:
        """Charge the main VM for a broadcast, and return when the last worker has it."""
        levels, transfer = len(self._cores).bit_length() - 1, self._transfer_seconds(size)
        self.clock.spend(transfer)
        self.bytes_moved += size * (len(self._cores) - 1)
        if not levels:
            return self.clock.now() + self._options.latency
        self._tree_free_at = (
            max(self._tree_free_at, self.clock.now()) + 2 * transfer
        )  # each node sends it twice
        hop = self._options.latency + NOTICE_SECONDS + 2 * transfer
        return self._tree_free_at + self._options.latency + levels * hop - 2 * transfer

    def _play_until(self, round: Round) -> _Posted:
        while self._posted[0].number != round.number:
            if (posted := self._posted.popleft()).tag is not Tag.ROUND:
                began = self._worker_time()
                self._worker.take(posted.tag, posted.payload)
                seconds = self._worker_time() - began
                self._updating_seconds += seconds
                self._updated_at = max(self._updated_at, posted.arrival) + seconds  # on an idle worker
        return self._posted[0]

    def _core(self, round: Round, row: int) -> _Core:
        return self._cores[round.workers[row]]

    def _start(self, core: _Core, posted: _Posted) -> float:
        upkeep, core.updating_seconds = self._updating_seconds - core.updating_seconds, self._updating_seconds
        self.worker_seconds += upkeep
        return max(core.free_at + upkeep, self._updated_at, posted.arrival)

    def _run(self, round: Round, row: int, posted: _Posted, recalled_at: float) -> _Result:
        core, began = self._core(round, row), self._worker_time()
        start = self._start(core, posted)
        job = Round.unpack(posted.payload).job(row)
        batch = self._worker.speculate(job, lambda: start + self._worker_time() - began >= recalled_at)
        self._last_job_seconds = self._worker_time() - began
        core.free_at = start + self._last_job_seconds
        core.free_cycle = max(core.free_cycle, posted.cycle) + batch.instructions
        self.worker_seconds += self._last_job_seconds
        return _Result(core.free_at, [batch], row + 1)

    def _gather(self, round: Round, row: int, team: range, posted: _Posted, recalled_at: float) -> _Result:
        own, below = self._run(round, row, posted, recalled_at), list[_Result]()
        batches = own.batches.copy()
        for other in rows_below(row, team):
            if not reach_the_end(batches, round.starts[row]):
                below.append(self._gather(round, other, team, posted, recalled_at))
                batches += below[-1].batches
        if not below:
            return own
        if (ready_at := max(result.ready_at for result in (own, *below))) >= recalled_at:
            return _Result(ready_at, batches, below[-1].end_row)  # each sends its part to the main VM
        began = self._worker_time()
        self._worker.clock.count(BYTE_SECONDS * sum(len(batch.packed) for batch in batches))
        batches = self._merger.merge(batches)
        seconds = self._worker_time() - began + sum(self._transfer_seconds(result.size) for result in below)
        self._core(round, row).free_at += seconds
        self.worker_seconds += seconds
        heard = max(result.ready_at for result in below) + self._options.latency + NOTICE_SECONDS
        return _Result(max(own.ready_at, heard) + seconds, batches, below[-1].end_row)
