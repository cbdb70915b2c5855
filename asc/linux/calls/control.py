"""The flow of control: exits, signals, and the threads and children that a guest cannot have."""

from __future__ import annotations

import errno
import signal
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux.abi import Ended, as_int, error, read_struct, system_call
from asc.linux.calls.clocks import TIMER_ABSTIME, clock_nanosleep
from asc.linux.calls.identity import require_self
from asc.linux.signals import SIGNAL_COUNT, UNSTOPPABLE, Action
from asc.linux.world import CLOCK_MONOTONIC, CLOCK_REALTIME
from isa.image import ProgramError

if TYPE_CHECKING:
    from asc.linux.process import Process

SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK = range(3)
CLONE_THREAD = 0x10000
FUTEX_WAIT, FUTEX_WAKE, FUTEX_WAIT_BITSET, FUTEX_WAKE_BITSET = 0, 1, 9, 10
FUTEX_COMMAND_BITS, FUTEX_CLOCK_REALTIME = 0x7F, 0x100

_SIGNAL_SET = Struct("<Q")
_ACTION = Struct("<QQQ")
_SIGNAL_STACK = Struct("<Qi4xQ")
_TIMER = Struct("<16xQQ")  # the time to the first expiry
_TIMER_SIGNALS = (signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF)
_FUTEX = Struct("<i")


@system_call(93, 94)  # and exit_group
def exit_(process: Process, status: int) -> int:
    raise Ended(status & 0xFF)


@system_call(134)
def rt_sigaction(process: Process, number: int, new_address: int, old_address: int) -> int:
    number = as_int(number)
    if not 1 <= number <= SIGNAL_COUNT or (new_address and number in UNSTOPPABLE):
        raise error(errno.EINVAL)
    former = process.signals.actions[number]
    if new_address:
        process.signals.set_action(number, Action(*read_struct(process.memory, new_address, _ACTION)))
    if old_address:
        process.memory.write(old_address, _ACTION.pack(*former))
    return 0


@system_call(135)
def rt_sigprocmask(process: Process, how: int, new_address: int, old_address: int) -> int:
    former = process.signals.blocked
    if new_address:
        (mask,) = read_struct(process.memory, new_address, _SIGNAL_SET)
        masks = {SIG_BLOCK: former | mask, SIG_UNBLOCK: former & ~mask, SIG_SETMASK: mask}
        if as_int(how) not in masks:
            raise error(errno.EINVAL)
        process.signals.block_only(masks[as_int(how)])
    if old_address:
        process.memory.write(old_address, _SIGNAL_SET.pack(former))
    return 0


@system_call(132)
def sigaltstack(process: Process, new_address: int, old_address: int) -> int:
    former = process.signals.alternate_stack
    if new_address:
        process.signals.alternate_stack = read_struct(process.memory, new_address, _SIGNAL_STACK)
    if old_address:
        process.memory.write(old_address, _SIGNAL_STACK.pack(*former))
    return 0


@system_call(136)
def rt_sigpending(process: Process, address: int) -> int:
    process.memory.write(address, _SIGNAL_SET.pack(process.signals.pending))
    return 0


@system_call(129, 130)  # and tkill
def kill(process: Process, process_id: int, number: int) -> int:
    """The guest can signal only itself, and the host never sees it."""
    number = as_int(number)
    if not 0 <= number <= SIGNAL_COUNT:
        raise error(errno.EINVAL)
    require_self(process, process_id)
    if number:
        process.signals.send(number)
    return 0


@system_call(131)
def tgkill(process: Process, process_id: int, thread_id: int, number: int) -> int:
    return kill(process, thread_id, number)


@system_call(102)
def getitimer(process: Process, which: int, address: int) -> int:
    if which >= len(_TIMER_SIGNALS):
        raise error(errno.EINVAL)
    if address:
        process.memory.write(address, _TIMER.pack(0, 0))
    return 0


@system_call(103)
def setitimer(process: Process, which: int, address: int, old_address: int) -> int:
    """There are no timers. A program that waits for one's handler would hang, so it is stopped here."""
    is_set = address and any(read_struct(process.memory, address, _TIMER))
    getitimer(process, which, old_address)
    if is_set:
        process.signals.refuse_handler(_TIMER_SIGNALS[which])
        raise error(errno.ENOSYS)
    return 0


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
        raise ProgramError(
            "the program waits for another thread, and there is none; "
            "look for a lock that it takes twice, or a condition that nothing signals"
        )
    clock = CLOCK_REALTIME if operation & FUTEX_CLOCK_REALTIME else CLOCK_MONOTONIC
    clock_nanosleep(process, clock, TIMER_ABSTIME if command == FUTEX_WAIT_BITSET else 0, timeout_address)
    raise error(errno.ETIMEDOUT)


@system_call(99, 124)  # and sched_yield
def set_robust_list(process: Process) -> int:
    """These matter only to other threads."""
    return 0
