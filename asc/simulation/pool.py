"""Simulated workers. One real worker plays them all, each team when the main VM comes to ask for it.

Messages are played in the order in which they were sent, so a job sees the replica as it was then,
and it runs only for as long as its worker would have had by the time that it is recalled.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from asc.execution.clock import BYTE_SECONDS
from asc.execution.guest import Guest
from asc.kernels.entries import formats as f
from asc.kernels.loader import Kernels
from asc.options import Options
from asc.simulation.costs import Costs
from asc.simulation.network import NOTICE_SECONDS, Network, Wave
from asc.simulation.player import Player
from asc.speculation.entry import Batch, Buffer
from asc.speculation.gathering import reach_the_end, row_above, rows_below
from asc.speculation.merging import Merger
from asc.speculation.messages import Round, Tag

ORDER_BYTES = 8  # of a cut or a recall
EMPTY_REPORT_BYTES = 8 * f.BATCH_HEADER


class _Posted(NamedTuple):
    wave: Wave
    cycle: int
    tag: Tag
    payload: bytes
    number: int  # of a round


@dataclass
class _Core:
    free_at: float = 0.0
    free_cycle: int = 0
    upkeep_seconds: float = 0.0  # how much it has paid for taking in broadcasts and passing them on


class _Result(NamedTuple):
    ready_at: float
    batches: list[Batch]
    end_row: int  # the rows before this one have run

    @property
    def size(self) -> int:
        return sum(len(batch.packed) for batch in self.batches)


class SimulatedPool:
    largest_replica_bytes = math.inf

    def __init__(self, guest: Guest, kernels: Kernels, workers: int, costs: Costs, options: Options) -> None:
        self._guest, self._costs, self._network = guest, costs, Network(workers, costs, options)
        self._worker, self._cores = Player(kernels, guest.state), [_Core() for _ in range(workers)]
        self._merger, self._everyone = Merger(kernels), list(range(workers))
        self._posted: deque[_Posted] = deque()
        self._updating_seconds = self._carrying_seconds = 0.0  # of each worker, and of each edge of the tree
        self._updated_at = 0.0  # when the first worker has taken in all that was played
        self._last_job_seconds, self._last_report_bytes = 0.0, EMPTY_REPORT_BYTES
        self._answer, self._answered_at = b"", math.inf
        self._recalled_at = math.inf  # if the next team was asked before it is collected
        self._composes = False  # the last reports that were merged came to little more than one
        self._jobs_out = self._waited_cycles = 0
        self._heard_at = math.inf  # when the workers last had a message
        self.worker_seconds = 0.0
        self.running_seconds = 0.0  # of the jobs that were really run
        self.messaging_seconds = 0.0  # the workers' CPU time beside their jobs
        self.bytes_moved = 0
        self.round_numbers: Iterator[int] = count()
        self.clock, self._worker_time = guest.clock, self._worker.clock.now
        # Once one worker is on another host, all get the bytes of each update.
        self.local_workers = frozenset(self._everyone if self._network.is_one_host else ())
        self.remote_workers = frozenset(self._everyone) - self.local_workers

    @property
    def cycles(self) -> int:
        """Instructions on the critical path so far."""
        return self._guest.progress - self._guest.skipped + self._waited_cycles

    @property
    def held_bytes(self) -> int:
        return self._worker.feed.held_bytes()

    def available(self) -> Sequence[int]:
        self.clock.spend(self._costs.poll_seconds)
        return self._everyone

    def broadcast(self, tag: Tag, parts: Sequence[Buffer], number: int = -1) -> None:
        with self.clock.stopped():
            payload = b"".join(parts)
            if tag is Tag.UPDATE:
                self._worker.expect_update(bool(self.local_workers and self._guest.state.arena.shared_file))
        self._posted.append(_Posted(self._send_down_tree(len(payload)), self.cycles, tag, payload, number))

    def ask(self, worker: int, question: bytes) -> None:
        self.clock.spend(self._network.main_seconds(len(question)))
        with self.clock.stopped() as now:
            while self._posted:  # no job is out
                self._play(self._posted.popleft())
            core, began = self._cores[worker], self._worker_time()
            self._answer = self._worker.answer(question, lambda: False)
            seconds = self._worker_time() - began
            start = max(
                core.free_at, self._updated_at, now + self._network.way_seconds(worker, len(question))
            )
            core.free_at = start + seconds
            self.worker_seconds += seconds
            self._answered_at = core.free_at + self._network.way_seconds(worker, len(self._answer))

    def answer(self) -> Buffer | None:
        self.clock.spend(self._costs.poll_seconds)
        return self._answer if self.clock.now() >= self._answered_at else None

    def submit(self, round: Round) -> None:
        self.broadcast(Tag.ROUND, [round.pack()], round.number)
        self._jobs_out += len(round.workers)

    def recall(self, round: Round, team: range) -> None:
        self._recalled_at = min(self._recalled_at, self.clock.now())

    def collect(self, round: Round, team: range, wait_seconds: float, worth_seconds: float) -> list[Batch]:
        network, leader = self._network, round.workers[team.start]
        with self.clock.stopped() as now:
            posted, recall = self._play_until(round), min(now + wait_seconds, self._recalled_at)
            self._recalled_at = math.inf
            heard = recall + self._costs.message_seconds + network.way_seconds(leader, ORDER_BYTES)
            whole = self._gather(round, team.start, team, posted, heard)
            self._abandon(round, range(whole.end_row, team.stop), posted, lambda _: whole.ready_at)
            self._waited_cycles += max(0, *(self._core(round, row).free_cycle - self.cycles for row in team))
            answered = whole.ready_at + self._send_report(round, team.start, whole.size)
            answered += network.way_seconds(leader, whole.size)
            if is_recalled := answered > recall:
                for row in team:
                    self._charge(round.workers[row], self._costs.message_seconds)
        if is_recalled:  # each worker is asked, and answers
            self.clock.wait_until(recall)
            self.clock.spend(self._costs.message_seconds * (2 * len(team) - 1))
        if answered > self.clock.now():
            self.clock.wait_until(answered + self._costs.wake_seconds)
        self.clock.spend(network.main_seconds(whole.size))
        self._jobs_out, self._heard_at = self._jobs_out - len(team), self.clock.now()
        return whole.batches

    def cancel(self, teams: Sequence[tuple[Round, range]]) -> None:
        wave, self._jobs_out = self._send_down_tree(ORDER_BYTES), 0

        self._recalled_at = math.inf

        def cut_at(worker: int) -> float:
            return self._network.arrival(wave, worker)

        with self.clock.stopped():
            sizes = [self._abandon(round, team, self._play_until(round), cut_at) for round, team in teams]
        self.clock.spend(sum(map(self._network.main_seconds, sizes)))  # their reports still come

    def _abandon(self, round: Round, rows: range, posted: _Posted, cut_at: Callable[[int], float]) -> int:
        """Charge for jobs whose results would not be looked at, without running them. Return their bytes."""
        sizes = [EMPTY_REPORT_BYTES]
        for row in rows:
            worker, usual = round.workers[row], self._last_job_seconds
            start = self._start(worker, posted)
            seconds = min(max(0.0, cut_at(worker) - start), usual or math.inf)
            self._cores[worker].free_at = start + seconds
            self.worker_seconds += seconds
            sizes.append(max(EMPTY_REPORT_BYTES, int(usual and self._last_report_bytes * seconds / usual)))
            transfer = self._send_report(round, row, sizes[-1])
            if (above := row_above(row, round.team_of(row))) is not None:
                self._charge(round.workers[above], transfer)
        return max(sizes) if self._composes else sum(sizes)

    def _send_report(self, round: Round, row: int, size: int) -> float:
        self.bytes_moved += size
        self._charge(round.workers[row], seconds := self._network.transfer_seconds(size))
        return seconds

    def _charge(self, worker: int, seconds: float) -> None:
        self._cores[worker].free_at += seconds
        self.messaging_seconds += seconds

    def _send_down_tree(self, size: int) -> Wave:
        """Charge the main VM for a broadcast, and in due course each worker."""
        network = self._network
        self.clock.spend(network.main_seconds(size))
        self.bytes_moved += size * len(self._cores)
        self._carrying_seconds += network.carrying_seconds(size)
        self.messaging_seconds += (2 * len(self._cores) - 1) * network.carrying_seconds(size)
        now = self.clock.now()
        idle_seconds, self._heard_at = None if self._jobs_out else max(0.0, now - self._heard_at), now
        return network.broadcast(now, size, idle_seconds)

    def _play_until(self, round: Round) -> _Posted:
        while self._posted[0].number != round.number:
            self._play(self._posted.popleft())
        return self._posted[0]

    def _play(self, posted: _Posted) -> None:
        if posted.tag is not Tag.ROUND:
            began = self._worker_time()
            self._worker.take(posted.tag, posted.payload)
            seconds = self._worker_time() - began
            self._updating_seconds += seconds
            self.messaging_seconds += seconds * len(self._cores)
            seconds += (1 + self._network.fan_outs[0]) * self._network.carrying_seconds(len(posted.payload))
            self._updated_at = max(self._updated_at, posted.wave.start) + seconds  # if it is idle

    def _core(self, round: Round, row: int) -> _Core:
        return self._cores[round.workers[row]]

    def _start(self, worker: int, posted: _Posted) -> float:
        """A busy worker takes in broadcasts between its jobs or amid them, and an idle one as they come."""
        core, network = self._cores[worker], self._network
        upkeep = self._updating_seconds + (1 + network.fan_outs[worker]) * self._carrying_seconds
        unpaid, core.upkeep_seconds = upkeep - core.upkeep_seconds, upkeep
        wave = posted.wave._replace(start=max(posted.wave.start, self._updated_at))
        return max(core.free_at + unpaid, network.arrival(wave, worker) + self._costs.message_seconds)

    def _run(self, round: Round, row: int, posted: _Posted, recalled_at: float) -> _Result:
        core, start = self._core(round, row), self._start(round.workers[row], posted)
        polling_seconds, began = 0.0, self._worker_time()

        def is_cut() -> bool:
            nonlocal polling_seconds
            polling_seconds += self._costs.poll_seconds
            return start + polling_seconds + self._worker_time() - began >= recalled_at

        batch = self._worker.speculate(Round.unpack(posted.payload).job(row), is_cut)
        self.running_seconds += batch.seconds
        self._last_job_seconds = self._worker_time() - began + polling_seconds
        self._last_report_bytes = len(batch.packed)
        core.free_at = start + self._last_job_seconds
        core.free_cycle = max(core.free_cycle, posted.cycle) + batch.instructions
        self.worker_seconds += self._last_job_seconds
        return _Result(core.free_at, [batch], row + 1)

    def _gather(self, round: Round, row: int, team: range, posted: _Posted, recalled_at: float) -> _Result:
        own, below, heard = self._run(round, row, posted, recalled_at), list[_Result](), 0.0
        batches = own.batches.copy()
        for other in rows_below(row, team):
            if not reach_the_end(batches, round.starts[row]):
                below.append(result := self._gather(round, other, team, posted, recalled_at))
                heard = max(heard, result.ready_at + self._send_report(round, other, result.size))
                batches += result.batches
        if not below:
            return own
        if (ready_at := max(own.ready_at, heard)) >= recalled_at:
            return _Result(ready_at, batches, below[-1].end_row)  # each sends its part to the main VM
        began, size = self._worker_time(), sum(len(batch.packed) for batch in batches)
        self._worker.clock.count(BYTE_SECONDS * size)
        merged = _Result(0.0, self._merger.merge(batches), below[-1].end_row)
        self._composes = 2 * merged.size <= size
        seconds = self._worker_time() - began
        seconds += sum(self._network.transfer_seconds(result.size) for result in below)
        self._charge(round.workers[row], seconds)
        heard += self._network.flight_seconds + NOTICE_SECONDS
        return merged._replace(ready_at=max(own.ready_at, heard) + seconds)
