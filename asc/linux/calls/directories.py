"""Names: listing, making, moving and removing them, and the working directory."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux import host, paths, system_files
from asc.linux.abi import as_int, error, read_path, system_call
from asc.linux.descriptors import AT_FDCWD

if TYPE_CHECKING:
    from asc.linux.process import Process

AT_REMOVEDIR = 0x200
AT_SYMLINK_FOLLOW = 0x400
RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2
_DIRENT = Struct("<QqHB")


@system_call(17)
def getcwd(process: Process, address: int, size: int) -> int:
    name = paths.directory_name(process.descriptors.directory(AT_FDCWD)) + b"\0"
    if len(name) > size:
        raise error(errno.ERANGE)
    process.memory.write(address, name)
    return len(name)


@system_call(49)
def chdir(process: Process, path: int) -> int:
    return _enter(process, paths.resolve(process, AT_FDCWD, path))


@system_call(50)
def fchdir(process: Process, number: int) -> int:
    return _enter(process, paths.Target(b".", process.descriptors[number].host))


def _enter(process: Process, target: paths.Target) -> int:
    descriptor = os.open(target.path, os.O_PATH | os.O_DIRECTORY, dir_fd=target.directory)
    process.descriptors.change_directory(descriptor)
    return 0


@system_call(61)
def getdents64(process: Process, number: int, address: int, size: int) -> int:
    """The host's file position holds the index of the next name, so that lseek and dup just work."""
    file = process.descriptors[number]
    if not stat.S_ISDIR(os.fstat(file.host).st_mode):
        raise error(errno.ENOTDIR)
    index = os.lseek(file.host, 0, os.SEEK_CUR)
    if index == 0 or file.listing is None:
        os.lseek(file.host, 0, os.SEEK_SET)
        place, names = paths.directory_name(file.host), sorted(map(os.fsencode, os.listdir(file.host)))
        file.listing = [
            b".",
            b"..",
            *(name for name in names if not system_files.is_other_cpu(place + b"/" + name)),
        ]
    records = bytearray()
    while index < len(file.listing):
        record = _directory_record(process, file.host, file.listing[index], next_index=index + 1)
        if len(records) + len(record) > as_int(size):
            if not records:
                raise error(errno.EINVAL)
            break
        records += record
        index += 1
    process.memory.write(address, records)
    os.lseek(file.host, index, os.SEEK_SET)
    return len(records)


def _directory_record(process: Process, directory: int, name: bytes, next_index: int) -> bytes:
    try:
        status = process.world.file_status(os.stat(name, dir_fd=directory, follow_symlinks=False))
    except FileNotFoundError:  # removed since the listing began
        return b""
    length = (_DIRENT.size + len(name) + 8) & -8
    kind = stat.S_IFMT(status.mode) >> 12
    return (_DIRENT.pack(status.inode, next_index, length, kind) + name).ljust(length, b"\0")


@system_call(78)
def readlinkat(process: Process, directory: int, path: int, address: int, size: int) -> int:
    if as_int(size) <= 0:
        raise error(errno.EINVAL)
    target = paths.resolve(process, directory, path, follow=False)
    link = target.path if target.is_program else os.readlink(target.path, dir_fd=target.directory)
    link = link[: as_int(size)]
    process.memory.write(address, link)
    return len(link)


@system_call(34)
def mkdirat(process: Process, directory: int, path: int, mode: int) -> int:
    target = _name_to_change(process, directory, path)
    with _creating(process, target, stat.S_IFDIR):
        process.umask.create(partial(os.mkdir, target.path, dir_fd=target.directory), mode, target.whole_path)
    return 0


@system_call(33)
def mknodat(process: Process, directory: int, path: int, mode: int, device: int) -> int:
    target = _name_to_change(process, directory, path)

    def make(permissions: int) -> None:
        os.mknod(
            target.path,
            stat.S_IFMT(mode & 0xFFFF) | permissions,
            device & 0xFFFF_FFFF,
            dir_fd=target.directory,
        )

    with _creating(process, target, stat.S_IFMT(mode & 0xFFFF) or stat.S_IFREG):
        process.umask.create(make, mode, target.whole_path)
    return 0


@system_call(35)
def unlinkat(process: Process, directory: int, path: int, flags: int) -> int:
    target = _name_to_change(process, directory, path)
    remove = os.rmdir if flags & AT_REMOVEDIR else os.unlink
    with process.observer.naming({target.whole_path: None}):
        remove(target.path, dir_fd=target.directory)
    return 0


@system_call(36)
def symlinkat(process: Process, contents: int, directory: int, path: int) -> int:
    target = _name_to_change(process, directory, path)
    link = read_path(process.memory, contents)
    with _creating(process, target, stat.S_IFLNK):
        os.symlink(link, target.path, dir_fd=target.directory)
    return 0


@system_call(37)
def linkat(
    process: Process, old_directory: int, old_path: int, new_directory: int, new_path: int, flags: int
) -> int:
    if as_int(flags) & ~(AT_SYMLINK_FOLLOW | paths.AT_EMPTY_PATH):
        raise error(errno.EINVAL)
    flags |= 0 if flags & AT_SYMLINK_FOLLOW else paths.AT_SYMLINK_NOFOLLOW
    old = paths.resolve_with_flags(process, old_directory, old_path, flags)
    new = _name_to_change(process, new_directory, new_path)
    source = os.path.realpath(old.whole_path) if old.follow else old.whole_path
    with process.observer.naming({new.whole_path: source}):
        return host.call("linkat", *old.at, *new.at, AT_SYMLINK_FOLLOW if old.follow else 0)


@system_call(276)
def renameat2(
    process: Process, old_directory: int, old_path: int, new_directory: int, new_path: int, flags: int
) -> int:
    if as_int(flags) & ~(RENAME_NOREPLACE | RENAME_EXCHANGE):
        raise error(errno.EINVAL)
    old = _name_to_change(process, old_directory, old_path)
    new = _name_to_change(process, new_directory, new_path)
    if flags & RENAME_EXCHANGE:
        with process.observer.naming({new.whole_path: old.whole_path, old.whole_path: new.whole_path}):
            return host.call("renameat2", *old.at, *new.at, as_int(flags))
    if as_int(flags) and os.access(new.path, os.F_OK, dir_fd=new.directory, follow_symlinks=False):
        raise error(errno.EEXIST)
    with process.observer.naming({old.whole_path: None, new.whole_path: old.whole_path}):
        os.rename(old.path, new.path, src_dir_fd=old.directory, dst_dir_fd=new.directory)
    return 0


@contextmanager
def _creating(process: Process, target: paths.Target, kind: int) -> Iterator[None]:
    with process.observer.naming({target.whole_path: kind}):
        yield
    process.world.note_new_file(os.lstat(target.whole_path))


def _name_to_change(process: Process, directory: int, path: int) -> paths.Target:
    target = paths.resolve(process, directory, path, follow=False)
    if target.is_program:  # the guest means the link in /proc, not the user's file
        raise error(errno.EPERM)
    return target
