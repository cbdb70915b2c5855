"""Steps through some iterations of a loop in a replay, and notes where each value comes from.

A step takes microseconds, so only the first iterations of each inner loop are traced. The rest of it is run
at full speed, and what it wrote shows in copies of the pages that are taken at the start of each iteration.
"""

from contextlib import suppress
from typing import NamedTuple

from asc.execution.backtrace import word_reader
from asc.profiling.loops import Loop, Loops
from asc.profiling.replay import Halted, Replay
from asc.profiling.trace import Carry, Context, Read, Site, Trace
from asc.vm.layout import FP, PAGE, REGISTERS, SP, WORD_MASK
from asc.vm.memory import Protection
from isa.image import Frame

MOST_ITERATIONS = 200
ENOUGH_SECONDS = {2: 1.0, 3: 0.15}  # after so many whole iterations
WHOLE_ITERATION_INSTRUCTIONS = 8000  # nothing is left out of iterations as short as this
ITERATION_STEPS, ITERATION_SECONDS = 60_000, 0.6  # after which the rest of an iteration is not traced
INNER_STEPS = 400  # for which an inner loop is traced, and on through its second iteration,
LONG_INNER_STEPS = 6000  # unless its first took so many
SHORT_RUN_INSTRUCTIONS = 1 << 20  # a longer run is not followed to its end
RUN_LEAPS = 0, 0, 1 << 18, 0, 1 << 22, 0  # in instructions, before each run that is tried
NEXT_RUN_INSTRUCTIONS = 1 << 24  # for which another run is awaited
FIRST_LEAP = 50_000  # instructions from one traced part of an inner loop to the next,
LEAP_GROWTH = 12  # since the edge of an array is often unlike the rest
SMALL_NUMBER = 1 << 16
WITNESS_BYTES = 32  # beside a small number, which must be unchanged too
MOST_RESULTS = 24
MOST_COPIED_PAGES = 2048


class _Write(NamedTuple):
    site: Site
    iteration: int
    register: int = 0  # if it saved one on the stack, with where that one's value came from
    origin: "_Write | None" = None


class _InnerRun(NamedTuple):
    crossings: int
    first_step: int
    first_store: int
    leap: int = FIRST_LEAP


def trace_loop(replay: Replay, loops: Loops, loop: Loop) -> Trace | None:
    """Of the run that the replay is in, or the next. While runs are short, it looks on for a longer one."""
    traces: list[Trace] = []
    is_short = True
    with suppress(Halted):
        for leap in RUN_LEAPS:
            replay.run_to({}, leap)
            tracer = _Tracer(replay, loops, loop)
            if not tracer.enter(NEXT_RUN_INSTRUCTIONS if traces else WORD_MASK):
                break
            traces.append(tracer.trace)
            if not (is_short := tracer.run()):
                break
    best = max(traces, key=lambda trace: len(trace.crossings), default=None)
    if not (best and best.crossings):
        return None
    lengths = [trace.run_instructions for trace in traces if trace.run_instructions]
    best.run_instructions = max(lengths) if is_short and len(lengths) > 1 else None  # the first is partial
    return best


class _Tracer:
    def __init__(self, replay: Replay, loops: Loops, loop: Loop) -> None:
        self._replay, self._loops, self._loop, self.trace = replay, loops, loop, Trace(loop)
        self._state, self._words, self._bytes = replay.state, replay.state.words, replay.state.memory.bytes
        self._iteration = self._steps = 0
        self._last_step, self._last_second = ITERATION_STEPS, 0.0
        self._registers: list[_Write | None] = [None] * REGISTERS
        self._memory: dict[int, _Write] = {}  # by byte
        self._loads: dict[int, Site] = {}  # the latest of each address
        self._inner_runs: dict[Site, _InnerRun] = {}
        self._stored: list[int] = []  # all values, in order
        self._filled: set[int] = set()  # those that this iteration's untraced parts may have stored
        self._pages: dict[int, bytes] = {}  # as this iteration found them
        self._dirty: set[int] | None = set()  # the pages that it has written, unless a part was not traced
        self._former_pages: dict[int, bytes] = {}  # as the one before did
        self._context = self._own = Context()  # the present one, and the loop's
        self._depth = 0

    def run(self) -> bool:
        """True if the loop's run was short, and has ended."""
        replay, state, trace = self._replay, self._state, self.trace
        began, seconds = state.instructions, replay.seconds
        self._last_second = seconds + ITERATION_SECONDS
        self._copy_small_memory()
        while self._context is not self._own or state.pc in self._loop.body:
            if self._context is self._own and state.pc == self._loop.header:
                self._begin_iteration()
                if self._has_enough(replay.seconds - seconds):
                    exits = dict.fromkeys(self._loop.exits, self._depth)
                    if not replay.run_to(exits, began + SHORT_RUN_INSTRUCTIONS - state.instructions):
                        return False
                    break
            elif self._steps > self._last_step or replay.seconds > self._last_second:
                self._skip(self._loop, self._depth, 0, WORD_MASK)
                self._context = self._own
                continue
            site = self._context.sites.get(state.pc) or self._add_site(state.pc)
            if not (site.loop and self._skips_inner_loop(site, site.loop)):
                self._step(site)
        trace.run_instructions = state.instructions - began
        return trace.run_instructions < SHORT_RUN_INSTRUCTIONS

    def _has_enough(self, seconds: float) -> bool:
        whole = self._iteration - 1
        return whole >= MOST_ITERATIONS or any(
            whole >= n and seconds > most for n, most in ENOUGH_SECONDS.items()
        )

    def enter(self, patience: int) -> bool:
        """False if the replay is not in the loop, and does not get there within so many instructions."""
        is_within = any(frame.pc in self._loop.body for frame in self._frames())
        if not (is_within or self._replay.run_to({self._loop.header: 0}, patience)):
            return False
        for index, frame in reversed(list(enumerate(self._frames()))):
            if frame.pc in self._loop.body:
                self._own, self._depth = self._context, frame.sp
            if index:
                self._context = self._context.enter(frame)
        return True

    def _frames(self) -> list[Frame]:
        state = self._state
        return self._loops.unwinder.frames(state.pc, dict(enumerate(state.x)), word_reader(state.memory))

    def _add_site(self, pc: int) -> Site:
        if not (step := self._loops.step(pc)):  # code that the program wrote
            raise Halted
        is_own = self._context is self._own and pc == self._loop.header
        loop = next((loop for loop in self._loops.around(pc) if loop.header == pc and not is_own), None)
        site = self._context.sites[pc] = Site(step, self._context, loop)
        self.trace.sites.append(site)
        return site

    def _begin_iteration(self) -> None:
        self._iteration += 1
        self._last_step, self._depth = self._steps + ITERATION_STEPS, self._words[SP]
        self._last_second = self._replay.seconds + ITERATION_SECONDS
        self.trace.crossings.append(self._state.instructions)
        stale = self._pages.keys() if self._dirty is None else self._pages.keys() & self._dirty
        self._former_pages, self._pages = (
            self._pages,
            self._pages | {page: self._copy(page) for page in stale},
        )
        self._filled, self._dirty = set(), set()

    def _copy_small_memory(self) -> None:
        """Of a large one, only the pages that traced steps access are copied."""
        memory = self._state.memory
        writable = ((start, end) for start, end, kind in memory.mappings if Protection.WRITE in kind)
        parts = [range(*part, PAGE) for start, end in writable for part in memory.touched(start, end - start)]
        if sum(map(len, parts)) <= MOST_COPIED_PAGES:
            self._pages = {page: self._copy(page) for part in parts for page in part}

    def _copy(self, page: int) -> bytes:
        return self._bytes[page : page + PAGE].tobytes()

    def _skips_inner_loop(self, site: Site, loop: Loop) -> bool:
        if 0 < (self.trace.iteration_instructions or 0) < WHOLE_ITERATION_INSTRUCTIONS:
            return False
        run = self._inner_runs.get(site)
        if run is None or self._context.last_pc not in loop.body:
            run = _InnerRun(0, self._steps, len(self._stored))
        self._inner_runs[site] = run._replace(crossings=run.crossings + 1)
        if self._steps - run.first_step < (INNER_STEPS if run.crossings > 1 else LONG_INNER_STEPS):
            return False
        self._skip(loop, self._words[SP], run.first_store, run.leap)
        self._inner_runs[site] = _InnerRun(1, self._steps, len(self._stored), LEAP_GROWTH * run.leap)
        return True

    def _skip(self, loop: Loop, depth: int, first_store: int, leap: int) -> None:
        """Run to a loop's exit or, after a leap, its header. An exception may lead to our next iteration."""
        before, goals = (
            self._words.tolist(),
            dict.fromkeys(loop.exits, depth) | {self._loop.header: self._depth},
        )
        if not self._replay.run_to(goals, leap):
            self._replay.run_to(goals | {loop.header: depth})
        if self._state.pc != loop.header and self._state.pc not in loop.exits:
            self._context = self._own
        self._dirty, self.trace.is_complete = None, False
        for value in set(self._stored[first_store:]):  # a wide store may fill several elements
            self._filled.update((value, value >> 32, value & 0xFFFF_FFFF, value & 0xFFFF, value & 0xFF))
        for register, write in enumerate(self._registers):
            if write and before[register] != self._words[register]:
                self._registers[register] = write._replace(iteration=self._iteration)

    def _step(self, site: Site) -> None:
        step, words, context = site.step, self._words, self._context
        traits, address = step.traits, words[step.instruction.rs1] + step.instruction.imm & WORD_MASK
        result: _Write | None = _Write(site, self._iteration)
        if traits.access_bytes:
            result = self._access(site, address)
        else:
            for register in site.sources:
                self._read_register(site, register)
        self._replay.step()
        if traits.stores:
            self._stored.append(self._value(address, traits.access_bytes))
        if site.destination:
            self._registers[site.destination] = result
            if site.count < MOST_RESULTS:
                site.results.append(words[site.destination])
        site.count, self._steps, context.last_pc = site.count + 1, self._steps + 1, step.pc
        if step.is_call:
            self._context = context.enter(Frame(step.pc, words[SP], words[FP]))
        elif step.is_return:
            if not context.caller:
                raise Halted
            self._context = context.caller

    def _access(self, site: Site, address: int) -> _Write | None:
        """Return where a loaded value comes from. Saving and restoring a register is no use of it."""
        step, traits, base = site.step, site.step.traits, site.step.instruction.rs1
        result = write = _Write(site, self._iteration)
        if not site.frames:
            site.frames = [Frame(step.pc, self._words[SP], self._words[FP]), *self._context.calls()]
        site.addresses.setdefault(self._iteration, address)
        site.lowest, site.highest = min(site.lowest, address), max(site.highest, address)
        if (page := address & -PAGE) not in self._pages and len(self._pages) < 2 * MOST_COPIED_PAGES:
            self._pages[page] = self._copy(page)
        if base != SP and (origin := self._read_register(site, base, flows_on=traits.loads)):
            origin.addressed.add(site)
        if traits.loads:
            former = self._memory.get(address)
            if former and former.register and former.register == site.destination and base == SP:
                return former.origin
            self._read_memory(site, address, former)
        if traits.stores:
            if traits.saves and base == SP and step.saved in _PRESERVED:
                write = write._replace(register=step.saved, origin=self._registers[step.saved])
            elif step.saved:
                self._read_register(site, step.saved)
            if self._dirty is not None:
                self._dirty.update((page, address + traits.access_bytes - 1 & -PAGE))
            if load := self._loads.pop(address, None):
                site.updated.add(load)
            self._memory.update(dict.fromkeys(range(address, address + traits.access_bytes), write))
        return result

    def _read_register(self, site: Site, register: int, flows_on: bool = True) -> Site | None:
        if register == SP or not (write := self._registers[register]):
            return None
        if flows_on:
            _link(write.site, site)
        if write.iteration < self._iteration:
            self._note(site, write.site, Read(register, self._words[register]), is_register=True)
        return write.site

    def _read_memory(self, site: Site, address: int, write: _Write | None) -> None:
        self._loads[address], size = site, site.step.traits.access_bytes
        if write and write.register:  # a spill, which another register takes back
            write = write.origin and write.origin._replace(iteration=write.iteration)
        if not write or write.iteration < self._iteration:
            if self._may_be_rewritten(address, size):
                return
            page, part = address & -PAGE, slice(address % PAGE, address % PAGE + size)
            has_changed = (
                page in self._former_pages and self._former_pages[page][part] != self._pages[page][part]
            )
            if has_changed or (write and self._dirty is not None):
                read = Read(address, self._value(address, size))
                self._note(site, write.site if write else None, read, is_register=False)
        if write:
            _link(write.site, site)

    def _may_be_rewritten(self, address: int, size: int) -> bool:
        """By an untraced part of this iteration. A small number may have come back to its value by chance."""
        page, offset, value = address & -PAGE, address % PAGE, self._value(address, size)
        if self._dirty is not None:
            return False
        if page not in self._pages or not value or value in self._filled:
            return True
        is_small = (value + SMALL_NUMBER) % (1 << 8 * size) < 2 * SMALL_NUMBER
        reach = WITNESS_BYTES * is_small
        sides = slice(max(0, offset - reach), offset + size), slice(offset, offset + size + reach)
        return all(self._pages[page][side] != self._bytes[page : page + PAGE][side] for side in sides)

    def _value(self, address: int, size: int) -> int:
        return int.from_bytes(self._bytes[address : address + size], "little")

    def _note(self, reader: Site, writer: Site | None, read: Read, is_register: bool) -> None:
        key = reader, writer, read.place if is_register else 0
        carry = self.trace.carries.get(key) or Carry(reader, writer, is_register)
        self.trace.carries[key] = carry
        carry.reads.setdefault(self._iteration, []).append(read)


_PRESERVED = {1, *(bank + number for bank in (0, 32) for number in (8, 9, *range(18, 28)))}  # across calls


def _link(source: Site, target: Site) -> None:
    source.outputs.add(target)
    target.inputs.add(source)
