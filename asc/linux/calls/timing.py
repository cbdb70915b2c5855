"""Timers: the three of setitimer and alarm, and those that the guest creates."""

from __future__ import annotations

import errno
import signal
from itertools import count
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux.abi import as_int, error, read_struct, system_call
from asc.linux.calls.clocks import MICROSECOND, TIME, TIMER_ABSTIME, read_duration
from asc.linux.calls.signalling import MOST_QUEUED
from asc.linux.signals import SI_TIMER, SIGNAL_COUNT, Info
from asc.linux.timers import Timer
from asc.linux.world import SECOND, basic_clock

if TYPE_CHECKING:
    from asc.linux.process import Process

SIGEV_SIGNAL, SIGEV_NONE, SIGEV_THREAD_ID = 0, 1, 4
_EVENT = Struct("<Qii")  # the value, the signal, and how to notify
_ID = Struct("<i")
_LONGEST = 2**63 - 1


@system_call(102)
def getitimer(process: Process, which: int, address: int) -> int:
    return _report(process, _interval_timer(process, which), address, MICROSECOND)


@system_call(103)
def setitimer(process: Process, which: int, address: int, old_address: int) -> int:
    return _set(process, _interval_timer(process, which), 0, address, old_address, MICROSECOND)


@system_call(107)
def timer_create(process: Process, clock: int, event: int, address: int) -> int:
    timers = process.timers.created
    identity = next(number for number in count() if number not in timers)
    default = identity, signal.SIGALRM, SIGEV_SIGNAL
    value, number, how = read_struct(process.memory, event, _EVENT) if event else default
    if how != SIGEV_NONE and (how not in (SIGEV_SIGNAL, SIGEV_THREAD_ID) or not 1 <= number <= SIGNAL_COUNT):
        raise error(errno.EINVAL)
    if len(timers) >= MOST_QUEUED:
        raise error(errno.EAGAIN)
    info = None if how == SIGEV_NONE else Info(number, SI_TIMER, identity, value)
    timer = Timer(basic_clock(as_int(clock)), info)
    process.memory.write(address, _ID.pack(identity))
    timers[identity] = timer
    return 0


@system_call(108)
def timer_gettime(process: Process, identity: int, address: int) -> int:
    return _report(process, _created_timer(process, identity), address, 1)


@system_call(109)
def timer_getoverrun(process: Process, identity: int) -> int:
    return _created_timer(process, identity).overruns


@system_call(110)
def timer_settime(process: Process, identity: int, flags: int, address: int, old_address: int) -> int:
    return _set(process, _created_timer(process, identity), flags, address, old_address, 1)


@system_call(111)
def timer_delete(process: Process, identity: int) -> int:
    process.timers.set(_created_timer(process, identity), None, 0)
    del process.timers.created[as_int(identity)]
    return 0


def _interval_timer(process: Process, which: int) -> Timer:
    if not 0 <= as_int(which) < len(process.timers.of_setitimer):
        raise error(errno.EINVAL)
    return process.timers.of_setitimer[as_int(which)]


def _created_timer(process: Process, identity: int) -> Timer:
    if as_int(identity) not in process.timers.created:
        raise error(errno.EINVAL)
    return process.timers.created[as_int(identity)]


def _set(process: Process, timer: Timer, flags: int, address: int, old_address: int, unit: int) -> int:
    interval, first = (
        min(read_duration(process, address + offset, unit), _LONGEST) if address else 0
        for offset in (0, TIME.size)
    )
    if old_address:
        _report(process, timer, old_address, unit)
    start = 0 if flags & TIMER_ABSTIME else process.world.now(timer.clock)
    process.timers.set(timer, start + first if first else None, interval)
    return 0


def _report(process: Process, timer: Timer, address: int, unit: int) -> int:
    """A time of zero would say that the timer is not armed."""
    left = 0 if timer.expiry is None else max(process.timers.time_left(timer), unit)
    times = (TIME.pack(time // SECOND, time % SECOND // unit) for time in (timer.interval, left))
    process.memory.write(address, b"".join(times))
    return 0
