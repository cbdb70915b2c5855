"""Waiting until files can be read or written."""

from __future__ import annotations

import errno
from collections import defaultdict
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux import blocking
from asc.linux.abi import as_int, error, read_struct, system_call
from asc.linux.blocking import POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLPRI
from asc.linux.calls.clocks import read_duration, write_time_left
from asc.linux.calls.signalling import mask_during_wait
from asc.linux.descriptors import DESCRIPTOR_LIMIT

if TYPE_CHECKING:
    from asc.linux.process import Process

_POLLFD = Struct("<iHH")
_POINTER = Struct("<Q")
_SELECT_EVENTS = POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI  # for each of its three sets


@system_call(73)
def ppoll(process: Process, address: int, count: int, timeout_address: int, mask: int) -> int:
    if count > DESCRIPTOR_LIMIT:
        raise error(errno.EINVAL)
    table = process.memory.view(address, count * _POLLFD.size, writable=True)
    requests = [(number, events) for number, events, _ in _POLLFD.iter_unpack(table)]
    answers = _poll(process, requests, timeout_address, mask)
    table[:] = b"".join(
        _POLLFD.pack(*request, answer) for request, answer in zip(requests, answers, strict=True)
    )
    return sum(map(bool, answers))


@system_call(72)
def pselect6(
    process: Process, count: int, readable: int, writable: int, urgent: int, timeout: int, masking: int
) -> int:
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
    mask = read_struct(process.memory, masking, _POINTER)[0] if masking else 0
    answers = _poll(process, requests, timeout, mask)
    ready = [request for request, answer in zip(requests, answers, strict=True) if request[1] & answer]
    for events, bits in sets.items():
        bits[:] = sum(1 << number for number, asked in ready if asked == events).to_bytes(size, "little")
    return len(ready)


def _poll(process: Process, requests: list[tuple[int, int]], timeout_address: int, mask: int) -> list[int]:
    """The events for each request of a descriptor and events. The timeout becomes the time that is left."""
    import select

    timeout = read_duration(process, timeout_address) if timeout_address else None
    wanted: dict[int, int] = defaultdict(int)
    for number, events in requests:
        if number >= 0:
            wanted[number] |= events
    found = {number: POLLNVAL for number in wanted if number not in process.descriptors}
    numbers = {process.descriptors[number].host: number for number in wanted if number not in found}
    poller = select.poll()
    for descriptor, number in numbers.items():
        poller.register(descriptor, wanted[number])

    def has_events(seconds: float) -> bool:
        found.update((numbers[descriptor], events) for descriptor, events in poller.poll(seconds * 1000))
        return bool(found)

    deadline = None if timeout is None else blocking.deadline_after(process, timeout)
    try:
        with mask_during_wait(process, mask):
            blocking.wait(process, has_events, deadline)
    finally:
        if timeout and deadline:
            write_time_left(process, timeout_address, deadline)
    return [found.get(number, 0) & (events | POLLERR | POLLHUP | POLLNVAL) for number, events in requests]
