"""The machine's one core, and how the guest is scheduled on it."""

from __future__ import annotations

import errno
import os
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux.abi import as_int, error, read_struct, system_call
from asc.linux.calls.identity import require_self

if TYPE_CHECKING:
    from asc.linux.process import Process

_ONE_CORE = (1).to_bytes(8, "little")
_INTEGER = Struct("<i")
_PROBE = Struct("<qQ")
_NICEST, _LEAST_NICE = 19, -20
_FD, _C, _ZBA, _ZBB, _ZBS, _ZICOND = (1 << bit for bit in (0, 1, 3, 4, 5, 35))
_BASE_IMA, _FAST = 1, 3
# By key: three ids of the vendor, the base, the extensions, and twice the speed of misaligned accesses.
_HARDWARE = {0: 0, 1: 0, 2: 0, 3: _BASE_IMA, 4: _FD | _C | _ZBA | _ZBB | _ZBS | _ZICOND, 5: _FAST, 9: _FAST}


@system_call(123)
def sched_getaffinity(process: Process, process_id: int, size: int, address: int) -> int:
    if as_int(size) < len(_ONE_CORE):
        raise error(errno.EINVAL)
    process.memory.write(address, _ONE_CORE)
    return len(_ONE_CORE)


@system_call(122)
def sched_setaffinity(process: Process, process_id: int, size: int, address: int) -> int:
    require_self(process, process_id)
    if as_int(size) <= 0 or not process.memory.read(address, 1)[0] & 1:
        raise error(errno.EINVAL)
    return 0


@system_call(168)
def getcpu(process: Process, core_address: int, node_address: int) -> int:
    for address in filter(None, (core_address, node_address)):
        process.memory.write(address, _INTEGER.pack(0))
    return 0


@system_call(258)
def riscv_hwprobe(process: Process, address: int, count: int, set_size: int, cores: int, flags: int) -> int:
    if as_int(flags):
        raise error(errno.EINVAL)
    table = process.memory.view(address, count * _PROBE.size, writable=True)
    answers = [(key, _HARDWARE[key]) if key in _HARDWARE else (-1, 0) for key, _ in _PROBE.iter_unpack(table)]
    table[:] = b"".join(_PROBE.pack(*answer) for answer in answers)
    return 0


@system_call(141)
def getpriority(process: Process, kind: int, who: int) -> int:
    if not os.PRIO_PROCESS <= as_int(kind) <= os.PRIO_USER:
        raise error(errno.EINVAL)
    return _NICEST + 1 - process.niceness


@system_call(140)
def setpriority(process: Process, kind: int, who: int, niceness: int) -> int:
    """It is only remembered: the host could not take its own priority back after the run."""
    getpriority(process, kind, who)
    require_self(process, who)
    process.niceness = max(_LEAST_NICE, min(as_int(niceness), _NICEST))
    return 0


@system_call(120)
def sched_getscheduler(process: Process, process_id: int) -> int:
    require_self(process, process_id)
    return os.SCHED_OTHER


@system_call(121)
def sched_getparam(process: Process, process_id: int, address: int) -> int:
    require_self(process, process_id)
    process.memory.write(address, _INTEGER.pack(0))
    return 0


@system_call(119)
def sched_setscheduler(process: Process, process_id: int, policy: int, address: int) -> int:
    if as_int(policy) != os.SCHED_OTHER:
        raise error(errno.EPERM)
    return sched_setparam(process, process_id, address)


@system_call(118)
def sched_setparam(process: Process, process_id: int, address: int) -> int:
    require_self(process, process_id)
    if read_struct(process.memory, address, _INTEGER) != (0,):
        raise error(errno.EINVAL)
    return 0


@system_call(125)
def sched_get_priority_max(process: Process, policy: int) -> int:
    return os.sched_get_priority_max(as_int(policy))


@system_call(126)
def sched_get_priority_min(process: Process, policy: int) -> int:
    return os.sched_get_priority_min(as_int(policy))
