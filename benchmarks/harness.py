"""What the scripts share: their options, a cache of their own, and the commands that they compare."""

import argparse
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median

from asc.commands.arguments import split_arguments
from asc.loading.build import build_executable
from asc.options import usable_cores
from benchmarks.tables import TIMES, Targets
from benchmarks.timing import Contender, Reading, measure, race
from benchmarks.workloads import Workload

NATIVE_FLAGS = ("-O2", "-march=native", "-fno-tree-vectorize")  # RV64GC has no vectors
WARM_UP_WORK = 0.3  # of a default size: long enough for a worker to start, and to translate what it runs
SIZE_MARGIN = 1.15  # a size that is worked out from a shorter run should not fall just short
LARGE_CLUSTER_CORES = 1024
LARGE_CLUSTER_LINK = ("--latency", "2", "--bandwidth", "10")


def new_parser(
    description: str | None, programs: Iterable[str], parts: Sequence[str] = ()
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add(
        "programs",
        metavar="PROGRAM",
        nargs="*",
        type=Workload.parse,
        default=list(map(Workload.parse, programs)),
        help='a shipped name or a path, quoted together with any arguments: "my.c 1000" (default: all)',
    )
    add("-r", "--repetitions", metavar="N", type=int, default=3, help="default: %(default)s")
    add("--peer-repetitions", metavar="N", type=int, default=1, help="of slow peers; 0 leaves them out")
    add("--scale", type=float, default=1.0, help="multiplies the work of the shipped programs")
    add("--cflags", type=shlex.split, default=[], help="for the RISC-V and the native build, such as -O3")
    add("--cc", help="the RISC-V compiler, as in ASC_CC: zig, for example")
    if parts:
        add("--skip", action="append", choices=parts, default=[], help="leave out a part; can be repeated")
    return parser


@contextmanager
def benchmark(parser: argparse.ArgumentParser) -> Iterator["Harness"]:
    options = parser.parse_args(split_arguments(sys.argv[1:])[0])
    if options.repetitions < 1 or options.peer_repetitions < 0 or not options.scale > 0:
        parser.error("the repetitions and the scale must be positive")
    print(
        f"`{shlex.join(['python', *sys.orig_argv[1:]])}` on {usable_cores()} cores of {_processor()}. "
        f"Whole processes; medians of {options.repetitions} ({options.peer_repetitions} for slow peers)."
    )
    with tempfile.TemporaryDirectory(prefix="asc-benchmark-") as folder:
        harness = Harness(options, Path(folder))
        yield harness
        harness.targets.print()


class Harness:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self._folder, self.targets = options, folder, Targets()
        self.workloads: list[Workload] = [workload.scaled(options.scale) for workload in options.programs]
        self._ceilings: list[float] = []
        self._warmed: set[Path] = set()
        # An installed package has its bytecode, and a checkout should not be timed without.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
        os.environ["ASC_CACHE_DIR"] = str(folder / "cache")
        if options.cc:
            os.environ["ASC_CC"] = options.cc
        measure(self.asc(Workload.parse("hello.s"), "--sequential"))

    def command(self, words: Sequence[str], workload: Workload) -> Contender:
        """One of our own, as installed beside this Python."""
        flags = self.options.cflags if workload.path.suffix == ".c" else ()
        command = [os.path.join(sysconfig.get_path("scripts"), words[0]), *words[1:], str(workload.path)]
        command += ["--cflags", shlex.join(flags)] if flags else []
        command += ["--", *workload.args] if workload.args else []
        return Contender(command, self.options.repetitions)

    def asc(self, workload: Workload, *options: str) -> Contender:
        return self.command(["asc-run", *options], workload)

    def qemu(self, workload: Workload) -> Contender:
        executable = self._folder / "riscv"
        executable.write_bytes(self.build(workload))
        executable.chmod(0o700)
        repetitions = self.options.peer_repetitions
        qemu = _tool("qemu-riscv64", "qemu-user") if repetitions else ""
        return Contender([qemu, str(executable), *workload.args], repetitions)

    def native(self, workload: Workload, flags: Sequence[str], repetitions: int) -> Contender:
        executable = str(self._folder / "".join(["native", *flags]).replace(os.sep, "_"))
        subprocess.run([_tool("gcc", "gcc"), workload.path, *flags, "-lm", "-o", executable], check=True)
        return Contender([executable, *workload.args], repetitions, is_exact=False)

    def build(self, workload: Workload) -> bytes:
        """The executable that `asc-run` would build, which it then finds in the cache."""
        return build_executable([str(workload.path)], self.options.cflags, None)

    def empty_cache(self) -> None:
        shutil.rmtree(os.environ["ASC_CACHE_DIR"], ignore_errors=True)
        self._warmed.clear()

    def warm_up(self, workload: Workload) -> None:
        """Fill the caches with what a run on two cores needs."""
        if not self._warmed:  # a simulated run waits for the kernels
            measure(self.asc(Workload.parse("hello.s"), "--simulate", "--cores", "2"))
        if workload.path not in self._warmed:
            measure(self.asc(workload.scaled(WARM_UP_WORK), "--cores", "2", "--no-memo"))
            self._warmed.add(workload.path)

    def race_two_cores(
        self, workload: Workload, peers: Mapping[str, Contender], measures_ceiling: bool = False
    ) -> dict[str, Reading]:
        """The readings are named "sequential", "two cores", and as the peers are."""
        self.warm_up(workload)
        sequential = self.asc(workload, "--sequential")
        pair = {"pair": replace(sequential, copies=2)} if measures_ceiling else {}
        two_cores = self.asc(workload, "--cores", "2", "--no-memo")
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

    def simulated(self, workload: Workload, cores: int) -> dict[str, float]:
        """The `--stats` of a simulated run, and its `process_seconds`."""
        link = LARGE_CLUSTER_LINK if cores >= LARGE_CLUSTER_CORES else ()
        with tempfile.NamedTemporaryFile(suffix=".json", dir=self._folder) as stats:
            options = "--no-memo", "--simulate", "--cores", str(cores), *link, "--stats", stats.name
            seconds = measure(self.asc(workload, *options)).seconds
            return {**json.load(stats), "process_seconds": seconds}


def _tool(name: str, package: str) -> str:
    return shutil.which(name) or sys.exit(f"this benchmark needs {name}, from the Debian package {package}")


def _processor() -> str:
    model = Path("/proc/cpuinfo").read_text().partition("model name\t: ")[2].partition("\n")[0]
    return model or platform.machine()
