"""Keeps the product of a step for as long as every path that the step looked at stays the same.

That includes the paths at which it found nothing: a file that appears there would hide the one that it used.
"""

import json
import os
import stat
from collections.abc import Callable, Iterable
from typing import NamedTuple

from asc.host import disk_cache
from asc.loading.flags import GCC_TUNING
from asc.version import VERSION

# A file can change twice within one tick of its file system's clock. A younger file is known by its contents.
SETTLING_NANOSECONDS = 3 * 10**9
_ABSENT, _NO_FILE, _CONTENTS = "absent", "not a regular file", "contents "
_COMPILERS_VARIABLES = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("COMPILER_PATH", "GCC_EXEC_PREFIX", "SOURCE_DATE_EPOCH"),
)

Inputs = frozenset[tuple[str, str]]  # each path with its fingerprint


class Product(NamedTuple):
    contents: bytes
    inputs: Inputs | None  # None if they cannot all be known


def step_key(*parts: object) -> str:
    variables = [os.environ.get(name) for name in _COMPILERS_VARIABLES]
    return disk_cache.key("step", VERSION, GCC_TUNING, variables, *parts)


def cached(key: str, make: Callable[[], Product]) -> Product:
    if record := disk_cache.read(key):
        manifest, _, contents = record.partition(b"\n")
        if _unchanged(inputs := frozenset(map(tuple, json.loads(manifest)))):
            return Product(contents, inputs)
    product = make()
    if product.inputs is not None and _unchanged(product.inputs):  # not if a file was edited meanwhile
        disk_cache.write(key, json.dumps(list(product.inputs)).encode() + b"\n" + product.contents)
    return product


def fingerprint(read: Iterable[str], sought: Iterable[str], since: int) -> Inputs | None:
    """The inputs of a step that began at the time `since`. None if one may differ from what it saw."""
    files, inputs = set(read), set()
    for path in files | set(map(_first_absent, set(sought))):
        status = _status(path)
        if status is None or not stat.S_ISREG(status.st_mode):
            if path in files:
                return None
        elif status.st_ctime_ns > since:
            return None
        elif status.st_ctime_ns > since - SETTLING_NANOSECONDS:
            inputs.add((path, _by_contents(path)))
            continue
        inputs.add((path, _by_status(status)))
    return frozenset(inputs)


def combine(parts: Iterable[Inputs | None]) -> Inputs | None:
    whole: Inputs = frozenset()
    for part in parts:
        if part is None:
            return None
        whole |= part
    return whole


def contents_of(path: str, size: int = -1) -> bytes:
    """Empty for anything but a file that can be read; the compiler will say what is wrong with it."""
    try:
        if not os.path.isfile(path):
            return b""
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _unchanged(inputs: Inputs) -> bool:
    return all(
        recorded == (_by_contents(path) if recorded.startswith(_CONTENTS) else _by_status(_status(path)))
        for path, recorded in inputs
    )


def _first_absent(path: str) -> str:
    """One absent folder stands for all the paths in it, which keeps a warm start quick."""
    while (folder := os.path.dirname(path)) not in ("", path) and _status(folder) is None:
        path = folder
    return path


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def _by_status(status: os.stat_result | None) -> str:
    if status is None or not stat.S_ISREG(status.st_mode):
        return _ABSENT if status is None else _NO_FILE
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _by_contents(path: str) -> str:
    return _CONTENTS + disk_cache.key(os.path.isfile(path), contents_of(path))
