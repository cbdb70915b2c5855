"""Notes what the guest does to files after a save, so that a resumed run finds them as they were.

Each change is announced before it is made, after the bytes that it will destroy.
"""

import fcntl
import os
import stat
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from asc.checkpoint.host_files import (
    Fingerprint,
    Fingerprints,
    Folder,
    add_range,
    checksum_of,
    chunks,
    describes_host,
    name_of,
    node_at,
)
from asc.checkpoint.records import Fields, RecordFile
from asc.linux import host
from asc.linux.descriptors import OpenFile
from asc.linux.mapped_file import END_OF_ANY_FILE
from asc.linux.observer import Buffers, Observer
from asc.vm.layout import PAGE
from isa.image import ProgramError

Sink = int | str  # a stream's number, or a path
# By sink, the sizes and checksums of writes that an earlier run has made, and that could not be taken back.
Repeats = dict[Sink, deque[tuple[int, int]]]


class Journal:
    """The records after the state in one checkpoint's file."""

    def __init__(self, file: RecordFile, folder: Folder, notify: Callable[[str], None]) -> None:
        self.file, self._folder, self._notify = file, folder, notify
        self.length = 0
        self._kept: dict[
            str, tuple[int, list[tuple[int, int]]]
        ] = {}  # the size at the save, and what is kept
        self._has_failed = False

    def append(self, kind: str, fields: Fields, data: bytes = b"") -> None:
        if not self._has_failed:
            self.length += 1
            try:
                self.file.append(kind, fields, data)
            except OSError as failure:
                self._fail(failure)
            except BaseException:  # such as Ctrl-C. Nothing may follow a record that is cut short.
                self._has_failed = True
                raise

    def keep(self, path: str, start: int, end: int) -> None:
        """Hold on to what a name stood for at the save, and to this range of its bytes."""
        name = self._folder.relative(path)
        try:
            if path not in self._kept:
                node = node_at(path)
                self._kept[path] = node.size if node else 0, []
                self.append("node", {"path": name, "node": node})
            size, ranges = self._kept[path]
            for low, high in add_range(ranges, start, min(end, size)) if start < min(end, size) else ():
                for data in () if self._has_failed else chunks(path, low, high):
                    fields = {"path": name, "start": low, "size": len(data), "checksum": zlib.crc32(data)}
                    self.append("bytes", fields, data)
                    low += len(data)
        except OSError as failure:
            if os.access(os.path.dirname(path), os.X_OK):  # or else the guest's own call is about to fail
                self._fail(failure)

    def _fail(self, failure: OSError) -> None:
        if not self._has_failed:
            self._has_failed = True
            self._notify(
                f"until the next save, the checkpoint cannot follow the program's changes to files: {failure}"
            )


class Recorder(Observer):
    def __init__(self, folder: Folder, captures: bool) -> None:
        self.folder, self.captures = folder, captures
        self.journals: list[Journal] = []  # two while a new checkpoint is on its way to the disk
        self.repeats: Repeats = {}
        self.fingerprints = Fingerprints()
        self.inputs: set[str] = set()  # the files that the guest has opened for reading
        self.known: set[str] = set()  # all that it has opened or changed
        self.doubted: dict[str, Fingerprint] = {}  # those that seemed changed when the run was resumed
        self.unsynced: set[str] = set()

    def opening(self, path: bytes, flags: int) -> AbstractContextManager[None]:
        name = os.path.realpath(os.fsdecode(path))
        if describes_host(name) or flags & os.O_PATH:
            return nullcontext()
        self.known.add(name)
        if not os.path.isfile(name):
            is_new = flags & os.O_CREAT and not os.path.lexists(name)
            return self.naming({os.fsencode(name): stat.S_IFREG}) if is_new else nullcontext()
        if flags & os.O_ACCMODE != os.O_WRONLY:
            self.inputs.add(name)
        if flags & os.O_TRUNC:
            return self.resizing(os.fsencode(name), 0)
        if (fingerprint := self.doubted.get(name)) and flags & os.O_ACCMODE != os.O_WRONLY:
            if not fingerprint.matches(node_at(name), chunks(name, 0, fingerprint.size)):
                raise ProgramError(has_changed(name))
            del self.doubted[name]
        return nullcontext()

    def naming(self, names: Mapping[bytes, bytes | int | None]) -> AbstractContextManager[None]:
        changes: dict[str, str | int | None] = {}
        for path, source in names.items():
            if isinstance(source, bytes):
                old, new = _entry(source), _entry(path)
                for inner in _tree(old):
                    changes[new + inner] = old + inner
                    if source in names:
                        changes.setdefault(old + inner, None)
            else:
                changes.setdefault(_entry(path), source)
        for name in {*changes, *(source for source in changes.values() if isinstance(source, str))}:
            self._keep(name, 0, END_OF_ANY_FILE)
        relative = self.folder.relative
        fields = {
            relative(name): relative(source) if isinstance(source, str) else source
            for name, source in changes.items()
        }
        return self._announced("names", fields)

    def resizing(self, file: int | bytes, size: int) -> AbstractContextManager[None]:
        path = name_of(file) if isinstance(file, int) else os.path.realpath(os.fsdecode(file))
        if not path or not os.path.isfile(path) or size < 0:
            return nullcontext()
        self._keep(path, size, END_OF_ANY_FILE)
        return self._announced("resize", {"path": self.folder.relative(path), "size": size})

    def overwriting(
        self, descriptor: int, start: int, end: int, data: bytes | None = None
    ) -> AbstractContextManager[None]:
        if not (path := _stored_name(descriptor)):
            return nullcontext()
        return self._writing(
            path, start, end - start, None if data is None else zlib.crc32(data), None, False
        )

    def write(self, file: OpenFile, buffers: Buffers, offset: int | None, perform: Callable[[], int]) -> int:
        if host.access_mode(file.host) != os.O_RDONLY and (path := _stored_name(file.host)):
            start = host.start_of_write(file.host, offset)
            is_at_end = start >= os.fstat(file.host).st_size
            sink = self._sink(file) if is_at_end else None
            with self._writing(path, start, sum(map(len, buffers)), checksum_of(buffers), sink, is_at_end):
                count = perform()
            if count < sum(map(len, buffers)):
                self.note("short", {"size": count, "checksum": zlib.crc32(b"".join(buffers)[:count])})
            return count
        count = perform()
        if file.stream is not None and count and not (self.captures and file.stream in (1, 2)):
            checksum = zlib.crc32(b"".join(buffers)[:count])
            self.note("sent", {"sink": file.stream, "size": count, "checksum": checksum})
        return count

    def count_repeated(self, file: OpenFile, buffers: Buffers) -> int:
        if not self.repeats or (sink := self._sink(file)) is None or not (expected := self.repeats.get(sink)):
            return 0
        data, done = memoryview(b"".join(buffers)), 0
        while expected and done < len(data):
            size, checksum = expected[0]
            if zlib.crc32(data[done : done + size]) == checksum:
                done += expected.popleft()[0]
            else:
                self.note("differs", {"sink": sink, "count": len(expected)})
                expected.clear()
        if not expected:
            del self.repeats[sink]
        return done

    def has_read(self, file: OpenFile, buffers: Sequence[memoryview], count: int) -> None:
        for buffer in buffers if file.stream is not None else ():
            part, count = buffer[:count], max(0, count - len(buffer))
            file.description.consumed += len(part)
            file.description.checksum = zlib.crc32(part, file.description.checksum)

    def note(self, kind: str, fields: Fields) -> None:
        for journal in self.journals:
            journal.append(kind, fields)

    def _sink(self, file: OpenFile) -> Sink | None:
        """Only a stream, or a file that is appended to, may have other writers."""
        if file.stream is not None or not fcntl.fcntl(file.host, fcntl.F_GETFL) & os.O_APPEND:
            return file.stream
        return self.folder.relative(path) if (path := name_of(file.host)) else None

    def _keep(self, path: str, start: int, end: int) -> None:
        self.unsynced.add(path)
        self.known.add(path)
        self.fingerprints.forget(path)
        if end == END_OF_ANY_FILE and not start:
            self.doubted.pop(path, None)
        for journal in self.journals:
            journal.keep(path, start, end)

    def _writing(
        self, path: str, start: int, size: int, checksum: int | None, sink: Sink | None, is_at_end: bool
    ) -> AbstractContextManager[None]:
        """A kill cuts a write only between pages, so the file's size is enough to confirm a short append."""
        self._keep(path, start, start + size)
        fields = {"path": self.folder.relative(path), "start": start, "size": size, "checksum": checksum}
        confirms = not is_at_end or start % PAGE + size > PAGE
        return self._announced("append" if is_at_end else "write", fields | {"sink": sink}, confirms)

    @contextmanager
    def _announced(self, kind: str, fields: Fields, confirms: bool = True) -> Iterator[None]:
        self.note(kind, fields)
        try:
            yield
        except (OSError, OverflowError):
            self.note("failed", {})
            raise
        if confirms:
            self.note("done", {})


def has_changed(path: str) -> str:
    return f"{path} has changed since the checkpoint was saved; put it back as it was, or start anew"


def _stored_name(descriptor: int) -> str | None:
    path = name_of(descriptor) if host.is_regular(descriptor) else None
    return path if path and not path.startswith(("/proc/", "/sys/")) else None


def _entry(path: bytes) -> str:
    """The real path, but for a link at its very end."""
    folder, name = os.path.split(os.fsdecode(path).rstrip("/") or "/")
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def _tree(path: str) -> Iterator[str]:
    """What follows `path` in its own name and in those below it."""
    yield ""
    for folder, folders, files in () if os.path.islink(path) else os.walk(path):
        yield from (os.path.join(folder, name).removeprefix(path) for name in (*folders, *files))
