"""What all system calls share: their table, their ways to fail, and how arguments are passed."""

import errno
import os
from collections.abc import Callable
from struct import Struct
from typing import Any, NamedTuple, TypeVar

from asc.vm.memory import ADDRESS_SPACE, PAGE, Memory

A0, A7 = 10, 17
ECALL_BYTES = 4
CONSOLE_PRINTS = (1, 2, 3, 4, 11, 34, 35, 36)  # the calls with which programs for RARS and Ripes print
PATH_MAX = 4096

_Function = TypeVar("_Function", bound=Callable[..., int])


class SystemCall(NamedTuple):
    function: Callable[..., int]
    argument_count: int


SYSTEM_CALLS: dict[int, SystemCall] = {}


def system_call(*numbers: int) -> Callable[[_Function], _Function]:
    """Register a function of the process and as many unsigned registers, from a0 on, as it names.

    It returns the call's result, or raises OSError with the error number for the guest.
    """

    def register(function: _Function) -> _Function:
        for number in numbers:
            SYSTEM_CALLS[number] = SystemCall(function, function.__code__.co_argcount - 1)
        return function

    return register


class Ended(Exception):
    """The guest has exited or was killed."""

    def __init__(self, status: int, message: str | None = None) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message


class Interrupted(Exception):
    """A signal has broken into a call's wait."""

    def __init__(self, restarts: bool) -> None:
        super().__init__(restarts)
        self.restarts = restarts  # if the handler has SA_RESTART


class Suspended(Exception):
    """A call's wait has given way to a checkpoint. The guest will not notice: the call is made again."""

    def __init__(self, progress: int) -> None:
        super().__init__(progress)
        self.progress = progress  # the call's deadline, or the bytes that it has moved


def error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def as_int(register: int) -> int:
    """The value of a C `int` argument."""
    return ((register & 0xFFFF_FFFF) ^ 1 << 31) - (1 << 31)


def as_long(register: int) -> int:
    return (register ^ 1 << 63) - (1 << 63)


def read_struct(memory: Memory, address: int, layout: Struct) -> tuple[Any, ...]:
    return layout.unpack(memory.view(address, layout.size))


def read_string(memory: Memory, address: int, limit: int = ADDRESS_SPACE) -> bytes:
    """Up to its NUL, or to the end of the page on which it passes the limit."""
    pieces, end, start = [], b"", address
    while not end and start - address < limit:
        piece, end, _ = memory.read(start, PAGE - start % PAGE).partition(b"\0")  # the next may be unmapped
        pieces.append(piece)
        start += len(piece)
    return b"".join(pieces)


def read_path(memory: Memory, address: int) -> bytes:
    if len(path := read_string(memory, address, PATH_MAX)) >= PATH_MAX:
        raise error(errno.ENAMETOOLONG)
    return path
