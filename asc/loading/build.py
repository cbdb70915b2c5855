"""Builds through the C compiler, cached together with a fingerprint of every file that they read."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from asc import disk_cache
from asc.loading.compiler import Compiler, Notify, find_compiler
from asc.version import VERSION
from isa.image import ProgramError

DEFAULT_FLAGS = ("-O2", "-g", "-static")
_SEARCH_PATH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH")
_LANGUAGES = {".c": "c", ".C": "c", ".S": "assembler-with-cpp"}  # any other source is plain assembly

_LINE_MARKER = re.compile(rb'^# \d+ "(.*)"[ \d]*$', re.MULTILINE)
_ASSEMBLER_INCLUDE = re.compile(rb'\.(?:include|incbin)\s+\\?"', re.IGNORECASE)
_START_LABEL = re.compile(rb"^\s*_start\s*:", re.MULTILINE)
# Notes in the output of `clang -S` that GNU as refuses, and in that of `gcc -S` that clang refuses.
_DIALECT = re.compile(rb"^[ \t]*\.(?:addrsig|attribute|file[ \t]+0\b).*", re.MULTILINE)

Fingerprints = dict[str, str | None]  # by path; None for a file that is absent


def build_executable(sources: Sequence[str], cflags: Sequence[str], notify: Notify | None) -> bytes:
    """Compile and link. The user's flags come last, so that they win and their libraries resolve."""
    compiler = find_compiler()
    flags = [*DEFAULT_FLAGS, *cflags]

    def build() -> bytes:
        import tempfile

        # A program with its own _start takes no library, and may never set gp.
        freestanding = any(_START_LABEL.search(_contents(source) or b"") for source in sources)
        libraries = ["-nostdlib", "-mno-relax"] if freestanding else ["-lm"]
        with tempfile.TemporaryDirectory(prefix="asc-") as folder:
            portable = [_portable(source, os.path.join(folder, f"{n}.s")) for n, source in enumerate(sources)]
            inputs = [word for source in portable for word in _input(source)]
            # As in the built-in assembler, .include looks beside the source.
            inputs += [f"-I{os.path.dirname(s) or '.'}" for s in sources if not s.lower().endswith(".c")]
            executable = os.path.join(folder, "program")
            _run(compiler, [*inputs, "-x", "none", *flags, *libraries, "-o", executable], sources, notify)
            if (contents := _contents(executable)) is None:
                raise ProgramError(f"{compiler.name} wrote no executable; check the compiler flags")
            return contents

    return _cached(build, "executable", compiler, sources, flags)


def preprocess(source: str, cflags: Sequence[str]) -> bytes:
    compiler = find_compiler()
    flags = [*DEFAULT_FLAGS, *cflags]
    arguments = ["-E", *_input(source), *flags]
    return _cached(lambda: _run(compiler, arguments, [source]), "preprocessed", compiler, [source], flags)


def _portable(source: str, copy: str) -> str:
    """The source itself, or a copy that either compiler's assembler takes, with the same line numbers."""
    if os.path.splitext(source)[1] in _LANGUAGES:
        return source
    text, changes = _DIALECT.subn(b"", _contents(source) or b"")
    if not changes:
        return source
    with open(copy, "wb") as file:
        file.write(b'# 1 "%s"\n%s' % (re.sub(rb'["\\]', rb"\\\g<0>", os.fsencode(source)), text))
    return copy


def _run(
    compiler: Compiler, arguments: list[str], sources: Sequence[str], notify: Notify | None = None
) -> bytes:
    outcome = compiler.run(arguments, notify)
    if not outcome.succeeded:
        raise ProgramError(
            f"{compiler.name} could not build {' '.join(sources)}:\n{outcome.diagnostics.rstrip()}"
        )
    with suppress(OSError):  # a warning that cannot be shown is no reason to stop
        sys.stderr.write(outcome.diagnostics)
    return outcome.output


def _cached(
    make: Callable[[], bytes], product: str, compiler: Compiler, sources: Sequence[str], flags: list[str]
) -> bytes:
    search_paths = [os.environ.get(name) for name in _SEARCH_PATH_VARIABLES]
    key = disk_cache.key(
        product, VERSION, compiler.identity(), os.getcwd(), list(sources), flags, search_paths
    )
    if record := disk_cache.read(key):
        manifest, _, result = record.partition(b"\n")
        if _unchanged(json.loads(manifest)):
            return result
    inputs = _fingerprint_inputs(compiler, sources, flags)
    result = make()
    if inputs is not None and _unchanged(inputs):  # not if a file was edited during the build
        disk_cache.write(key, json.dumps(inputs).encode() + b"\n" + result)
    return result


def _fingerprint_inputs(compiler: Compiler, sources: Sequence[str], flags: list[str]) -> Fingerprints | None:
    """The files that a build will read, or None if they cannot all be known."""
    paths = [*sources, *_files_in_flags(flags)]
    for source in paths.copy():
        if os.path.splitext(source)[1] in _LANGUAGES:
            # Line markers name the headers. zig refuses -M.
            succeeded, text, _ = compiler.run(["-E", *_input(source), *(f for f in flags if f != "-P")])
            if not succeeded:
                return None
            paths += [_unquote(name) for name in set(_LINE_MARKER.findall(text))]
        else:
            text = _contents(source) or b""
        if _ASSEMBLER_INCLUDE.search(text):
            return None
    return {path: _fingerprint(path) for path in paths}


def _files_in_flags(flags: list[str]) -> Iterator[str]:
    """Further sources, objects, scripts and the user's own libraries."""
    words = [word.removeprefix("@") for flag in flags for word in flag.split(",")]
    yield from filter(os.path.isfile, words)
    for folder in _values("-L", words):
        yield from (os.path.join(folder, f"lib{name}.a") for name in _values("-l", words))


def _values(option: str, words: list[str]) -> list[str]:
    pairs = zip(words, [*words[1:], ""], strict=True)
    return [word.removeprefix(option) or following for word, following in pairs if word.startswith(option)]


def _input(source: str) -> list[str]:
    language = _LANGUAGES.get(os.path.splitext(source)[1], "assembler")
    return ["-x", language, os.path.join(".", source) if source.startswith(("-", "@")) else source]


def _unquote(name: bytes) -> str:
    return os.fsdecode(name.decode("unicode_escape").encode("latin-1"))


def _unchanged(fingerprints: Fingerprints) -> bool:
    return all(_fingerprint(path) == fingerprint for path, fingerprint in fingerprints.items())


def _fingerprint(path: str) -> str | None:
    contents = _contents(path)
    return None if contents is None else disk_cache.key(contents)


def _contents(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None
