"""The undo log, which makes a job's writes revocable.

It lies in the mailbox, and its length is published before the stores that it covers can happen. So the
main VM can roll back a job whose worker died at any moment.
"""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.host import copy, publish, read_shared
from asc.kernels.inplace.machine import context_of
from asc.kernels.raw import kernel, words
from asc.vm.layout import MEMORY

_TRAILER_BYTES = 16
_ALIGNMENT = 64


@kernel
def _record_bytes(size: int) -> int:
    return (size + _TRAILER_BYTES + _ALIGNMENT - 1) & -_ALIGNMENT


@kernel
def log(arena: int, low: int, high: int) -> bool:
    """Save the old bytes of a span. False if the log is full."""
    own = words(context_of(arena))
    job = own[p.JOB]
    if low >= high:
        return True
    start = words(job)[p.JOB_LOG_BYTES]
    end = start + _record_bytes(high - low)
    if end > p.LOG_CAPACITY_BYTES:
        return False
    copy(job + p.JOB_LOG + start, arena + MEMORY + low, high - low)
    trailer = words(job + p.JOB_LOG + end - _TRAILER_BYTES)
    trailer[0], trailer[1] = low, high - low
    publish(job, p.JOB_LOG_BYTES, end)
    own[p.LOGGED] += high - low
    return True


@kernel
def roll_back(arena: int, job: int) -> None:
    """The latest record first, since bytes may have been saved twice. Doing it again does no harm."""
    end = read_shared(job, p.JOB_LOG_BYTES)
    while end:
        trailer = words(job + p.JOB_LOG + end - _TRAILER_BYTES)
        end -= _record_bytes(trailer[1])
        copy(arena + MEMORY + trailer[0], job + p.JOB_LOG + end, trailer[1])
        words(context_of(arena))[p.LOGGED] += trailer[1]
    publish(job, p.JOB_LOG_BYTES, 0)
