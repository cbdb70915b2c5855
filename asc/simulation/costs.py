"""The constants of the simulated machine. They are measured on this one, once, and kept in the cache."""

import json
import math
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

from asc.execution.clock import is_counting
from asc.host import disk_cache, load
from asc.host.limits import processor_name
from asc.kernels.loader import kernel_source
from asc.options import usable_cores
from asc.version import VERSION
from cluster.environment import SIZE_VARIABLES

LONGEST_CALIBRATION_SECONDS = 120


@dataclass(frozen=True)
class Costs:
    """The defaults were measured on two cores of an AMD EPYC."""

    message_seconds: float = 1.3e-5  # of CPU time, to send or receive one
    byte_seconds: float = 2.2e-10  # for each byte between the main VM and the first rank
    wake_seconds: float = 1.4e-5  # until a rank that sleeps runs again
    poll_seconds: float = 2.5e-6  # to find that no message has come
    handoff_seconds: float = 2e-6  # of a job in place, there and back
    moved_byte_seconds: float = 6e-12  # more, to write a byte that lies in another core's cache
    cache_bytes: float = 32 << 20  # of the last level
    memory_bandwidth: float = 4.4e10  # bytes a second,
    measured_cores: int = 2  # when so many cores stream at once
    process_seconds: float = 0.2  # from the command to the guest's first instruction,
    first_hit_seconds: float = 0.5  # and from there until a first worker is useful,
    lost_seconds: float = 0.1  # of which the guest loses so much to the imports and the launch
    stop_seconds: float = 0.03  # to end the ranks
    rank_seconds: float = 0.3  # of CPU time, to start one
    # These two are assumed.
    host_cores: int = 64
    doubling_seconds: float = 0.05  # that twice as many ranks take longer to start

    def __post_init__(self) -> None:
        for field in fields(self):
            value, is_count = getattr(self, field.name), field.type is int
            if type(value) not in ((int,) if is_count else (int, float)) or not 0 <= value < math.inf:
                raise ValueError(
                    f"{field.name} must be a {'whole ' * is_count}number from 0 up, not {value!r}"
                )
        if not (self.memory_bandwidth and self.measured_cores and self.host_cores):
            raise ValueError("memory_bandwidth, measured_cores and host_cores must be positive")

    def host_bandwidth(self, cores: int) -> float:
        """Of the memory of a host in a run on so many cores. It is assumed to grow with their square root."""
        return self.memory_bandwidth * math.sqrt(max(1, min(cores, self.host_cores) / self.measured_cores))

    def speedup_with_startup(self, sequential: float, parallel: float, workers: int) -> float:
        """From a run's seconds without it. The guest runs alone until the workers, if any, have started."""
        waiting = self.first_hit_seconds + self.doubling_seconds * math.log2(max(workers, 1))
        possible = max(0.0, waiting - self.lost_seconds)
        alone = min(sequential, possible)
        lost = self.lost_seconds * (alone / possible if possible else 1)
        rest = parallel * (1 - alone / sequential) + self.stop_seconds * bool(workers)
        return (self.process_seconds + sequential) / (self.process_seconds + alone + lost + rest)


def present_costs(notify: Callable[[str], None]) -> Costs:
    """Those in the file that ASC_CALIBRATION names, the defaults on the counted clock, or this machine's."""
    if path := os.environ.get("ASC_CALIBRATION"):
        try:
            return Costs(**json.loads(Path(path).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise ValueError(f"ASC_CALIBRATION names {path}, which holds no calibration: {error}") from None
    if is_counting():
        return Costs()
    if kept := disk_cache.read(_key()):
        return Costs(**json.loads(kept))
    try:
        return calibrate(notify)
    except OSError as error:
        notify(f"{error}; the simulator uses the costs of a reference machine")
        return Costs()


def calibrate(notify: Callable[[str], None]) -> Costs:
    """Measure anew, in a process of its own, and keep the result."""
    kernel_source().wait()  # a real run would not
    disk_cache.write(_key(), disk_cache.read(_key()) or b"")
    if disk_cache.read(_key()) is None:
        raise OSError(f"a calibration cannot be kept in {disk_cache.directory()}")
    _require_free_cores()
    notify("measuring this machine for the simulator, which takes a few seconds, once")
    environment = {name: value for name, value in os.environ.items() if name not in SIZE_VARIABLES} | {
        "ASC_CLOCK": "cpu",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    command = [sys.executable, "-P", "-m", "asc.calibration"]
    try:
        done = subprocess.run(
            command, input=b"", capture_output=True, env=environment, timeout=LONGEST_CALIBRATION_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ChildProcessError(f"the calibration took over {LONGEST_CALIBRATION_SECONDS} s") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").rstrip().rpartition("\n")[2]
        raise ChildProcessError(f"the calibration failed: {cause or f'status {done.returncode}'}")
    _require_free_cores()
    disk_cache.write(_key(), done.stdout)
    return Costs(**json.loads(done.stdout))


def _require_free_cores() -> None:
    """Or the delays of one busy moment would be kept for good."""
    if not load.are_free(usable_cores()):
        raise OSError("this machine is too busy to be measured")


def _key() -> str:
    """A home folder may be shared by machines of several kinds."""
    names = [field.name for field in fields(Costs)]
    return disk_cache.key("calibration", VERSION, names, sys.version, processor_name(), usable_cores())
