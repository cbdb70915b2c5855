"""Runs a copy of a guest on from an earlier moment. Nothing that it does reaches the host."""

import errno
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import closing

from asc.checkpoint.machine import load_chunk, restore_machine
from asc.execution.clock import INSTRUCTION_SECONDS, PAUSE_SECONDS
from asc.execution.guest import SLICE_INSTRUCTIONS, Guest
from asc.linux.abi import A0, A7, ECALL_BYTES, SYSTEM_CALLS
from asc.linux.calls import memory as memory_calls
from asc.linux.process import Process
from asc.profiling.profile import GuestCopy
from asc.vm import layout
from asc.vm.layout import WORD_MASK, Stop
from asc.vm.memory import BadAddress
from asc.vm.regions.planner import INTERPRETED_SECONDS
from asc.vm.state import State
from isa.image import Image

_WRITE, _WRITEV, _PWRITE = 64, 66, 68
_FINAL_CALLS = {56, 63, 65, 67, 69, 93, 94, 129, 130, 131}  # those that open, read, exit or kill
_INTERPRETED_SLICE = 1 << 20


class Halted(Exception):
    """The copy can go no further: it needs input, has ended or faulted, or has used up its time."""


class Replay:
    def __init__(self, image: Image, copy: GuestCopy, seconds: float) -> None:
        """Its `seconds` are counted at fixed prices, so that a slow host gets as far as a fast one."""
        self.state, self.seconds, self._most_seconds = State(), 0.0, seconds
        with open(os.devnull, "r+b") as nothing:
            stream = nothing.fileno()
            self._process = Process(
                image,
                self.state,
                environment={},
                stdin=stream,
                stdout=stream,
                stderr=stream,
                repeatable=copy.is_repeatable,
            )
        with closing(self._process):  # so it has no descriptor at all
            restore_machine(guest := Guest(self._process), copy.machine)
        for fields, data in copy.memory:
            load_chunk(self.state.memory, fields, data)
        self._machine = guest.machine
        self._interpreted: Counter[frozenset[int]] = Counter()

    def step(self) -> None:
        self.seconds += PAUSE_SECONDS
        self._settle(self._machine.run(1, translated=False))

    def run_to(self, goals: Mapping[int, int], most: int = WORD_MASK) -> bool:
        """Each goal is an address, with the lowest sp at which it counts. False after `most` instructions."""
        state, words = self.state, self.state.arena.words
        slots = {layout.slot_offset(pc) // 8: depth for pc, depth in goals.items()}
        for slot, depth in slots.items():
            words[slot + layout.SLOT_COUNTDOWN], words[slot + layout.SLOT_DEPTH] = 1, depth
        try:
            end = state.instructions + most
            while (left := end - state.instructions) > 0:
                if (stop := self._run_slice(frozenset(goals), left)) is Stop.WATCH:
                    return True
                self._settle(stop)
            return False
        finally:
            for slot in slots:
                words[slot + layout.SLOT_COUNTDOWN] = words[slot + layout.SLOT_DEPTH] = 0

    def _run_slice(self, goals: frozenset[int], most: int) -> Stop:
        """Translated code must be made anew to stop at a goal. It is interpreted until that would pay."""
        machine, origin = self._machine, self.state.instructions
        price = machine.counting_price(set(goals))
        if self._interpreted[goals] * INTERPRETED_SECONDS < price:
            stop = machine.run(min(most, _INTERPRETED_SLICE), translated=False)
            self._interpreted[goals] += self.state.instructions - origin
            self.seconds += PAUSE_SECONDS + INTERPRETED_SECONDS * (self.state.instructions - origin)
        else:
            machine.count_crossings(set(goals))
            stop = machine.run(min(most, SLICE_INSTRUCTIONS))
            self.seconds += PAUSE_SECONDS + price + INSTRUCTION_SECONDS * (self.state.instructions - origin)
        return stop

    def _settle(self, stop: Stop) -> None:
        state, space = self.state, self._process.address_space
        if self.seconds > self._most_seconds:
            raise Halted
        if stop is Stop.SYSTEM_CALL:
            state.x[A0] = self._answer(state.x[A7]) & WORD_MASK
            state.pc += ECALL_BYTES
        elif stop is not Stop.FUEL and not (
            stop in (Stop.BAD_LOAD, Stop.BAD_STORE) and space.grow_stack(self._machine.fault_address)
        ):
            raise Halted

    def _answer(self, number: int) -> int:
        """Calls about memory are performed, and output seems to succeed. No other call is made."""
        arguments = self.state.x[A0 : A0 + 6].tolist()
        if self._process.image.simulator or number in _FINAL_CALLS:
            raise Halted
        call = SYSTEM_CALLS.get(number)
        try:
            if call and call.function.__module__ == memory_calls.__name__:
                return int(call.function(self._process, *arguments[: call.argument_count]))
            if number == _WRITEV:
                return sum(self.state.memory.view(arguments[1], 16 * arguments[2]).cast("Q")[1::2])
        except (OSError, BadAddress):
            raise Halted from None
        return arguments[2] if number in (_WRITE, _PWRITE) else -errno.ENOSYS
