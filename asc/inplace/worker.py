"""A worker on the main VM's host: a machine that maps the guest's memory, and runs the main VM's code."""

import contextlib
import os
from collections.abc import Callable

from asc.host.limits import address_space_limit
from asc.inplace.context import Context, Mailbox
from asc.inplace.invitation import Invitation
from asc.kernels.inplace import formats as p
from asc.kernels.loader import Kernels
from asc.vm import layout
from asc.vm.functions import steps_from
from asc.vm.layout import ADDRESS_SPACE, Stop
from asc.vm.machine import Machine
from asc.vm.shared_file import SharedFile
from asc.vm.sparse import SparseMapping
from asc.vm.state import State

DECODED_AT_ONCE = 400  # instructions; a job ends at one that is not decoded, so its neighbours are done too
NEVER = 1 << 62


class LocalWorker:
    """It never translates: the main VM runs the same code, and hands its translations over."""

    def __init__(self, kernels: Kernels, clock: int, memory: SharedFile, mailbox: Mailbox) -> None:
        self._kernels, self._clock, self._memory, self._mailbox = kernels, clock, memory, mailbox
        self._serve = kernels.function("serve", 2)
        self._shared_view = SparseMapping(ADDRESS_SPACE)
        self._shared_view.map_file(0, ADDRESS_SPACE, memory.descriptor, 0)
        self._code_version, self._cpus = -1, os.sched_getaffinity(0)

    def take_code(self, invitation: Invitation) -> None:
        if invitation.code_version != self._code_version:
            self._code_version = invitation.code_version
            self._build_machine(invitation)
        if invitation.translations:
            self.machine.library.adopt(invitation.translations)
        self.machine.state.arena.words[layout.WIDEN] = self._context.words[p.GRANT]

    def decode(self, job: memoryview) -> None:
        """If that is what the job stopped for."""
        if job[p.JOB_STOP] == Stop.UNDECODED and job[p.JOB_STOP_ADDRESS] not in self._decoded:
            self._decoded.add(job[p.JOB_STOP_ADDRESS])
            for step in steps_from(self.machine.decoder, job[p.JOB_STOP_ADDRESS], DECODED_AT_ONCE).values():
                self.machine.decoder.fill_slot(step)

    def serve(self, index: int, session: int, has_message: Callable[[], bool]) -> None:
        """Run the jobs of one place in the mailbox, until the session ends or a message comes."""
        job, self._context.words[p.JOB] = self._mailbox.jobs[index], self._mailbox.job_address(index)
        job[p.JOB_SESSION] = session
        try:
            while self._mailbox.words[p.SESSION] == session:
                job[p.JOB_IS_AWAY] = 0
                need = self._serve(self.machine.state.arena.address, session)
                job[p.JOB_IS_AWAY] = 1
                if need == p.MUST_RECEIVE and has_message():
                    return
                if need == p.MUST_MOVE:
                    _keep_off(self._cpus, self._mailbox.words[p.ROUND_CPU])
                self.decode(job)
        finally:
            job[p.JOB_SESSION] = p.IDLE
            os.sched_setaffinity(0, self._cpus)

    def _build_machine(self, invitation: Invitation) -> None:
        state = State()
        state.memory.adopt(invitation.code)  # the kernels get all other mappings with each job
        state.arena.map_file(layout.MEMORY, ADDRESS_SPACE, self._memory.descriptor, 0)
        self.machine, self._context = Machine(state), Context(state.arena, self._kernels, self._clock)
        self._decoded: set[int] = set()
        self._context.attach(self._mailbox)
        words = self._context.words
        words[p.SHARED_VIEW], words[p.DESCRIPTOR] = self._shared_view.address, self._memory.descriptor
        state.arena.words[layout.PATIENCE] = NEVER
        self.machine.library  # noqa: B018 (selecting it gives the kernels their way to run it)


class Attendant:
    """Answers invitations on behalf of a rank, which may be on another host."""

    def __init__(self, kernels: Kernels, index: int, has_message: Callable[[], bool]) -> None:
        self._kernels, self._index, self._has_message = kernels, index, has_message
        self._worker: LocalWorker | None = None

    def answer(self, invitation: Invitation) -> None:
        self._worker = self._worker or self._attach(invitation)
        if self._worker and invitation.session:
            self._worker.take_code(invitation)
            self._worker.serve(self._index, invitation.session, self._has_message)

    def _attach(self, invitation: Invitation) -> LocalWorker | None:
        if self._index >= invitation.job_count or address_space_limit():
            return None
        if not (
            (memory := SharedFile.open(invitation.memory)) and (file := SharedFile.open(invitation.mailbox))
        ):
            return None
        mailbox = Mailbox(file, invitation.job_count)
        worker = LocalWorker(self._kernels, p.WALL_CLOCK, memory, mailbox)
        job = mailbox.jobs[self._index]
        job[p.JOB_DESCRIPTOR] = file.descriptor
        job[p.JOB_PROCESS] = os.getpid()
        return worker


def _keep_off(cpus: set[int], cpu: int) -> None:
    """Linux often wakes a process on its waker's core, and then takes long to move one that spins."""
    with contextlib.suppress(OSError):  # it is the only one
        os.sched_setaffinity(0, cpus - {cpu})
