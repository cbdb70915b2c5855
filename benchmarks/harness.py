"""What the scripts share: their options, a cache of their own, and the commands that they compare."""

import argparse
import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from types import ModuleType
from typing import NamedTuple, TypeVar

import asc
import cluster
import isa
import predictors
from asc.commands.arguments import split_arguments
from asc.host import disk_cache
from asc.host.limits import processor_name
from asc.loading.build import build_executable
from asc.options import usable_cores
from benchmarks import compilers
from benchmarks.lists import read_list
from benchmarks.tables import TIMES, Targets
from benchmarks.timing import Contender, Reading, RunFailure, measure, race
from benchmarks.workloads import Workload
from isa.image import ProgramError

TWO_CORES = ("--cores", "2", "--no-memo")
WARM_UP_WORK = 0.3  # of a default size: long enough for a worker to start, and to translate what it runs
SIZE_MARGIN = 1.15  # a size that is worked out from a shorter run should not fall just short
KEPT_FOLDER = "asc-benchmark"  # within that of --keep, whose other files are the user's

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def new_parser(
    description: str | None, programs: Iterable[str], parts: Sequence[str] = (), simulates: bool = False
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    parser.set_defaults(default_programs=list(programs), jobs=1)
    add(
        "programs",
        metavar="PROGRAM",
        nargs="*",
        help='a shipped name, or sources, quoted with any arguments: "my.c util.c 1000" (default: all)',
    )
    add("--stdin", metavar="FILE", type=Path, help="for each PROGRAM")
    add("--timings", metavar="REGEX", help="finds the lines of a PROGRAM's output that are not compared")
    add("--list", metavar="TOML", type=Path, action="append", default=[], help="programs, from a file")
    add("--with-shipped", action="store_true", help="keep the default programs beside those that are given")
    add(
        "--keep",
        metavar="DIR",
        type=Path,
        help="for the cache and the measured times, which later scripts reuse",
    )
    add("--only", metavar="NAME", action="append", help="keep a program or a kind; can be repeated")
    add("-r", "--repetitions", metavar="N", type=int, default=3, help="default: %(default)s")
    add("--peer-repetitions", metavar="N", type=int, default=1, help="of slow peers; 0 leaves them out")
    add("--scale", type=float, default=1.0, help="multiplies the work of the shipped programs")
    add("--cflags", type=shlex.split, default=[], help="for the RISC-V and the native builds, such as -O2")
    add("--cc", help="the RISC-V compiler, as in ASC_CC: zig, for example")
    if simulates:
        add("--jobs", metavar="N", type=int, default=1, help="simulations at once")
    if parts:
        add("--skip", action="append", choices=parts, default=[], help="leave out a part; can be repeated")
    return parser


@contextmanager
def benchmark(parser: argparse.ArgumentParser) -> Iterator["Harness"]:
    options = parser.parse_args(split_arguments(sys.argv[1:])[0])
    if min(options.repetitions, options.jobs) < 1 or options.peer_repetitions < 0 or not options.scale > 0:
        parser.error("the repetitions, the jobs and the scale must be positive")
    try:
        workloads = _chosen_workloads(options)
    except (ValueError, OSError, re.error) as error:
        parser.error(str(error))
    print(
        f"`{shlex.join(['python', *sys.orig_argv[1:]])}` on {usable_cores()} cores of {processor_name()}. "
        f"Whole processes; medians of {options.repetitions} ({options.peer_repetitions} for slow peers)."
    )
    with tempfile.TemporaryDirectory(prefix="asc-benchmark-") as folder:
        if options.keep:
            os.makedirs(folder := os.path.abspath(options.keep / KEPT_FOLDER), exist_ok=True)
        # An installed package has its bytecode, and a checkout should not be timed without.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = os.path.join(folder, "bytecode")
        os.environ["ASC_CACHE_DIR"] = os.path.join(folder, "cache")
        warnings = Path(folder, "warnings.txt")
        warnings.unlink(missing_ok=True)
        os.environ["ASC_WARNING_LOG"] = str(warnings)
        if options.cc:
            os.environ["ASC_CC"] = options.cc
        harness = Harness(options, workloads, Path(folder))
        try:
            measure(harness.asc(Workload.parse("hello.s"), "--sequential"))
            yield harness
        except (RunFailure, ProgramError, compilers.Unavailable) as failure:
            sys.exit(str(failure))
        harness.targets.print()
        if warnings.exists():  # such a run may have gone on without speculating
            print(f"\nSome runs warned, so their times may mislead:\n{warnings.read_text()}")


def _chosen_workloads(options: argparse.Namespace) -> list[Workload]:
    stdin = options.stdin.resolve(strict=True) if options.stdin else None
    timings = re.compile(os.fsencode(options.timings)) if options.timings else None
    has_defaults = options.with_shipped or not (options.programs or options.list)
    texts = [*options.programs, *(options.default_programs if has_defaults else ())]
    workloads = [replace(Workload.parse(text), stdin=stdin, timings=timings) for text in texts]
    workloads += [workload for file in options.list for workload in read_list(file)]
    labels = {one: {one.name or one.path.name, one.kind} for one in workloads}
    if unknown := set(options.only or ()).difference(*labels.values()):
        raise ValueError(f"--only {min(unknown)}: no program has that name or kind")
    return [one for one in workloads if not options.only or labels[one].intersection(options.only)]


class Times(NamedTuple):
    """Of whole processes, sequential and with default settings."""

    work: float  # the size at which they were measured
    sequential_seconds: float
    default_seconds: float
    cores: int


class Harness:
    def __init__(self, options: argparse.Namespace, workloads: Iterable[Workload], folder: Path) -> None:
        self.options, self._folder, self.targets = options, folder, Targets()
        self.workloads = [workload.scaled(options.scale) for workload in workloads]
        self._ceilings: list[float] = []
        self._warmed: set[object] = set()
        self._has_kernels = False

    def command(self, words: Sequence[str], workload: Workload) -> Contender:
        """One of our own, as installed beside this Python."""
        command = [os.path.join(sysconfig.get_path("scripts"), words[0]), *words[1:]]
        if workload.executable:
            command.append(str(workload.executable))
        else:
            flags = self._flags(workload)
            command += [*map(str, workload.sources), *(["--cflags", shlex.join(flags)] if flags else [])]
        return _contender([*command, *(["--"] if workload.args else [])], workload, self.options.repetitions)

    def _flags(self, workload: Workload) -> list[str]:
        return [*workload.flags, *self.options.cflags] if compilers.languages(workload.sources) else []

    def asc(self, workload: Workload, *options: str) -> Contender:
        return self.command(["asc-run", *options], workload)

    def qemu(self, workload: Workload) -> Contender:
        executable = self._folder / "riscv"
        executable.write_bytes(self.build(workload))
        executable.chmod(0o700)
        repetitions = self.options.peer_repetitions
        qemu = _tool("qemu-riscv64", "qemu-user") if repetitions else ""
        return _contender([qemu, str(executable)], workload, repetitions)

    def native(self, workload: Workload, repetitions: int, peer: compilers.Peer = compilers.GCC) -> Contender:
        """Raises `compilers.Unavailable` if the peer cannot build it."""
        if peer is compilers.OPENMP:
            if not workload.openmp and not any(map(compilers.has_pragmas, workload.sources)):
                raise compilers.Unavailable("no pragmas", f"{workload} has no OpenMP pragmas")
            workload = workload.openmp or workload
        executable = self._folder / peer.name
        peer.build(workload.sources, self._flags(workload), workload.directory, executable)
        contender = _contender([str(executable)], workload, repetitions)
        return replace(contender, is_exact=False, environment=compilers.bound_threads())

    def build(self, workload: Workload) -> bytes:
        """The executable that `asc-run` would build, which it then finds in the cache."""
        if workload.executable:
            return workload.executable.read_bytes()
        with chdir(workload.directory):
            return build_executable(list(map(str, workload.sources)), self._flags(workload), None)

    def empty_cache(self) -> None:
        shutil.rmtree(os.environ["ASC_CACHE_DIR"], ignore_errors=True)
        self._warmed.clear()
        self._has_kernels = False

    def prepare_simulator(self) -> None:
        """A simulated run waits for the kernels, which a real one needs too, and calibrates its model."""
        if not self._has_kernels:
            measure(self.asc(Workload.parse("hello.s"), "--simulate", "--cores", "2"))
            self._has_kernels = True

    def warm_up(self, workload: Workload, options: Sequence[str] = TWO_CORES) -> None:
        """Fill the caches with what a run with these options needs."""
        if "--sequential" not in options:
            self.prepare_simulator()
        if (key := (workload.sources, workload.flags, workload.executable, *options)) not in self._warmed:
            measure(self.asc(workload.scaled(WARM_UP_WORK), *options))
            self._warmed.add(key)

    def race_two_cores(
        self, workload: Workload, peers: Mapping[str, Contender], measures_ceiling: bool = False
    ) -> dict[str, Reading]:
        """The readings are named "sequential", "two cores", and as the peers are."""
        self.warm_up(workload)
        sequential = self.asc(workload, "--sequential")
        pair = {"pair": replace(sequential, copies=2)} if measures_ceiling else {}
        two_cores = self.asc(workload, *TWO_CORES)
        readings = race({"sequential": sequential, "two cores": two_cores, **pair, **peers})
        if measures_ceiling:
            self._ceilings.append(2 * readings["sequential"].seconds / readings["pair"].seconds)
        return readings

    def report_ceiling(self) -> float:
        ceiling = median(self._ceilings)
        print(
            f"\nThe ceiling, which is what two sequential runs at once gain, is {TIMES(ceiling)}: "
            f"the median of {', '.join(map(TIMES, self._ceilings))}."
        )
        return ceiling

    def lengthened(self, workload: Workload, seconds: float, known_seconds: float | None = None) -> Workload:
        """At a size that takes at least so long sequentially, if its size is ours to choose."""
        if not workload.size:
            return workload
        taken = known_seconds or measure(self.asc(workload, "--sequential")).seconds
        wanted = seconds * self.options.scale
        return workload if taken >= wanted else workload.scaled(SIZE_MARGIN * wanted / taken)

    def in_parallel(self, work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
        """For simulations, whose clocks are CPU time. The outcomes come in order."""
        self.prepare_simulator()
        with ThreadPoolExecutor(self.options.jobs) as threads:
            yield from threads.map(work, items)

    def simulated(self, workload: Workload, cores: int, memo: bool = False) -> dict[str, float]:
        """The `--stats` of a simulated run, and its `process_seconds`."""
        with tempfile.NamedTemporaryFile(suffix=".json", dir=self._folder) as stats:
            options = "--simulate", "--cores", str(cores), "--stats", stats.name, *["--no-memo"] * (not memo)
            seconds = measure(contender := replace(self.asc(workload, *options), reports=True)).seconds
            if not (written := stats.read()):
                raise RunFailure(f"{shlex.join(contender.command)} failed")
            return {**json.loads(written), "process_seconds": seconds}

    def keep_times(self, workload: Workload, sequential_seconds: float, default_seconds: float) -> None:
        times = Times(workload.work, sequential_seconds, default_seconds, usable_cores())
        disk_cache.write(self._times_key(workload), json.dumps(times).encode())

    def kept_times(self, workload: Workload) -> Times | None:
        """From an earlier script with the same `--keep`, whose runs have warmed the cache too."""
        return Times(*json.loads(kept)) if (kept := disk_cache.read(self._times_key(workload))) else None

    def _times_key(self, workload: Workload) -> str:
        """Times of another version of the program or of ASC would be no use."""
        ours = (file for package in (asc, cluster, isa, predictors) for file in _sources(package))
        files = *ours, *workload.sources, *filter(None, (workload.executable, workload.stdin))
        settings = workload.further_args, self._flags(workload), self.options.cc, self.options.scale
        return disk_cache.key("times", settings, *(file.read_bytes() for file in files))


def _sources(package: ModuleType) -> list[Path]:
    return sorted(Path(package.__path__[0]).rglob("*.py"))


def _contender(command: Sequence[str], workload: Workload, repetitions: int) -> Contender:
    return Contender(
        [*command, *workload.args],
        repetitions,
        directory=workload.directory,
        stdin=workload.stdin,
        timings=workload.timings,
        outputs=workload.outputs,
    )


def _tool(name: str, package: str) -> str:
    return shutil.which(name) or sys.exit(f"this benchmark needs {name}, from the Debian package {package}")
