"""The checkpoint's file: a signature, a format version, and records.

A record is a JSON object, and maybe a Zstandard frame. The saved state ends with the record "saved", and the
journal of what the guest did to files afterwards follows it.
"""

import fcntl
import json
import os
import time
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from struct import Struct
from typing import Any, NamedTuple

import zstandard

from asc.linux import host
from asc.options import usable_cores

SIGNATURE = b"ASC checkpoint\n\0"
FORMAT = 1
CHUNK_BYTES = 4 << 20  # of data in one record

Fields = dict[str, Any]

_WORD = Struct("<I")
_SIZES = Struct("<QQI")  # of the JSON and of the frame, and the JSON's CRC-32. Their own CRC-32 follows.
# Some data take 3 s a GiB at any usual level. The hasty one finds only long runs, at the speed of a copy.
_LEVEL, _HASTY_LEVEL = 1, -1000
_GRACE_SECONDS, _SECONDS_PER_BYTE = 0.2, 0.8 / 2**30  # beyond which a save is in a hurry
_MOST_THREADS = 8


class Record(NamedTuple):
    kind: str
    fields: Fields
    start: int  # of its frame
    end: int


class RecordFile:
    """Owns a descriptor, and a lock that keeps other runs from the file."""

    def __init__(self, name: str, flags: int) -> None:
        self.name = name
        with open(os.open(name, flags, 0o600), "rb", buffering=0) as file:
            self.descriptor = host.duplicate(file.fileno())  # so it never stands in for a closed stream
        self.end = 0  # of the last whole record
        try:
            is_reader = flags & os.O_ACCMODE == os.O_RDONLY  # who cannot lock alone on NFS
            fcntl.flock(self.descriptor, (fcntl.LOCK_SH if is_reader else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise ValueError(f"the checkpoint {name} is in use by another run") from None
        except OSError:  # some cluster file systems have no locks
            pass

    def begin(self) -> None:
        self._write(SIGNATURE + _WORD.pack(FORMAT))

    def append(self, kind: str, fields: Fields, data: bytes = b"") -> None:
        self._append_frame(kind, fields, _compress(_LEVEL, data))

    def append_all(self, kind: str, parts: Iterator[tuple[Fields, bytes | memoryview]]) -> None:
        """Compress them on several cores while earlier ones are written, and as well as the time allows."""
        threads, deadline = min(usable_cores(), _MOST_THREADS), time.perf_counter() + _GRACE_SECONDS
        queue: deque[tuple[Fields, Future[bytes]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for fields, data in parts:
                level = _LEVEL if time.perf_counter() < deadline else _HASTY_LEVEL
                queue.append((fields, pool.submit(_compress, level, data)))
                deadline += _SECONDS_PER_BYTE * len(data)
                if len(queue) > threads + 1:
                    oldest, frame = queue.popleft()
                    self._append_frame(kind, oldest, frame.result())
            for fields, frame in queue:
                self._append_frame(kind, fields, frame.result())

    def records(self) -> Iterator[Record]:
        """A last one that a kill or a crash has cut short is left out."""
        size, start = os.fstat(self.descriptor).st_size, len(SIGNATURE) + _WORD.size
        if len(opening := os.pread(self.descriptor, start, 0)) < start:
            raise self.damaged()
        if (version := _WORD.unpack_from(opening, len(SIGNATURE))[0]) != FORMAT:
            raise ValueError(
                f"the checkpoint {self.name} has format {version}, and this release reads format {FORMAT}; "
                "it is damaged, or needs a later release"
            )
        while (text_start := start + _SIZES.size + _WORD.size) <= size:
            head = os.pread(self.descriptor, text_start - start, start)
            text_size, frame_size, checksum = _SIZES.unpack_from(head)
            if head[_SIZES.size :] != _WORD.pack(zlib.crc32(head[: _SIZES.size])):
                if any(os.pread(self.descriptor, CHUNK_BYTES, start)):  # a crash can leave zeros
                    raise self.damaged()
                return
            if (start := text_start + text_size + frame_size) > size:
                return
            if zlib.crc32(text := os.pread(self.descriptor, text_size, text_start)) != checksum:
                raise self.damaged()
            [(kind, fields)] = json.loads(text).items()
            self.end = start
            yield Record(kind, fields, text_start + text_size, start)

    def data(self, record: Record) -> bytes:
        frame = os.pread(self.descriptor, record.end - record.start, record.start)
        with suppress(zstandard.ZstdError, MemoryError):  # the frame's own size may be what is damaged
            return zstandard.decompress(frame) if frame else b""
        raise self.damaged()

    def damaged(self) -> ValueError:
        return ValueError(
            f"the checkpoint {self.name} is damaged or incomplete; copy it again, or start anew"
        )

    def close(self) -> None:
        os.close(self.descriptor)

    def _append_frame(self, kind: str, fields: Fields, frame: bytes) -> None:
        text = json.dumps({kind: fields}).encode()
        sizes = _SIZES.pack(len(text), len(frame), zlib.crc32(text))
        self._write(sizes + _WORD.pack(zlib.crc32(sizes)) + text)
        self._write(frame)

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            count = os.pwrite(self.descriptor, rest, self.end)
            self.end, rest = self.end + count, rest[count:]


def _compress(level: int, data: bytes | memoryview) -> bytes:
    return zstandard.ZstdCompressor(level, write_checksum=True).compress(data) if data else b""


def is_checkpoint(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE
