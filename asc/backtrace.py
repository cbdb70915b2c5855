"""The calls that led to an instruction.

C libraries and assembly have no unwind tables, so each function's code is followed from its start, to see
where it keeps its return address.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import groupby, islice
from struct import Struct
from typing import NamedTuple

from asc.linux.abi import as_int, read_struct
from asc.linux.handlers import REGISTERS_OFFSET, TRAMPOLINE
from asc.vm.decoder import Decoder, Step
from asc.vm.functions import callee, fixed_step, steps_from
from asc.vm.layout import FP, RA, SP
from asc.vm.memory import BadAddress
from asc.vm.state import State
from isa.image import Image

MOST_CALLS = 200
MOST_LINES = 24
_MOST_INSTRUCTIONS = 50_000  # of a function, or of a whole assembly program
_WORD, _REGISTERS = Struct("<Q"), Struct("<32Q")


class _Frame(NamedTuple):
    """What is known before an instruction. Offsets count from the stack pointer at the function's start."""

    pointers: Mapping[int, int]  # by register, the offset that it points to
    constants: Mapping[int, int]  # by register
    saved: Mapping[int, int]  # for ra and fp, the offset of the caller's value


def backtrace(image: Image, state: State, decoder: Decoder, pc: int) -> str:
    """A line for the instruction at `pc`, and one for each call around it."""
    addresses = list(islice(_Unwinder(image, state, decoder).callers(pc), MOST_CALLS + 1))
    places = cache(lambda address: [image.locate(address), *image.debug_info.inlined_at(address)])
    lines: list[str] = []
    for address, repeats in groupby(addresses[:MOST_CALLS]):
        lines += ["a signal"] if address == TRAMPOLINE else map(str, places(address))
        if more := len(list(repeats)) - 1:
            lines.append(f"the same call, {more} more time{'s' * (more > 1)}")
        if address != TRAMPOLINE and places(address)[-1].function == "main":
            break
    is_cut = len(lines) > MOST_LINES or len(addresses) > MOST_CALLS
    return "\n".join(f"  from {line}" for line in lines[:MOST_LINES] + ["further calls"] * is_cut)


class _Unwinder:
    def __init__(self, image: Image, state: State, decoder: Decoder) -> None:
        self._image, self._state, self._decoder = image, state, decoder
        self._frames: dict[int, _Frame | None] = {}
        self._starts: dict[int, int] = {}  # by instruction, for a program without sized symbols

    def callers(self, pc: int) -> Iterator[int]:
        memory, registers = self._state.memory, dict(enumerate(self._state.x))
        yield pc
        with suppress(BadAddress):
            while frame := self._frame_at(pc):
                if (base := next((each for each in (SP, FP) if each in frame.pointers), None)) is None:
                    return
                top = registers[base] - frame.pointers[base]
                for register, offset in frame.saved.items():
                    (registers[register],) = read_struct(memory, top + offset, _WORD)
                registers[SP], back = top, registers.pop(RA, 0)
                if back == TRAMPOLINE:
                    yield back
                    registers = dict(enumerate(read_struct(memory, top + REGISTERS_OFFSET, _REGISTERS)))
                    pc = registers[0]
                elif call := self._call_before(back):
                    pc = call.pc
                else:
                    return
                yield pc

    def _call_before(self, address: int) -> Step | None:
        steps = (fixed_step(self._decoder, address - size) for size in (4, 2) if address > size)
        return next((step for step in steps if step and step.is_call and step.next_pc == address), None)

    def _frame_at(self, pc: int) -> _Frame | None:
        if pc not in self._frames:
            start = self._function_start(pc)
            self._frames[pc] = None if start is None else self._follow(start, pc)
        return self._frames[pc]

    def _function_start(self, pc: int) -> int | None:
        if self._image.program_headers:
            return self._image.debug_info.function_start(pc)
        functions = [] if self._starts else [self._image.entry]
        while functions and len(self._starts) < _MOST_INSTRUCTIONS:
            steps = steps_from(self._decoder, start := functions.pop(), _MOST_INSTRUCTIONS)
            self._starts = dict.fromkeys(steps, start) | self._starts | {start: start}
            called = {callee(self._decoder, step) for step in steps.values() if step.is_call}
            functions += [each for each in called if each and each not in self._starts]
        return self._starts.get(pc)

    def _follow(self, start: int, goal: int) -> _Frame | None:
        """Code that only a jump table leads to has the frame of that jump."""
        queue, seen, at_table = deque([(start, _Frame({SP: 0}, {}, {}))]), set[int](), None
        while queue and len(seen) < _MOST_INSTRUCTIONS:
            pc, frame = queue.popleft()
            if pc == goal:
                return frame
            if pc not in seen and (step := fixed_step(self._decoder, pc)):
                seen.add(pc)
                at_table = at_table or (frame if step.is_table_jump else None)
                # A call may never return, so what follows it is the last way to try.
                add = queue.extend if step.is_call else queue.extendleft
                add([(successor, _after(step, frame)) for successor in step.successors])
        return at_table


def _after(step: Step, frame: _Frame) -> _Frame:
    name, target, first, second, _, immediate, *_ = step.instruction
    if name == "sd" and second in (RA, FP) and first in frame.pointers and second not in frame.pointers:
        return frame._replace(saved={second: frame.pointers[first] + immediate, **frame.saved})
    if not step.destination:
        return frame
    numbers = {**frame.constants, 0: 0}
    pointers, constants = (
        {register: value for register, value in known.items() if register != step.destination}
        for known in (frame.pointers, frame.constants)
    )
    if name == "lui":
        constants[target] = as_int(immediate)
    elif name in ("addi", "addiw") or (name in ("add", "sub") and second in numbers):
        addend = {"add": 1, "sub": -1}[name] * numbers[second] if name in ("add", "sub") else immediate
        if first in frame.pointers:
            pointers[target] = frame.pointers[first] + addend
        elif first in numbers:
            constants[target] = numbers[first] + addend
    elif name == "add" and first in numbers and second in frame.pointers:
        pointers[target] = frame.pointers[second] + numbers[first]
    return _Frame(pointers, constants, frame.saved)
