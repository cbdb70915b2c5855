"""What is kept of a run so that it can be explained afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Work(NamedTuple):
    seconds: float = 0.0
    executed: int = 0  # instructions, by the main VM
    speculated: int = 0
    memoized: int = 0

    def plus(self, other: "Work") -> "Work":
        return Work._make(ours + theirs for ours, theirs in zip(self, other, strict=True))


class Sample(NamedTuple):
    """A place at which the guest paused. It stands for the work since the sample before."""

    progress: int
    work: Work
    pc: int
    registers: Mapping[int, int]  # those that unwinding needs
    addresses: Sequence[int]  # of the stack's words that point into code or into the stack
    words: Sequence[int]


class GuestCopy(NamedTuple):
    """A copy of the guest, in the form of a checkpoint's records."""

    progress: int
    seconds: float
    is_repeatable: bool
    machine: dict[str, Any]
    memory: Sequence[tuple[dict[str, Any], bytes]]
    size: int  # in bytes


@dataclass
class Profile:
    samples: list[Sample] = field(default_factory=list)
    copies: list[GuestCopy] = field(default_factory=list)
    executed: set[int] = field(default_factory=set)  # the addresses of the instructions that ran
    in_place_seconds: float = 0.0  # in loops that had plans in place, which no sample can interrupt
    # These three are real time, from the first instruction to the last.
    wall_seconds: float = 0.0
    translating_seconds: float = 0.0
    idle_seconds: float = 0.0  # in which the main VM had no core, or waited for input or a timer
