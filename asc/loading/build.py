"""Builds through a compiler. A build that is still current imports nothing more, and starts no process."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from asc.loading.compiler import INSTALL_ZIG, Compiler, find_compiler, find_zig
from asc.loading.fingerprints import Product, cached, step_key
from asc.loading.flags import DEFAULT_FLAGS, Flags
from asc.loading.languages import Language, language_of
from isa.image import ProgramError

if TYPE_CHECKING:
    from asc.loading.driver import Driver

Notify = Callable[[str], None]


def build_executable(sources: Sequence[str], cflags: Sequence[str], notify: Notify | None) -> bytes:
    flags = Flags(cflags)
    sources = [*sources, *flags.sources]
    compiler = find_compiler(set(map(language_of, sources)))
    key = _key("executable", compiler, sources, flags)
    return cached(key, lambda: _build(compiler, sources, flags, notify)).contents


def preprocess(source: str, cflags: Sequence[str]) -> bytes:
    def make() -> Product:
        from asc.loading.objects import preprocess_source

        with _driver(compiler, None) as driver:
            return preprocess_source(driver, source, flags)

    compiler, flags = find_compiler(), Flags(cflags)
    return cached(_key("preprocessed", compiler, [source], flags), make).contents


def _key(product: str, compiler: Compiler, sources: Sequence[str], flags: Flags) -> str:
    return step_key(product, compiler.identity(), os.getcwd(), list(sources), DEFAULT_FLAGS, flags.words)


def _build(compiler: Compiler, sources: Sequence[str], flags: Flags, notify: Notify | None) -> Product:
    """A toolchain for RVA23 has vector code in its C library, whatever the flags. zig makes its own."""
    from asc.loading import linking

    try:
        with _driver(compiler, notify) as driver:
            return linking.build(driver, sources, flags)
    except linking.UnfitLibraries as failure:
        if compiler.is_zig:
            advice = "build your own libraries with -march=rv64gc"
        elif Language.FORTRAN in map(language_of, sources):
            advice = "build the program with -static on Debian, whose libraries are RV64GC, and run that file"
        elif compiler.is_chosen:
            advice = f"{INSTALL_ZIG}, and unset ASC_CC"
        elif zig := find_zig():
            return _build(zig, sources, flags, notify)
        else:
            advice = f"{INSTALL_ZIG}, which is then used instead"
        raise ProgramError(f"{failure}; {advice}") from None


@contextmanager
def _driver(compiler: Compiler, notify: Notify | None) -> Iterator[Driver]:
    import tempfile

    from asc.loading.driver import Driver

    with tempfile.TemporaryDirectory(prefix="asc-") as folder:
        yield Driver(compiler, folder, notify)
