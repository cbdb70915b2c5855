"""Reading and writing an open file, which may have to wait."""

from __future__ import annotations

import errno
import fcntl
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from asc.linux import blocking, host
from asc.linux.abi import Interrupted, Suspended, error
from asc.linux.descriptors import OpenFile
from asc.linux.observer import Buffers

if TYPE_CHECKING:
    from asc.linux.process import Process

_PIPE_BUF = 4096  # a pipe that is ready takes this much without a wait
_RANDOM_STEP_BYTES = 1 << 20


def send(process: Process, file: OpenFile, buffers: Buffers, offset: int | None = None) -> int:
    if offset is not None and file.steady:
        raise error(errno.ESPIPE)
    done = 0 if offset is not None else process.progress or process.observer.count_repeated(file, buffers)
    if offset is None and (_must_wait_here(process, file, os.O_RDONLY) or done):
        data = memoryview(buffers[0] if len(buffers) == 1 else b"".join(buffers))
        step = _PIPE_BUF if file.is_slow else len(data)

        def write_part(done: int) -> int:
            return _write(process, file, [data[done : done + step]], None)

        return _in_parts(process, file, blocking.POLLOUT, range(done, len(data)), write_part)
    return _write(process, file, buffers, offset)


def receive(process: Process, file: OpenFile, buffers: list[memoryview], offset: int | None = None) -> int:
    if file.is_random and host.access_mode(file.host) != os.O_WRONLY:
        return _fill_randomly(process, buffers)
    if offset is not None:
        if file.steady:
            raise error(errno.ESPIPE)
        return os.preadv(file.host, buffers, offset)
    size = sum(map(len, buffers))

    def read_part(done: int) -> int:
        rest = _without(buffers, done) if done else buffers
        process.observer.has_read(file, rest, count := os.readv(file.host, rest))
        return count

    if file.steady:
        return _in_parts(process, file, blocking.POLLIN, range(process.progress or 0, size), read_part)
    if size and _must_wait_here(process, file, os.O_WRONLY):
        blocking.wait(process, blocking.readiness(file.host, blocking.POLLIN), restarts=True)
    return read_part(0)


def _write(process: Process, file: OpenFile, buffers: Buffers, offset: int | None) -> int:
    def perform() -> int:
        return os.writev(file.host, buffers) if offset is None else os.pwritev(file.host, buffers, offset)

    if not (mapped := process.mappings.find(file.host)):
        return process.observer.write(file, buffers, offset, perform)
    start = host.start_of_write(file.host, offset)
    with mapped.changing(start, start + sum(map(len, buffers))):
        return process.observer.write(file, buffers, offset, perform)


def _must_wait_here(process: Process, file: OpenFile, unfit_mode: int) -> bool:
    """Nothing could break into a wait inside the host's call."""
    if not (process.can_be_interrupted and file.is_slow):
        return False
    flags = fcntl.fcntl(file.host, fcntl.F_GETFL)
    return not flags & os.O_NONBLOCK and flags & os.O_ACCMODE != unfit_mode


def _in_parts(process: Process, file: OpenFile, events: int, span: range, move: Callable[[int], int]) -> int:
    """Move a span of the call's bytes, until the file ends or a signal comes. `move` gets where to go on."""
    waits = _must_wait_here(process, file, os.O_WRONLY if events == blocking.POLLIN else os.O_RDONLY)
    done, is_ready = span.start, blocking.readiness(file.host, events)
    try:
        while done < span.stop:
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
