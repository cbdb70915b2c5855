"""Locks on files."""

from __future__ import annotations

import errno
import fcntl
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from asc.linux import blocking, host
from asc.linux.abi import as_int, error, read_struct, system_call
from asc.linux.locks import FLOCK

if TYPE_CHECKING:
    from asc.linux.process import Process

_OF_PROCESS = {
    5: fcntl.F_OFD_GETLK,
    6: fcntl.F_OFD_SETLK,
    7: fcntl.F_OFD_SETLKW,
}  # F_GETLK, F_SETLK, F_SETLKW
_OF_OPEN_FILE = {36: fcntl.F_OFD_GETLK, 37: fcntl.F_OFD_SETLK, 38: fcntl.F_OFD_SETLKW}
LOCK_COMMANDS = _OF_PROCESS | _OF_OPEN_FILE
_UNFIT_MODES = {fcntl.F_RDLCK: os.O_WRONLY, fcntl.F_WRLCK: os.O_RDONLY}


@system_call(32)
def flock(process: Process, number: int, operation: int) -> int:
    descriptor, operation = process.descriptors[number].host, as_int(operation)
    if process.can_be_interrupted and not operation & fcntl.LOCK_NB:
        _keep_trying(process, lambda: fcntl.flock(descriptor, operation | fcntl.LOCK_NB))
    else:
        fcntl.flock(descriptor, operation)
    if not operation & fcntl.LOCK_UN:
        process.mappings.take_in_other_processes()
    return 0


def record_lock(process: Process, descriptor: int, command: int, address: int) -> int:
    kind, whence, start, length, _ = asked = read_struct(process.memory, address, FLOCK)
    is_query = LOCK_COMMANDS[command] == fcntl.F_OFD_GETLK
    if command in _OF_PROCESS:
        if not is_query and host.access_mode(descriptor) == _UNFIT_MODES.get(kind):
            raise error(errno.EBADF)
        if whence == os.SEEK_CUR:
            whence, start = os.SEEK_SET, start + os.lseek(descriptor, 0, os.SEEK_CUR)
            if start >> 63 > 0:
                raise error(errno.EOVERFLOW)
        descriptor = process.descriptors.locks.holder(descriptor)
    answer = request = FLOCK.pack(kind, whence, start, length, 0)
    if process.can_be_interrupted and LOCK_COMMANDS[command] == fcntl.F_OFD_SETLKW:
        _keep_trying(process, lambda: fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, request))
    else:
        answer = fcntl.fcntl(descriptor, LOCK_COMMANDS[command], request)
    if is_query:
        is_free = FLOCK.unpack(answer)[0] == fcntl.F_UNLCK
        process.memory.write(address, FLOCK.pack(fcntl.F_UNLCK, *asked[1:]) if is_free else answer)
    elif kind != fcntl.F_UNLCK:
        process.mappings.take_in_other_processes()
    return 0


def _keep_trying(process: Process, lock: Callable[[], object]) -> None:
    def is_taken(seconds: float) -> bool:
        time.sleep(seconds)
        try:
            lock()
        except BlockingIOError:
            return False
        return True

    blocking.wait(process, is_taken, restarts=True)
