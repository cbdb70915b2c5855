"""How a run went."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from asc.speculation.findings import Finding
from isa.image import Image

if TYPE_CHECKING:
    from asc.profiling.profile import Profile
    from asc.profiling.timeline import Timeline

LONGEST_COUNT = 24  # digits; `--stats` has them all


def format_count(count: int) -> str:
    digits = str(count)
    return f"{count:,}" if len(digits) <= LONGEST_COUNT else f"{digits[0]}.{digits[1:3]}e{len(digits) - 1}"


@dataclass(frozen=True)
class Simulation:
    """Simulated figures: speedups over the sequential run, in virtual time."""

    cycle_speedup: float  # instructions on the critical path alone
    modelled_speedup: float  # with the costs of learning, look-ups, masks, bytes and messages
    modelled_speedup_with_startup: float  # with starting the process and the ranks too
    modelled_seconds: float
    modelled_cpu_seconds: float
    sequential_seconds: float


@dataclass(frozen=True)
class Result:
    exit_code: int
    instructions: int = 0  # executed plus skipped
    speculated: int = 0  # skipped, because another core had run them
    memoized: int = 0  # skipped, because the main VM had run them before
    memo_hits: int = 0
    hits: int = 0  # of speculation, as are the misses
    misses: int = 0
    hits_by_worker: tuple[int, ...] = ()
    state_digest: str | None = None
    cores: int = 1
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0  # of all ranks
    worker_seconds: float = 0.0  # the CPU time of all speculations, useful or not
    bytes_moved: int = 0  # between the main VM and its workers
    stdout: bytes | None = None  # if it was captured
    stderr: bytes | None = None
    fault: str | None = None  # what ended the guest, if it did not end itself
    suspended: bool = False  # it was saved on SIGTERM, and can be resumed
    warnings: tuple[str, ...] = ()  # what went wrong around the guest, at a cost of time only
    simulation: Simulation | None = None
    timeline: "Timeline | None" = field(default=None, repr=False)  # if the run was recorded
    profile: "Profile | None" = field(default=None, repr=False)  # likewise
    findings: tuple[Finding, ...] = field(default=(), repr=False)
    memoized_by_start: Mapping[int, int] = field(default_factory=dict, repr=False)  # by function or loop
    image: Image | None = field(
        default=None, repr=False
    )  # None on a launcher's worker rank, which ran nothing

    @property
    def skipped(self) -> int:
        return self.speculated + self.memoized

    def stats(self) -> dict[str, object]:
        """What `--stats` writes."""
        counts = (
            "exit_code",
            "instructions",
            "skipped",
            "speculated",
            "memoized",
            "memo_hits",
            "hits",
            "misses",
            "hits_by_worker",
            "state_digest",
            "cores",
        )
        costs = ("wall_seconds", "cpu_seconds", "worker_seconds", "bytes_moved")
        stats = {name: getattr(self, name) for name in (*counts, *costs)}
        return (
            stats | {"simulated": bool(self.simulation)} | (vars(self.simulation) if self.simulation else {})
        )
