"""The files that a run writes about itself. `option` is how the user named one, such as "--stats"."""

import os
from collections.abc import Iterable

from asc.loading.languages import SOURCE_SUFFIXES


def unfit_for_output(option: str, path: str | None, programs: Iterable[str]) -> str | None:
    """Refuse now what would fail, or do harm, after the run."""
    if path is None:
        return None
    target = os.path.realpath(path)
    if os.path.exists(path):
        is_writable = not os.path.isdir(path) and os.access(path, os.W_OK)
    else:
        is_writable = bool(os.path.basename(path)) and os.access(f"{os.path.dirname(target)}/", os.W_OK)
    if not is_writable:
        return f"{option} cannot write the file {path!r}"
    if target.endswith((*SOURCE_SUFFIXES, ".h")) or any(is_same_file(path, file) for file in programs):
        return f"{option} would overwrite the program {path}; give it a file of its own"
    return None


def overwrites_input(option: str, path: str | None, stdin: str | os.PathLike[str] | None) -> str | None:
    if path and stdin and os.path.isfile(stdin) and is_same_file(path, os.fspath(stdin)):
        return f"{option} would overwrite the input {path}; give it a file of its own"
    return None


def overwrites_checkpoint(option: str, path: str | None, checkpoints: Iterable[str | None]) -> str | None:
    if path and any(checkpoint and is_same_file(path, checkpoint) for checkpoint in checkpoints):
        return f"{option} would overwrite the checkpoint {path}; give it a file of its own"
    return None


def write_output(option: str, path: str, text: str) -> None:
    holds_output = any(is_same_file(path, stream) for stream in ("/dev/stdout", "/dev/stderr"))
    try:
        with open(path, "a" if holds_output else "w", encoding="utf-8", errors="replace") as file:
            print(text, file=file)
    except OSError as error:
        raise ValueError(f"{option} cannot write the file {path!r}: {error.strerror}") from None


def is_same_file(first: str, second: str) -> bool:
    """Or would be, once one of them is written."""
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)
