"""Shares out translations between the guest's thread and the idle cores."""

from contextlib import suppress
from typing import TYPE_CHECKING

from asc.vm.regions.job import Job, Translation, translate
from asc.vm.regions.planner import price

if TYPE_CHECKING:
    from concurrent.futures import Future

    from asc.vm.regions.background import Translators

START_SECONDS = 0.2  # of a translator's process. None starts until there has been as much to translate.
MOST_TRANSLATORS = 4  # hot code is found no faster than these translate it


class Task:
    """A job that some process will do, unless the guest's thread needs it first."""

    def __init__(self, job: Job, future: "Future[Translation | None] | None") -> None:
        self._job, self._future = job, future

    @property
    def is_due(self) -> bool:
        """Whether it is done, or nobody else will do it."""
        return self._future is None or self._future.done()

    def take_back(self) -> bool:
        """False if a process is at work on it."""
        if self._future and self._future.cancel():
            self._future = None
        return self.is_due

    def result(self) -> Translation:
        return (self._future and self._future.result()) or translate(self._job)


class Backlog:
    """Serves all the libraries of one machine."""

    def __init__(self) -> None:
        self.idle_cores = 0
        self.will_be_closed = False  # so the libraries will have a last chance to save
        self._translators: Translators | None = None
        self._seconds = 0.0  # the price of all jobs so far

    def add(self, job: Job) -> Task:
        self._seconds += price(job.instructions)
        if not self._translators and self.idle_cores and self._seconds > START_SECONDS:
            from asc.vm.regions.background import Translators

            self._translators = Translators(min(self.idle_cores, MOST_TRANSLATORS))
        with suppress(RuntimeError):  # the host may refuse a thread
            if self._translators:
                return Task(job, self._translators.submit(job))
        return Task(job, None)

    def close(self) -> None:
        translators, self._translators = self._translators, None
        self.idle_cores, self.will_be_closed = 0, False
        if translators:
            translators.close()
