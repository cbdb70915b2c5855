"""The compiler's flags: the defaults, and the user's, sorted by the step of the build that they are for."""

import os
from collections.abc import Iterator, Sequence

from asc.loading.languages import Language, language_of
from isa.image import ProgramError

# On x86-64 char is signed and gcc fuses no multiply-adds. On RISC-V the defaults are the opposite.
DEFAULT_FLAGS = ("-O3", "-g", "-ffp-contract=off", "-fsigned-char")
GCC_TUNING = (
    "--param=max-inline-recursive-depth-auto=0",  # inlining a recursion hides its calls from the recognizer
    "-fno-split-paths",  # a loop with two copies of its test is not counted, and so not vectorized
    "-fno-predictive-commoning",  # it unrolls a stencil, whose vectors must then be shuffled
    # Scheduling for RISC-V's 32 registers keeps more values alive than the host has registers for.
    "-fno-schedule-insns",
    "-fno-schedule-insns2",
)
_DEEPEST_RESPONSE_FILES = 20

_LINKER_OPTIONS = ("-l", "-L", "-T", "-Wl,", "-Xlinker", "-static", "-shared", "-fuse-ld=")
_JOINABLE = ("-I", "-J", "-L", "-l", "-T", "-B", "-D", "-U", "-isystem", "-iquote", "-idirafter")
_SEPARATE = (
    *("-include", "-imacros", "-isysroot", "--sysroot", "-fintrinsic-modules-path", "-o", "-x", "--param"),
    *("-MF", "-MT", "-MQ", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang", "-mllvm"),
)

Option = tuple[str, ...]  # a word, or an option and its value


class Flags:
    """The user's flags. Response files are read at once, so that `words` tells all that they say."""

    def __init__(self, cflags: Sequence[str]) -> None:
        self.words = list(_expand(cflags, _DEEPEST_RESPONSE_FILES))
        options = list(_group(self.words))
        self.sources = [option[0] for option in options if _is_source(option)]
        self._options = [option for option in options if not _is_source(option)]

    def for_compiling(self, language: Language) -> list[Option]:
        """The user's come last, so that they win."""
        defaults = [(flag,) for flag in DEFAULT_FLAGS]
        options = [*defaults, *(option for option in self._options if not _is_for_linker(option))]
        return [option for option in options if _suits(option[0], language)]

    def for_linking(self) -> list[Option]:
        defaults = [(flag,) for flag in DEFAULT_FLAGS]
        return [option for option in (*defaults, *self._options) if not option[0].startswith("-std=")]

    @property
    def names_own_libraries(self) -> bool:
        """Whether the linker may read more than the objects and the compiler's own libraries."""
        return any(
            _is_for_linker(option) and option[0] != "-static" and (option[0] != "-l" or ":" in option[-1])
            for option in self._options
        )

    @property
    def char_is_signed(self) -> bool:
        choices = [word for word in self.words if word.startswith("-f") and word.endswith("signed-char")]
        return not choices or choices[-1] in ("-fsigned-char", "-fno-unsigned-char")


def flatten(options: Sequence[Option]) -> list[str]:
    return [word for option in options for word in option]


def values_of(options: Sequence[Option], *names: str) -> list[str]:
    return [option[-1] for option in options if option[0] in names]


def _expand(words: Sequence[str], depth: int) -> Iterator[str]:
    for word in words:
        if not word.startswith("@"):
            yield word
            continue
        import shlex

        if not depth:
            raise ProgramError(f"the response file {word[1:]} includes itself")
        try:
            with open(word[1:], encoding="utf-8-sig", errors="surrogateescape") as file:
                inner = shlex.split(file.read())
        except (OSError, ValueError) as failure:
            raise ProgramError(f"cannot read the response file {word[1:]}: {failure}") from None
        yield from _expand(inner, depth - 1)


def _group(words: Sequence[str]) -> Iterator[Option]:
    remaining = iter(words)
    for word in remaining:
        if word in _JOINABLE or word in _SEPARATE:
            if (value := next(remaining, None)) is None:
                raise ProgramError(f"the compiler flag {word} lacks its value")
            yield word, value
        elif name := next(filter(word.startswith, _JOINABLE), None):
            yield (word,) if name == "-T" else (name, word.removeprefix(name))  # -Ttext=0 is one word
        else:
            yield (word,)


def _is_source(option: Option) -> bool:
    return not option[0].startswith("-") and language_of(option[0]) is not None


def _is_for_linker(option: Option) -> bool:
    word = option[0]
    return word.startswith(_LINKER_OPTIONS) if word.startswith("-") else os.path.isfile(word)


def _suits(flag: str, language: Language) -> bool:
    """In a mixed program, a standard is for its own language. Fortran has no char."""
    if flag.endswith("signed-char"):
        return language is not Language.FORTRAN
    if not flag.startswith("-std="):
        return True
    if flag.startswith(("-std=f", "-std=legacy")) or flag == "-std=gnu":
        return language is Language.FORTRAN
    return language is (Language.CXX if "++" in flag else Language.C)
