"""Moving bytes between the guest's memory and its open files."""

from __future__ import annotations

import errno
import os
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux import host
from asc.linux.abi import Interrupted, Suspended, as_int, as_long, error, read_struct, system_call
from asc.linux.descriptors import OpenFile
from asc.linux.streams import receive, send

if TYPE_CHECKING:
    from asc.linux.process import Process

_IOVEC = Struct("<QQ")
_MOST_IOVECS = 1024
_OFFSET = Struct("<q")
_COPY_STEP_BYTES = 1 << 20
_MOST_BYTES = 0x7FFF_F000  # in one call, as on Linux


@system_call(63)
def read(process: Process, number: int, address: int, size: int) -> int:
    return receive(process, process.descriptors[number], [process.memory.view(address, size, True)])


@system_call(64)
def write(process: Process, number: int, address: int, size: int) -> int:
    return send(process, process.descriptors[number], [process.memory.view(address, size)])


@system_call(65)
def readv(process: Process, number: int, vectors: int, count: int) -> int:
    return receive(process, process.descriptors[number], _buffers(process, vectors, count, writable=True))


@system_call(66)
def writev(process: Process, number: int, vectors: int, count: int) -> int:
    return send(process, process.descriptors[number], _buffers(process, vectors, count, writable=False))


@system_call(67)
def pread(process: Process, number: int, address: int, size: int, offset: int) -> int:
    return receive(process, process.descriptors[number], [process.memory.view(address, size, True)], offset)


@system_call(68)
def pwrite(process: Process, number: int, address: int, size: int, offset: int) -> int:
    return send(process, process.descriptors[number], [process.memory.view(address, size)], offset)


@system_call(69)
def preadv(process: Process, number: int, vectors: int, count: int, offset: int) -> int:
    return receive(process, process.descriptors[number], _buffers(process, vectors, count, True), offset)


@system_call(70)
def pwritev(process: Process, number: int, vectors: int, count: int, offset: int) -> int:
    return send(process, process.descriptors[number], _buffers(process, vectors, count, False), offset)


@system_call(286)
def preadv2(process: Process, number: int, vectors: int, count: int, offset: int, _: int, flags: int) -> int:
    if as_int(flags):
        raise error(errno.EOPNOTSUPP)
    arguments = process, number, vectors, count
    return readv(*arguments) if as_long(offset) == -1 else preadv(*arguments, offset)


@system_call(287)
def pwritev2(process: Process, number: int, vectors: int, count: int, offset: int, _: int, flags: int) -> int:
    if as_int(flags):
        raise error(errno.EOPNOTSUPP)
    arguments = process, number, vectors, count
    return writev(*arguments) if as_long(offset) == -1 else pwritev(*arguments, offset)


@system_call(71)
def sendfile(process: Process, sink: int, source: int, source_offset: int, size: int) -> int:
    return _copy(process, source, source_offset, sink, 0, size)


@system_call(285)
def copy_file_range(
    process: Process, source: int, source_offset: int, sink: int, sink_offset: int, size: int, flags: int
) -> int:
    if as_int(flags) or not _is_stored(process.descriptors[sink]):
        raise error(errno.EINVAL)
    return _copy(process, source, source_offset, sink, sink_offset, size)


@system_call(62)
def lseek(process: Process, number: int, offset: int, whence: int) -> int:
    file = process.descriptors[number]
    if file.steady:
        raise error(errno.ESPIPE)
    return os.lseek(file.host, as_long(offset), as_int(whence))


def _buffers(process: Process, vectors: int, count: int, writable: bool) -> list[memoryview]:
    if count > _MOST_IOVECS:
        raise error(errno.EINVAL)
    memory = process.memory
    table = _IOVEC.iter_unpack(memory.view(vectors, count * _IOVEC.size))
    return [memory.view(address, size, writable) for address, size in table]


def _is_stored(file: OpenFile) -> bool:
    return not file.steady and host.is_regular(file.host)


def _copy(process: Process, source: int, source_offset: int, sink: int, sink_offset: int, size: int) -> int:
    """Each offset is the address of one, or 0 for the file's own position."""
    memory, reader, writer = process.memory, process.descriptors[source], process.descriptors[sink]
    if not _is_stored(reader):
        raise error(errno.EINVAL)
    start = (
        read_struct(memory, source_offset, _OFFSET)[0]
        if source_offset
        else lseek(process, source, 0, os.SEEK_CUR)
    )
    place = read_struct(memory, sink_offset, _OFFSET)[0] if sink_offset else None
    if start < 0 or (place or 0) < 0:
        raise error(errno.EINVAL)
    done, size = 0, min(size, _MOST_BYTES)
    if host.identity(reader.host) == host.identity(writer.host):  # or the copy would feed itself
        size = max(0, min(size, os.fstat(reader.host).st_size - start))
    while data := os.pread(reader.host, min(size - done, _COPY_STEP_BYTES), start + done):
        try:
            count = send(process, writer, [data], None if place is None else place + done)
        except Suspended as suspension:
            if not done:
                raise
            done += suspension.progress
            break
        except (OSError, Interrupted):
            if not done:
                raise
            break  # the next call reports it
        done, process.progress = done + count, None
    if source_offset:
        memory.write(source_offset, _OFFSET.pack(start + done))
    else:
        os.lseek(reader.host, start + done, os.SEEK_SET)
    if place is not None:
        memory.write(sink_offset, _OFFSET.pack(place + done))
    return done
