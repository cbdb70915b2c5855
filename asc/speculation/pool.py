"""The workers as the allocator sees them, and the pool of real ranks."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

from asc.execution.clock import BYTE_SECONDS, MESSAGE_SECONDS, Clock
from asc.host.limits import usable_memory_bytes
from asc.speculation.entry import Batch, Buffer
from asc.speculation.gathering import Report
from asc.speculation.messages import Round, Tag, pack_words, unpack_words
from asc.speculation.shelves import Shelf
from asc.vm.shared_file import Handle, SharedFile
from cluster import Cluster, Message

CUT_PATIENCE_SECONDS = 0.004  # several of a worker's slices; one that takes longer is passed over
LONGEST_CUT_PATIENCE_SECONDS = 0.1
BACKLOG_LIMIT_BYTES = 256 << 20  # with this much undelivered, nothing more is sent
MEMORY_SHARE = 0.6  # of a host, which the main VM and the replicas on it may fill


class Pool(Protocol):
    """Real and simulated runs differ only in this."""

    worker_seconds: float  # CPU time spent on the jobs that have ended
    bytes_moved: int
    round_numbers: Iterator[int]  # which rise from each plan to the next

    @property
    def largest_replica_bytes(self) -> float:
        """What the workers have memory for, if they keep copies."""

    @property
    def local_workers(self) -> Set[int]:
        """Of those that have started, the ones that can map the main VM's memory."""

    @property
    def remote_workers(self) -> Set[int]:
        """The rest of them."""

    def available(self) -> Sequence[int]:
        """The workers that can take jobs, in ascending order."""

    def broadcast(self, tag: Tag, parts: Sequence[Buffer]) -> None:
        """The first one starts the workers."""

    def ask(self, worker: int, question: bytes) -> None:
        """Send an experiment. The worker is not available until it has answered."""

    def answer(self) -> Buffer | None:
        """To the last question, once it has come."""

    def submit(self, round: Round) -> None: ...

    def recall(self, round: Round, team: range) -> None:
        """Have the next team to be collected end its jobs and report."""

    def collect(self, round: Round, team: range, wait_seconds: float, worth_seconds: float) -> list[Batch]:
        """Wait so long for a team to finish, and then take what it has. Teams are collected in order.

        `worth_seconds` is about what it would cost to do without a worker that does not answer.
        """

    def cancel(self, teams: Sequence[tuple[Round, range]]) -> None:
        """These are all that have not been collected."""


@dataclass
class _Returns:
    """What has come back of a round."""

    batches: dict[int, list[Batch]] = field(default_factory=dict)  # by sender
    whole: set[int] = field(default_factory=set)  # the leaders whose teams are complete


class RankPool:
    def __init__(self, start: Callable[[], Cluster], clock: Clock, workers: int = 1) -> None:
        self._start, self._clock = start, clock
        copies = 1 + min(workers, os.cpu_count() or 1)  # any further workers are on other hosts
        self.largest_replica_bytes = MEMORY_SHARE * usable_memory_bytes() / copies
        self.cluster: Cluster | None = None
        self.worker_seconds = 0.0
        self.bytes_moved = 0
        self.round_numbers: Iterator[int] = count()
        self.local_workers: set[int] = set()
        self.remote_workers: set[int] = set()
        self._available: list[int] | None = None
        self._overdue: dict[int, int] = {}  # the round that each silent worker owes
        self._returns: dict[int, _Returns] = {}
        self._shelves: dict[int, Shelf] = {}
        self._recalled: tuple[int, range] | None = None
        self._asked: int | None = None
        self._answer: Buffer | None = None

    def available(self) -> Sequence[int]:
        if self.cluster is None:
            return []
        while message := self.cluster.receive(0):
            self._file(message)
        if self._available is None:
            self._available = sorted((self.local_workers | self.remote_workers) - self._overdue.keys())
        return [] if self.cluster.backlog > BACKLOG_LIMIT_BYTES else self._available

    def broadcast(self, tag: Tag, parts: Sequence[Buffer]) -> None:
        is_first, size = self.cluster is None, sum(map(len, parts))
        cluster = self.cluster = self.cluster or self._start()
        cluster.broadcast(tag, parts)
        self.bytes_moved += size * cluster.workers
        self._clock.count(MESSAGE_SECONDS + BYTE_SECONDS * size)
        if is_first and self._clock.is_counted:  # or the host's speed would decide when the workers join in
            self._await(lambda: len(self.local_workers) + len(self.remote_workers) == cluster.workers, 0.0)

    def invite(self, worker: int | None, invitation: bytes) -> None:
        if worker is None or self.cluster is None:
            self.broadcast(Tag.INVITATION, [invitation])
        else:
            self.cluster.send(worker, Tag.INVITATION, [invitation])

    def ask(self, worker: int, question: bytes) -> None:
        assert self.cluster
        self._asked, self._answer, self._overdue[worker], self._available = worker, None, sys.maxsize, None
        self.cluster.send(worker, Tag.EXPERIMENT, [question])

    def answer(self) -> Buffer | None:
        self._await(lambda: self._answer is not None, 0.0)
        return self._answer

    def submit(self, round: Round) -> None:
        self._returns[round.number] = _Returns()
        self.broadcast(Tag.ROUND, [round.pack()])

    def collect(self, round: Round, team: range, wait_seconds: float, worth_seconds: float) -> list[Batch]:
        returns, members = self._returns[round.number], round.workers[team.start : team.stop]

        def is_whole() -> bool:
            return members[0] in returns.whole

        hopes = not self._overdue or self._overdue.keys().isdisjoint(members)
        if not self._await(is_whole, wait_seconds * hopes):
            self.recall(round, team)
            patience = min(max(CUT_PATIENCE_SECONDS, worth_seconds), LONGEST_CUT_PATIENCE_SECONDS)
            awaited = set(members) - self._overdue.keys()
            if not self._await(lambda: is_whole() or awaited <= returns.batches.keys(), patience):
                self._overdue |= dict.fromkeys(awaited - returns.batches.keys(), round.number)
                self._available = None
        if team.stop == len(round.workers):
            del self._returns[round.number]
        self._clock.count(MESSAGE_SECONDS)
        senders = members[:1] if is_whole() else members
        return [batch for sender in senders for batch in returns.batches.get(sender, ())]

    def cancel(self, teams: Sequence[tuple[Round, range]]) -> None:
        self._returns.clear()
        self.broadcast(Tag.CUT, [pack_words(teams[-1][0].number)])

    def recall(self, round: Round, team: range) -> None:
        assert self.cluster
        if self._recalled != (round.number, team):
            self._recalled = round.number, team
            for worker in round.workers[team.start : team.stop]:
                self.cluster.send(worker, Tag.RECALL, pack_words(round.number))

    def _await(self, is_done: Callable[[], bool], seconds: float) -> bool:
        assert self.cluster
        with self._clock.waiting(seconds) as time_left:
            while not is_done() and (message := self.cluster.receive(time_left())):
                self._file(message)
        return is_done()

    def _file(self, message: Message) -> None:
        worker = message.worker
        if message.tag == Tag.READY:
            if file := message.payload and SharedFile.open(Handle(*unpack_words(message.payload))):
                self._shelves[worker] = Shelf(file)
                self._shelves[worker].open()
            (self.local_workers if file else self.remote_workers).add(worker)
            self._available = None
            return
        if message.tag == Tag.ANSWER:
            self._answer = message.payload if worker == self._asked else self._answer
            self._overdue.pop(worker, None)
            self._available = None
            return
        payload = (
            self._shelves[worker].take(message.payload) if message.tag == Tag.TICKET else message.payload
        )
        report = Report.unpack(payload)
        self.worker_seconds += sum(batch.seconds for batch in report.batches)
        self.bytes_moved += len(payload)
        if returns := self._returns.get(report.number):
            returns.batches.setdefault(worker, []).extend(report.batches)
            returns.whole.update([worker] * report.is_whole)
        if self._overdue.get(worker, report.number + 1) <= report.number:
            del self._overdue[worker]
            self._available = None
