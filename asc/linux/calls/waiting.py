"""Waiting until files can be read or written."""

from __future__ import annotations

import errno
from collections import defaultdict
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux.abi import as_int, error, system_call
from asc.linux.calls.clocks import read_duration, write_duration
from asc.linux.descriptors import DESCRIPTOR_LIMIT
from asc.linux.world import CLOCK_MONOTONIC

if TYPE_CHECKING:
    from asc.linux.process import Process

POLLIN, POLLPRI, POLLOUT, POLLERR, POLLHUP, POLLNVAL = (1 << bit for bit in range(6))
_POLLFD = Struct("<iHH")
_MILLISECOND = 10**6
_LONGEST_WAIT_MILLISECONDS = 2**31 - 1
_SELECT_EVENTS = POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI  # for each of its three sets


@system_call(73)
def ppoll(process: Process, address: int, count: int, timeout_address: int) -> int:
    if count > DESCRIPTOR_LIMIT:
        raise error(errno.EINVAL)
    table = process.memory.view(address, count * _POLLFD.size, writable=True)
    requests = [(number, events) for number, events, _ in _POLLFD.iter_unpack(table)]
    answers = _poll(process, requests, timeout_address)
    table[:] = b"".join(
        _POLLFD.pack(*request, answer) for request, answer in zip(requests, answers, strict=True)
    )
    return sum(map(bool, answers))


@system_call(72)
def pselect6(process: Process, count: int, readable: int, writable: int, urgent: int, timeout: int) -> int:
    if (count := min(as_int(count), DESCRIPTOR_LIMIT)) < 0:
        raise error(errno.EINVAL)
    size = -(-count // 64) * 8
    sets = {
        events: process.memory.view(address, size, writable=True)
        for events, address in zip(_SELECT_EVENTS, (readable, writable, urgent), strict=True)
        if address
    }
    requests = [
        (number, events)
        for events, bits in sets.items()
        for number in range(count)
        if bits[number // 8] >> number % 8 & 1
    ]
    if not all(number in process.descriptors for number, _ in requests):
        raise error(errno.EBADF)
    answers = _poll(process, requests, timeout)
    ready = [request for request, answer in zip(requests, answers, strict=True) if request[1] & answer]
    for events, bits in sets.items():
        bits[:] = sum(1 << number for number, asked in ready if asked == events).to_bytes(size, "little")
    return len(ready)


def _poll(process: Process, requests: list[tuple[int, int]], timeout_address: int) -> list[int]:
    """The events for each request of a descriptor and events. The timeout becomes the time that is left."""
    import select

    timeout = read_duration(process, timeout_address) if timeout_address else None
    wanted: dict[int, int] = defaultdict(int)
    for number, events in requests:
        if number >= 0:
            wanted[number] |= events
    found = {number: POLLNVAL for number in wanted if number not in process.descriptors}
    numbers = {process.descriptors[number].host: number for number in wanted if number not in found}
    poller, began = select.poll(), process.world.now(CLOCK_MONOTONIC)
    for descriptor, number in numbers.items():
        poller.register(descriptor, wanted[number])
    milliseconds = None if timeout is None else min(timeout / _MILLISECOND, _LONGEST_WAIT_MILLISECONDS)
    found |= {numbers[descriptor]: events for descriptor, events in poller.poll(0 if found else milliseconds)}
    if timeout:
        if not found:
            process.world.count_as_slept(timeout)
        write_duration(process, timeout_address, timeout - (process.world.now(CLOCK_MONOTONIC) - began))
    return [found.get(number, 0) & (events | POLLERR | POLLHUP | POLLNVAL) for number, events in requests]
