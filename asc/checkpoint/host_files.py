"""The host's files as a checkpoint sees them: their names, and whether they have changed."""

import os
import stat
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

from asc.checkpoint.records import CHUNK_BYTES
from asc.linux import host
from asc.vm.memory import merge_ranges, subtract_ranges

HASHED_BYTES = 256 << 20  # anew in one save. Other files are known by their size and date.
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/")


class Folder(NamedTuple):
    """Where the run began. Paths within it are stored relative to it, so that it can be moved."""

    path: str

    def relative(self, path: str) -> str:
        return "." if path == self.path else path.removeprefix(os.path.join(self.path, ""))

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.path, path))


class Node(NamedTuple):
    """What a name stands for."""

    mode: int
    size: int = 0
    date: int = 0
    target: str | None = None  # of a symbolic link

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.mode)


class Fingerprint(NamedTuple):
    size: int
    date: int
    checksum: int | None

    def matches(self, node: Node | None, contents: Iterable[bytes]) -> bool:
        if not node or node.kind != stat.S_IFREG or node.size != self.size:
            return False
        return node.date == self.date if self.checksum is None else checksum_of(contents) == self.checksum


class Fingerprints:
    """Reads a file again only if it has changed, and only so much at a time."""

    def __init__(self) -> None:
        self.allowance = HASHED_BYTES
        self._checksums: dict[str, tuple[tuple[int, ...], int]] = {}

    def of(self, path: str) -> Fingerprint:
        status = os.stat(path)
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        known, checksum = self._checksums.get(path, (None, None))
        if known != version:
            checksum = None
            if status.st_size <= self.allowance and os.access(path, os.R_OK):
                self.allowance -= status.st_size
                self._checksums[path] = version, (checksum := checksum_of(chunks(path, 0, status.st_size)))
        return Fingerprint(status.st_size, status.st_mtime_ns, checksum)

    def forget(self, path: str) -> None:
        """Dates are too coarse to show every change."""
        self._checksums.pop(path, None)


def node_at(path: str) -> Node | None:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    return Node(status.st_mode, size, status.st_mtime_ns, os.readlink(path) if os.path.islink(path) else None)


def name_of(descriptor: int) -> str | None:
    """None if no path leads to the file, or only the one that NFS gives a removed file."""
    path = os.fsdecode(os.readlink(host.link_to(descriptor)))
    with suppress(OSError):
        if os.path.samestat(os.lstat(path), os.fstat(descriptor)) and "/.nfs" not in path:
            return path
    return None


def describes_host(path: str) -> bool:
    """Such a file is expected to differ from one host or moment to the next."""
    return path.startswith(_SYSTEM_FOLDERS) and not path.startswith("/dev/shm/")


def chunks(path: str | bytes, start: int, end: int) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        while start < end and (data := os.pread(file.fileno(), min(end - start, CHUNK_BYTES), start)):
            start += len(data)
            yield data


def checksum_of(pieces: Iterable[bytes | memoryview], checksum: int = 0) -> int:
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return checksum


def add_range(ranges: list[tuple[int, int]], start: int, end: int) -> list[tuple[int, int]]:
    """Add to sorted ranges that do not touch, and return the parts that are new."""
    first = bisect_left(ranges, start, key=itemgetter(1))
    last = bisect_right(ranges, end, key=itemgetter(0))
    new = subtract_ranges([(start, end)], touched := ranges[first:last])
    if new:
        ranges[first:last] = merge_ranges(sorted([*touched, (start, end)]))
    return new
