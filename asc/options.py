"""How a program is to be run."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import predictors
from asc.host.limits import cpu_quota
from predictors import Spec

if TYPE_CHECKING:
    from predictors.protocol import Factory

SCOUT = "scout"  # foresees states by running the guest's own glue, so it is ours and not a member of the vote
DEFAULT_PREDICTORS = (*predictors.DEFAULT, SCOUT)
MOST_SIMULATED_CORES = 16_384
MOST_MEMO_BYTES = 16 << 30


def usable_cores() -> int:
    """A part of a core does not count: workers that used up the quota would stall the main VM."""
    return max(1, int(min(len(os.sched_getaffinity(0)), cpu_quota())))


def listed(members: "Sequence[Spec] | Spec") -> tuple[Spec, ...]:
    """Predictors may come as a list, as names with commas between them, or as one class."""
    if isinstance(members, str):
        return tuple(members.split(","))
    return tuple(members) if isinstance(members, Iterable) else (members,)


@dataclass(frozen=True)
class Options:
    cores: int | None = None
    sequential: bool = False
    simulate: bool = False
    predictors: tuple[Spec, ...] = DEFAULT_PREDICTORS
    multiplicative: bool = True
    latency: float = 4e-6  # seconds, and
    bandwidth: float = 5e9  # bytes a second, of a simulated link
    verify: bool = False
    memo: bool = True
    memo_bytes: int = 256 << 20  # the budget of the memoized entries
    seed: int = 0  # moves the point at which a simulated run first looks for a loop

    def __post_init__(self) -> None:
        if self.cores is not None and self.cores < 1:
            raise ValueError(f"the number of cores must be at least 1, not {self.cores}")
        if self.sequential and (self.cores or 1) > 1:
            raise ValueError(f"a sequential run uses one core, not {self.cores}")
        if self.sequential and self.simulate:
            raise ValueError("a run cannot be both sequential and simulated")
        if self.simulate and (self.cores or 1) > MOST_SIMULATED_CORES:
            raise ValueError(f"at most {MOST_SIMULATED_CORES:,} cores can be simulated, not {self.cores:,}")
        if not (0 <= self.latency < math.inf and self.bandwidth > 0):
            raise ValueError("the latency must be finite and not negative, and the bandwidth positive")
        if not 0 <= self.memo_bytes <= MOST_MEMO_BYTES:
            raise ValueError(f"the memory for memoizing must be from 0 to {MOST_MEMO_BYTES >> 20:,} MiB")
        self.factories  # noqa: B018 (a wrong name is reported before the program starts)

    @cached_property
    def factories(self) -> "Mapping[str, Factory]":
        return predictors.resolve(self.predictors, others=[SCOUT])
