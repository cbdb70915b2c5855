"""Python's handles on the tables that the kernels work from."""

from array import array
from collections.abc import Sequence

from asc.execution.clock import INSTRUCTION_SECONDS, LOGGED_BYTE_SECONDS
from asc.kernels.entries import formats as f
from asc.kernels.inplace import formats as p
from asc.kernels.loader import Kernels
from asc.vm.arena import Arena
from asc.vm.shared_file import SharedFile
from asc.vm.sparse import SparseMapping

PICOSECOND = 1e-12


class Mailbox:
    """The main VM posts jobs here, and its local workers leave their logs and their last states."""

    def __init__(self, file: SharedFile, job_count: int) -> None:
        self.file, self.job_count = file, job_count
        self._mapping = SparseMapping(size := self.size(job_count))
        self._mapping.map_file(0, size, file.descriptor, 0)
        self.address, self.words = self._mapping.address, self._mapping.words
        self.jobs = [self.words[(p.JOBS + index * p.JOB_BYTES) // 8 :] for index in range(job_count)]

    @classmethod
    def create(cls, job_count: int) -> "Mailbox":
        mailbox = cls(SharedFile.create(cls.size(job_count)), job_count)
        mailbox.words[p.SESSION] = 1  # a worker that is not serving is in session 0
        return mailbox

    @staticmethod
    def size(job_count: int) -> int:
        return p.JOBS + job_count * p.JOB_BYTES

    def job_address(self, index: int) -> int:
        return self.address + p.JOBS + index * p.JOB_BYTES


class Context:
    """What the kernels know of one machine."""

    def __init__(self, arena: Arena, kernels: Kernels, clock: int) -> None:
        self._mapping = SparseMapping(p.CONTEXT_BYTES)
        self.address, self.words = self._mapping.address, self._mapping.words
        self._signed = self._mapping.bytes.cast("q")
        self.mailbox: Mailbox | None = None
        arena.words[f.IN_PLACE], words = self.address, self.words
        words[p.OBSERVE], words[p.GRANT], words[p.SAVE] = map(kernels.address, ("observe", "grant", "save"))
        words[p.CLOCK] = clock
        self._mapping.prefer_huge_pages(p.SAVED_CHUNKS, p.SNAPSHOT_CAPACITY_BYTES)
        words[p.INSTRUCTION_PICOSECONDS] = round(INSTRUCTION_SECONDS / PICOSECOND)
        words[p.BYTE_PICOSECONDS] = round(LOGGED_BYTE_SECONDS / PICOSECOND)

    def take(self, *counts: int) -> list[int]:
        """The values of some words, which may be negative. They then start from zero."""
        values = [self._signed[word] for word in counts]
        for word in counts:
            self._signed[word] = 0
        return values

    def attach(self, mailbox: Mailbox) -> None:
        self.mailbox = mailbox
        self.words[p.MAILBOX], self.words[p.JOB_COUNT] = mailbox.address, mailbox.job_count


def put_list(words: memoryview, first: int, items: Sequence[int]) -> None:
    words[first : first + 1 + len(items)] = array("Q", [len(items), *items])
