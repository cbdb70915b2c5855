"""Times whole processes, side by side."""

import hashlib
import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import harmonic_mean, median
from typing import NamedTuple

MEMORY_POLL_SECONDS = 0.02  # what a process gains in its last two intervals goes unseen


class RunFailure(Exception):
    """A contender crashed, complained, or did not give the output that it had to."""


@dataclass(frozen=True)
class Contender:
    command: Sequence[str]
    repetitions: int = 1
    copies: int = 1  # run at once
    watches_memory: bool = False  # which takes a little of another core
    is_exact: bool = True  # a native build may round differently
    may_fail: bool = False  # a race then goes on without it
    reports: bool = False  # on stderr, so that text there is no sign of a failure
    prepare: Callable[[], object] | None = None  # before each repetition, untimed
    environment: Mapping[str, str] = field(default_factory=dict)  # is added to ours
    directory: Path = Path()
    stdin: Path | None = None
    timings: re.Pattern[bytes] | None = None  # finds the lines of stdout that are not compared
    outputs: Sequence[Path] = ()  # files that it writes


class Reading(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the process and all that it started
    main_megabytes: float  # the peak proportional set size (PSS), if memory was watched
    all_megabytes: float
    outcomes: frozenset[tuple[int, bytes]]  # exit statuses, with digests of the output


def race(contenders: Mapping[str, Contender]) -> dict[str, Reading]:
    """Medians of interleaved repetitions. The exact contenders must always end alike."""
    readings: dict[str, list[Reading]] = {name: [] for name, one in contenders.items() if one.repetitions}
    for turn in range(max((contender.repetitions for contender in contenders.values()), default=0)):
        for name in list(reversed(readings) if turn % 2 else readings):
            try:
                if turn < contenders[name].repetitions:
                    readings[name].append(measure(contenders[name]))
            except RunFailure:
                if not contenders[name].may_fail:
                    raise
                del readings[name]
    medians = {name: _combine(series, median) for name, series in readings.items()}
    exact = [name for name in medians if contenders[name].is_exact]
    for name in exact:
        if len(medians[name].outcomes | medians[exact[0]].outcomes) > 1:
            raise RunFailure(f"{shlex.join(contenders[name].command)} did not always end as {exact[0]} did")
    return medians


def agreement(readings: Mapping[str, Reading]) -> str:
    first, *_ = readings.values()
    others = [name for name, reading in readings.items() if reading.outcomes != first.outcomes]
    return f"differs: {', '.join(others)}" if others else "same"


def measure(contender: Contender) -> Reading:
    if contender.prepare:
        contender.prepare()
    for file in contender.outputs:  # or another contender's would pass for this one's
        file.unlink(missing_ok=True)
    with ThreadPoolExecutor(contender.copies) as threads:
        # The harmonic mean of the copies' times stands for the sum of their speeds.
        reading = _combine(list(threads.map(_run, [contender] * contender.copies)), harmonic_mean)
    if absent := [file for file in contender.outputs if not file.is_file()]:
        raise RunFailure(f"{shlex.join(contender.command)} did not write {absent[0]}")
    written = b"".join(hashlib.sha256(file.read_bytes()).digest() for file in contender.outputs)
    outcomes = frozenset((status, digest + written) for status, digest in reading.outcomes)
    return reading._replace(outcomes=outcomes)


def _combine(readings: Sequence[Reading], average: Callable[[Sequence[float]], float]) -> Reading:
    seconds, cpu_seconds, main, everything, outcomes = zip(*readings, strict=True)
    return Reading(
        average(seconds), average(cpu_seconds), max(main), max(everything), frozenset().union(*outcomes)
    )


def _run(contender: Contender) -> Reading:
    with (
        open(contender.stdin or os.devnull, "rb") as stdin,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
        ThreadPoolExecutor(1) as waiter,
    ):
        environment = {**os.environ, **contender.environment}
        began = time.perf_counter()
        process = subprocess.Popen(
            contender.command, stdin=stdin, stdout=out, stderr=err, cwd=contender.directory, env=environment
        )
        ending = waiter.submit(lambda: (os.wait4(process.pid, 0), time.perf_counter()))
        samples = []
        while contender.watches_memory and wait([ending], MEMORY_POLL_SECONDS).not_done:
            samples.append(proportional_megabytes(process.pid))
        (_, status, usage), ended = ending.result()
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        digest = hashlib.sha256()
        for line in out:
            if not (contender.timings and contender.timings.search(line)):
                digest.update(line)
        complaint = err.read().decode(errors="replace")
    if process.returncode < 0 or (process.returncode and complaint and not contender.reports):
        command = shlex.join(contender.command)
        raise RunFailure(f"{command} failed with status {process.returncode}:\n{complaint}")
    outcomes = frozenset([(process.returncode, digest.digest())])
    return Reading(ended - began, usage.ru_utime + usage.ru_stime, *peaks(samples, process.pid), outcomes)


def peaks(samples: Sequence[Mapping[int, float]], main: int) -> tuple[float, float]:
    """The peak of the main process, and that of the sum of all.

    Processes are read one after another, so a page that becomes shared meanwhile would count more than once.
    Each process therefore counts with the lower of two successive readings.
    """
    steady = [{pid: min(one[pid], two.get(pid, 0.0)) for pid in one} for one, two in pairwise(samples)]
    return (
        max((sample.get(main, 0.0) for sample in steady), default=0.0),
        max((sum(sample.values()) for sample in steady), default=0.0),
    )


def proportional_megabytes(pid: int) -> dict[int, float]:
    """Of a process and its descendants, by id. A shared page is divided among those that map it."""
    sizes = {}
    with suppress(OSError, IndexError):  # it has just ended
        kibibytes = Path(f"/proc/{pid}/smaps_rollup").read_text().partition("\nPss:")[2].split()[0]
        sizes[pid] = int(kibibytes) * 1024 / 1e6
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                sizes |= proportional_megabytes(int(child))
    return sizes
