"""Finding a compiler for RISC-V Linux."""

import os
from collections.abc import Collection
from typing import NamedTuple

from asc.loading.languages import Language
from isa.image import ProgramError

GCC_NAMES = (
    "riscv64-linux-gnu-gcc",
    "riscv64-unknown-linux-gnu-gcc",
    "riscv64-linux-musl-gcc",
    "riscv64-unknown-linux-musl-gcc",
    "riscv64-linux-gcc",
)
INSTALL_ZIG = 'install the extra `c` (in the checkout: pip install ".[c]")'
# Older programs are full of these. gcc 12 only warns of them, and clang stops.
_TOLERATED = (
    *("implicit-function-declaration", "implicit-int", "int-conversion"),
    *("incompatible-pointer-types", "register", "c++11-narrowing"),
)
_ZIG_ARGUMENTS = (
    *("cc", "-target", "riscv64-linux-musl"),
    "-UNDEBUG",  # zig would drop assertions when it optimizes
    "-fno-sanitize=undefined",  # and add checks at -O0
    *(f"-Wno-error={name}" for name in _TOLERATED),
)
# Each language is a package of its own, which is there if gcc has this sibling.
_GCC_DRIVERS = {Language.C: "gcc", Language.CXX: "g++", Language.FORTRAN: "gfortran"}


class Compiler(NamedTuple):
    command: tuple[str, ...]  # starts with an absolute path
    is_chosen: bool = False  # by the user, so no other may take its place

    @property
    def name(self) -> str:
        return os.path.basename(self.command[0])

    @property
    def is_zig(self) -> bool:
        return self.name == "zig"

    @property
    def is_clang(self) -> bool:
        return self.is_zig or "clang" in self.name

    @property
    def has_musl(self) -> bool:
        return any("-musl" in word for word in (self.name, *self.command[1:]))

    def identity(self) -> object:
        """Changes when the compiler is replaced."""
        status = os.stat(self.command[0])
        return self.command, status.st_size, status.st_mtime_ns


def find_compiler(languages: Collection[Language | None] = ()) -> Compiler:
    """The one that ASC_CC names, else a cross gcc on PATH that has all the languages, else zig."""
    needed = [language for language in _GCC_DRIVERS if language in languages] or [Language.C]
    if choice := os.environ.get("ASC_CC", "").strip():
        compiler = _chosen(choice)._replace(is_chosen=True)
        if compiler.is_clang and Language.FORTRAN in needed:
            raise ProgramError(f"ASC_CC names {compiler.name}, which cannot build Fortran; unset it")
        return compiler
    for name in GCC_NAMES:
        drivers = (name.removesuffix("gcc") + _GCC_DRIVERS[language] for language in needed)
        if (program := _on_path(name)) and all(map(_on_path, drivers)):
            return Compiler((program,))
    if Language.FORTRAN not in needed and (zig := find_zig()):
        return zig
    packages = " ".join(f"{_GCC_DRIVERS[language]}-riscv64-linux-gnu" for language in needed)
    otherwise = "" if Language.FORTRAN in needed else f". On any system, {INSTALL_ZIG}"
    raise ProgramError(
        f"this program needs a {' and '.join(language.value for language in needed)} compiler for RISC-V "
        f"Linux, and none was found. On Debian or Ubuntu, run: sudo apt install {packages}{otherwise}"
    )


def find_zig() -> Compiler | None:
    from importlib.util import find_spec

    package = find_spec("ziglang")
    program = _on_path(
        os.path.join(os.path.dirname(package.origin), "zig") if package and package.origin else "zig"
    )
    return None if program is None else Compiler((program, *_ZIG_ARGUMENTS))


def _chosen(choice: str) -> Compiler:
    import shlex

    if choice == "zig":
        if zig := find_zig():
            return zig
        raise ProgramError(f"ASC_CC asks for zig; {INSTALL_ZIG}")
    try:
        name, *arguments = shlex.split(choice)
    except ValueError as failure:
        raise ProgramError(f"ASC_CC is not a command line: {failure}") from None
    if program := _on_path(name):
        return Compiler((program, *arguments))
    raise ProgramError(f"ASC_CC names {name!r}, and there is no such program; correct it or unset it")


def _on_path(name: str) -> str | None:
    import shutil

    program = shutil.which(name)
    return program and os.path.abspath(program)
