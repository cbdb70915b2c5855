"""A program in execution: the machine, the process around it, and how it ended."""

import math
import signal
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from asc.clock import INSTRUCTION_SECONDS, PAUSE_SECONDS, new_clock
from asc.linux.mappings import PastEndOfFile
from asc.linux.process import Process
from asc.linux.world import CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME
from asc.vm.layout import LOOP_MEMOIZED, SP, WORD_MASK, Stop
from asc.vm.machine import Machine
from asc.vm.memory import Protection
from isa.disassembler import disassemble
from isa.extensions import extension_of

if TYPE_CHECKING:
    from asc.memo.memoizer import Memoizer
    from asc.speculation.verifier import Verifier

# Python hears Ctrl-C only between slices. Even a guest that does nothing but miss the cache ends one
# within half a second.
SLICE_INSTRUCTIONS = 1 << 24

_FAULTS = {
    Stop.BAD_LOAD: (signal.SIGSEGV, "segmentation fault: load from {address:#x}"),
    Stop.BAD_STORE: (signal.SIGSEGV, "segmentation fault: store to {address:#x}"),
    Stop.BAD_FETCH: (signal.SIGSEGV, "segmentation fault: jump to {address:#x}, which holds no code"),
    Stop.ILLEGAL: (signal.SIGILL, "illegal instruction"),
    Stop.MISALIGNED: (signal.SIGBUS, "bus error: misaligned atomic access"),
    Stop.BREAKPOINT: (signal.SIGTRAP, "breakpoint"),
}
_ACCESSES = {
    Stop.BAD_LOAD: Protection.READ,
    Stop.BAD_STORE: Protection.WRITE,
    Stop.BAD_FETCH: Protection.EXECUTE,
}
ECALL_BYTES = 4
LIMIT_STATUS = 128 + signal.SIGXCPU  # of a guest that was stopped at its instruction limit


class Guest:
    def __init__(self, process: Process) -> None:
        self.process, self.image, self.state = process, process.image, process.state
        self.machine = Machine(self.state)
        self.clock = new_clock(self.machine)
        self.exit_code: int | None = None
        self.skipped = self.hits = self.misses = 0  # of speculation
        self.memoized_in_calls = 0  # instructions. There may be more than a float can hold.
        self.memoizer: Memoizer | None = None
        self.verifier: Verifier | None = None
        self.samples: Counter[int] = Counter()  # instructions of plain slices, by the pc at which they ended
        self.instruction_limit = math.inf  # it is ended at the first pause beyond this
        self.on_pause: Callable[[Guest, Stop], None] | None = None  # between slices, before system calls
        self.fault: str | None = None  # what ended it, if it did not end itself

    @property
    def running(self) -> bool:
        return self.exit_code is None

    @property
    def memoized(self) -> int:
        return self.memoized_in_calls + self.state.arena.words[LOOP_MEMOIZED]

    @property
    def progress(self) -> int:
        """The instructions so far, but for memoized calls: those that took time to get through."""
        return self.state.instructions - self.memoized_in_calls

    def look_back(self, is_urgent: bool = False) -> None:
        """Memoize, if urgent or time to try. That runs the guest, in the plain form, while it pays."""
        if self.memoizer:
            self.memoizer.look(is_urgent)

    def advance(self, budget: int = SLICE_INSTRUCTIONS) -> Stop:
        """Run to the end of the budget, or through the next system call."""
        if verifier := self.verifier if self.machine.memoized_loops else None:
            verifier.catch_up()
        origin = self.state.instructions
        if (stop := self.machine.run(budget)) is Stop.FUEL:
            self.samples[self.state.pc] += budget
        self.clock.count(PAUSE_SECONDS + INSTRUCTION_SECONDS * (self.state.instructions - origin))
        if verifier:
            verifier.compare()
        return self.settle(stop)

    def settle(self, stop: Stop) -> Stop:
        """Do what the kernel would about a stop."""
        if self.on_pause:
            self.on_pause(self, stop)
        if stop is Stop.SYSTEM_CALL:
            self.state.pc += ECALL_BYTES
            self.state.instructions += 1
            self.exit_code = self.process.system_call()
            self.fault = self.process.message
        elif stop is Stop.ILLEGAL and self._read_counter():
            self.state.pc += ECALL_BYTES
            self.state.instructions += 1
        elif stop in _FAULTS:
            self._take_fault(stop)
        if self.running and self.state.instructions >= self.instruction_limit:
            self.exit_code = LIMIT_STATUS
        return stop

    def _take_fault(self, stop: Stop) -> None:
        """End the guest, unless this is a page fault after which the instruction can be tried again."""
        process, address, (number, cause) = self.process, self.machine.fault_address, _FAULTS[stop]
        cause, space = cause.format(address=address), process.address_space
        try:
            if stop in _ACCESSES and process.admit(address, _ACCESSES[stop]):
                return
        except PastEndOfFile as name:
            number, cause = (
                signal.SIGBUS,
                f"bus error: {address:#x} lies past the end of the mapped file {name}",
            )
        if stop in (Stop.BAD_LOAD, Stop.BAD_STORE) and space.is_stack_overflow(address, self.state.x[SP]):
            cause = space.describe_stack_overflow()  # a handler would have no stack to run on
        else:
            process.signals.refuse_handler(number)
        self.exit_code, self.fault = 128 + number, f"{cause}\n  {self._culprit(stop)}"

    def _read_counter(self) -> bool:
        """Answer the instruction at the pc, if it reads a counter. Both clocks count nanoseconds."""
        step = self.machine.decoder.step_at(self.state.pc)
        match step and step.instruction.name:
            case "rdtime":
                count = self.process.world.now(CLOCK_MONOTONIC)
            case "rdcycle":
                count = self.process.world.now(CLOCK_PROCESS_CPUTIME)
            case "rdinstret":
                count = self.state.instructions
            case _:
                return False
        if self.image.simulator and self.image.simulator.bits == 32:  # its registers stay sign-extended
            count = (count + 2**31) % 2**32 - 2**31
        if step and step.instruction.rd:
            self.state.x[step.instruction.rd] = count & WORD_MASK
        return True

    def _culprit(self, stop: Stop) -> str:
        pc, decoder = self.state.pc, self.machine.decoder
        if stop is Stop.BAD_FETCH:
            if (jump := decoder.steps.get(self.machine.last_jump)) is None:
                return f"at {pc:#x}"
            pc = jump.pc
        step = decoder.step_at(pc)
        text = disassemble(step.instruction, pc) if step else f".word {decoder.word_at(pc):#010x}"
        if stop is Stop.ILLEGAL and (extension := extension_of(decoder.word_at(pc))):
            text += f", of {extension}, which does not run here"
        return f"at {pc:#x}: {text}\n  from {self.image.locate(pc)}"
