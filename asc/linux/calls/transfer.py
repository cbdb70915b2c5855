"""Moving bytes between the guest's memory and its open files."""

from __future__ import annotations

import errno
import os
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux.abi import as_int, as_long, error, system_call
from asc.linux.calls.clocks import read_duration
from asc.linux.descriptors import DESCRIPTOR_LIMIT, OpenFile

if TYPE_CHECKING:
    from asc.linux.process import Process

_IOVEC = Struct("<QQ")
_MOST_IOVECS = 1024
_POLLFD = Struct("<ihh")
_MILLISECOND = 10**6


@system_call(63)
def read(process: Process, number: int, address: int, size: int) -> int:
    return _receive(process.descriptors[number], [process.memory.view(address, size, True)])


@system_call(64)
def write(process: Process, number: int, address: int, size: int) -> int:
    return os.write(process.descriptors[number].host, process.memory.view(address, size))


@system_call(65)
def readv(process: Process, number: int, vectors: int, count: int) -> int:
    return _receive(process.descriptors[number], _buffers(process, vectors, count, writable=True))


@system_call(66)
def writev(process: Process, number: int, vectors: int, count: int) -> int:
    return os.writev(process.descriptors[number].host, _buffers(process, vectors, count, writable=False))


@system_call(67)
def pread(process: Process, number: int, address: int, size: int, offset: int) -> int:
    return os.preadv(process.descriptors[number].host, [process.memory.view(address, size, True)], offset)


@system_call(68)
def pwrite(process: Process, number: int, address: int, size: int, offset: int) -> int:
    return os.pwrite(process.descriptors[number].host, process.memory.view(address, size), offset)


@system_call(62)
def lseek(process: Process, number: int, offset: int, whence: int) -> int:
    file = process.descriptors[number]
    if file.steady:
        raise error(errno.ESPIPE)
    return os.lseek(file.host, as_long(offset), as_int(whence))


@system_call(73)
def ppoll(process: Process, address: int, count: int, timeout_address: int) -> int:
    import select

    if count > DESCRIPTOR_LIMIT:
        raise error(errno.EINVAL)
    table = process.memory.view(address, count * _POLLFD.size, writable=True)
    requests = [(number, events) for number, events, _ in _POLLFD.iter_unpack(table)]
    timeout = read_duration(process, timeout_address) / _MILLISECOND if timeout_address else None
    poller = select.poll()
    hosts: dict[int, int] = {}
    answers: dict[int, int] = {}
    for number, events in requests:
        if number >= 0:
            try:
                hosts[process.descriptors[number].host] = number
                poller.register(process.descriptors[number].host, events & 0xFFFF)
            except OSError:
                answers[number] = select.POLLNVAL
    answers |= {hosts[host]: events for host, events in poller.poll(0 if answers else timeout)}
    table[:] = b"".join(_POLLFD.pack(number, events, answers.get(number, 0)) for number, events in requests)
    return len(answers)


def _buffers(process: Process, vectors: int, count: int, writable: bool) -> list[memoryview]:
    if count > _MOST_IOVECS:
        raise error(errno.EINVAL)
    memory = process.memory
    table = _IOVEC.iter_unpack(memory.view(vectors, count * _IOVEC.size))
    return [memory.view(address, size, writable) for address, size in table]


def _receive(file: OpenFile, buffers: list[memoryview]) -> int:
    if not file.steady:
        return os.readv(file.host, buffers)
    total = 0
    for buffer in buffers:
        while buffer:
            if not (count := os.readv(file.host, [buffer])):
                return total
            total += count
            buffer = buffer[count:]
    return total
