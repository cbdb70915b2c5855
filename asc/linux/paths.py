"""The guest's paths. They mean what they mean on the host, except below /proc/PID.

There the host would show the VM's own memory and descriptors, or a worker's. So every path is first
followed, link by link, to see whether it leads there: /dev/stdin and /dev/fd do.
"""

from __future__ import annotations

import errno
import os
from typing import TYPE_CHECKING, NamedTuple

from asc.linux.abi import error, read_path
from asc.linux.descriptors import OpenFile

if TYPE_CHECKING:
    from asc.linux.process import Process

_MOST_LINKS = 40  # as on Linux


class Target(NamedTuple):
    """What to give the host's call in place of the guest's directory and path."""

    path: bytes
    directory: int | None = None
    file: OpenFile | None = None  # the guest's own open file, if the path names one
    is_program: bool = False  # the path names the running program


def resolve(process: Process, directory: int, address: int, follow: bool = True) -> Target:
    """Look up the path at `address`. `follow` says whether the call follows a link at its very end."""
    path = read_path(process.memory, address)
    is_absolute = path.startswith(b"/")
    host_directory = None if is_absolute else process.descriptors.directory(directory)
    match _part_below_proc(b"/" if is_absolute else directory_name(host_directory), path, follow):
        case None:
            return Target(path, host_directory)
        case [owner, *_] if owner not in (b"self", b"thread-self", b"%d" % process.world.process_id):
            raise error(errno.EACCES)
        case [_, b"fd", number] if number.isdigit():
            try:
                file = process.descriptors[min(int(number), 0xFFFF_FFFF)]
            except OSError:
                raise error(errno.ENOENT) from None
            return Target(_host_link(file.host), file=file)
        case [_, b"exe"]:
            return Target(os.fsencode(os.path.abspath(process.image.name)), is_program=True)
        case [_, b"stat" | b"statm" | b"status" as name]:  # programs measure their memory with these
            return Target(b"/proc/self/" + name)
    raise error(errno.EACCES)


def directory_name(host_directory: int | None) -> bytes:
    return os.getcwdb() if host_directory is None else os.readlink(_host_link(host_directory))


def _host_link(host: int) -> bytes:
    return b"/proc/self/fd/%d" % host


def _part_below_proc(here: bytes, path: bytes, follow: bool) -> list[bytes] | None:
    """If `path` leads from `here` into a process's directory in /proc, the names from that one on."""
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
    return None


def _link_at(path: bytes) -> bytes | None:
    try:
        return os.readlink(path)
    except OSError as failure:
        if failure.errno in (errno.EINVAL, errno.ENOENT):  # no link, or no file yet
            return None
        raise
