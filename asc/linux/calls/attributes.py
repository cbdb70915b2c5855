"""What is known about files and file systems: sizes, owners, permissions and dates."""

from __future__ import annotations

import ctypes
import errno
import os
import stat
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux import host, paths
from asc.linux.abi import as_int, error, read_struct, system_call
from asc.linux.descriptors import AT_FDCWD, OpenFile
from asc.linux.paths import AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW, Target
from asc.linux.world import SECOND, FileStatus, FileSystemStatus

if TYPE_CHECKING:
    from asc.linux.process import Process

AT_EACCESS = 0x200
STATX_BASIC_STATS = 0x7FF
_STAT = Struct("<QQIIIIQ8xqi4xq6q8x")
_STATX = Struct("<II8xIIIH2xQQQ8xqI4x16xqI4xqI4xIIII112x")
_STATFS = Struct("<11Q32x")  # the same on the host
_TWO_TIMES = Struct("<4q")
_STEADY_STREAM = FileStatus(mode=stat.S_IFIFO | 0o600)


@system_call(80)
def fstat(process: Process, number: int, address: int) -> int:
    return _put_status(process, address, _status_of(process, process.descriptors[number]))


@system_call(79)
def newfstatat(process: Process, directory: int, path: int, address: int, flags: int) -> int:
    return _put_status(process, address, _status_at(process, directory, path, flags))


@system_call(291)
def statx(process: Process, directory: int, path: int, flags: int, mask: int, address: int) -> int:
    status = _status_at(process, directory, path, flags)
    access, modification, change = (divmod(time, SECOND) for time in status.times)
    owners = status.links, status.user, status.group, status.mode, status.inode, status.size, status.blocks
    devices = [
        part(device) for device in (status.special_device, status.device) for part in (os.major, os.minor)
    ]
    fields = STATX_BASIC_STATS, status.block_size, *owners, *access, *change, *modification, *devices
    process.memory.write(address, _STATX.pack(*fields))
    return 0


def _status_at(process: Process, directory: int, path: int, flags: int) -> FileStatus:
    target = paths.resolve_with_flags(process, directory, path, flags)
    if target.file and target.follow:
        return _status_of(process, target.file)
    status = os.stat(target.path, dir_fd=target.directory, follow_symlinks=target.follow)
    return process.world.file_status(status)


def _status_of(process: Process, file: OpenFile) -> FileStatus:
    return _STEADY_STREAM if file.steady else process.world.file_status(os.fstat(file.host))


def _put_status(process: Process, address: int, status: FileStatus) -> int:
    times = [part for time in status.times for part in divmod(time, SECOND)]
    process.memory.write(address, _STAT.pack(*status[:-1], *times))
    return 0


@system_call(43)
def statfs(process: Process, path: int, address: int) -> int:
    return _put_file_system(process, address, paths.resolve(process, AT_FDCWD, path))


@system_call(44)
def fstatfs(process: Process, number: int, address: int) -> int:
    return _put_file_system(process, address, paths.of_open_file(process.descriptors[number]))


def _put_file_system(process: Process, address: int, target: Target) -> int:
    host.call("statfs", target.whole_path, buffer := ctypes.create_string_buffer(_STATFS.size))
    status = process.world.file_system_status(FileSystemStatus(*_STATFS.unpack(buffer.raw)))
    process.memory.write(address, _STATFS.pack(*status))
    return 0


@system_call(48)
def faccessat(process: Process, directory: int, path: int, mode: int) -> int:
    return faccessat2(process, directory, path, mode, 0)


@system_call(439)
def faccessat2(process: Process, directory: int, path: int, mode: int, flags: int) -> int:
    target = paths.resolve_with_flags(process, directory, path, flags)
    return host.call("faccessat", *target.at, as_int(mode), target.flags | flags & AT_EACCESS)


@system_call(52)
def fchmod(process: Process, number: int, mode: int) -> int:
    os.fchmod(process.descriptors[number].host, mode & 0o7777)
    return 0


@system_call(53)
def fchmodat(process: Process, directory: int, path: int, mode: int) -> int:
    return fchmodat2(process, directory, path, mode, 0)


@system_call(452)
def fchmodat2(process: Process, directory: int, path: int, mode: int, flags: int) -> int:
    target = paths.resolve_with_flags(process, directory, path, flags)
    return host.call("fchmodat", *target.at, mode & 0o7777, target.flags)


@system_call(55)
def fchown(process: Process, number: int, user: int, group: int) -> int:
    return host.call("fchown", process.descriptors[number].host, as_int(user), as_int(group))


@system_call(54)
def fchownat(process: Process, directory: int, path: int, user: int, group: int, flags: int) -> int:
    target = paths.resolve_with_flags(process, directory, path, flags)
    return host.call("fchownat", *target.at, as_int(user), as_int(group), target.flags)


@system_call(88)
def utimensat(process: Process, directory: int, path: int, address: int, flags: int) -> int:
    """Without a path, the directory is the file itself."""
    if as_int(flags) & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH):
        raise error(errno.EINVAL)
    if path:
        target = paths.resolve_with_flags(process, directory, path, flags)
    else:
        target = paths.of_open_file(process.descriptors[directory])
    times = read_struct(process.memory, address, _TWO_TIMES) if address else ()
    host.call("utimensat", *target.at, _TWO_TIMES.pack(*times) if times else None, target.flags)
    for seconds, nanoseconds in zip(times[::2], times[1::2], strict=True):
        if nanoseconds < SECOND:  # larger ones mean "now" or "unchanged"
            process.world.allow_date(seconds * SECOND + nanoseconds)
    return 0


@system_call(*range(5, 17))
def extended_attributes(process: Process) -> int:
    """This is the answer of a file system that has none, and programs expect it."""
    raise error(errno.EOPNOTSUPP)
