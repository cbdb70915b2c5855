"""The workers that serve the main VM in place: calling them, sending them away, and losing one."""

import contextlib
import os
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from asc.execution.clock import COUNTED_WAIT_SECONDS
from asc.execution.guest import Guest
from asc.inplace.context import Context, Mailbox
from asc.inplace.invitation import Invitation
from asc.inplace.plan import NANOSECOND
from asc.kernels.inplace import formats as p
from asc.kernels.loader import Kernels
from asc.vm.memory import Protection
from asc.vm.shared_file import SharedFile, is_open_in

STALL_SECONDS = 2.0  # for which a worker that has been told to go on may stay silent
POLL_SECONDS = 0.001


class Crew(ABC):
    clock: int  # that the kernels read
    most_jobs: int

    def __init__(self, guest: Guest, kernels: Kernels, workers: int) -> None:
        """`workers` counts those on other hosts too."""
        self._guest, self.kernels, self.workers = guest, kernels, workers
        self.context = Context(
            guest.state.arena, kernels, p.COUNTED_CLOCK if guest.clock.is_counted else self.clock
        )
        self._end_session = kernels.function("end_session", 1)
        self._code: tuple[object, ...] = ()  # stands for what the workers of this session have
        self._translations = b""
        self.job_count = min(workers, self.most_jobs)
        self.lost: list[int] = []  # the workers that died or were killed during a job
        self.is_possible = True  # as far as is known, the host allows shared memory

    @property
    @abstractmethod
    def has_remote_workers(self) -> bool: ...

    def call(self) -> None:
        """Have the workers serve, with the main VM's present code. It does not wait for them."""
        if (memory := self._guest.state.memory.share()) is None:
            self.is_possible = False
            return
        if (mailbox := self.context.mailbox) is None:
            self.context.attach(mailbox := Mailbox.create(self.job_count))
            self._begin(memory, mailbox)
        self.keep_current()
        code = self._guest.state.memory.executable()
        self._invite(
            mailbox,
            Invitation(
                memory.handle,
                mailbox.file.handle,
                mailbox.job_count,
                mailbox.words[p.SESSION],
                self._guest.state.memory.code_version,
                tuple(mapping for mapping in code if Protection.WRITE not in mapping.protection),
                self._translations,
            ),
        )

    def keep_current(self) -> None:
        """No job may go to a worker whose code is out of date: it might miss the end of a loop."""
        if self.context.mailbox and self._code != (
            code := ((library := self._guest.machine.library), library.version)
        ):
            self._code, self._translations = code, library.export()
            self.dismiss()
            self.context.words[p.WANTS_WORKERS] = 1

    def dismiss(self) -> None:
        if self.context.mailbox:
            self._end_session(self.context.address)

    def queued_seconds(self) -> float:
        """For how long a worker has waited for a core so far, on average."""
        return 0.0

    @abstractmethod
    def rescue(self) -> None:
        """See to it that the job that has stalled ends. It may hold ranges, so the guest must wait."""

    @abstractmethod
    def _begin(self, memory: SharedFile, mailbox: Mailbox) -> None: ...

    @abstractmethod
    def _invite(self, mailbox: Mailbox, invitation: Invitation) -> None: ...


class Ranks(Protocol):
    local_workers: set[int]
    remote_workers: set[int]

    def invite(self, worker: int | None, invitation: bytes) -> None:
        """None stands for all. The first call starts them."""

    def available(self) -> object:
        """Asking moves their messages along."""


class RankCrew(Crew):
    clock, most_jobs = p.WALL_CLOCK, p.MOST_JOBS

    def __init__(self, guest: Guest, kernels: Kernels, workers: int, ranks: Ranks) -> None:
        super().__init__(guest, kernels, workers)
        self._ranks = ranks
        self._has_code: dict[int, bytes] = {}  # the translations that each worker was last sent

    @property
    def has_remote_workers(self) -> bool:
        return self.workers >= (os.cpu_count() or 1)

    def queued_seconds(self) -> float:
        if self._guest.clock.is_counted or not self.context.mailbox:
            return 0.0
        waits = []
        for job in self.context.mailbox.jobs:
            with contextlib.suppress(OSError), open(f"/proc/{job[p.JOB_PROCESS]}/schedstat", "rb") as figures:
                waits.append(int(figures.read().split()[1]) * NANOSECOND)
        return sum(waits) / max(len(waits), 1)

    def rescue(self) -> None:
        mailbox = self.context.mailbox
        assert mailbox
        index = (self.context.words[p.STALLED_JOB] - mailbox.job_address(0)) // p.JOB_BYTES
        job = mailbox.jobs[index]
        # Killing a rank may end its launcher's whole job, so one that is stopped may finish first.
        self._signal(job, signal.SIGCONT)
        _holds_within(STALL_SECONDS, lambda: job[p.JOB_STATE] >= p.DONE or not self._is_alive(job))
        if job[p.JOB_STATE] >= p.DONE:
            return
        self._signal(job, signal.SIGKILL)
        while self._is_alive(job):  # Linux closes a process's files only once it can no longer write
            time.sleep(POLL_SECONDS)
        job[p.JOB_STATE], job[p.JOB_SESSION] = p.FAILED, p.GONE
        self.lost.append(index)

    def _begin(self, memory: SharedFile, mailbox: Mailbox) -> None:
        self._ranks.invite(None, Invitation(memory.handle, mailbox.file.handle, mailbox.job_count).pack())
        local = [job for index, job in enumerate(mailbox.jobs) if index in self._ranks.local_workers]
        self._await(local, lambda job: job[p.JOB_PROCESS] != 0)

    def _invite(self, mailbox: Mailbox, invitation: Invitation) -> None:
        invited = []
        for index, job in enumerate(mailbox.jobs):
            if index in self._ranks.remote_workers or (job[p.JOB_PROCESS] and not self._is_alive(job)):
                job[p.JOB_SESSION] = p.GONE
            elif job[p.JOB_PROCESS] and job[p.JOB_SESSION] not in (p.INVITED, invitation.session):
                job[p.JOB_SESSION] = p.INVITED
                invited.append(job)
                is_current = self._has_code.get(index) is invitation.translations
                self._has_code[index] = invitation.translations
                self._ranks.invite(
                    index, (invitation._replace(translations=b"") if is_current else invitation).pack()
                )
        self._await(invited, lambda job: job[p.JOB_SESSION] == invitation.session or not self._is_alive(job))

    def _await(self, jobs: list[memoryview], has_answered: Callable[[memoryview], bool]) -> None:
        """Only the counted clock waits, since the host's speed must not decide when the workers join in."""

        def all_have_answered() -> bool:
            self._ranks.available()
            return all(map(has_answered, jobs)) or not self._guest.clock.is_counted

        _holds_within(COUNTED_WAIT_SECONDS, all_have_answered)

    def _signal(self, job: memoryview, number: int) -> None:
        if self._is_alive(job):
            with contextlib.suppress(ProcessLookupError):
                os.kill(job[p.JOB_PROCESS], number)

    def _is_alive(self, job: memoryview) -> bool:
        """A worker holds the mailbox until it dies. Its process number may then become another's."""
        assert self.context.mailbox
        handle = self.context.mailbox.file.handle
        return is_open_in(handle._replace(process=job[p.JOB_PROCESS], descriptor=job[p.JOB_DESCRIPTOR]))


def _holds_within(seconds: float, condition: Callable[[], bool]) -> bool:
    """It counts its naps, so that time for which this process is stopped too does not count."""
    for _ in range(round(seconds / POLL_SECONDS)):
        if condition():
            return True
        time.sleep(POLL_SECONDS)
    return False
