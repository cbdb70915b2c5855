"""Simulated workers that share the main VM's memory. One real machine plays each job as it is forked."""

from asc.execution.guest import Guest
from asc.inplace.context import PICOSECOND, Mailbox
from asc.inplace.crew import Crew
from asc.inplace.invitation import Invitation
from asc.inplace.plan import NANOSECOND
from asc.inplace.worker import LocalWorker
from asc.kernels.inplace import formats as p
from asc.kernels.loader import Kernels
from asc.simulation.costs import Costs
from asc.speculation.replica import Feed
from asc.vm.layout import ADDRESS_SPACE
from asc.vm.shared_file import SharedFile
from asc.vm.sparse import SparseMapping


class SimulatedCrew(Crew):
    clock = p.CPU_CLOCK

    def __init__(self, guest: Guest, kernels: Kernels, workers: int, costs: Costs) -> None:
        self.most_jobs = min(costs.host_cores - 1, p.MOST_JOBS)
        super().__init__(guest, kernels, workers)
        self._costs, self._memory = costs, Feed(guest.state)
        self.has_shared = False  # it was the first to ask for the guest's memory to be shared
        self.is_possible = self.most_jobs > 0

    @property
    def has_remote_workers(self) -> bool:
        return self.workers >= self._costs.host_cores

    def call(self) -> None:
        self.has_shared |= not self._guest.state.arena.shared_file
        super().call()

    def cpu_seconds(self, run_seconds: float) -> float:
        """Of all the workers. Each spins for a while after a job, unless the next has come."""
        jobs = self.context.mailbox.jobs if self.context.mailbox else []
        spent = (job[p.JOB_NANOSECONDS] + job[p.JOB_HITS] * p.SPIN_NANOSECONDS for job in jobs)
        return sum(min(nanoseconds * NANOSECOND, run_seconds) for nanoseconds in spent)

    def keep_current(self) -> None:
        super().keep_current()
        if self.context.mailbox and self.context.words[p.PLAYER]:
            with self._guest.clock.stopped():
                for job in self.context.mailbox.jobs:
                    self._player.decode(job)

    def rescue(self) -> None:
        raise AssertionError("a simulated job has ended before it is joined")

    def _begin(self, memory: SharedFile, mailbox: Mailbox) -> None:
        words = self.context.words
        with self._guest.clock.stopped():
            self._player = LocalWorker(self.kernels, words[p.CLOCK], memory, mailbox)
            self._last_writers = SparseMapping(ADDRESS_SPACE >> p.WRITER_BITS)
        words[p.LAST_WRITERS] = self._last_writers.address
        words[p.HANDOFF_NANOSECONDS] = round(self._costs.handoff_seconds / NANOSECOND)

    def _invite(self, mailbox: Mailbox, invitation: Invitation) -> None:
        if mailbox.jobs[0][p.JOB_SESSION] != invitation.session:
            with self._guest.clock.stopped():
                self._player.take_code(invitation)
                self._price_bytes()
            self.context.words[p.PLAYER] = self._player.machine.state.arena.address
            for job in mailbox.jobs:
                job[p.JOB_SESSION] = invitation.session

    def _price_bytes(self) -> None:
        """As much of the guest's memory as fits in the cache is taken to be there, and the rest in memory."""
        costs, words = self._costs, self.context.words
        cached = min(1.0, costs.cache_bytes / max(self._memory.held_bytes(), 1))
        words[p.MOVE_PICOSECONDS] = round(cached * costs.moved_byte_seconds / PICOSECOND)
        words[p.TRAFFIC_PICOSECONDS] = round(
            (1 - cached) / costs.host_bandwidth(self.workers + 1) / PICOSECOND
        )
