"""Handling, blocking, sending and awaiting signals."""

from __future__ import annotations

import errno
import os
import time
from contextlib import AbstractContextManager, nullcontext
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux import blocking, handlers
from asc.linux.abi import A0, as_int, error, read_struct, system_call
from asc.linux.calls.clocks import read_duration
from asc.linux.calls.identity import require_self
from asc.linux.signals import (
    FIRST_REAL_TIME,
    SI_TKILL,
    SI_USER,
    SIGNAL_COUNT,
    SS_ONSTACK,
    UNSTOPPABLE,
    Action,
    AlternateStack,
    Info,
    mask_of,
)
from asc.vm.layout import SP

if TYPE_CHECKING:
    from asc.linux.process import Process

SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK = range(3)
SIGRETURN = 139
MOST_QUEUED = 1024

_SIGNAL_SET = Struct("<Q")
_ACTION = Struct("<QQQ")


@system_call(134)
def rt_sigaction(process: Process, number: int, new_address: int, old_address: int) -> int:
    number = as_int(number)
    if not 1 <= number <= SIGNAL_COUNT or (new_address and number in UNSTOPPABLE):
        raise error(errno.EINVAL)
    former = process.signals.actions[number]
    if new_address:
        process.signals.set_action(number, Action(*read_struct(process.memory, new_address, _ACTION)))
        if process.signals.has_handler(number):
            handlers.map_trampoline(process)
    if old_address:
        process.memory.write(old_address, _ACTION.pack(*former))
    return 0


@system_call(SIGRETURN)
def rt_sigreturn(process: Process) -> int:
    handlers.leave(process)
    return process.state.x[A0]


@system_call(135)
def rt_sigprocmask(process: Process, how: int, new_address: int, old_address: int) -> int:
    former = process.signals.blocked
    if new_address:
        mask = _read_set(process, new_address)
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
        stack = AlternateStack(*read_struct(process.memory, new_address, handlers.STACK))
        handlers.set_alternate_stack(process, stack)
    if old_address:
        flags = former.flags | SS_ONSTACK * former.holds(process.state.x[SP])
        process.memory.write(old_address, handlers.STACK.pack(*former._replace(flags=flags)))
    return 0


@system_call(136)
def rt_sigpending(process: Process, address: int) -> int:
    signals = process.signals
    signals.due()  # takes in those from outside
    mask = mask_of({info.number for info in signals.pending}) & signals.blocked
    process.memory.write(address, _SIGNAL_SET.pack(mask))
    return 0


@system_call(133)
def rt_sigsuspend(process: Process, address: int) -> int:
    with process.signals.masked(_read_set(process, address)):
        return blocking.wait(process)


@system_call(137)
def rt_sigtimedwait(process: Process, address: int, info_address: int, timeout: int) -> int:
    signals, mask = process.signals, _read_set(process, address) & ~mask_of(UNSTOPPABLE)
    deadline = blocking.deadline_after(process, read_duration(process, timeout)) if timeout else None
    blocking.wait(
        process, lambda seconds: time.sleep(seconds) if seconds else signals.first_of(mask), deadline
    )
    if not (info := signals.first_of(mask)):
        raise error(errno.EAGAIN)
    signals.pending.remove(info)
    if info_address:
        process.memory.write(info_address, handlers.INFO.pack(*info))
    return info.number


@system_call(129)
def kill(process: Process, process_id: int, number: int) -> int:
    is_group = as_int(process_id) == -process.world.process_id
    return _send(process, 0 if is_group else process_id, sent_by_guest(process, as_int(number)))


@system_call(130)
def tkill(process: Process, thread_id: int, number: int) -> int:
    return _send(process, thread_id, sent_by_guest(process, as_int(number), SI_TKILL))


@system_call(131)
def tgkill(process: Process, process_id: int, thread_id: int, number: int) -> int:
    return tkill(process, thread_id, number)


@system_call(138)
def rt_sigqueueinfo(process: Process, process_id: int, number: int, address: int) -> int:
    info = Info(*read_struct(process.memory, address, handlers.INFO))
    return _send(process, process_id, info._replace(number=as_int(number)))


@system_call(240)
def rt_tgsigqueueinfo(process: Process, process_id: int, thread_id: int, number: int, address: int) -> int:
    return rt_sigqueueinfo(process, thread_id, number, address)


def sent_by_guest(process: Process, number: int, code: int = SI_USER) -> Info:
    return Info(number, code, process.world.process_id | os.getuid() << 32)


def mask_during_wait(process: Process, address: int) -> AbstractContextManager[None]:
    return process.signals.masked(_read_set(process, address)) if address else nullcontext()


def _send(process: Process, process_id: int, info: Info) -> int:
    """The guest can signal only itself, and the host never sees it."""
    if not 0 <= info.number <= SIGNAL_COUNT:
        raise error(errno.EINVAL)
    require_self(process, process_id)
    if info.number >= FIRST_REAL_TIME and len(process.signals.pending) >= MOST_QUEUED:
        raise error(errno.EAGAIN)
    if info.number:
        process.signals.send(info)
    return 0


def _read_set(process: Process, address: int) -> int:
    return int(read_struct(process.memory, address, _SIGNAL_SET)[0])
