"""Opening, closing, describing and controlling files."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
from collections.abc import Iterable
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux import paths
from asc.linux.abi import as_int, as_long, error, read_path, system_call
from asc.linux.descriptors import AT_FDCWD, DESCRIPTOR_LIMIT, OpenFile
from asc.linux.world import SECOND, FileStatus

if TYPE_CHECKING:
    from asc.linux.process import Process

AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH = 0x100, 0x1000
O_CLOEXEC = 0o2000000
F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC = 0, 1, 2, 3, 4, 1030

# RISC-V's open flags and the host's. Some differ on Arm.
_OPEN_FLAGS = (
    (0o1, os.O_WRONLY),
    (0o2, os.O_RDWR),
    (0o100, os.O_CREAT),
    (0o200, os.O_EXCL),
    (0o400, os.O_NOCTTY),
    (0o1000, os.O_TRUNC),
    (0o2000, os.O_APPEND),
    (0o4000, os.O_NONBLOCK),
    (0o10000, os.O_DSYNC),
    (0o200000, os.O_DIRECTORY),
    (0o400000, os.O_NOFOLLOW),
    (0o4010000, os.O_SYNC),
    (0o10000000, os.O_PATH),
    (0o20200000, os.O_TMPFILE),
)
# The requests that are passed on, and the bytes that each takes or gives.
_IOCTL_QUERIES = {0x5401: 36, 0x5413: 8, 0x541B: 4}  # TCGETS, TIOCGWINSZ, FIONREAD
_IOCTL_SETTINGS = {0x5402: 36, 0x5403: 36, 0x5404: 36}  # TCSETS, TCSETSW, TCSETSF

_STAT = Struct("<QQIIIIQ8xqi4xq6q8x")
_PIPE_ENDS = Struct("<ii")
_STEADY_STREAM = FileStatus(mode=stat.S_IFIFO | 0o600)


@system_call(56)
def openat(process: Process, directory: int, path: int, flags: int, mode: int) -> int:
    host_flags = _host_flags(flags)
    target = paths.resolve(process, directory, path, follow=not host_flags & os.O_NOFOLLOW)
    close_on_exec = bool(flags & O_CLOEXEC)
    if target.file:  # opening it anew would truncate redirected output
        return process.descriptors.add(target.file.copy(close_on_exec))
    host = os.open(target.path, host_flags, mode & 0o7777, dir_fd=target.directory)
    return process.descriptors.add(OpenFile(host, close_on_exec))


@system_call(57)
def close(process: Process, number: int) -> int:
    process.descriptors.close(number)
    return 0


@system_call(23)
def dup(process: Process, number: int) -> int:
    return process.descriptors.add(process.descriptors[number].copy(close_on_exec=False))


@system_call(24)
def dup3(process: Process, number: int, new_number: int, flags: int) -> int:
    new_number = as_int(new_number)
    if new_number == as_int(number) or as_int(flags) & ~O_CLOEXEC:
        raise error(errno.EINVAL)
    if not 0 <= new_number < DESCRIPTOR_LIMIT:
        raise error(errno.EBADF)
    process.descriptors.replace(new_number, process.descriptors[number].copy(bool(flags & O_CLOEXEC)))
    return new_number


@system_call(59)
def pipe2(process: Process, address: int, flags: int) -> int:
    result = process.memory.view(address, _PIPE_ENDS.size, writable=True)
    ends = os.pipe2(_host_flags(flags) | os.O_CLOEXEC)
    numbers = [process.descriptors.add(OpenFile(host, bool(flags & O_CLOEXEC))) for host in ends]
    result[:] = _PIPE_ENDS.pack(*numbers)
    return 0


@system_call(25)
def fcntl_(process: Process, number: int, command: int, argument: int) -> int:
    file = process.descriptors[number]
    command = as_int(command)
    if command in (F_DUPFD, F_DUPFD_CLOEXEC) and 0 <= as_int(argument) < DESCRIPTOR_LIMIT:
        return process.descriptors.add(file.copy(command == F_DUPFD_CLOEXEC), lowest=as_int(argument))
    if command == F_GETFD:
        return int(file.close_on_exec)
    if command == F_SETFD:
        file.close_on_exec = bool(argument & 1)
        return 0
    if command == F_GETFL:
        host_flags = fcntl.fcntl(file.host, fcntl.F_GETFL)
        return _translate(host_flags, [(host, guest) for guest, host in _OPEN_FLAGS])
    if command == F_SETFL:
        return fcntl.fcntl(file.host, fcntl.F_SETFL, _host_flags(argument))
    raise error(errno.EINVAL)


@system_call(29)
def ioctl(process: Process, number: int, request: int, address: int) -> int:
    file = process.descriptors[number]
    request = as_int(request)
    if request in _IOCTL_QUERIES and not file.steady:
        process.memory.write(address, fcntl.ioctl(file.host, request, bytes(_IOCTL_QUERIES[request])))
    elif request in _IOCTL_SETTINGS:
        fcntl.ioctl(file.host, request, process.memory.read(address, _IOCTL_SETTINGS[request]))
    else:
        raise error(errno.ENOTTY)
    return 0


@system_call(46)
def ftruncate(process: Process, number: int, size: int) -> int:
    os.ftruncate(process.descriptors[number].host, as_long(size))
    return 0


@system_call(82, 83)  # and fdatasync
def fsync(process: Process, number: int) -> int:
    os.fsync(process.descriptors[number].host)
    return 0


@system_call(52)
def fchmod(process: Process, number: int, mode: int) -> int:
    os.fchmod(process.descriptors[number].host, mode & 0o7777)
    return 0


@system_call(80)
def fstat(process: Process, number: int, address: int) -> int:
    return _put_status(process, address, _status_of(process, process.descriptors[number]))


@system_call(79)
def newfstatat(process: Process, directory: int, path: int, address: int, flags: int) -> int:
    if flags & AT_EMPTY_PATH and not read_path(process.memory, path):
        if as_int(directory) != AT_FDCWD:
            return fstat(process, directory, address)
        target = paths.Target(b".", process.descriptors.directory(directory))
    else:
        target = paths.resolve(process, directory, path, follow=not flags & AT_SYMLINK_NOFOLLOW)
    if target.file:
        return _put_status(process, address, _status_of(process, target.file))
    host = os.stat(target.path, dir_fd=target.directory, follow_symlinks=not flags & AT_SYMLINK_NOFOLLOW)
    return _put_status(process, address, process.world.file_status(host))


def _status_of(process: Process, file: OpenFile) -> FileStatus:
    return _STEADY_STREAM if file.steady else process.world.file_status(os.fstat(file.host))


def _put_status(process: Process, address: int, status: FileStatus) -> int:
    times = [part for time in status.times for part in divmod(time, SECOND)]
    process.memory.write(address, _STAT.pack(*status[:-1], *times))
    return 0


def _host_flags(flags: int) -> int:
    return _translate(flags, _OPEN_FLAGS)


def _translate(flags: int, pairs: Iterable[tuple[int, int]]) -> int:
    translated = 0
    for source, target in pairs:
        if flags & source == source:
            translated |= target
    return translated
