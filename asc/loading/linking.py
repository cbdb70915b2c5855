"""From sources to a static executable, with the libraries that their languages need."""

import os
import re
import time
from collections.abc import Sequence

from asc.loading.driver import Driver
from asc.loading.fingerprints import Inputs, Product, combine, contents_of, fingerprint
from asc.loading.flags import Flags, flatten
from asc.loading.fortran import compile_fortran
from asc.loading.languages import Language, language_of
from asc.loading.objects import RUNTIME, compile_source, files_in_flags
from isa.elf import architecture_of
from isa.extensions import pervasive_extension
from isa.image import ProgramError

_START_LABEL = re.compile(rb"^\s*_start\s*:", re.MULTILINE)
_OPENMP_SYMBOL = re.compile(rb"\0(?:omp|GOMP)_")
_WRAPPER = re.compile(rb"\0__wrap_(\w+)")
_ATTEMPT = re.compile(rb"^attempt to open (.*) (succeeded|failed)$", re.MULTILINE)
_SCRIPT = re.compile(rb"^opened script file (.*)$", re.MULTILINE)
_THIN_ARCHIVE = b"!<thin>"  # it only names its members

# libgfortran refers to these weakly, and calls them all as soon as any library brings in pthread_key_create.
_PTHREAD_FUNCTIONS = (
    *("mutex_init", "mutex_destroy", "mutex_lock", "mutex_trylock", "mutex_unlock"),
    *("cond_init", "cond_destroy", "cond_wait", "cond_broadcast"),
    *("rwlock_rdlock", "rwlock_wrlock", "rwlock_unlock"),
    *("key_delete", "getspecific", "setspecific", "self"),
)


class UnfitLibraries(ProgramError):
    """The libraries, and not the sources, were built for an extension that does not run here."""


def build(driver: Driver, sources: Sequence[str], flags: Flags) -> Product:
    # A program with its own _start takes no library, and may never set gp.
    is_freestanding = any(_START_LABEL.search(contents_of(source)) for source in sources)
    flags = Flags([*flags.words, "-nostdlib", "-mno-relax"]) if is_freestanding else flags
    objects = _compile_all(driver, sources, flags)
    runtime, libraries = ([], []) if is_freestanding else _runtime(driver, sources, flags, objects)
    for name in runtime:
        objects.append(compile_source(driver, os.path.join(RUNTIME, name), Flags(["-g0", "-w"])))
        libraries += [f"-Wl,--wrap={symbol.decode()}" for symbol in _WRAPPER.findall(objects[-1].contents)]
    executable = _link(driver, sources, objects, flags, libraries)
    if extension := pervasive_extension(architecture_of(executable.contents, f"the build of {sources[0]}")):
        raise UnfitLibraries(
            f"a library that {driver.compiler.name} links uses {extension}, which does not run here"
        )
    return Product(executable.contents, combine(product.inputs for product in (executable, *objects)))


def _compile_all(driver: Driver, sources: Sequence[str], flags: Flags) -> list[Product]:
    in_fortran = [source for source in sources if language_of(source) is Language.FORTRAN]
    done = compile_fortran(driver, in_fortran, flags) if in_fortran else {}
    objects = [done.get(source) or compile_source(driver, source, flags) for source in sources]
    for source, product in zip(sources, objects, strict=True):
        if extension := pervasive_extension(architecture_of(product.contents, source)):
            raise ProgramError(
                f"{source} was built with {extension}, which does not run here; "
                "take it out of the compiler flags, or out of the source"
            )
    return objects


def _runtime(
    driver: Driver, sources: Sequence[str], flags: Flags, objects: list[Product]
) -> tuple[list[str], list[str]]:
    """The names of our own sources that the program needs, and the linker's arguments for its libraries."""
    compiler, languages = driver.compiler, set(map(language_of, sources))
    runtime, libraries = ["like_glibc.c"] if compiler.has_musl else [], []
    if Language.CXX in languages:
        runtime += ["signed_char.cpp"] if flags.char_is_signed else []
        libraries += ["-lc++" if compiler.is_zig else "-lstdc++"]
    if Language.FORTRAN in languages:
        libraries += ["-lgfortran", *(f"-Wl,-u,pthread_{name}" for name in _PTHREAD_FUNCTIONS)]
    calls_openmp = any(_OPENMP_SYMBOL.search(product.contents) for product in objects)
    if (calls_openmp or "-fopenmp" in flags.words) and not compiler.is_zig:
        runtime += ["one_thread.c"]
        libraries += ["-lgomp"]
    return runtime, [*libraries, "-lm"]


def _link(
    driver: Driver, sources: Sequence[str], objects: list[Product], flags: Flags, libraries: list[str]
) -> Product:
    paths = [driver.scratch(f"{number}.o") for number in range(len(objects))]
    for path, product in zip(paths, objects, strict=True):
        with open(path, "wb") as file:
            file.write(product.contents)
    began, output, options = time.time_ns(), driver.scratch("program"), flags.for_linking()
    if driver.compiler.is_zig:
        words = [word for word in flatten(options) if word != "-fopenmp"]
    else:  # a build id would cover the name of the temporary folder, and so make repeatable runs differ
        words = ["-Wl,--verbose,--build-id=none", *flatten(options)]
    log = driver.build([*paths, "-static", *words, *libraries, "-o", output], sources, english=True)
    if not (executable := contents_of(output)):
        raise ProgramError(f"{driver.compiler.name} wrote no executable; check the compiler flags")
    return Product(executable, combine([_linked(driver, log, flags, began), files_in_flags(options, began)]))


def _linked(driver: Driver, log: bytes, flags: Flags, since: int) -> Inputs | None:
    """GNU ld tells what it looked for. With another linker, only the compiler's own libraries are safe."""
    search_path = os.environ.get("LIBRARY_PATH")
    if not (attempts := _ATTEMPT.findall(log)):
        return None if flags.names_own_libraries or search_path else frozenset()
    opened = [path for path, outcome in attempts if outcome == b"succeeded"] + _SCRIPT.findall(log)
    read = {path for path in map(os.fsdecode, opened) if not path.startswith(driver.folder + os.sep)}
    if any(contents_of(path, len(_THIN_ARCHIVE)) == _THIN_ARCHIVE for path in read):
        return None
    sought = [os.fsdecode(path) for path, outcome in attempts if outcome == b"failed"]
    return fingerprint(read, [*sought, *(search_path.split(os.pathsep) if search_path else [])], since)
