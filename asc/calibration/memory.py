"""Times data on its way from another core's cache, and from memory."""

import mmap
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, islice, repeat
from pathlib import Path
from statistics import median

import numpy as np

from asc.host.limits import usable_memory_bytes
from asc.simulation.costs import Costs

HANDOFF_LINES = 10  # cache lines that pass one after another in a fork and a join
BLOCK_BYTES = 128 << 10  # fits in a core's own cache
TURNS = 100
PASSES = 20  # of a line there and back, in each turn
MOST_LOOKS = 10**6  # after which the other side is taken to have no core
STREAMED_CACHES = 8
SWEEPS = 4


def measure_caches() -> dict[str, float]:
    """Two processes on two cores take turns with a shared block."""
    shared, cpus = mmap.mmap(-1, mmap.PAGESIZE + BLOCK_BYTES), os.sched_getaffinity(0)
    child = os.fork()
    try:
        os.sched_setaffinity(0, {min(cpus) if child else max(cpus)})
        turns = list(_take_turns(shared, is_first=bool(child)))
    finally:
        if not child:
            os._exit(0)
        os.sched_setaffinity(0, cpus)
        os.waitpid(child, 0)
    if not turns:
        return {}
    line_seconds, byte_seconds = map(median, zip(*turns, strict=True))
    return {"handoff_seconds": HANDOFF_LINES * line_seconds, "moved_byte_seconds": max(0.0, byte_seconds)}


def _take_turns(shared: mmap.mmap, is_first: bool) -> Iterator[tuple[float, float]]:
    """For each turn, the time for a line to pass, and what a byte costs more when the other side wrote it."""
    counter, block = memoryview(shared).cast("Q"), np.frombuffer(shared, np.uint64, offset=mmap.PAGESIZE)
    counts = count(0 if is_first else 1, 2)

    def time_writing() -> float:
        began = time.perf_counter()
        np.add(block, 1, out=block)
        return time.perf_counter() - began

    with suppress(TimeoutError):
        for _ in range(TURNS):
            _await(counter, own := next(counts))
            extra_seconds = time_writing() - time_writing()
            counter[0] = own + 1
            _time_passes(counter, islice(counts, 1))
            yield _time_passes(counter, islice(counts, PASSES)) / (2 * PASSES), extra_seconds / BLOCK_BYTES


def _time_passes(counter: memoryview, counts: Iterable[int]) -> float:
    began = time.perf_counter()
    for own in counts:
        _await(counter, own)
        counter[0] = own + 1
    return time.perf_counter() - began


def _await(counter: memoryview, value: int) -> None:
    for _ in repeat(None, MOST_LOOKS):
        if counter[0] == value:
            return
    raise TimeoutError


def measure_bandwidth(cores: int) -> dict[str, float]:
    """Each core reads and writes its part of an array that is far larger than the cache."""
    sizes = Path(f"/sys/devices/system/cpu/cpu{min(os.sched_getaffinity(0))}/cache").glob("index*/size")
    cache_bytes = max(
        (int(size.read_text().rstrip("K\n")) << 10 for size in sizes), default=Costs.cache_bytes
    )
    size = int(min(STREAMED_CACHES * cache_bytes, usable_memory_bytes() / 4))
    parts, seconds = np.array_split(np.ones(size // 8), cores), []
    with ThreadPoolExecutor(cores) as threads:
        for _ in range(SWEEPS):
            began = time.perf_counter()
            list(threads.map(lambda part: np.negative(part, out=part), parts))
            seconds.append(time.perf_counter() - began)
    return {"cache_bytes": cache_bytes, "memory_bandwidth": 2 * size / min(seconds), "measured_cores": cores}
