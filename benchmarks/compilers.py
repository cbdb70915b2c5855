"""The native builds that ASC is compared with."""

import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from asc.loading.flags import DEFAULT_FLAGS
from asc.loading.languages import Language, language_of
from asc.options import usable_cores

# The guest's -f options decide how it rounds, so both sides get them.
NATIVE_FLAGS = ("-O3", "-march=native", *(flag for flag in DEFAULT_FLAGS if flag.startswith("-f")))
_PRAGMA = re.compile(rb"^\s*(?:#\s*pragma\s+omp|[!c*]\$omp)\b", re.MULTILINE | re.IGNORECASE)


class Unavailable(Exception):
    """A peer cannot build a program."""

    def __init__(self, summary: str, details: str, is_an_error: bool = False) -> None:
        super().__init__(details)
        self.summary = summary  # for a table's cell
        self.is_an_error = is_an_error  # the summary then does not say enough


class Peer(NamedTuple):
    name: str
    compiler: str
    flags: tuple[str, ...] = ()

    def build(self, sources: Sequence[Path], flags: Sequence[str], directory: Path, executable: Path) -> None:
        used = languages(sources)
        if not used:
            raise Unavailable("no source", f"{sources[0]} is not in C, C++ or Fortran")
        if Language.FORTRAN in used and self.compiler != "gcc":
            raise Unavailable("no Fortran", f"{self.compiler} does not compile Fortran")
        # gfortran would leave its modules among the user's files.
        driver = ["gfortran", f"-J{executable.parent}"] if Language.FORTRAN in used else [self.compiler]
        if not shutil.which(driver[0]):
            raise Unavailable("not installed", f"{driver[0]} is not installed")
        libraries = ["-lm", *(["-lstdc++"] if Language.CXX in used else [])]
        command = [*driver, *map(str, sources), *NATIVE_FLAGS, *self.flags, *flags, *libraries]
        built = subprocess.run(
            [*command, "-o", executable], cwd=directory, capture_output=True, errors="replace", check=False
        )
        if built.returncode:
            details = f"{self.name} could not build {sources[0]}:\n{built.stderr}"
            raise Unavailable("build failed", details, is_an_error=True)


GCC = Peer("gcc", "gcc")
AUTOPAR = Peer("autopar", "gcc", (f"-ftree-parallelize-loops={usable_cores()}",))
POLLY = Peer("Polly", "clang", ("-mllvm", "-polly", "-mllvm", "-polly-parallel", "-lgomp"))
OPENMP = Peer("OpenMP", "gcc", ("-fopenmp",))


def languages(sources: Iterable[Path]) -> set[Language | None]:
    """Those that a native compiler can build."""
    return {language_of(str(source)) for source in sources} - {Language.ASSEMBLY, None}


def has_pragmas(source: Path) -> bool:
    return bool(_PRAGMA.search(source.read_bytes()))


def bound_threads() -> dict[str, str]:
    """The environment for one thread on each core. Unbound, two threads may share a core for a whole run."""
    return {"OMP_NUM_THREADS": str(usable_cores()), "OMP_PROC_BIND": "true"}
