"""A disposable store for builds and translations. Whatever goes wrong with it costs time only."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from contextvars import ContextVar

BUDGET_BYTES = 1 << 30  # thousands of programs; past it the oldest files go
TRIMS_PER_BUDGET = 64  # on average, while that many bytes are written
_BLOCK_BYTES = 4096
_CHECKSUM_BYTES = 32
_OUR_NAME = r"([0-9a-f]{64}\.asc)(\.[0-9a-f]{12}\.asc)?"  # a key, and the rest of a draft's name
_STAND_IN: ContextVar[dict[str, bytes] | None] = ContextVar("stand_in", default=None)


def directory() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("ASC_CACHE_DIR") or os.path.join(base, "asc")


def key(*parts: object) -> str:
    """A file name that stands for the parts: bytes, or anything with a faithful repr."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes | memoryview) else repr(part).encode()
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest() + ".asc"


@contextlib.contextmanager
def replaced_by(files: dict[str, bytes]) -> Iterator[None]:
    """This thread reads and writes these in place of the folder, so that what it holds decides nothing."""
    token = _STAND_IN.set(files)
    try:
        yield
    finally:
        _STAND_IN.reset(token)


def read(name: str, folder: str | None = None) -> bytes | None:
    if (files := _STAND_IN.get()) is not None:
        return files.get(name)
    try:
        with open(os.path.join(folder or directory(), name), "rb") as file:
            checksum, data = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    return data if checksum == _checksum(name, data) else None


def write(name: str, data: bytes) -> None:
    if (files := _STAND_IN.get()) is not None:
        files[name] = data
        return
    path = os.path.join(directory(), name)
    draft = f"{path}.{os.urandom(6).hex()}.asc"
    try:
        os.makedirs(directory(), mode=0o700, exist_ok=True)
        with open(draft, "xb") as file:
            file.write(_checksum(name, data) + data)
        os.replace(draft, path)
        if _is_due_for_trim(len(data)):
            _trim()
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def _checksum(name: str, data: bytes) -> bytes:
    return hashlib.sha256(name.encode() + data).digest()


def _is_due_for_trim(written: int) -> bool:
    """A look at every file takes longer than a write, so it comes at random, more often after large ones."""
    return int.from_bytes(os.urandom(8)) % BUDGET_BYTES < TRIMS_PER_BUDGET * (written + _BLOCK_BYTES)


def _trim() -> None:
    """The folder may be shared with a user's own files, such as keys and maps, whose names end the same."""
    files = []
    for file in os.scandir(directory()):
        with contextlib.suppress(FileNotFoundError):  # another process is at work here too
            if (name := re.fullmatch(_OUR_NAME, file.name)) and file.is_file(follow_symlinks=False):
                files.append((file.stat(), file.path, name))
    excess = sum(status.st_size for status, _, _ in files) - BUDGET_BYTES
    for status, path, name in sorted(files, key=lambda file: file[0].st_mtime):
        if excess <= 0:
            return
        excess -= status.st_size
        # Others name files by their hashes too. A draft may be cut short, so it has only its name to show.
        if name[2] or read(name[1]) is not None:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
