"""The flow of control: exits, and the threads and children that a guest cannot have."""

from __future__ import annotations

import errno
from signal import SIGALRM, SIGHUP, SIGINT, SIGRTMAX, SIGRTMIN, SIGTERM, SIGUSR1, SIGUSR2
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux import blocking
from asc.linux.abi import Ended, as_int, error, read_struct, system_call
from asc.linux.calls.clocks import TIMER_ABSTIME, clock_nanosleep
from asc.linux.world import CLOCK_MONOTONIC, CLOCK_REALTIME
from isa.image import ProgramError

if TYPE_CHECKING:
    from asc.linux.process import Process

CLONE_THREAD = 0x10000
FUTEX_WAIT, FUTEX_WAKE, FUTEX_WAIT_BITSET, FUTEX_WAKE_BITSET = 0, 1, 9, 10
FUTEX_COMMAND_BITS, FUTEX_CLOCK_REALTIME = 0x7F, 0x100

# The signals that can come to a waiting guest and are meant to be survived.
_WAKING = (SIGHUP, SIGINT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, *range(SIGRTMIN, SIGRTMAX + 1))
_FUTEX = Struct("<i")


@system_call(93, 94)  # and exit_group
def exit_(process: Process, status: int) -> int:
    raise Ended(status & 0xFF)


@system_call(220)  # the C libraries come here when clone3 is unknown
def clone(process: Process, flags: int) -> int:
    if flags & CLONE_THREAD:
        raise ProgramError(
            "the program starts a thread, and only sequential programs can run here; "
            "call the thread's function directly, or build it without threads or OpenMP"
        )
    raise ProgramError(
        "the program starts another process (fork, system or popen), and only one process can run here; "
        "do that work in the program itself, or before or after the run"
    )


@system_call(221, 281)  # and execveat
def execve(process: Process) -> int:
    raise ProgramError("the program calls exec, which is not supported; run the other program directly")


@system_call(260, 95)  # and waitid
def wait4(process: Process) -> int:
    raise error(errno.ECHILD)


@system_call(98)
def futex(process: Process, address: int, operation: int, expected: int, timeout_address: int) -> int:
    command = operation & FUTEX_COMMAND_BITS
    if command in (FUTEX_WAKE, FUTEX_WAKE_BITSET):
        return 0
    if command not in (FUTEX_WAIT, FUTEX_WAIT_BITSET):
        raise error(errno.ENOSYS)
    if read_struct(process.memory, address, _FUTEX) != (as_int(expected),):
        raise error(errno.EAGAIN)
    if not timeout_address:
        if any(map(process.signals.has_handler, _WAKING)):  # the handler may post a semaphore
            blocking.wait(process, restarts=True)
        raise ProgramError(
            "the program waits for another thread, and there is none; "
            "look for a lock that it takes twice, or a condition that nothing signals"
        )
    clock = CLOCK_REALTIME if operation & FUTEX_CLOCK_REALTIME else CLOCK_MONOTONIC
    clock_nanosleep(process, clock, TIMER_ABSTIME if command == FUTEX_WAIT_BITSET else 0, timeout_address, 0)
    raise error(errno.ETIMEDOUT)


@system_call(99, 124)  # and sched_yield
def set_robust_list(process: Process) -> int:
    """These matter only to other threads."""
    return 0
