"""What the guest may ask about itself and its machine."""

from __future__ import annotations

import errno
import os
import resource
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux.abi import as_int, error, read_struct, system_call
from asc.linux.address_space import MAX_STACK_BYTES
from asc.linux.descriptors import DESCRIPTOR_LIMIT
from asc.linux.world import CLOCK_MONOTONIC, SECOND
from asc.vm.layout import WORD_MASK

if TYPE_CHECKING:
    from asc.linux.process import Process

_UNAME = (b"Linux", b"asc", b"6.1.0", b"#1", b"riscv64", b"(none)")
_UNAME_FIELD_BYTES = 65
_SYSINFO = Struct("<q24xQQ32xH22xI4x")  # uptime, total and free memory, processes, the unit of memory
_RLIMIT = Struct("<QQ")
_RESOURCE_COUNT = 16
_ID = Struct("<I")
_MOST_RANDOM_BYTES = 32 << 20  # in one call, as on Linux


@system_call(172, 178, 96)  # and gettid, set_tid_address: the only thread has the process's id
def getpid(process: Process) -> int:
    return process.world.process_id


@system_call(173)
def getppid(process: Process) -> int:
    return process.world.parent_id


@system_call(174)
def getuid(process: Process) -> int:
    return os.getuid()


@system_call(175)
def geteuid(process: Process) -> int:
    return os.geteuid()


@system_call(176)
def getgid(process: Process) -> int:
    return os.getgid()


@system_call(177)
def getegid(process: Process) -> int:
    return os.getegid()


@system_call(148)
def getresuid(process: Process, real: int, effective: int, saved: int) -> int:
    return _put_ids(process, (real, effective, saved), os.getresuid())


@system_call(150)
def getresgid(process: Process, real: int, effective: int, saved: int) -> int:
    return _put_ids(process, (real, effective, saved), os.getresgid())


@system_call(158)
def getgroups(process: Process, room: int, address: int) -> int:
    groups = os.getgroups()
    if room := as_int(room):
        if room < len(groups):
            raise error(errno.EINVAL)
        process.memory.write(address, b"".join(map(_ID.pack, groups)))
    return len(groups)


def _put_ids(process: Process, addresses: tuple[int, ...], ids: tuple[int, ...]) -> int:
    for address, value in zip(addresses, ids, strict=True):
        process.memory.write(address, _ID.pack(value))
    return 0


@system_call(155, 156)  # and getsid
def getpgid(process: Process, process_id: int) -> int:
    """The guest is alone in its group and its session."""
    require_self(process, process_id)
    return process.world.process_id


def require_self(process: Process, process_id: int) -> None:
    if as_int(process_id) not in (0, process.world.process_id):
        raise error(errno.EPERM)


@system_call(160)
def uname(process: Process, address: int) -> int:
    process.memory.write(address, b"".join(field.ljust(_UNAME_FIELD_BYTES, b"\0") for field in _UNAME))
    return 0


@system_call(179)
def sysinfo(process: Process, address: int) -> int:
    uptime = process.world.now(CLOCK_MONOTONIC) // SECOND
    free = process.address_space.free_bytes()
    process.memory.write(address, _SYSINFO.pack(uptime, process.memory.limit, free, 1, 1))
    return 0


@system_call(278)
def getrandom(process: Process, address: int, size: int) -> int:
    buffer = process.memory.view(address, min(size, _MOST_RANDOM_BYTES), writable=True)
    buffer[:] = process.world.random_bytes(len(buffer))
    return len(buffer)


@system_call(261)
def prlimit64(process: Process, process_id: int, kind: int, new_address: int, old_address: int) -> int:
    """New limits, but for the stack's, are accepted and have no effect."""
    kind = as_int(kind)
    require_self(process, process_id)
    if not 0 <= kind < _RESOURCE_COUNT:
        raise error(errno.EINVAL)
    limits = {
        resource.RLIMIT_STACK: (process.address_space.stack_limit, MAX_STACK_BYTES),
        resource.RLIMIT_NOFILE: (DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT),
        resource.RLIMIT_AS: (process.memory.limit,) * 2,
    }
    if new_address and kind == resource.RLIMIT_STACK:
        process.address_space.limit_stack(read_struct(process.memory, new_address, _RLIMIT)[0])
    if old_address:
        process.memory.write(old_address, _RLIMIT.pack(*limits.get(kind, (WORD_MASK, WORD_MASK))))
    return 0


@system_call(163)
def getrlimit(process: Process, kind: int, address: int) -> int:
    return prlimit64(process, 0, kind, 0, address)


@system_call(164)
def setrlimit(process: Process, kind: int, address: int) -> int:
    return prlimit64(process, 0, kind, address, 0)
