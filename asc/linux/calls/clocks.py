"""Telling the time, and sleeping."""

from __future__ import annotations

import errno
from contextlib import suppress
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux import blocking
from asc.linux.abi import Interrupted, as_int, error, read_struct, system_call
from asc.linux.world import CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME, CLOCK_REALTIME, SECOND, TICK
from asc.vm.memory import BadAddress

if TYPE_CHECKING:
    from asc.linux.process import Process

TIMER_ABSTIME = 1
RUSAGE_CHILDREN = -1
TIME = Struct("<qq")  # seconds, then nanoseconds or microseconds
_TIMES = Struct("<q24x")
_RUSAGE = Struct("<qq16xq104x")
_TIME_ZONE_BYTES = 8
MICROSECOND = 1000


@system_call(113)
def clock_gettime(process: Process, clock: int, address: int) -> int:
    process.memory.write(address, TIME.pack(*divmod(process.world.now(as_int(clock)), SECOND)))
    return 0


@system_call(114)
def clock_getres(process: Process, clock: int, address: int) -> int:
    process.world.now(as_int(clock))  # refuses an unknown clock
    if address:
        process.memory.write(address, TIME.pack(0, 1))
    return 0


@system_call(169)
def gettimeofday(process: Process, address: int, zone_address: int) -> int:
    if address:
        process.memory.write(address, TIME.pack(*_timeval(process.world.now(CLOCK_REALTIME))))
    if zone_address:
        process.memory.write(zone_address, bytes(_TIME_ZONE_BYTES))
    return 0


@system_call(153)
def times(process: Process, address: int) -> int:
    if address:
        process.memory.write(address, _TIMES.pack(process.world.now(CLOCK_PROCESS_CPUTIME) // TICK))
    return process.world.now(CLOCK_MONOTONIC) // TICK


@system_call(165)
def getrusage(process: Process, who: int, address: int) -> int:
    if not RUSAGE_CHILDREN <= as_int(who) <= 1:
        raise error(errno.EINVAL)
    world = process.world
    usage = _RUSAGE.pack(*_timeval(world.now(CLOCK_PROCESS_CPUTIME)), world.peak_kibibytes())
    process.memory.write(address, bytes(len(usage)) if as_int(who) == RUSAGE_CHILDREN else usage)
    return 0


@system_call(101)
def nanosleep(process: Process, address: int, left_address: int) -> int:
    return clock_nanosleep(process, CLOCK_MONOTONIC, 0, address, left_address)


@system_call(115)
def clock_nanosleep(process: Process, clock: int, flags: int, address: int, left_address: int) -> int:
    now = process.world.now(as_int(clock))
    duration = read_duration(process, address)
    deadline = blocking.deadline_after(process, duration - now if flags & TIMER_ABSTIME else duration)
    try:
        return blocking.wait(process, deadline=deadline)
    except Interrupted:
        if left_address and not flags & TIMER_ABSTIME:
            write_time_left(process, left_address, deadline)
        raise


def read_duration(process: Process, address: int, unit: int = 1) -> int:
    """The nanoseconds in a `struct timespec`, or with the unit of a microsecond, in a `struct timeval`."""
    seconds, fraction = read_struct(process.memory, address, TIME)
    if seconds < 0 or not 0 <= fraction * unit < SECOND:
        raise error(errno.EINVAL)
    return int(seconds * SECOND + fraction * unit)


def write_time_left(process: Process, address: int, deadline: int) -> None:
    duration = deadline - process.world.now(CLOCK_MONOTONIC)
    with suppress(BadAddress):  # as on Linux, a constant timeout is no error
        process.memory.write(address, TIME.pack(*divmod(max(0, duration), SECOND)))


def _timeval(time: int) -> tuple[int, int]:
    return time // SECOND, time % SECOND // MICROSECOND
