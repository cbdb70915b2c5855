"""Opening, closing, sizing and controlling files."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux import fifos, host, paths
from asc.linux.abi import as_int, as_long, error, read_path, system_call
from asc.linux.calls.locking import LOCK_COMMANDS, record_lock
from asc.linux.descriptors import AT_FDCWD, DESCRIPTOR_LIMIT, Description, OpenFile
from asc.linux.mapped_file import END_OF_ANY_FILE

if TYPE_CHECKING:
    from asc.linux.process import Process

CLOSE_RANGE_CLOEXEC = 4
FALLOC_FL_KEEP_SIZE, FALLOC_FL_PUNCH_HOLE = 1, 2
O_CLOEXEC = 0o2000000
F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC = 0, 1, 2, 3, 4, 1030

# The requests that are passed on, and the bytes that each takes or gives.
_IOCTL_QUERIES = {0x5401: 36, 0x5413: 8, 0x541B: 4}  # TCGETS, TIOCGWINSZ, FIONREAD
_IOCTL_SETTINGS = {0x5402: 36, 0x5403: 36, 0x5404: 36, 0x5421: 4}  # TCSETS, TCSETSW, TCSETSF, FIONBIO

_PASSED_COMMANDS = range(1031, 1035)  # of fcntl, with an integer: a pipe's size and a memfd's seals
_RANDOM_DEVICES = os.makedev(1, 8), os.makedev(1, 9)
_PIPE_ENDS = Struct("<ii")


@system_call(56)
def openat(process: Process, directory: int, path: int, flags: int, mode: int) -> int:
    host_flags = host.host_flags(flags)
    target = paths.resolve(process, directory, path, follow=not host_flags & os.O_NOFOLLOW)
    close_on_exec = bool(flags & O_CLOEXEC)
    if target.file and _is_shared_when_opened(target.file, host_flags):
        return process.descriptors.add(target.file.copy(close_on_exec))
    if target.contents:
        return process.descriptors.add(
            OpenFile(_open_text(target.contents(process), host_flags), close_on_exec)
        )

    def open_(permissions: int) -> int:
        if process.can_be_interrupted and not target.file and fifos.would_wait(target.whole_path, host_flags):
            return fifos.open_interruptibly(process, target.whole_path, host_flags)
        return os.open(target.path, host_flags, permissions, dir_fd=target.directory)

    is_unnamed = host_flags & os.O_TMPFILE == os.O_TMPFILE
    creates = is_unnamed or host_flags & os.O_CREAT
    is_new = is_unnamed or (creates and not os.path.exists(target.whole_path))
    with process.observer.opening(target.whole_path, host_flags):
        descriptor = process.umask.create(open_, mode, target.whole_path, is_unnamed) if creates else open_(0)
    status = os.fstat(descriptor)
    if is_new:
        process.world.note_new_file(status)
    is_random = stat.S_ISCHR(status.st_mode) and status.st_rdev in _RANDOM_DEVICES
    number = process.descriptors.add(OpenFile(descriptor, close_on_exec, is_random=is_random))
    if host_flags & os.O_TRUNC:
        process.mappings.notice_changes(descriptor)
    return number


def _is_shared_when_opened(file: OpenFile, host_flags: int) -> bool:
    """Opening a standard stream anew would truncate redirected output, and a socket cannot be opened."""
    rereads = host_flags & os.O_ACCMODE == os.O_RDONLY and host.is_regular(file.host)
    return file.steady or (file.is_standard and not rereads)


def _open_text(text: str, host_flags: int) -> int:
    if host_flags & os.O_ACCMODE != os.O_RDONLY:
        raise error(errno.EACCES)
    with open(os.memfd_create("guest"), "wb") as file:
        file.write(os.fsencode(text))
        return os.open(host.link_to(file.fileno()), host_flags & (os.O_DIRECTORY | os.O_PATH))


@system_call(279)
def memfd_create(process: Process, name: int, flags: int) -> int:
    descriptor = os.memfd_create(os.fsdecode(read_path(process.memory, name)), as_int(flags) | os.MFD_CLOEXEC)
    return process.descriptors.add(OpenFile(descriptor, close_on_exec=bool(flags & os.MFD_CLOEXEC)))


@system_call(166)
def umask(process: Process, mask: int) -> int:
    return process.umask.replace(mask)


@system_call(436)
def close_range(process: Process, first: int, last: int, flags: int) -> int:
    if not (numbers := range(first & 0xFFFF_FFFF, (last & 0xFFFF_FFFF) + 1)):
        raise error(errno.EINVAL)
    for number in filter(numbers.__contains__, process.descriptors):
        if flags & CLOSE_RANGE_CLOEXEC:
            process.descriptors[number].close_on_exec = True
        else:
            process.descriptors.close(number)
    return 0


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
    ends = os.pipe2(host.host_flags(flags) | os.O_CLOEXEC)
    numbers = [
        process.descriptors.add(
            OpenFile(end, bool(flags & O_CLOEXEC), description=Description(is_own_pipe=True))
        )
        for end in ends
    ]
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
        return host.guest_flags(fcntl.fcntl(file.host, fcntl.F_GETFL))
    if command == F_SETFL:
        return fcntl.fcntl(file.host, fcntl.F_SETFL, host.host_flags(argument))
    if command in LOCK_COMMANDS:
        return record_lock(process, file.host, command, argument)
    if command in _PASSED_COMMANDS and not file.steady:
        return fcntl.fcntl(file.host, command, as_int(argument))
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


@system_call(45)
def truncate(process: Process, path: int, size: int) -> int:
    return _truncate(process, paths.resolve(process, AT_FDCWD, path).whole_path, as_long(size))


@system_call(46)
def ftruncate(process: Process, number: int, size: int) -> int:
    return _truncate(process, process.descriptors[number].host, as_long(size))


def _truncate(process: Process, file: int | bytes, size: int) -> int:
    with process.mappings.changing(file, size, size), process.observer.resizing(file, size):
        os.truncate(file, size)
    return 0


@system_call(47)
def fallocate(process: Process, number: int, mode: int, offset: int, size: int) -> int:
    descriptor, mode = process.descriptors[number].host, as_int(mode)
    # Reserving changes no bytes, a hole changes its own, and other modes may move all that follow.
    ends = {0: offset, FALLOC_FL_PUNCH_HOLE: offset + size}
    end = ends.get(mode & ~FALLOC_FL_KEEP_SIZE, END_OF_ANY_FILE)
    if mode & ~FALLOC_FL_KEEP_SIZE:
        change = process.observer.overwriting(descriptor, offset, end)
    else:
        least_size = 0 if mode else as_long(offset) + as_long(size)
        change = process.observer.resizing(descriptor, max(os.fstat(descriptor).st_size, least_size))
    with process.mappings.changing(descriptor, offset, end), change:
        return host.call("fallocate", descriptor, mode, as_long(offset), as_long(size))


@system_call(82, 83, 84)  # and fdatasync, sync_file_range
def fsync(process: Process, number: int) -> int:
    os.fsync(process.descriptors[number].host)
    return 0


@system_call(267)
def syncfs(process: Process, number: int) -> int:
    return host.call("syncfs", process.descriptors[number].host)


@system_call(81)
def sync(process: Process) -> int:
    os.sync()
    return 0


@system_call(223)
def fadvise64(process: Process, number: int, offset: int, size: int, advice: int) -> int:
    if (file := process.descriptors[number]).steady:
        raise error(errno.ESPIPE)
    os.posix_fadvise(file.host, as_long(offset), as_long(size), as_int(advice))
    return 0


@system_call(213)
def readahead(process: Process, number: int, offset: int, size: int) -> int:
    return fadvise64(process, number, offset, size, os.POSIX_FADV_WILLNEED)
