"""A program in execution: the machine, the process around it, and how it ended."""

import math
import signal
from collections.abc import Callable
from typing import NamedTuple, Protocol

from asc.execution.clock import INSTRUCTION_SECONDS, PAUSE_SECONDS, new_clock
from asc.linux.abi import ECALL_BYTES
from asc.linux.mappings import PastEndOfFile
from asc.linux.process import Process
from asc.linux.signals import Killed
from asc.linux.world import CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME
from asc.vm.layout import LOOP_MEMOIZED, SP, WORD_MASK, Stop, countdown_word
from asc.vm.machine import OVERSHOOT_INSTRUCTIONS, Machine
from asc.vm.memory import Protection
from isa.disassembler import disassemble
from isa.extensions import extension_of

# Python hears Ctrl-C only between slices. Even a guest that does nothing but miss the cache ends one
# within half a second.
SLICE_INSTRUCTIONS = 1 << 24

_LEAST_TIMED_INSTRUCTIONS = 1 << 16  # between two looks at a real timer
_FAULTS = {
    Stop.BAD_LOAD: (signal.SIGSEGV, "segmentation fault: load from {address:#x}"),
    Stop.BAD_STORE: (signal.SIGSEGV, "segmentation fault: store to {address:#x}"),
    Stop.BAD_FETCH: (signal.SIGSEGV, "segmentation fault: jump to {address:#x}, which holds no code"),
    Stop.ILLEGAL: (signal.SIGILL, "illegal instruction"),
    Stop.MISALIGNED: (signal.SIGBUS, "bus error: misaligned atomic access"),
    Stop.BREAKPOINT: (signal.SIGTRAP, "breakpoint"),
}
_BUGS = {signal.SIGABRT, signal.SIGFPE, *(number for number, _ in _FAULTS.values())}  # these get a backtrace
_FIRST_CODE, _SEGV_ACCERR, _BUS_ADRERR = 1, 2, 2  # each signal's first code is that of its usual cause
_ACCESSES = {
    Stop.BAD_LOAD: Protection.READ,
    Stop.BAD_STORE: Protection.WRITE,
    Stop.BAD_FETCH: Protection.EXECUTE,
}
LIMIT_STATUS = 128 + signal.SIGXCPU  # of a guest that was stopped at its instruction limit


class Memoizing(Protocol):
    @property
    def hits(self) -> int: ...

    def memoized_by_start(self) -> dict[int, int]: ...

    def look(self, is_urgent: bool) -> None: ...


class Verifying(Protocol):
    def catch_up(self) -> None:
        """Before a stretch in which something may be skipped."""

    def compare(self) -> None:
        """After it. Raises VerificationError if executing it leads to another state."""


class Counts(NamedTuple):
    instructions: int
    speculated: int
    memoized: int


class _Fault(NamedTuple):
    pc: int
    stop: Stop
    cause: str
    last_jump: int


class Guest:
    def __init__(self, process: Process) -> None:
        self.process, self.image, self.state = process, process.image, process.state
        self.machine = Machine(self.state)
        self.clock = new_clock(self.machine)
        self.exit_code: int | None = None
        self.skipped = self.hits = self.misses = 0  # of speculation
        self.executed_in_place = self.skipped_in_place = 0  # instructions of loops that had plans in place
        self.memoized_in_calls = 0  # instructions. There may be more than a float can hold.
        self.earlier = Counts(0, 0, 0)  # of the runs before it was resumed
        self.memoizer: Memoizing | None = None
        self.verifier: Verifying | None = None
        self.slice_limit = WORD_MASK  # instructions after which a plain slice ends, whatever its budget
        self.instruction_limit = math.inf  # it is ended at the first pause beyond this
        self.on_pause: Callable[[Guest, Stop], None] | None = None  # between slices, before system calls
        self.fault: str | None = None  # what ended it, if it did not end itself
        self.after_pause: Callable[[], None] | None = None  # between two instructions, if it goes on
        self.may_skip = False  # speculation or memoization may take it forward
        self._last_fault: _Fault | None = None

    @property
    def running(self) -> bool:
        return self.exit_code is None

    @property
    def memoized(self) -> int:
        return self.memoized_in_calls + self.state.arena.words[LOOP_MEMOIZED]

    @property
    def totals(self) -> Counts:
        _, speculated, memoized = self.earlier
        return Counts(self.state.instructions, speculated + self.skipped, memoized + self.memoized)

    @property
    def progress(self) -> int:
        """This run's instructions, but for memoized calls: those that took time to get through."""
        return self.state.instructions - self.earlier.instructions - self.memoized_in_calls

    def look_back(self, is_urgent: bool = False) -> None:
        """Memoize, if urgent or time to try. That runs the guest, in the plain form, while it pays."""
        if self.memoizer:
            self.memoizer.look(is_urgent)

    def advance(self, budget: int = SLICE_INSTRUCTIONS, exactly: bool = False) -> Stop:
        """Run to about the end of the budget, or through the next system call."""
        if verifier := self.verifier if self.machine.memoized_loops else None:
            verifier.catch_up()
        stop = self._run(budget, exactly)
        if verifier:
            verifier.compare()
        return self.settle(stop)

    def settle(self, stop: Stop) -> Stop:
        """Do what the kernel would about a stop. If a signal takes the guest elsewhere, say SYSTEM_CALL."""
        is_diverted = self._serve(stop)
        if self.may_skip and self._has_repeatable_timer():
            self._run_while_timed()
            is_diverted = True
        return Stop.SYSTEM_CALL if is_diverted else stop

    def _run(self, budget: int, exactly: bool = False) -> Stop:
        origin, timers = self.state.instructions, self.process.timers
        budget = budget if exactly else min(budget, self.slice_limit)
        # An instruction takes a nanosecond on a repeatable clock, and about that on a real one.
        if timers.armed and (left := timers.time_to_next()) is not None:
            if not self.process.is_repeatable:
                budget = min(budget, max(left, _LEAST_TIMED_INSTRUCTIONS))
            elif left <= budget + OVERSHOOT_INSTRUCTIONS:
                budget, exactly = min(left, budget), True
        stop = (self.machine.run_exactly if exactly else self.machine.run)(budget)
        self.clock.count(PAUSE_SECONDS + INSTRUCTION_SECONDS * (self.state.instructions - origin))
        return stop

    def _has_repeatable_timer(self) -> bool:
        return bool(self.process.timers.armed) and self.process.is_repeatable and self.running

    def _run_while_timed(self) -> None:
        """A repeatable timer expires at one certain instruction, which a skip could pass. So skip nothing."""
        loops, words, countdowns = self.machine.memoized_loops, self.state.arena.words, {}
        self.machine.memoize_loops(frozenset())
        try:
            while self._has_repeatable_timer():
                if (stop := self._run(SLICE_INSTRUCTIONS)) is Stop.WATCH:
                    countdown = countdown_word(self.state.pc)
                    countdowns[countdown], words[countdown] = words[countdown], 0
                self._serve(stop)
        finally:
            self.machine.memoize_loops(loops)
            for countdown, value in countdowns.items():
                words[countdown] = value

    def _serve(self, stop: Stop) -> bool:
        """Say whether a handler was entered, other than after a system call."""
        process, is_diverted = self.process, False
        if self.on_pause:
            self.on_pause(self, stop)
        if stop is Stop.SYSTEM_CALL:
            self.state.pc += ECALL_BYTES
            self.state.instructions += 1
            process.system_call()
        elif stop is Stop.ILLEGAL and self._read_counter():
            self.state.pc += ECALL_BYTES
            self.state.instructions += 1
            is_diverted = process.take_signals()
        else:
            is_diverted = self._take_fault(stop) if stop in _FAULTS else process.take_signals()
        if self.after_pause and not process.ending:
            self.after_pause()
        if process.ending:
            self.exit_code, self.fault = process.ending.status, self._describe_ending()
        elif self.state.instructions >= self.instruction_limit:
            self.exit_code = LIMIT_STATUS
        return is_diverted

    def _take_fault(self, stop: Stop) -> bool:
        """Signal the guest, unless this is a page fault after which the instruction can be tried again."""
        process, space, (number, cause) = self.process, self.process.address_space, _FAULTS[stop]
        address = self.machine.fault_address if stop in _ACCESSES else self.state.pc
        cause, code = cause.format(address=address), _FIRST_CODE
        try:
            if stop in _ACCESSES and process.admit(address, _ACCESSES[stop]):
                return False
        except PastEndOfFile as name:
            number, code = signal.SIGBUS, _BUS_ADRERR
            cause = f"bus error: {address:#x} lies past the end of the mapped file {name}"
        if number == signal.SIGSEGV and self.state.memory.mapping_at(address):
            code = _SEGV_ACCERR
        if stop in (Stop.BAD_LOAD, Stop.BAD_STORE) and space.is_stack_overflow(address, self.state.x[SP]):
            cause = space.describe_stack_overflow()
        self._last_fault = _Fault(self.state.pc, stop, cause, self.machine.last_jump)
        process.take_fault(number, code, address)
        return True

    def _describe_ending(self) -> str | None:
        """A handler may hand its fault back by raising the signal again, which leaves the pc where it was."""
        ending, fault, pc = self.process.ending, self._last_fault, self.state.pc
        if not isinstance(ending, Killed) or ending.number not in _BUGS:
            return self.process.message
        from asc.execution.backtrace import backtrace

        decoder, heading = self.machine.decoder, self.process.message
        if fault and fault.pc == pc:
            if fault.stop is Stop.BAD_FETCH:
                if (jump := decoder.steps.get(fault.last_jump)) is None:
                    return f"{fault.cause}\n  at {pc:#x}"
                pc = jump.pc
            heading = f"{fault.cause}\n  at {pc:#x}: {self._instruction_at(pc, fault.stop)}"
        return f"{heading}\n{backtrace(self.image, self.state, decoder, pc)}"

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

    def _instruction_at(self, pc: int, stop: Stop) -> str:
        decoder = self.machine.decoder
        step = decoder.step_at(pc)
        text = disassemble(step.instruction, pc) if step else f".word {decoder.word_at(pc):#010x}"
        if stop is Stop.ILLEGAL and (extension := extension_of(decoder.word_at(pc))):
            text += f", of {extension}, which does not run here"
        return text
