"""Times whole processes, side by side."""

import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import harmonic_mean, median
from typing import NamedTuple

MEMORY_POLL_SECONDS = 0.02  # what a process gains in its last interval goes unseen


@dataclass(frozen=True)
class Contender:
    command: Sequence[str]
    repetitions: int = 1
    copies: int = 1  # run at once
    watches_memory: bool = False  # which takes a little of another core
    is_exact: bool = True  # a native build may round differently
    prepare: Callable[[], object] | None = None  # before each repetition, untimed


class Reading(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the process and all that it started
    main_megabytes: float  # peak resident memory, if it was watched
    all_megabytes: float
    outcomes: frozenset[tuple[int, bytes]]  # exit statuses, with digests of the output


def race(contenders: Mapping[str, Contender]) -> dict[str, Reading]:
    """Medians of interleaved repetitions. All must end as the first one does."""
    readings: dict[str, list[Reading]] = {name: [] for name, one in contenders.items() if one.repetitions}
    for turn in range(max(contender.repetitions for contender in contenders.values())):
        for name in reversed(readings) if turn % 2 else readings:
            if turn < contenders[name].repetitions:
                readings[name].append(measure(contenders[name]))
    medians = {name: _combine(series, median) for name, series in readings.items()}
    first, *_ = medians
    for name, reading in medians.items():
        if contenders[name].is_exact and len(reading.outcomes | medians[first].outcomes) > 1:
            sys.exit(f"{shlex.join(contenders[name].command)} did not always end as {first} did")
    return medians


def agreement(readings: Mapping[str, Reading]) -> str:
    first, *_ = readings.values()
    others = [name for name, reading in readings.items() if reading.outcomes != first.outcomes]
    return f"differs: {', '.join(others)}" if others else "same"


def measure(contender: Contender) -> Reading:
    if contender.prepare:
        contender.prepare()
    with ThreadPoolExecutor(contender.copies) as threads:
        # The harmonic mean of the copies' times stands for the sum of their speeds.
        return _combine(list(threads.map(_run, [contender] * contender.copies)), harmonic_mean)


def _combine(readings: Sequence[Reading], average: Callable[[Sequence[float]], float]) -> Reading:
    seconds, cpu_seconds, main, everything, outcomes = zip(*readings, strict=True)
    return Reading(
        average(seconds), average(cpu_seconds), max(main), max(everything), frozenset().union(*outcomes)
    )


def _run(contender: Contender) -> Reading:
    peaks: dict[int, float] = {}
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err, ThreadPoolExecutor(1) as waiter:
        began = time.perf_counter()
        process = subprocess.Popen(contender.command, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        ending = waiter.submit(lambda: (os.wait4(process.pid, 0), time.perf_counter()))
        while contender.watches_memory and wait([ending], MEMORY_POLL_SECONDS).not_done:
            _note_peaks(process.pid, peaks)
        (_, status, usage), ended = ending.result()
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        outcome = process.returncode, hashlib.file_digest(out, "sha256").digest()
        complaint = err.read().decode(errors="replace")
    if process.returncode < 0 or (process.returncode and complaint):
        sys.exit(f"{shlex.join(contender.command)} failed with status {process.returncode}:\n{complaint}")
    main, cpu_seconds = peaks.get(process.pid, 0.0), usage.ru_utime + usage.ru_stime
    return Reading(ended - began, cpu_seconds, main, sum(peaks.values()), frozenset([outcome]))


def _note_peaks(pid: int, peaks: dict[int, float]) -> None:
    """From /proc, because a child's `ru_maxrss` starts at the size of its parent."""
    with suppress(OSError, IndexError):  # it has just ended
        kibibytes = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        peaks[pid] = int(kibibytes) * 1024 / 1e6
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                _note_peaks(int(child), peaks)
