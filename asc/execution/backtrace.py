"""The calls that led to an instruction.

C libraries and assembly have no unwind tables, so each function's code is followed from its start, to see
where it keeps its return address.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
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
from asc.vm.memory import BadAddress, Memory
from asc.vm.state import State
from isa.image import Frame, Image

MOST_CALLS = 200
MOST_LINES = 24
_MOST_INSTRUCTIONS = 50_000  # of a function, or of a whole assembly program
_WORD = Struct("<Q")


class _Layout(NamedTuple):
    """What is known before an instruction. Offsets count from the stack pointer at the function's start."""

    pointers: Mapping[int, int]  # by register, the offset that it points to
    constants: Mapping[int, int]  # by register
    saved: Mapping[int, int]  # for ra and fp, the offset of the caller's value


def backtrace(image: Image, state: State, decoder: Decoder, pc: int) -> str:
    """A line for the instruction at `pc`, and one for each call around it."""
    frames = Unwinder(image, decoder).frames(pc, dict(enumerate(state.x)), word_reader(state.memory))
    addresses = [frame.pc for frame in frames]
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


def word_reader(memory: Memory) -> Callable[[int], int]:
    return lambda address: int(read_struct(memory, address, _WORD)[0])


class Unwinder:
    def __init__(self, image: Image, decoder: Decoder) -> None:
        self._image, self._decoder = image, decoder
        self._layouts = cache(self._follow)
        self._starts: dict[int, int] = {}  # by instruction, for a program without sized symbols

    def frames(self, pc: int, registers: Mapping[int, int], read: Callable[[int], int]) -> list[Frame]:
        """From the innermost out, to one more than MOST_CALLS. `read` gives a word of the stack."""
        return list(islice(self._unwind(pc, dict(registers), read), MOST_CALLS + 1))

    def _unwind(self, pc: int, registers: dict[int, int], read: Callable[[int], int]) -> Iterator[Frame]:
        yield Frame(pc, registers[SP], registers[FP])
        with suppress(BadAddress):
            while layout := self._layout_at(pc):
                if (base := next((each for each in (SP, FP) if each in layout.pointers), None)) is None:
                    return
                top = registers[base] - layout.pointers[base]
                for register, offset in layout.saved.items():
                    registers[register] = read(top + offset)
                registers[SP], back = top, registers.pop(RA, 0)
                if back == TRAMPOLINE:
                    yield Frame(back, top, registers[FP])
                    registers = {each: read(top + REGISTERS_OFFSET + 8 * each) for each in (0, RA, SP, FP)}
                    pc = registers[0]
                elif call := self._call_before(back):
                    pc = call.pc
                else:
                    return
                yield Frame(pc, registers[SP], registers[FP])

    def _call_before(self, address: int) -> Step | None:
        steps = (fixed_step(self._decoder, address - size) for size in (4, 2) if address > size)
        return next((step for step in steps if step and step.is_call and step.next_pc == address), None)

    def _layout_at(self, pc: int) -> _Layout | None:
        """Code that only a jump table leads to has the frame of that jump."""
        if (start := self.function_start(pc)) is None:
            return None
        layouts, at_table = self._layouts(start)
        return layouts.get(pc, at_table)

    def function_start(self, pc: int) -> int | None:
        if self._image.program_headers:
            return self._image.debug_info.function_start(pc)
        functions = [] if self._starts else [self._image.entry]
        while functions and len(self._starts) < _MOST_INSTRUCTIONS:
            steps = steps_from(self._decoder, start := functions.pop(), _MOST_INSTRUCTIONS)
            self._starts = dict.fromkeys(steps, start) | self._starts | {start: start}
            called = {callee(self._decoder, step) for step in steps.values() if step.is_call}
            functions += [each for each in called if each and each not in self._starts]
        return self._starts.get(pc)

    def _follow(self, start: int) -> tuple[dict[int, _Layout], _Layout | None]:
        """For each instruction of a function, and for its first jump through a table."""
        queue, layouts, at_table = deque([(start, _Layout({SP: 0}, {}, {}))]), dict[int, _Layout](), None
        while queue and len(layouts) < _MOST_INSTRUCTIONS:
            pc, layout = queue.popleft()
            if pc not in layouts:
                layouts[pc] = layout
                step = fixed_step(self._decoder, pc)
                if step and not (step.is_call and self._image.debug_info.is_function_end(step.next_pc)):
                    at_table = at_table or (layout if step.is_table_jump else None)
                    # A call may never return, so what follows it is the last way to try.
                    add = queue.extend if step.is_call else queue.extendleft
                    add([(successor, _after(step, layout)) for successor in step.successors])
        return layouts, at_table


def _after(step: Step, layout: _Layout) -> _Layout:
    name, target, first, second, _, immediate, *_ = step.instruction
    if name == "sd" and second in (RA, FP) and first in layout.pointers and second not in layout.pointers:
        return layout._replace(saved={second: layout.pointers[first] + immediate, **layout.saved})
    if not step.destination:
        return layout
    numbers = {**layout.constants, 0: 0}
    pointers, constants = (
        {register: value for register, value in known.items() if register != step.destination}
        for known in (layout.pointers, layout.constants)
    )
    if name == "lui":
        constants[target] = as_int(immediate)
    elif name in ("addi", "addiw") or (name in ("add", "sub") and second in numbers):
        addend = {"add": 1, "sub": -1}[name] * numbers[second] if name in ("add", "sub") else immediate
        if first in layout.pointers:
            pointers[target] = layout.pointers[first] + addend
        elif first in numbers:
            constants[target] = numbers[first] + addend
    elif name == "add" and first in numbers and second in layout.pointers:
        pointers[target] = layout.pointers[second] + numbers[first]
    return _Layout(pointers, constants, layout.saved)
