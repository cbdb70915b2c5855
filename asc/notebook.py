"""A program that runs only when it is told to, for looking at states and entries."""

import math
import re
import sys
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from bitarray import bitarray

from asc import api
from asc.execution.guest import SLICE_INSTRUCTIONS
from asc.kernels.entries import formats as f
from asc.kernels.loader import kernel_source
from asc.speculation.entry import Entry, address_of
from asc.speculation.follower import Follower, Outcome
from asc.speculation.messages import Route
from asc.vm import layout
from asc.vm.layout import Stop
from asc.vm.memory import BadAddress, Protection
from asc.vm.registers import WORD_NAMES, Registers
from predictors.protocol import Words

LONGEST_ENTRY_INSTRUCTIONS = 1 << 26  # recording cannot be interrupted, so it must end soon


@dataclass(frozen=True)
class Trajectory:
    """The words at `places`, at every `stride`-th crossing of `ip`. `states` has a row for each crossing."""

    ip: int
    stride: int
    places: tuple[int, ...]
    names: tuple[str, ...]
    states: Words


class VM:
    """A sequential, repeatable run, with an empty environment and captured output.

    An `ip` is an address, a label, or a source line such as "file.c:17".
    A *place* is a word of the state: see `name`.
    """

    def __init__(
        self,
        program: api.Program,
        args: Sequence[object] = (),
        *,
        stdin: bytes = b"",
        cflags: Sequence[str] = (),
        instruction_limit: float = math.inf,
    ) -> None:
        self.image = api.load(program, cflags, api.print_notice)
        stack = ExitStack()
        self._close = weakref.finalize(self, stack.close)
        self._streams = [api.open_stream(stack, content) for content in (stdin, b"", b"")]
        descriptors = [stream.fileno() for stream in self._streams if stream]
        self._guest = api.start(self.image, args, descriptors, environment={}, repeatable=True)
        stack.callback(self._guest.process.close)
        self._guest.instruction_limit = instruction_limit
        self._state = self._guest.state
        self._heads: dict[int | str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def __repr__(self) -> str:
        where = f"at {self.image.locate(self.pc)}" if self._guest.running else f"ended with {self.exit_code}"
        return f"<VM after {self.instructions:,} instructions, {where}>"

    @property
    def pc(self) -> int:
        return self._state.pc

    @pc.setter
    def pc(self, ip: int | str) -> None:
        self.registers["pc"] = self._address(ip)

    @property
    def instructions(self) -> int:
        return self._state.instructions

    @property
    def registers(self) -> Registers:
        """By name, as they are now. Assigning to one sets it in the VM."""
        return Registers(self._state)

    @property
    def exit_code(self) -> int | None:
        return self._guest.exit_code

    @property
    def fault(self) -> str | None:
        return self._guest.fault

    @property
    def stdout(self) -> bytes:
        return api.read_stream(self._streams[1]) or b""

    @property
    def stderr(self) -> bytes:
        return api.read_stream(self._streams[2]) or b""

    def bits(self) -> bitarray:
        """A copy of the state vector: x0-x31, f0-f31, status and pc, then each mapping of memory."""
        return self._state.bits()

    def read(self, address: int | str, size: int) -> bytes:
        return self._state.memory.read(self._address(address), size)

    def write(self, address: int | str, data: bytes) -> None:
        """As a store would, so the memory must be writable."""
        start, content = self._address(address), memoryview(data).tobytes()
        self._guest.process.mappings.before_call()
        try:
            self._state.memory.write(start, content)
        except BadAddress as error:
            raise ValueError(f"the address {error.address:#x} is not in writable memory") from None
        finally:
            self._guest.process.mappings.after_call()

    def copy(self) -> "VM":
        """One that goes on by itself, with its own memory, output and positions in the same files."""
        from asc.checkpoint.copying import copy_guest

        twin = VM(self.image, instruction_limit=self._guest.instruction_limit)
        copy_guest(self._guest, twin._guest)
        twin._heads = self._heads.copy()
        return twin

    __copy__ = copy

    def __deepcopy__(self, _: object) -> "VM":
        return self.copy()

    def name(self, place: int) -> str:
        """The register or variable that a place is, or else its address."""
        if place < layout.STATE_WORDS:
            return WORD_NAMES[place]
        return self.image.name_data(address_of(place)) or f"{address_of(place):#x}"

    def step(self, count: int = 1) -> Self:
        """Run exactly so many instructions, or to the end if that comes first."""
        _require_at_least(0, count=count)
        guest, end = self._guest, self.instructions + count
        while guest.running and (left := end - self.instructions) > 0:
            if left > 2 * SLICE_INSTRUCTIONS:
                guest.advance()
            else:
                guest.advance(left, exactly=True)
        return self

    def run_to(self, ip: int | str, crossings: int = 0) -> bool:
        """Run to `ip`, unless already there, and then come round so many times. False if the program ends."""
        _require_at_least(0, crossings=crossings)
        if not crossings:
            head = self._first_reached(ip, times=1)
        else:
            crossings -= (
                len(self._addresses(ip)) > 1 and ip not in self._heads
            )  # choosing one takes a crossing
            head = self._head(ip)
        self._follower.walker.set_route(Route(head))
        return self._follower.follow(0, crossings, sys.maxsize).outcome is Outcome.ARRIVED

    def record_entry(self, ip: int | str, crossings: int = 1) -> Entry | None:
        """Run as `run_to` does, and return the entry for the way round. None if there is nothing to record.

        An entry ends early before a system call, or after LONGEST_ENTRY_INSTRUCTIONS.
        """
        _require_at_least(1, crossings=crossings)
        if not self.run_to(ip := self._head(ip)):
            return None
        walker = self._follower.walker  # it marks loads only on pages that it expects to change
        walker.set_route(walker.route._replace(written_pages=self._writable_pages()))
        batch = self._follower.record(crossings, LONGEST_ENTRY_INSTRUCTIONS)
        self.run_to(ip, crossings - batch.words[f.BATCH_REACHED])
        return next(batch.entries(), None)

    def live_places(self, ip: int | str, stride: int = 1, stretches: int = 4) -> tuple[int, ...]:
        """Run some stretches of `stride` crossings, and return the places that they both read and write."""
        entries = [entry for _ in range(stretches) if (entry := self.record_entry(ip, stride))]
        read = {word.place for entry in entries for word in entry.guards}
        written = {word.place for entry in entries for word in entry.effects}
        return tuple(sorted(read & written - {layout.STATUS}))

    def record_states(
        self, ip: int | str, count: int, stride: int = 1, places: Sequence[int] | None = None
    ) -> Trajectory:
        """Record `count` states, or fewer if the program ends. Without `places`, `live_places` runs first."""
        _require_at_least(1, count=count, stride=stride)
        ip = self._head(ip)
        places = self.live_places(ip, stride) if places is None else tuple(places)
        words = self._state.arena.words
        states: list[list[int]] = []
        while len(states) < count and self.run_to(ip, stride if states else 0):
            states.append([words[place] for place in places])
        table = np.array(states, np.uint64).reshape(len(states), len(places))
        return Trajectory(ip, stride, places, tuple(map(self.name, places)), table)

    @cached_property
    def _follower(self) -> Follower:
        return Follower(self._guest, kernel_source().wait())

    def _writable_pages(self) -> tuple[int, ...]:
        spans = ((start, end) for start, end, kind in self._state.memory.mappings if Protection.WRITE in kind)
        return tuple(page for start, end in spans for page in range(start // layout.PAGE, end // layout.PAGE))

    def _head(self, ip: int | str) -> int:
        """The address whose crossings count. A `for` line has one that runs only once, before its loop."""
        if ip not in self._heads:
            self._heads[ip] = self._first_reached(ip, times=2)
        return self._heads[ip]

    def _first_reached(self, ip: int | str, times: int) -> int:
        """If `ip` has several addresses, run until one has been reached so many times."""
        if len(addresses := self._addresses(ip)) == 1:
            return min(addresses)
        guest, words = self._guest, self._state.arena.words
        countdowns = [layout.countdown_word(address) for address in addresses]
        guest.machine.count_crossings(addresses)
        try:
            for countdown in countdowns:
                words[countdown] = times
            while guest.running and guest.advance() is not Stop.WATCH:
                pass
        finally:
            for countdown in countdowns:
                words[countdown] = 0
        return self.pc if guest.running else min(addresses)

    def _address(self, where: int | str) -> int:
        return min(self._addresses(where))

    def _addresses(self, where: int | str) -> set[int]:
        if not isinstance(where, str):
            return {where}
        if where in self.image.symbols:
            return {self.image.symbols[where]}
        if not (place := re.fullmatch(r"(.+):(\d+)", where)):
            raise ValueError(f"{self.image.name} has no label named {where!r}")
        if not (addresses := self.image.debug_info.line_addresses(place[1], int(place[2]))):
            raise ValueError(f"{self.image.name} has no code for {where}, or was built without line numbers")
        return addresses


def _require_at_least(least: int, **values: int) -> None:
    for name, value in values.items():
        if value < least:
            raise ValueError(f"{name} must be at least {least}, not {value}")
