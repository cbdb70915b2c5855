"""Simulated workers that share the main VM's memory. One real machine plays each job as it is forked."""

from asc.cache import inplace_formats as p
from asc.clock import HANDOFF_SECONDS
from asc.inplace.context import Mailbox
from asc.inplace.crew import Crew
from asc.inplace.invitation import Invitation
from asc.inplace.plan import NANOSECOND
from asc.inplace.worker import LocalWorker
from asc.vm.layout import ADDRESS_SPACE
from asc.vm.shared_file import SharedFile
from asc.vm.sparse import SparseMapping

HOST_CORES = 64  # more cores than these lie on other hosts


class SimulatedCrew(Crew):
    clock, most_jobs = p.CPU_CLOCK, HOST_CORES - 1

    @property
    def has_remote_workers(self) -> bool:
        return self.workers >= HOST_CORES

    def keep_current(self) -> None:
        super().keep_current()
        if self.context.mailbox and self.context.words[p.PLAYER]:
            with self._guest.clock.stopped():
                for job in self.context.mailbox.jobs:
                    self._player.decode(job)

    def rescue(self) -> None:
        raise AssertionError("a simulated job has ended before it is joined")

    def _begin(self, memory: SharedFile, mailbox: Mailbox) -> None:
        self._player = LocalWorker(self.kernels, self.context.words[p.CLOCK], memory, mailbox)
        self._last_writers = SparseMapping(ADDRESS_SPACE >> p.WRITER_BITS)
        self.context.words[p.LAST_WRITERS] = self._last_writers.address
        self.context.words[p.HANDOFF_NANOSECONDS] = round(HANDOFF_SECONDS / NANOSECOND)

    def _invite(self, mailbox: Mailbox, invitation: Invitation) -> None:
        if mailbox.jobs[0][p.JOB_SESSION] != invitation.session:
            with self._guest.clock.stopped():
                self._player.take_code(invitation)
            self.context.words[p.PLAYER] = self._player.machine.state.arena.address
            for job in mailbox.jobs:
                job[p.JOB_SESSION] = invitation.session
