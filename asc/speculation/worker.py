"""A worker that makes entries: a replica and a speculator."""

from collections.abc import Callable

from asc.execution.clock import BYTE_SECONDS, new_clock
from asc.kernels.loader import Kernels
from asc.speculation import experiments
from asc.speculation.entry import Batch, Buffer
from asc.speculation.messages import Job, Tag, pack_record, unpack_record
from asc.speculation.replica import Replica
from asc.speculation.speculator import Speculator
from asc.speculation.walker import Walker
from asc.vm.machine import Machine


class Worker:
    def __init__(self, kernels: Kernels) -> None:
        self.replica = Replica()
        self.machine = Machine(self.replica.state)
        self.clock = new_clock(self.machine)
        self.machine.borrows = not self.clock.is_counted
        self._walker = Walker(self.machine, kernels, self.clock)
        self._speculator = Speculator(self._walker)

    def take(self, tag: int, payload: Buffer) -> None:
        """Take in a route or an update."""
        self.clock.count(BYTE_SECONDS * len(payload))
        if tag == Tag.ROUTE:
            route = unpack_record(payload)
            self.machine.memoize_loops(frozenset(route.memoized_loops))
            self._walker.set_route(route)
        elif tag == Tag.UPDATE:
            self.replica.update(payload)

    def speculate(self, job: Job, is_cut: Callable[[], bool]) -> Batch:
        self._prepare()
        batch = self._speculator.run(job, is_cut)
        # With an older version of the mappings, the main VM checks that it could make each access.
        return batch.date(self.replica.epoch, self.replica.layout_version - self._speculator.has_mapped)

    def answer(self, question: Buffer, is_cut: Callable[[], bool]) -> bytes:
        """Carry out an experiment. The reply holds the seconds that it took, and its answer."""
        experiment, began = experiments.unpack(question), self.clock.now()
        self._prepare()
        answer = experiment.run(self._speculator, is_cut)
        return pack_record((self.clock.now() - began, answer))

    def _prepare(self) -> None:
        if not self.replica.is_complete:
            raise RuntimeError("this worker cannot map the main VM's memory, and was not sent it either")
        if self.replica.view:
            self.replica.view.trim()
