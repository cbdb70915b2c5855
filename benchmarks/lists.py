"""Reads a user's list of programs: a TOML file with one table for each, under its name."""

import re
import shlex
import tomllib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from benchmarks.workloads import Workload, locate

KINDS = ("sweep", "outer", "little")
_OPENMP_KEYS = ("openmp_sources", "openmp_flags", "openmp_arguments")
_KEYS = (
    *("sources", "flags", "arguments", "kind", "directory"),
    *("stdin", "timings", "outputs", "executable", *_OPENMP_KEYS),
)


def read_list(file: Path) -> list[Workload]:
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    if not tables:
        raise ValueError(f"{file} lists no program")
    workloads = []
    for name, table in tables.items():
        try:
            workloads.append(_workload(name, table, file.absolute().parent))
        except (ValueError, OSError, re.error) as error:
            raise ValueError(f"{file}, [{name}]: {error}") from None
    return workloads


def _workload(name: str, table: object, folder: Path) -> Workload:
    if not isinstance(table, dict):
        raise ValueError("each program needs a heading of its own; quote a name that has a dot")
    for key, value in table.items():
        _check("key", key, _KEYS)
        if not isinstance(value, str):
            raise ValueError(f"{key} must be a string, with its words as on a command line")
    if "kind" in table:
        _check("kind", table["kind"], KINDS)
    directory: Path = folder / table.get("directory", "")
    if not directory.is_dir():
        raise ValueError(f"{directory} is not a directory")

    def words(key: str) -> tuple[str, ...]:
        return tuple(shlex.split(table.get(key, "")))

    def sources(key: str) -> tuple[Path, ...]:
        return tuple(locate(word, directory) for word in words(key))

    def file(key: str) -> Path | None:
        return locate(table[key], directory) if key in table else None

    workload = Workload(
        sources("sources"),
        words("arguments"),
        name=name,
        kind=table.get("kind", ""),
        flags=words("flags"),
        directory=directory,
        stdin=file("stdin"),
        timings=re.compile(table["timings"].encode()) if table.get("timings") else None,
        outputs=tuple(directory / word for word in words("outputs")),
        executable=file("executable"),
    )
    if not workload.sources:
        raise ValueError("it has no sources")
    # Outputs are deleted before each run.
    inputs = *workload.sources, *sources("openmp_sources"), workload.stdin, workload.executable
    if both := {path.resolve() for path in inputs if path} & {path.resolve() for path in workload.outputs}:
        raise ValueError(f"{min(both)} is both an input and an output")
    if not any(key in table for key in _OPENMP_KEYS):
        return workload
    parallel = replace(
        workload,
        sources=sources("openmp_sources") or workload.sources,
        flags=workload.flags + words("openmp_flags"),
        further_args=words("openmp_arguments") or workload.further_args,
    )
    return replace(workload, openmp=parallel)


def _check(what: str, word: str, choices: Collection[str]) -> None:
    if word not in choices:
        raise ValueError(f"there is no {what} {word!r}; choose from {', '.join(choices)}")
