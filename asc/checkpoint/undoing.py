"""Takes files back to where a checkpoint left them. Only bytes that the journal explains are destroyed."""

import os
import stat
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from asc.checkpoint.host_files import Folder, Node, add_range, checksum_of, chunks, node_at
from asc.checkpoint.journal import Repeats, Sink
from asc.checkpoint.records import Fields, Record, RecordFile
from asc.vm.layout import PAGE
from asc.vm.memory import merge_ranges, subtract_ranges

_CHANGES = ("append", "write", "resize", "names")


class _Write(NamedTuple):
    start: int
    end: int
    checksum: int | None  # None if the bytes are not known
    sink: Sink | None = None


@dataclass
class _Expected:
    """What the guest has made of a name."""

    kind: int | None = None
    size: int = 0
    original: int = 0  # so many bytes from the start are those of the save, where no write covers them
    writes: list[_Write] = field(default_factory=list)
    may_be_shared: bool = True  # it was only appended to, in a way that allows for other writers

    def resize(self, size: int) -> None:
        if size < self.size:
            self.writes = [
                write if write.end <= size else _Write(write.start, size, None)
                for write in self.writes
                if write.start < size
            ]
        self.may_be_shared &= size == self.size
        self.size, self.original = size, min(self.original, size)


class Undo:
    """`streams` are the paths of the files that the resumed run has as its streams."""

    def __init__(
        self,
        file: RecordFile,
        records: list[Record],
        folder: Folder,
        repeats: Fields,
        streams: Collection[str],
    ) -> None:
        self._file, self._folder, self._streams = file, folder, streams
        self._nodes: dict[str, Node | None] = {}  # at the save
        self._kept: dict[str, list[Record]] = defaultdict(list)
        self.paths: list[str] = []  # that have to be changed
        # A resumed run marks the beginning and the end of its own undoing.
        marks = {record.kind: index for index, record in enumerate(records)}
        if "undoing" in marks:
            repeats = records[marks["undoing"]].fields
        self.repeats: Repeats = defaultdict(
            deque, {sink: deque(map(tuple, each)) for sink, each in repeats["repeats"]}
        )
        since = marks.get("undone", -1)
        records, self._has_ended = records[since + 1 :], marks.get("ended", -1) > since
        changes = self._read(records)
        if marks.get("undoing", -1) > since:
            self.paths = [folder.absolute(path) for path in repeats["paths"]]
            return
        self._read_streams(records)
        try:
            self._plan(changes)
        except ValueError:
            if not records or records[-1].kind not in ("resize", "names"):
                raise
            self._plan(changes[:-1])  # the kill may have come between the announcement and the change

    def saved_node(self, path: str) -> Node | None:
        """What a name will stand for."""
        return self._nodes[path] if path in self.paths else node_at(path)

    def saved_contents(self, path: str) -> Iterator[bytes]:
        node, done = self.saved_node(path), 0
        for record in self._kept[path] if path in self.paths else ():
            if done < record.fields["start"]:
                yield from chunks(path, done, record.fields["start"])
            yield self._file.data(record)
            done = record.fields["start"] + record.fields["size"]
        if node and done < node.size:
            yield from chunks(path, done, node.size)

    def perform(self) -> None:
        for path in sorted(self.paths, reverse=True):  # a folder comes after what is in it
            node, present = self._nodes[path], node_at(path)
            if present and present.kind == stat.S_IFDIR:
                if not node or node.kind != stat.S_IFDIR:
                    os.rmdir(path)
            elif present and not self._is_mended_in_place(path, present):
                os.unlink(path)
        for path in sorted(self.paths):
            if node := self._nodes[path]:
                self._restore(path, node)

    def _read(self, records: list[Record]) -> list[Record]:
        """Take in what was kept, and return the changes."""
        changes = []
        for record in records:
            if record.kind == "node":
                node = record.fields["node"]
                self._nodes[self._folder.absolute(record.fields["path"])] = Node(*node) if node else None
            elif record.kind == "bytes":
                self._file.data(record)  # which finds any damage before a file is touched
                self._kept[self._folder.absolute(record.fields["path"])].append(record)
            elif record.kind in _CHANGES:
                changes.append(record)
            elif record.kind == "failed":
                changes.pop()
            elif record.kind == "short":
                changes[-1].fields.update(record.fields)
        for kept in self._kept.values():
            kept.sort(key=lambda record: record.fields["start"])
        if records and records[-1].kind in ("write", "append") and self._may_be_cut(records[-1]):
            records[-1].fields["checksum"] = None
        return changes

    def _may_be_cut(self, write: Record) -> bool:
        """Whether only a part was made of a write that has no confirmation."""
        present = node_at(self._folder.absolute(write.fields["path"]))
        size, start = present.size if present else 0, write.fields["start"]
        return write.kind == "write" or (not size % PAGE and start < size < start + write.fields["size"])

    def _read_streams(self, records: list[Record]) -> None:
        for kind, fields, *_ in records:
            if kind == "sent":
                self.repeats[fields["sink"]].append((fields["size"], fields["checksum"]))
            elif kind == "differs":
                for _count in range(min(fields["count"], len(self.repeats[fields["sink"]]))):
                    self.repeats[fields["sink"]].pop()
        if self._has_ended:  # that output is complete, so whoever resumes now wants it anew
            for sink in [sink for sink in self.repeats if isinstance(sink, int)]:
                del self.repeats[sink]

    def _replay(self, changes: list[Record]) -> dict[str, _Expected]:
        absolute = self._folder.absolute
        files = {
            path: _Expected(node.kind, node.size, node.size) if node else _Expected()
            for path, node in self._nodes.items()
        }
        for kind, fields, *_ in changes:
            if kind == "names":
                files |= {absolute(name): self._named(source, files) for name, source in fields.items()}
            elif kind == "resize":
                files[absolute(fields["path"])].resize(fields["size"])
            else:
                file, end = files[absolute(fields["path"])], fields["start"] + fields["size"]
                file.writes.append(_Write(fields["start"], end, fields["checksum"], fields["sink"]))
                file.size = max(file.size, end)
                file.may_be_shared &= fields["sink"] is not None
        changed = {absolute(name) for change in changes for name in _names_in(change)}
        return {path: file for path, file in files.items() if path in changed}

    def _named(self, source: str | int | None, files: dict[str, _Expected]) -> _Expected:
        """A file under a new name is known by the copy that was kept of it."""
        if not isinstance(source, str):
            return _Expected(source)
        file = files[path := self._folder.absolute(source)]
        kept = [
            _Write(start, end, record.fields["checksum"]) for start, end, record in self._kept_ranges(path)
        ]
        original = replace(file, writes=kept, size=kept[-1].end if kept else 0)
        original.resize(file.original)
        return _Expected(file.kind, file.size, 0, original.writes + file.writes, may_be_shared=False)

    def _plan(self, changes: list[Record]) -> None:
        paths, left_alone = [], []
        for path, file in self._replay(changes).items():
            present, is_stream = node_at(path), any(isinstance(write.sink, int) for write in file.writes)
            if self._is_as_saved(path, present):
                continue
            if is_stream and path not in self._streams:
                left_alone += [] if self._has_ended else [(path, file)]
            elif self._is_explained(path, file, present):
                paths.append(path)
            elif is_stream or (
                file.may_be_shared
                and not self._kept[path]
                and file.writes
                and present
                and present.size >= file.original
            ):
                left_alone.append((path, file))
            else:
                raise ValueError(self._refusal(path, present))
        for path in paths:
            node = self._nodes[path]
            if os.path.isdir(path) and not os.path.islink(path) and not (node and node.kind == stat.S_IFDIR):
                for stray in {os.path.join(path, name) for name in os.listdir(path)}.difference(paths):
                    raise ValueError(
                        f"{stray} is in a folder that the program has to make anew; move it away"
                    )
        self.paths = paths
        for path, file in left_alone:
            for write in file.writes if os.path.isfile(path) else ():
                if write.sink is not None and write.checksum is not None and _holds(path, write):
                    self.repeats[write.sink].append((write.end - write.start, write.checksum))

    def _is_as_saved(self, path: str, present: Node | None) -> bool:
        if not (node := self._nodes[path]) or not present:
            return node == present
        return (node.kind, node.size, node.target) == (present.kind, present.size, present.target) and all(
            _holds(path, _Write(start, end, record.fields["checksum"]))
            for start, end, record in self._kept_ranges(path)
        )

    def _is_explained(self, path: str, file: _Expected, present: Node | None) -> bool:
        """Whether the guest alone has changed the file, and all that it held can be put back."""
        size = present.size if present else 0
        if any(end > size for _, end in self._not_kept(path)):
            return False
        if not present or present.kind != stat.S_IFREG:
            return not present or present.kind == file.kind
        if file.kind != stat.S_IFREG or size > file.size:
            return False
        covered: list[tuple[int, int]] = []
        for write in reversed(file.writes):
            is_visible = add_range(covered, write.start, write.end) == [(write.start, write.end)]
            is_known = is_visible and write.start < size and write.checksum is not None
            if is_known and not _holds(path, write):
                return False
        holes = subtract_ranges([(file.original, size)], covered)
        return not any(data.strip(b"\0") for hole in holes for data in chunks(path, *hole))

    def _refusal(self, path: str, present: Node | None) -> str:
        node = self._nodes[path]
        advice = "put it back as it was" if node else "move it away"
        if node and present and present.size > node.size and not self._kept[path]:
            advice = f"keep a copy, and cut it to the {node.size} bytes that it had"
        return f"{path} has changes that the program did not make, and resuming would destroy them; {advice}"

    def _kept_ranges(self, path: str) -> Iterator[tuple[int, int, Record]]:
        for record in self._kept[path]:
            yield record.fields["start"], record.fields["start"] + record.fields["size"], record

    def _not_kept(self, path: str) -> list[tuple[int, int]]:
        node, kept = self._nodes[path], merge_ranges(each[:2] for each in self._kept_ranges(path))
        return subtract_ranges([(0, node.size if node else 0)], kept)

    def _is_mended_in_place(self, path: str, present: Node) -> bool:
        """A file that was kept whole is made anew, since another name may share what is there now."""
        node = self._nodes[path]
        is_file = node is not None and node.kind == present.kind == stat.S_IFREG
        is_alone = os.lstat(path).st_nlink == 1 and os.access(path, os.W_OK)
        return is_file and (is_alone or bool(self._not_kept(path)))

    def _restore(self, path: str, node: Node) -> None:
        is_new = not os.path.lexists(path)
        if node.target is not None:
            os.symlink(node.target, path)
            return
        if is_new:
            os.mkdir(path, 0o700) if node.kind == stat.S_IFDIR else os.mknod(path, node.kind | 0o600)
        if node.kind == stat.S_IFREG:
            with open(path, "r+b") as file:
                for start, _, record in self._kept_ranges(path):
                    file.seek(start)
                    file.write(self._file.data(record))
                file.truncate(node.size)
        if is_new:
            os.chmod(path, stat.S_IMODE(node.mode))
        with suppress(PermissionError):  # only its owner can
            os.utime(path, ns=(node.date, node.date))


def _names_in(change: Record) -> list[str]:
    if change.kind != "names":
        return [change.fields["path"]]
    return [*change.fields, *(source for source in change.fields.values() if isinstance(source, str))]


def _holds(path: str, write: _Write) -> bool:
    return checksum_of(chunks(path, write.start, write.end)) == write.checksum
