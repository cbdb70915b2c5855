"""The guest's paths. They mean what they mean on the host, except in parts of /proc and /sys.

There the host would show its own cores, and the VM's memory and descriptors or a worker's. So every path is
first followed, link by link, to see whether it leads there: /dev/stdin and /dev/fd do.
"""

from __future__ import annotations

import errno
import os
from typing import TYPE_CHECKING, NamedTuple

from asc.linux import host, system_files
from asc.linux.abi import as_int, error, read_path
from asc.linux.descriptors import AT_FDCWD, OpenFile

if TYPE_CHECKING:
    from asc.linux.process import Process

AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH = 0x100, 0x1000
_MOST_LINKS = 40  # as on Linux


class Target(NamedTuple):
    """What to give the host's call in place of the guest's directory and path."""

    path: bytes
    directory: int | None = None
    file: OpenFile | None = None  # the guest's own open file, if the path names one
    is_program: bool = False  # the path names the running program
    contents: system_files.Contents | None = None  # what the guest reads in place of the host's file
    follow: bool = True  # whether the call follows a link at the path's very end

    @property
    def at(self) -> tuple[int, bytes]:
        """The first arguments of the C library's *at calls."""
        return AT_FDCWD if self.directory is None else self.directory, self.path

    @property
    def flags(self) -> int:
        return 0 if self.follow else AT_SYMLINK_NOFOLLOW

    @property
    def whole_path(self) -> bytes:
        """For the calls that take no directory."""
        is_whole = self.directory is None or not self.path
        return self.path if is_whole else os.path.join(host.link_to(self.at[0]), self.path)


def of_open_file(file: OpenFile) -> Target:
    return Target(host.link_to(file.host), file=file)


def resolve(process: Process, directory: int, address: int, follow: bool = True) -> Target:
    """Look up the path at `address`."""
    path = read_path(process.memory, address)
    host_directory = None if path.startswith(b"/") else process.descriptors.directory(directory)
    return _look_up(process, host_directory, path, follow)._replace(follow=follow)


def resolve_with_flags(process: Process, directory: int, address: int, flags: int) -> Target:
    if flags & AT_EMPTY_PATH and not (address and read_path(process.memory, address)):
        if as_int(directory) == AT_FDCWD:
            return Target(b".", process.descriptors.directory(directory))
        return of_open_file(process.descriptors[directory])
    return resolve(process, directory, address, follow=not flags & AT_SYMLINK_NOFOLLOW)


def directory_name(host_directory: int | None) -> bytes:
    return os.getcwdb() if host_directory is None else os.readlink(host.link_to(host_directory))


def _look_up(process: Process, directory: int | None, path: bytes, follow: bool, links: int = 0) -> Target:
    if links > _MOST_LINKS:
        raise error(errno.ELOOP)
    match _follow(b"/" if path.startswith(b"/") else directory_name(directory), path, follow):
        case bytes(place) if system_files.is_other_cpu(place):
            raise error(errno.ENOENT)
        case bytes(place):
            return Target(path, directory, contents=system_files.machine_file(place))
        case [owner, *_] if owner not in (b"self", b"thread-self", b"%d" % process.world.process_id):
            raise error(errno.EACCES)
        case [_, b"fd", number, *rest] if number.isdigit():
            if int(number) not in process.descriptors:
                raise error(errno.ENOENT)
            file = process.descriptors[int(number)]
            return (
                _look_up(process, file.host, b"/".join(rest), follow, links + 1)
                if rest
                else of_open_file(file)
            )
        case [_, b"cwd", *rest]:
            here = process.descriptors.directory(AT_FDCWD)
            if rest:
                return _look_up(process, here, b"/".join(rest), follow, links + 1)
            return Target(b"/proc/self/cwd" if here is None else host.link_to(here))
        case [_, b"exe"]:
            return Target(os.fsencode(os.path.abspath(process.image.name)), is_program=True)
        case [_, b"mounts"]:
            return Target(b"/proc/self/mounts")
        case [_, name] if name in system_files.PROCESS_FILES:
            return Target(b"/proc/self/" + name, contents=system_files.PROCESS_FILES[name])
    raise error(errno.EACCES)


def _follow(here: bytes, path: bytes, follow: bool) -> bytes | list[bytes]:
    """Where `path` leads from `here`. If into a process's directory in /proc, the names from that one on."""
    names = path.split(b"/")
    links = 0
    while names:
        name = names.pop(0)
        if here == b"/proc" and (name in (b"self", b"thread-self") or name.isdigit()):
            return [name, *(later for later in names if later not in (b"", b"."))]
        there = os.path.normpath(os.path.join(here, name))
        link = _link_at(there) if names or follow else None
        if link is None:
            here = there
        elif (links := links + 1) > _MOST_LINKS:
            raise error(errno.ELOOP)
        else:
            here = b"/" if link.startswith(b"/") else here
            names[:0] = link.split(b"/")
    return here


def _link_at(path: bytes) -> bytes | None:
    try:
        return os.readlink(path)
    except OSError as failure:
        if failure.errno in (errno.EINVAL, errno.ENOENT):  # no link, or no file yet
            return None
        raise
