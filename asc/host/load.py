"""Whether other processes leave the cores to this one."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

TRY_SECONDS = 0.08  # many of the scheduler's time slices
TRIES = 2  # since new threads may begin on one core
LEAST_SHARE = 0.8
_BLOCK = bytes(1 << 20)  # hashing it releases the interpreter's lock


def are_free(cores: int) -> bool:
    with ThreadPoolExecutor(cores) as threads:
        return any(sum(threads.map(_cpu_share, range(cores))) > LEAST_SHARE * cores for _ in range(TRIES))


def _cpu_share(_: int) -> float:
    wall, cpu = time.perf_counter(), time.thread_time()
    while time.perf_counter() < wall + TRY_SECONDS:
        hashlib.sha256(_BLOCK)
    return (time.thread_time() - cpu) / (time.perf_counter() - wall)
