"""Reading and writing an open file, which may have to wait."""

from __future__ import annotations

import errno
import fcntl
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from asc.linux import blocking, host
from asc.linux.abi import Interrupted, Suspended, error
from asc.linux.descriptors import OpenFile

if TYPE_CHECKING:
    from asc.linux.process import Process

Buffers = Sequence[bytes | memoryview]

_PIPE_BUF = 4096  # a pipe that is ready takes this much without a wait
_RANDOM_STEP_BYTES = 1 << 20


def send(process: Process, file: OpenFile, buffers: Buffers, offset: int | None = None) -> int:
    if offset is not None and file.steady:
        raise error(errno.ESPIPE)
    if offset is None and _must_wait_here(process, file, os.O_RDONLY):
        data = memoryview(buffers[0] if len(buffers) == 1 else b"".join(buffers))
        return _in_parts(
            process,
            file,
            blocking.POLLOUT,
            len(data),
            lambda done: os.write(file.host, data[done:][:_PIPE_BUF]),
        )
    if not (mapped := process.mappings.find(file.host)):
        return _write(file, buffers, offset)
    if fcntl.fcntl(file.host, fcntl.F_GETFL) & os.O_APPEND:
        start = os.fstat(file.host).st_size
    else:
        start = os.lseek(file.host, 0, os.SEEK_CUR) if offset is None else offset
    with mapped.changing(start, start + sum(map(len, buffers))):
        return _write(file, buffers, offset)


def receive(process: Process, file: OpenFile, buffers: list[memoryview], offset: int | None = None) -> int:
    if file.is_random and host.access_mode(file.host) != os.O_WRONLY:
        return _fill_randomly(process, buffers)
    if offset is not None:
        if file.steady:
            raise error(errno.ESPIPE)
        return os.preadv(file.host, buffers, offset)
    size = sum(map(len, buffers))
    if file.steady:
        return _in_parts(
            process, file, blocking.POLLIN, size, lambda done: os.readv(file.host, _without(buffers, done))
        )
    if size and _must_wait_here(process, file, os.O_WRONLY):
        blocking.wait(process, blocking.readiness(file.host, blocking.POLLIN), restarts=True)
    return os.readv(file.host, buffers)


def _write(file: OpenFile, buffers: Buffers, offset: int | None) -> int:
    return os.writev(file.host, buffers) if offset is None else os.pwritev(file.host, buffers, offset)


def _must_wait_here(process: Process, file: OpenFile, unfit_mode: int) -> bool:
    """Nothing could break into a wait inside the host's call."""
    if not (process.can_be_interrupted and file.is_slow):
        return False
    flags = fcntl.fcntl(file.host, fcntl.F_GETFL)
    return not flags & os.O_NONBLOCK and flags & os.O_ACCMODE != unfit_mode


def _in_parts(process: Process, file: OpenFile, events: int, size: int, move: Callable[[int], int]) -> int:
    """Move `size` bytes, or those up to the end, an error or a signal. `move` is told how many are done."""
    waits = _must_wait_here(process, file, os.O_WRONLY if events == blocking.POLLIN else os.O_RDONLY)
    done, is_ready = process.progress or 0, blocking.readiness(file.host, events)
    try:
        while done < size:
            if waits and not is_ready(0):
                blocking.wait(process, is_ready, restarts=True, takes_time=not file.steady)
            if not (count := move(done)):
                break
            done += count
    except Suspended:
        raise Suspended(done) from None
    except (Interrupted, BlockingIOError):
        if not done:
            raise
    return done


def _without(buffers: list[memoryview], count: int) -> list[memoryview]:
    """The buffers, less their first bytes."""
    rest = []
    for buffer in buffers:
        rest.append(buffer[count:])
        count = max(0, count - len(buffer))
    return rest


def _fill_randomly(process: Process, buffers: list[memoryview]) -> int:
    for buffer in buffers:
        for start in range(0, len(buffer), _RANDOM_STEP_BYTES):
            part = buffer[start : start + _RANDOM_STEP_BYTES]
            part[:] = process.world.random_bytes(len(part))
    return sum(map(len, buffers))
