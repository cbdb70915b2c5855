"""The flow of data through a few iterations of a loop."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from asc.profiling.loops import Loop
from asc.vm.decoder import Step
from asc.vm.layout import WORD_MASK
from isa.image import Frame


@dataclass(eq=False)
class Context:
    """A function, as one chain of calls reaches it."""

    caller: "Context | None" = None
    call: Frame | None = None  # the caller's frame, at its latest call
    last_pc: int = 0
    callees: dict[int, "Context"] = field(default_factory=dict)
    sites: dict[int, "Site"] = field(default_factory=dict)

    def enter(self, call: Frame) -> "Context":
        callee = self.callees.get(call.pc) or self.callees.setdefault(call.pc, Context(self))
        callee.call, callee.last_pc, self.last_pc = call, 0, call.pc
        return callee

    def calls(self) -> Iterator[Frame]:
        """From the innermost out."""
        context = self
        while context.caller and context.call:
            yield context.call
            context = context.caller


class Site:
    """An instruction in a context, and what was seen of it."""

    def __init__(self, step: Step, context: Context, loop: Loop | None) -> None:
        self.step, self.context, self.loop = step, context, loop  # the loop of which it is the header
        self.sources = [register for register in step.sources if register]
        self.destination, self.count = step.destination, 0
        self.inputs: set[Site] = set()  # those that gave it a value, or a load its address
        self.outputs: set[Site] = set()
        self.addressed: set[Site] = set()  # the loads and stores to which it gave an address
        self.updated: set[Site] = set()  # the loads whose address this store then wrote
        self.results: list[int] = []  # the first few
        self.addresses: dict[int, int] = {}  # the first in each iteration
        self.lowest, self.highest = WORD_MASK, 0  # of all its addresses
        self.frames: list[Frame] = []  # at its first access

    @property
    def stack(self) -> tuple[int, ...]:
        return self.step.pc, *(call.pc for call in self.context.calls())

    @property
    def is_monotonic(self) -> bool:
        """In its addresses. The trace began in the middle of the first iteration, which is left out."""
        addresses = [address for iteration, address in self.addresses.items() if iteration]
        return sorted(addresses) in (addresses, addresses[::-1])

    @property
    def is_scattered(self) -> bool:
        return not self.is_monotonic and len(set(self.addresses.values())) >= max(4, len(self.addresses) / 2)


class Read(NamedTuple):
    place: int  # a register's number, or an address
    value: int


@dataclass(eq=False)
class Carry:
    """Values that one site read, and that an earlier iteration had left."""

    reader: Site
    writer: Site | None  # None if the write was not traced
    is_register: bool
    reads: dict[int, list[Read]] = field(default_factory=dict)  # by iteration

    @property
    def places(self) -> set[int]:
        return {read.place for reads in self.reads.values() for read in reads}


@dataclass
class Trace:
    loop: Loop
    sites: list[Site] = field(default_factory=list)
    carries: dict[tuple[Site, Site | None, int], Carry] = field(default_factory=dict)
    crossings: list[int] = field(default_factory=list)  # the count of instructions at each
    run_instructions: int | None = None  # from its entry to its exit, if both were seen
    is_complete: bool = True  # no part of an iteration was left out

    @property
    def iteration_instructions(self) -> int | None:
        if len(self.crossings) > 1:
            return (self.crossings[-1] - self.crossings[0]) // (len(self.crossings) - 1)
        return None
