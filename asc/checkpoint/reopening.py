"""Gives a resumed guest its descriptors, locks and mapped files again."""

import fcntl
import os
import stat
import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress

from asc.checkpoint.host_files import Fingerprint, Folder, Node, chunks, name_of, node_at
from asc.checkpoint.journal import Recorder, has_changed
from asc.checkpoint.records import CHUNK_BYTES, Fields
from asc.checkpoint.undoing import Undo
from asc.linux import blocking, host
from asc.linux.descriptors import Description, OpenFile
from asc.linux.locks import FLOCK
from asc.linux.process import Process
from asc.linux.regions import Region
from asc.linux.world import RepeatableWorld
from asc.vm.memory import Protection

_OPENING_ONLY = os.O_TMPFILE | os.O_NOFOLLOW


class Reopening:
    """`stack` closes what is needed only meanwhile."""

    def __init__(self, process: Process, fields: Fields, folder: Folder, stack: ExitStack) -> None:
        self._process, self._fields, self._folder, self._stack = process, fields, folder, stack
        self._files: list[Fields] = fields["files"]
        self._given: dict[int, int] = {}  # the resumed run's own streams
        for number in process.descriptors:
            self._given[number] = self._temporary(host.duplicate(process.descriptors[number].host))
            process.descriptors.close(number)
        self._paths = {
            index: folder.absolute(file["path"]) if "path" in file else self._make_unnamed(file)
            for index, file in enumerate(self._files)
        }

    @property
    def stream_paths(self) -> set[str]:
        return {path for number in (1, 2) if number in self._given and (path := name_of(self._given[number]))}

    def add_contents(self, index: int, data: bytes) -> None:
        with open(self._paths[index], "ab") as file:
            file.write(data)

    def check(self, undo: Undo) -> None:
        """Refuse to go on unless the files, once undone, are those of the save."""
        for each in self._fields["descriptions"]:
            if "stream" in each:
                self._catch_up(each["inherited"], each["stream"], each["is_used"])
            elif each["inherited"] is not None:
                self._prefer_given(each["inherited"], each["file"])
        for index, file in enumerate(self._files):
            if "path" in file:
                path = self._paths[index]
                _require(file, path, undo.saved_node(path), undo.saved_contents(path))
        if not undo.saved_node(directory := self._folder.absolute(self._fields["directory"])):
            raise ValueError(f"the program's working directory {directory} is missing")

    def reopen(self, recorder: Recorder, notify: Callable[[str], None]) -> None:
        table = self._process.descriptors
        for each in self._fields["descriptions"]:
            source = self._stream(each, recorder.captures, notify) if "stream" in each else self._open(each)
            if source is None:
                continue
            shared = Description(each["inherited"], "capacity" in self._file_of(each), each["is_used"])
            if "stream" in each:
                shared.consumed, shared.checksum = each["stream"]["consumed"], each["stream"]["checksum"]
            for number, close_on_exec, listing in each["numbers"]:
                traits = each["is_standard"], each["steady"], each["is_random"]
                names = listing and list(map(os.fsencode, listing))
                table.replace(number, OpenFile(host.duplicate(source), close_on_exec, *traits, names, shared))
        for index, locks in self._fields["record_locks"]:
            known = next(
                file.host for _, file in table.items() if os.path.samefile(file.host, self._paths[index])
            )
            self._lock(table.locks.holder(known), index, locks)
        if (directory := self._folder.absolute(self._fields["directory"])) != os.getcwd():
            table.change_directory(os.open(directory, os.O_PATH | os.O_DIRECTORY))
        self._map_regions()
        self._recognize_inputs(recorder)
        if isinstance(self._process.world, RepeatableWorld):
            self._keep_inode_numbers(self._process.world, recorder)

    def _file_of(self, description: Fields) -> Fields:
        return self._files[description["file"]] if "file" in description else {}

    def _temporary(self, descriptor: int) -> int:
        self._stack.callback(os.close, descriptor)
        return descriptor

    def _make_unnamed(self, file: Fields) -> str:
        if "capacity" in file:
            descriptor, writer = map(self._temporary, os.pipe())
            fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, file["capacity"])
            os.write(writer, bytes.fromhex(file.get("unread", "")))
            return os.fsdecode(host.link_to(descriptor))
        descriptor = self._temporary(os.memfd_create("guest"))
        if file["folder"] is not None:
            with suppress(OSError):  # a disk has more room, if it is still there and takes such files
                folder = self._folder.absolute(file["folder"])
                descriptor = self._temporary(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600))
        return os.fsdecode(host.link_to(descriptor))

    def _prefer_given(self, number: int, index: int) -> None:
        """An input that is given again may lie elsewhere now."""
        if (
            number in self._given
            and host.is_regular(self._given[number])
            and "fingerprint" in self._files[index]
        ):
            path = name_of(self._given[number]) or os.fsdecode(host.link_to(self._given[number]))
            if os.path.getsize(path):
                self._paths[index] = path

    def _catch_up(self, number: int, stream: Fields, is_used: bool) -> None:
        """Read what the guest has had from a pipe already."""
        source, left, checksum = self._given.get(number), stream["consumed"], 0
        name = "its standard input" if number == 0 else f"descriptor {number}"
        if source is None and number > 2 and is_used:
            raise ValueError(f"the program had a pipe as {name}; give it one again")
        while left and source is not None and not os.isatty(source):
            blocking.readiness(source, blocking.POLLIN)(-1)
            if not (data := os.read(source, min(left, CHUNK_BYTES))):
                break
            left, checksum = left - len(data), zlib.crc32(data, checksum)
        if stream["consumed"] and (left or checksum != stream["checksum"]):
            raise ValueError(
                f"the program had read {stream['consumed']:,} bytes from a pipe as {name}; "
                "give it the same input again, from the start"
            )

    def _stream(self, description: Fields, captures: bool, notify: Callable[[str], None]) -> int | None:
        stream, source = description["stream"], self._given.get(description["inherited"])
        if source is None and not description["is_standard"]:
            notify(
                f"the program goes on without descriptor {description['inherited']}, which it had not used"
            )
        if source is None or not description["is_standard"] or not host.is_regular(source):
            return source
        if captures and stream["captured"] is not None:
            with open(source, "wb", closefd=False) as file:
                file.writelines(chunks(path := self._paths[stream["captured"]], 0, os.path.getsize(path)))
        elif stream["path"] and (path := self._folder.absolute(stream["path"])) == name_of(source):
            if os.lseek(source, 0, os.SEEK_END) < stream["size"]:
                notify(f"{path} has lost the output from before the save; append to it, as with >>")
            elif description["position"] < stream["size"] and not description["flags"] & host.GUEST_APPEND:
                os.lseek(source, description["position"], os.SEEK_SET)
        return source

    def _open(self, description: Fields) -> int:
        index, flags = description["file"], host.host_flags(description["flags"]) & ~_OPENING_ONLY
        descriptor = self._temporary(os.open(self._paths[index], flags | os.O_NOCTTY))
        if description["position"]:
            os.lseek(descriptor, description["position"], os.SEEK_SET)
        self._lock(descriptor, index, description.get("locks", []))
        return descriptor

    def _lock(self, descriptor: int, index: int, locks: list[list[int]]) -> None:
        try:
            for is_flock, is_exclusive, start, length in locks:
                if is_flock:
                    fcntl.flock(
                        descriptor, (fcntl.LOCK_EX if is_exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB
                    )
                else:
                    kind = fcntl.F_WRLCK if is_exclusive else fcntl.F_RDLCK
                    fcntl.fcntl(
                        descriptor, fcntl.F_OFD_SETLK, FLOCK.pack(kind, os.SEEK_SET, start, length, 0)
                    )
        except BlockingIOError:
            raise ValueError(f"another process holds the program's lock on {self._paths[index]}") from None

    def _map_regions(self) -> None:
        mappings, regions = self._process.mappings, self._fields["regions"]
        for start, end, protection, index, offset, is_shared, may_write in regions:
            region = Region(start, end, Protection(protection), None, offset, is_shared, may_write)
            if index is not None:
                with open(self._paths[index], "r+b" if is_shared and may_write else "rb") as file:
                    region = region._replace(file=mappings.open_file(file.fileno()))
            mappings.adopt(region)

    def _recognize_inputs(self, recorder: Recorder) -> None:
        """A file that was closed is checked when the guest opens it again, if it ever does."""
        for name, fingerprint in self._fields["inputs"]:
            if node := node_at(path := self._folder.absolute(name)):
                recorder.inputs.add(path)
                if [node.size, node.date] != fingerprint[:2]:
                    recorder.doubted[path] = Fingerprint(*fingerprint)

    def _keep_inode_numbers(self, world: RepeatableWorld, recorder: Recorder) -> None:
        present = {
            tuple(file["identity"]): os.stat(self._paths[index]) for index, file in enumerate(self._files)
        }
        for name, *identity in self._fields["identities"]:
            recorder.known.add(path := self._folder.absolute(name))
            with suppress(OSError):
                present[tuple(identity)] = os.lstat(path)
        numbers = [
            (status, world.inodes.pop((device, inode), None)) for (device, inode), status in present.items()
        ]
        for status, number in numbers:
            world.note_new_file(status)
            if number:
                world.inodes[status.st_dev, status.st_ino] = number


def _require(file: Fields, path: str, node: Node | None, contents: Iterable[bytes]) -> None:
    if not node:
        raise ValueError(f"{path} is missing, and the program had it open; put it back, or start anew")
    if node.kind == stat.S_IFLNK:  # the file may have moved, and left a link
        node = node_at(os.path.realpath(path)) or node
        contents = chunks(path, 0, node.size)
    fingerprint = Fingerprint(*file["fingerprint"]) if "fingerprint" in file else None
    is_same = node.kind == stat.S_IFMT(file["mode"]) and node.size >= file.get("least_size", 0)
    if not is_same or (fingerprint and not fingerprint.matches(node, contents)):
        raise ValueError(has_changed(path))
