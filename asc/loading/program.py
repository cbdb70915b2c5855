"""Telling the kinds of input apart, and taking each the shortest way to an image.

The assembler, the ELF reader and the compiler's machinery are imported only by the kind that needs them.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from asc.loading.languages import LOWER_CASE_SUFFIXES, Language, language_of
from isa.image import Image, ProgramError

if TYPE_CHECKING:
    from isa.assembler import UndefinedSymbols

_ELF_MAGIC = b"\x7fELF"
# A directive of the C preprocessor, or one of its own macros. Without any, a .S file needs no compiler.
_PREPROCESSOR_USE = r"(?m)^\s*#\s*(?:include|define|if|error)|\b__(?:riscv|[A-Z]+__)"


def load_program(
    paths: Sequence[str | os.PathLike[str]],
    cflags: Sequence[str] = (),
    notify: Callable[[str], None] | None = None,
) -> Image:
    """The image of one executable, or of one or more sources. `notify` hears of a slow build."""
    files = [_locate(os.fspath(path)) for path in paths]
    if not files:
        raise ProgramError("no program was given")
    executables = [file for file in files if _is_executable(file)]
    if executables and (len(files) > 1 or cflags):
        raise ProgramError(
            f"{executables[0]} is already built, so it takes no other files and no compiler flags; "
            "the program's own arguments go after --"
        )
    if executables:
        from isa.elf import load_elf

        return load_elf(files[0])
    if any(language_of(file) is not Language.ASSEMBLY for file in files):
        return _compile(files, cflags, notify)
    if len(files) == 1:
        return _assemble(files[0], cflags, notify)
    from isa.assembler import assemble_for_simulator

    return assemble_for_simulator(files) or _compile(files, cflags, notify)


def _locate(path: str) -> str:
    """The path itself or, if nothing is there, the shipped program of that name."""
    folder, name = os.path.split(os.path.normpath(path))
    if os.path.lexists(path) or folder not in ("", "programs"):
        return path
    import programs

    return str(programs.path(name)) if name in programs.names() else path


def _is_executable(file: str) -> bool:
    """False for a source. Anything else is an error."""
    start = _read(file, len(_ELF_MAGIC))
    if not start:
        raise ProgramError(f"{file} is empty")
    if start != _ELF_MAGIC and language_of(file) is None:
        raise ProgramError(
            f"{file} is not a kind of program that can run here; give a static RISC-V Linux executable, "
            f"or sources whose names end in {', '.join(LOWER_CASE_SUFFIXES)}"
        )
    return start == _ELF_MAGIC


def _read(file: str, size: int) -> bytes:
    try:
        mode = os.stat(file).st_mode
        if stat.S_ISDIR(mode):
            raise ProgramError(f"{file} is a directory; name the program's files in it")
        if not stat.S_ISREG(mode):
            raise ProgramError(f"{file} is not a regular file; save the program in one")
        with open(file, "rb") as stream:
            return stream.read(size)
    except OSError as failure:
        raise ProgramError(f"cannot read {file}: {failure.strerror}") from None


def _compile(files: Sequence[str], cflags: Sequence[str], notify: Callable[[str], None] | None) -> Image:
    from asc.loading.build import build_executable
    from isa.elf import parse_elf

    executable = build_executable(files, cflags, notify)
    return replace(parse_elf(executable, f"the build of {files[0]}"), name=files[0])


def _assemble(file: str, cflags: Sequence[str], notify: Callable[[str], None] | None) -> Image:
    from isa.assembler import UndefinedSymbols, assemble
    from isa.assembler.limits import MIB, SOURCE_BYTES

    if len(content := _read(file, SOURCE_BYTES + 1)) > SOURCE_BYTES:
        raise ProgramError(f"{file} is larger than the limit of {SOURCE_BYTES // MIB} MiB")
    source = content.decode(errors="surrogateescape")
    if file.endswith(".S") and (cflags or re.search(_PREPROCESSOR_USE, source)):
        from asc.loading.build import preprocess

        source = preprocess(file, cflags).decode(errors="surrogateescape")
    try:
        return assemble(source, file)
    except UndefinedSymbols as undefined:
        if not undefined.starts_at_main:
            raise
        try:  # the names may be the C library's
            return _compile([file], cflags, notify)
        except ProgramError as failure:
            raise ProgramError(_explain(undefined, str(failure))) from None


def _explain(undefined: UndefinedSymbols, failure: str) -> str:
    """Lead with the lines that use what the C library lacks too; with all, if no linker said."""
    lacking = re.findall(r"undefined (?:reference to|symbol:) [`']?([^'\s]+)", failure)
    lines = str(undefined).splitlines()
    culprits = [line for line in lines if any(f"'{name}'" in line for name in lacking)]
    return "\n".join([*(culprits or lines), failure])
