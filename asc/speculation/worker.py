"""A worker: a replica, a speculator, and the loop in which a rank serves the main VM."""

from collections import deque
from collections.abc import Callable

from asc.cache.entry import Batch, Buffer
from asc.cache.native import Kernels, kernel_source
from asc.speculation.messages import Job, Route, Tag, unpack_words
from asc.speculation.replica import Replica
from asc.speculation.speculator import Speculator
from asc.speculation.walker import Walker
from asc.vm.layout import Form
from asc.vm.machine import Machine, interpreter_code
from cluster import Link, Message


class Worker:
    def __init__(self, kernels: Kernels) -> None:
        self._replica = Replica()
        self.machine = Machine(self._replica.state)
        self._walker = Walker(self.machine, kernels)
        self._speculator = Speculator(self._walker)

    def take(self, tag: int, payload: Buffer) -> None:
        """Take in a route or an update."""
        if tag == Tag.ROUTE:
            self._walker.set_route(Route.unpack(payload))
        else:
            self._replica.update(payload)

    def speculate(self, job: Job, is_cut: Callable[[], bool]) -> Batch:
        return self._speculator.run(job, is_cut).date(self._replica.epoch, self._replica.layout_version)


class _Mailbox:
    """Keeps messages in order, except that a cut takes effect as soon as it is seen."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._waiting: deque[Message] = deque()
        self._job = self._cut = -1

    def next(self) -> Message:
        while not self._waiting:
            self._fetch(None)
        message = self._waiting.popleft()
        if message.tag == Tag.JOB:
            self._job = unpack_words(message.payload)[0]
        return message

    def job_is_cut(self) -> bool:
        while self._fetch(0):
            pass
        return self._job <= self._cut

    def _fetch(self, timeout: float | None) -> bool:
        message = self._link.receive(timeout)
        if message and message.tag == Tag.CUT:
            self._cut = max(self._cut, unpack_words(message.payload)[0])
        elif message:
            self._waiting.append(message)
        return message is not None


def serve(link: Link) -> None:
    mailbox, worker = _Mailbox(link), None
    while True:
        _, tag, payload = mailbox.next()
        if worker is None:  # not before it is wanted: a launcher starts ranks even for a short program
            worker = Worker(kernel_source().wait())
            interpreter_code(Form.TRACKED)
            link.send(Tag.READY, b"")
        if tag == Tag.JOB:
            link.send(Tag.BATCH, worker.speculate(Job.unpack(payload), mailbox.job_is_cut).packed)
        else:
            worker.take(tag, payload)
