"""Describes the guest's descriptors, locks and mapped files for a checkpoint."""

import fcntl
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress

from asc.checkpoint.host_files import HASHED_BYTES, chunks, describes_host, name_of
from asc.checkpoint.journal import Recorder
from asc.checkpoint.records import Fields
from asc.linux import blocking, fifos, host
from asc.linux.descriptors import AT_FDCWD, Description, OpenFile
from asc.linux.paths import directory_name
from asc.linux.process import Process

_LOCK = re.compile(r"lock:.* (FLOCK|OFDLCK) +\S+ +(READ|WRITE) .* (\d+) (\d+|EOF)$", re.MULTILINE)


class OpenFiles:
    """Raises ValueError if one of them cannot be saved."""

    def __init__(self, process: Process, recorder: Recorder) -> None:
        self._process, self._recorder, self._folder = process, recorder, recorder.folder
        self._files: list[Fields] = []
        self._indices: dict[tuple[int, int], int] = {}
        self._unnamed: dict[int, int] = {}  # by index, a descriptor of each file whose bytes have to be saved
        recorder.fingerprints.allowance = HASHED_BYTES
        table, descriptions = process.descriptors, dict[Description, Fields]()
        for number, file in table.items():
            if file.description not in descriptions:
                descriptions[file.description] = self._describe(file, number) | {"numbers": []}
            listing = None if file.listing is None else list(map(os.fsdecode, file.listing))
            descriptions[file.description]["numbers"].append([number, file.close_on_exec, listing])
        self.fields = {
            "descriptions": list(descriptions.values()),
            "record_locks": [[self._index(each), _locks(each)] for each in table.locks.holders.values()],
            "regions": self._regions(),
            "files": self._files,
            "inputs": list(self._inputs()),
            "identities": list(self._identities()),
            "directory": self._folder.relative(os.fsdecode(directory_name(table.directory(AT_FDCWD)))),
        }

    def contents(self) -> Iterator[tuple[Fields, bytes]]:
        for index, descriptor in self._unnamed.items():
            for data in chunks(host.link_to(descriptor), 0, os.fstat(descriptor).st_size):
                yield {"file": index}, data

    def _describe(self, file: OpenFile, number: int) -> Fields:
        flags, shared = fcntl.fcntl(file.host, fcntl.F_GETFL), file.description
        fields = {
            "flags": host.guest_flags(flags),
            "inherited": shared.inherited,
            "is_used": shared.is_used,
            "is_standard": file.is_standard,
            "steady": file.steady,
            "is_random": file.is_random,
            "position": None,
        }
        with suppress(OSError):
            fields["position"] = os.lseek(file.host, 0, os.SEEK_CUR)
        is_pipe = stat.S_ISFIFO(os.fstat(file.host).st_mode)
        reads = flags & os.O_ACCMODE == os.O_RDONLY
        if is_pipe and (shared.is_own_pipe or (reads and _has_no_writer(file.host))):
            return fields | {"file": self._pipe(file.host, reads)}
        if file.stream is not None or not (shared.is_used or file.is_standard or shared.inherited is None):
            return fields | {"stream": self._stream(file)}
        if file.is_slow and not os.isatty(file.host):
            name = os.fsdecode(os.readlink(host.link_to(file.host)))
            raise ValueError(f"the program has a pipe or socket to another process open: {name}, as {number}")
        index = self._index(file.host, only_appends=bool(flags & os.O_APPEND) and not flags & os.O_RDWR)
        return fields | {"file": index, "locks": _locks(file.host)}

    def _stream(self, file: OpenFile) -> Fields:
        is_stored, shared = host.is_regular(file.host), file.description
        path = name_of(file.host) if is_stored else None
        return {
            "consumed": 0 if os.isatty(file.host) else shared.consumed,
            "checksum": shared.checksum,
            "path": path and self._folder.relative(path),
            "size": os.fstat(file.host).st_size,
            "captured": self._index(file.host) if self._recorder.captures and file.stream in (1, 2) else None,
        }

    def _entry(self, descriptor: int) -> tuple[int, Fields]:
        if (identity := host.identity(descriptor)) not in self._indices:
            self._indices[identity] = len(self._files)
            self._files.append({"identity": identity, "mode": os.fstat(descriptor).st_mode})
        return self._indices[identity], self._files[self._indices[identity]]

    def _index(self, descriptor: int, only_appends: bool = False) -> int:
        """Of a file in the table. One that the guest only appends to is free to grow."""
        index, entry = self._entry(descriptor)
        is_stored, path = host.is_regular(descriptor), name_of(descriptor)
        if path:
            entry["path"] = self._folder.relative(path)
            if is_stored and only_appends:
                entry["least_size"] = os.fstat(descriptor).st_size
            elif is_stored and not describes_host(path):
                entry["fingerprint"] = self._recorder.fingerprints.of(path)
            return index
        former = os.fsdecode(os.readlink(host.link_to(descriptor)))
        if not is_stored:
            raise ValueError(f"the program has {former} open, which has no name")
        entry["folder"] = (
            None if former.startswith("/memfd:") else self._folder.relative(os.path.dirname(former))
        )
        self._unnamed[index] = descriptor
        return index

    def _pipe(self, descriptor: int, reads: bool) -> int:
        index, entry = self._entry(descriptor)
        entry["capacity"] = fcntl.fcntl(descriptor, fcntl.F_GETPIPE_SZ)
        if reads and (unread := fifos.peek(descriptor)):
            entry["unread"] = unread.hex()
        return index

    def _regions(self) -> list[list[object]]:
        mappings, indices = self._process.mappings, {}
        for mapped in mappings.files.values():
            with mapped.file.opened() as descriptor:
                indices[mapped.file] = self._index(descriptor)
        return [
            [*region[:3], region.file and indices[region.file], *region[4:]] for region in mappings.regions
        ]

    def _inputs(self) -> Iterator[list[object]]:
        """The files that the guest has read, and may open again."""
        recorder = self._recorder
        for path in sorted(recorder.inputs):
            with suppress(OSError):
                fingerprint = recorder.doubted.get(path) or recorder.fingerprints.of(path)
                yield [self._folder.relative(path), fingerprint]

    def _identities(self) -> Iterator[list[object]]:
        """A repeatable guest's inode numbers go by these, and they change when a file is copied."""
        for path in self._recorder.known if self._process.is_repeatable else ():
            with suppress(OSError):
                yield [self._folder.relative(path), (status := os.lstat(path)).st_dev, status.st_ino]


def _has_no_writer(descriptor: int) -> bool:
    return any(events & blocking.POLLHUP for _, events in blocking.readiness(descriptor, blocking.POLLIN)(0))


def _locks(descriptor: int) -> list[tuple[bool, bool, int, int]]:
    """For each lock of an open file: whether it is a flock, whether it is exclusive, its start and length."""
    with open(f"/proc/self/fdinfo/{descriptor}") as info:
        return [
            (
                kind == "FLOCK",
                access == "WRITE",
                int(start),
                0 if last == "EOF" else int(last) + 1 - int(start),
            )
            for kind, access, start, last in _LOCK.findall(info.read())
        ]
