"""The workers as the scheduler sees them, and the pool of real ranks."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

from asc.cache import formats as f
from asc.cache.entry import Batch, Buffer
from asc.speculation.messages import Job, Tag, pack_words
from cluster import Cluster, Message

CUT_PATIENCE_SECONDS = 0.004  # a dozen of a worker's slices; one that takes longer is passed over
LONGEST_CUT_PATIENCE_SECONDS = 0.1
BACKLOG_LIMIT_BYTES = 256 << 20  # with this much undelivered, nothing more is sent


class Pool(Protocol):
    """Real and simulated runs differ only in this."""

    worker_seconds: float  # CPU time spent on the jobs that have ended
    bytes_moved: int

    def now(self) -> float:
        """The main VM's clock, in seconds."""

    def available(self) -> Sequence[int]:
        """The workers that can take jobs."""

    def broadcast(self, tag: Tag, payload: Buffer) -> None:
        """The first one starts the workers."""

    def submit(self, worker: int, job: Job) -> None: ...

    def collect(self, worker: int, job: Job, worth_seconds: float) -> Batch | None:
        """What there is of a job by now. `worth_seconds` is about what it would cost to do without."""

    def cancel(self, jobs: Sequence[tuple[int, Job]]) -> None: ...


class RankPool:
    now = staticmethod(time.perf_counter)

    def __init__(self, start: Callable[[], Cluster]) -> None:
        self._start = start
        self.cluster: Cluster | None = None
        self.worker_seconds = 0.0
        self.bytes_moved = 0
        self._ready: list[int] = []
        self._overdue: dict[int, int] = {}  # the job that each silent worker owes
        self._wanted: dict[int, Batch | None] = {}

    def available(self) -> Sequence[int]:
        if self.cluster is None:
            return []
        while message := self.cluster.receive(0):
            self._file(message)
        if self.cluster.backlog > BACKLOG_LIMIT_BYTES:
            return []
        return [worker for worker in self._ready if worker not in self._overdue]

    def broadcast(self, tag: Tag, payload: Buffer) -> None:
        self.cluster = self.cluster or self._start()
        self.cluster.broadcast(tag, payload)
        self.bytes_moved += len(payload) * self.cluster.workers

    def submit(self, worker: int, job: Job) -> None:
        self._wanted[job.number] = None
        self._send(worker, Tag.JOB, job.pack())

    def collect(self, worker: int, job: Job, worth_seconds: float) -> Batch | None:
        assert self.cluster
        patience = min(max(CUT_PATIENCE_SECONDS, worth_seconds), LONGEST_CUT_PATIENCE_SECONDS)
        deadline = None
        while self._wanted[job.number] is None:
            if message := self.cluster.receive(max(0.0, deadline - self.now()) if deadline else 0):
                self._file(message)
            elif deadline is None:
                self._send(worker, Tag.CUT, pack_words(job.number))
                deadline = self.now() + patience * (worker not in self._overdue)
            else:
                self._overdue[worker] = job.number
                break
        return self._wanted.pop(job.number)

    def cancel(self, jobs: Sequence[tuple[int, Job]]) -> None:
        for _, job in jobs:
            del self._wanted[job.number]
        for worker, job in dict(jobs).items():
            self._send(worker, Tag.CUT, pack_words(job.number))

    def _send(self, worker: int, tag: Tag, payload: bytes) -> None:
        assert self.cluster
        self.cluster.send(worker, tag, payload)
        self.bytes_moved += len(payload)

    def _file(self, message: Message) -> None:
        if message.tag == Tag.READY:
            self._ready.append(message.worker)
            return
        batch = Batch(message.payload)
        number = batch.words[f.BATCH_JOB]
        self.worker_seconds += batch.seconds
        self.bytes_moved += len(message.payload)
        if number in self._wanted:
            self._wanted[number] = batch
        if self._overdue.get(message.worker, number + 1) <= number:
            del self._overdue[message.worker]
