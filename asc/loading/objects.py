"""From one source in C, C++ or assembly to its object file."""

import os
import re
import time
from collections.abc import Sequence

from asc.loading.driver import Driver
from asc.loading.fingerprints import Inputs, Product, cached, combine, contents_of, fingerprint, step_key
from asc.loading.flags import Flags, Option, flatten
from asc.loading.headers import scan_headers
from asc.loading.languages import Language, language_of

RUNTIME = os.path.join(os.path.dirname(os.path.abspath(__file__)), "runtime")
_OPENMP_VERSION = 201511  # 4.5, as gcc reports it

_ASSEMBLER_INCLUDE = re.compile(rb'\.(?:include|incbin)\s*\\?"', re.IGNORECASE)
# Notes in the output of `clang -S` that GNU as refuses, and in that of `gcc -S` that clang refuses.
_DIALECT = re.compile(rb"^[ \t]*\.(?:addrsig|attribute|file[ \t]+0\b).*", re.MULTILINE)


def compile_source(driver: Driver, source: str, flags: Flags) -> Product:
    def make() -> Product:
        output = driver.scratch("source.o")
        inputs = _inputs(driver, source, options)
        driver.build(["-c", *_argument(_portable(driver, source)), *flatten(options), "-o", output], [source])
        return Product(contents_of(output), inputs)

    options = _options(driver, source, flags)
    folder = "" if source.startswith(RUNTIME) else os.getcwd()  # ours are the same for every program
    return cached(step_key("object", driver.compiler.identity(), folder, source, options), make)


def preprocess_source(driver: Driver, source: str, flags: Flags) -> Product:
    options = _options(driver, source, flags)
    inputs = _inputs(driver, source, options)
    return Product(driver.build(["-E", *_argument(source), *flatten(options)], [source]), inputs)


def _options(driver: Driver, source: str, flags: Flags) -> list[Option]:
    language = language_of(source) or Language.ASSEMBLY
    options = flags.for_compiling(language)
    if language is Language.ASSEMBLY:  # as in the built-in assembler, .include looks beside the source
        options = [("-I", os.path.dirname(source) or "."), *options]
    if driver.compiler.is_zig:  # it has no OpenMP
        defined = (f"-D_OPENMP={_OPENMP_VERSION}",)
        options = [defined if option == ("-fopenmp",) else option for option in options]
        options += [("-idirafter", os.path.join(RUNTIME, "include"))]
        options += [("-lc++",)] if language is Language.CXX else []  # this brings its headers
    return options


def _inputs(driver: Driver, source: str, options: Sequence[Option]) -> Inputs | None:
    began = time.time_ns()
    if _is_plain_assembly(source):
        text, inputs = contents_of(source), fingerprint([source], [], began)
    else:
        text, inputs = scan_headers(driver, _argument(source), options)
    return None if _ASSEMBLER_INCLUDE.search(text) else combine([inputs, files_in_flags(options, began)])


def files_in_flags(options: Sequence[Option], since: int) -> Inputs | None:
    """Plug-ins, specs and the like. None if a flag makes the compiler read files that it does not name."""
    words = flatten(options)
    if any(re.match("-B|-f(profile-use|branch-probabilities|auto-profile|modules)", word) for word in words):
        return None
    parts = {part.removeprefix("@") for word in words for part in re.split("[,=]", word)}
    return fingerprint(filter(os.path.isfile, parts), [], since)


def _is_plain_assembly(source: str) -> bool:
    return language_of(source) is Language.ASSEMBLY and not source.endswith(".S")


def _argument(source: str) -> list[str]:
    names = {Language.C: "c", Language.CXX: "c++"}
    otherwise = "assembler" if _is_plain_assembly(source) else "assembler-with-cpp"
    name = names.get(language_of(source) or Language.ASSEMBLY, otherwise)
    return ["-x", name, os.path.join(".", source) if source.startswith(("-", "@")) else source]


def _portable(driver: Driver, source: str) -> str:
    """The source itself, or a copy that either compiler's assembler takes, with the same line numbers."""
    if not _is_plain_assembly(source):
        return source
    text, changes = _DIALECT.subn(b"", contents_of(source))
    if not changes:
        return source
    with open(copy := driver.scratch("portable.s"), "wb") as file:
        file.write(b'# 1 "%s"\n%s' % (re.sub(rb'["\\]', rb"\\\g<0>", os.fsencode(source)), text))
    return copy
