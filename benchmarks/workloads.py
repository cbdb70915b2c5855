"""The programs that are measured, and how their sizes go with the time that they take."""

import math
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import programs
from asc.loading.languages import SOURCE_SUFFIXES

LONG_SECONDS = 10.0  # of a sequential run, at the sizes that most targets are for

Size = Callable[[float], int]  # the first argument that gives so many times the default's work


def _power(default: int, exponent: float = 1.0) -> Size:
    def size(work: float) -> int:
        exact = default * work ** (1 / exponent)
        step = 10 ** max(0, int(math.log10(exact)) - 2)  # keeps three digits
        return int(math.ceil(exact / step) * step)

    return size


def _exponential(default: int, growth: float) -> Size:
    return lambda work: max(1, default + math.ceil(math.log(work, growth)))


def _square_of_a_prime(work: float) -> int:
    """factor.c tries no divisor past 2^32, so it cannot run much longer than by default."""
    odd_numbers = range(min(int(4e9 * work) + 3, 2**32 - 1) | 1, 2, -2)
    return next(n for n in odd_numbers if all(n % d for d in range(3, math.isqrt(n) + 1, 2))) ** 2


GAINING = {
    "collatz.c": _power(40_000_000),
    "factor.c": _square_of_a_prime,
    "threesum.c": _power(5000, 3),
    "collatz_stats.c": _power(40_000_000),
    "primes.c": _power(14_000_000, 1.4),
    "ising.c": _power(80_000),
    "integrate.c": _power(1_200_000),
    "montecarlo.c": _power(4_000_000),
    "shuffled_list.c": _power(100_000),
    "table.c": _power(20_000),
    "mm2.c": _power(1150, 3),
    "mandelbrot.c": _power(1800, 2),
    "nqueens.c": _exponential(15, 6.5),
}
SWEEPS = {
    "spmv.c": _power(700),
    "gauss.c": _power(2400, 3),
    "heat.c": _power(8000),
    "conjugate_gradient.c": _power(40),
    "floyd_warshall.c": _power(2300, 3),
    "lattice_boltzmann.c": _power(1000),
}
NOTHING_TO_GAIN = {"hashchain.c": _power(3_000_000_000), "wordsort.c": _power(4_000_000)}
C_WORKLOADS = GAINING | SWEEPS | NOTHING_TO_GAIN | {"paths.c": _exponential(19, 3.9)}
_KINDS = {
    name: kind
    for kind, names in {"outer": GAINING, "sweep": SWEEPS, "little": NOTHING_TO_GAIN}.items()
    for name in names
}
_SIZES = C_WORKLOADS | {
    "collatz.s": _power(50_000_000),
    "ising.s": _power(32_000),
    "hashchain.s": _power(6_000_000_000),
}


@dataclass(frozen=True)
class Workload:
    sources: tuple[Path, ...]
    further_args: tuple[str, ...] = ()  # after the size, if that is ours to choose
    size: Size | None = None
    work: float = 1.0
    name: str = ""  # in tables, in place of the command line
    kind: str = ""  # decides which targets apply
    flags: tuple[str, ...] = ()  # for every compiler
    directory: Path = Path()  # in which it is built and run
    stdin: Path | None = None
    timings: re.Pattern[bytes] | None = None  # finds the lines of its output that are not compared
    outputs: tuple[Path, ...] = ()  # files that it writes, which are compared too
    executable: Path | None = None  # for RISC-V, if ASC is not to build the sources
    openmp: "Workload | None" = None  # its parallel version, if that needs more than -fopenmp

    @classmethod
    def parse(cls, text: str) -> "Workload":
        """A shipped program's name or sources, then any arguments. With arguments it cannot be scaled."""
        first, *words = shlex.split(text) or [""]
        others = list(takewhile(lambda word: word.endswith(SOURCE_SUFFIXES), words))
        workload = cls(tuple(locate(name, Path()) for name in (first, *others)), tuple(words[len(others) :]))
        name = workload.shipped_name or ""
        return replace(workload, kind=_KINDS.get(name, ""), size=None if words else _SIZES.get(name))

    @property
    def path(self) -> Path:
        return self.sources[0]

    def scaled(self, factor: float) -> "Workload":
        return replace(self, work=self.work * factor) if self.size else self

    @property
    def args(self) -> tuple[str, ...]:
        if self.size and (self.work != 1 or self.further_args):
            return str(self.size(self.work)), *self.further_args
        return self.further_args

    @property
    def shipped_name(self) -> str | None:
        return self.path.name if self.path.parent == programs.path("hello.s").parent else None

    def __str__(self) -> str:
        return f"`{self.name or shlex.join([self.path.name, *self.args])}`"


def locate(name: str, folder: Path) -> Path:
    """The file in `folder` or, if there is none, the shipped program of that name."""
    if (folder / name).is_file():
        return (folder / name).absolute()
    if name in programs.names():
        return programs.path(name)
    raise ValueError(f"{name!r} is neither a file nor a shipped program")
