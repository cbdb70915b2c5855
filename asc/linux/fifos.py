"""Opening a FIFO, which waits for its other end."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from asc.linux import blocking, host

if TYPE_CHECKING:
    from asc.linux.process import Process


def would_wait(path: bytes, flags: int) -> bool:
    waits = not flags & (os.O_NONBLOCK | os.O_PATH | os.O_RDWR | os.O_EXCL)
    return waits and os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode)


def open_interruptibly(process: Process, path: bytes, flags: int) -> int:
    opened: list[int] = []

    def has_other_end(seconds: float) -> bool:
        time.sleep(seconds)
        try:
            opened[:] = opened or [os.open(path, flags | os.O_NONBLOCK)]
        except OSError as failure:
            if failure.errno != errno.ENXIO:  # which says that there is no reader
                raise
            return False
        return bool(flags & os.O_WRONLY) or _has_had_writer(opened[0])

    try:
        blocking.wait(process, has_other_end, restarts=True)
    except BaseException:
        for descriptor in opened:
            os.close(descriptor)
        raise
    os.set_blocking(opened[0], True)
    return opened[0]


def peek(descriptor: int) -> bytes | None:
    """What a pipe holds, which stays in it. None if it is empty and has a writer."""
    with ExitStack() as stack:
        reader, writer = os.pipe()
        stack.callback(os.close, reader)
        stack.callback(os.close, writer)
        capacity = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, fcntl.fcntl(descriptor, fcntl.F_GETPIPE_SZ))
        try:
            return os.read(reader, host.call("tee", descriptor, writer, capacity, os.SPLICE_F_NONBLOCK))
        except BlockingIOError:
            return None


def _has_had_writer(descriptor: int) -> bool:
    return bool(blocking.readiness(descriptor, blocking.POLLIN)(0)) or peek(descriptor) is None
