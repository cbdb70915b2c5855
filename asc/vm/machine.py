"""Runs a state forward: interprets cold code, translates hot code, and stops where it is asked to."""

import ctypes
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from asc.host.settings import NO_GARBAGE_COLLECTION
from asc.vm import layout
from asc.vm.decoder import Decoder
from asc.vm.layout import Form, Stop
from asc.vm.memory import BadAddress
from asc.vm.native import llvm
from asc.vm.regions.backlog import Backlog
from asc.vm.regions.library import Library
from asc.vm.regions.planner import INTERPRETED_SECONDS, REGION_LIMIT, price
from asc.vm.state import State

PATIENCE_INSTRUCTIONS = 1 << 20  # interpreted between looks for hot code: 10 ms, less than one translation
OVERSHOOT_INSTRUCTIONS = 2 * REGION_LIMIT  # translated code checks its fuel at least this often
# Code is translated once its interpretation has cost this share of the price. Most code that gets so far goes
# much further, and later runs gain too. They ask for more, so as to leave alone what the first run left.
FIRST_RUN_SHARE = 0.06
LATER_RUN_SHARE = 0.2
# The tracked form waits for this share of the price of translating the hot code, or at most so long.
TRACKING_SHARE = 0.5
LONGEST_WAIT_SECONDS = 1.0
INTERPRETER_SLOWDOWN = 20  # against translated code

# Native code that runs the machine: (arena, whether to enter translated code) -> Stop.
Driver = Callable[[int, int], int]

_DRIVER_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)
_STOPS = tuple(Stop)


@cache
def interpreter_code(form: Form) -> bytes:
    def build() -> bytes:
        from asc.vm.native import interpreter

        return interpreter.build(form)

    return llvm.cached_object(llvm.cache_key("interpreter", form.name), build)


class Machine:
    def __init__(self, state: State) -> None:
        self.state = state
        self.decoder = Decoder(state)
        self.form = Form.PLAIN
        self.translating_seconds = 0.0  # that this thread has lost in translating, or in awaiting it
        self.memoized_loops: frozenset[int] = frozenset()  # their headers
        self.borrows = False  # other programs' translations. The cache then has more say in where slices end.
        self.must_mark_sums = True  # only translated code does, so all hot tracked code is then translated
        self._words, self._memory = state.arena.words, state.memory
        self._libraries: dict[Form, Library] = {}
        self._current: Library | None = None
        self._code_version = state.memory.code_version
        self._counted: set[int] = set()
        self._widen = 0
        self._backlog = Backlog()
        self._affords_tracking = True
        self._interpreting_seconds = 0.0  # about, but for those that count as translating
        self._last_look = 0.0  # this thread's time, when it last looked for hot code
        self._words[layout.PATIENCE] = PATIENCE_INSTRUCTIONS

    @property
    def fault_address(self) -> int:
        return self._words[layout.FAULT_ADDRESS]

    @property
    def last_jump(self) -> int:
        return self._words[layout.LAST_JUMP]

    @property
    def library(self) -> Library:
        """The translations of the current form, brought up to date with the code in memory."""
        if self._memory.code_version != self._code_version:
            self._code_version = self._memory.code_version
            self._drop_libraries()
            self.decoder.forget(set(self.decoder.steps))
        elif self._memory.guarded_code_written:
            self.forget_volatile_code()
        if self._current is None:
            with self._translating():
                self._current = self._select_library()
        return self._current

    def hasten_translation(self, idle_cores: int) -> None:
        """Reuse other programs' translations, and translate on so many cores while the guest goes on.

        When a region is installed then depends on the cache and on the host's speed. `close` must follow.
        """
        self._backlog.idle_cores = idle_cores
        self._backlog.will_be_closed = self.borrows = True
        self._affords_tracking = not idle_cores  # then any workers are simulated or elsewhere

    def affords_tracking(self, seconds: float) -> bool:
        """Whether a run that has lasted so long should take on the translations of the tracked form.

        They cost more than a short run could gain. Once one run has begun on them, all later runs may.
        """
        if not self._affords_tracking:
            library = self.library
            wait = min(TRACKING_SHARE * price(library.hot_code()), LONGEST_WAIT_SECONDS)
            self._affords_tracking = seconds - self._interpreting_seconds >= wait or library.store.was_tracked
            if self._affords_tracking:
                library.store.note_tracked()
        return self._affords_tracking

    def close(self, has_ended: bool = False) -> None:
        """Save the translations, and end the processes that make them.

        `has_ended` says that the guest came to its own end, so that nobody is waiting for it to stop.
        """
        try:
            with self._translating():
                for library in self._libraries.values():
                    # A first run does not wait. If no later one did, a short program would stay cold.
                    if has_ended and library.has_run_before:
                        library.finish()
                    elif has_ended:
                        library.collect()
                    library.abandon()
        finally:
            self._backlog.close()

    def set_form(self, form: Form, widen: int = 0) -> None:
        """The tracked form needs the address of the function that grants its windows."""
        if form is not self.form:
            self.form, self._widen, self._current = form, widen, None
            self.state.arena.close_windows()

    def run(self, budget: int, translated: bool = True, driver: Driver | None = None) -> Stop:
        """Run about `budget` instructions, or exactly that many without translated code."""
        end, state, words = self.state.instructions + budget, self.state, self._words
        while (fuel := end - state.instructions) > 0:
            library = self.library
            words[layout.FUEL] = fuel
            if library.pending:
                stop = self._drive_waiting(driver or self._interpreter, translated)
            else:
                stop = _STOPS[(driver or self._interpreter)(state.arena.address, translated)]
            state.instructions += (fuel - words[layout.FUEL]) & layout.WORD_MASK
            if stop is Stop.HOT:
                words[layout.PATIENCE] = PATIENCE_INSTRUCTIONS
                if translated:
                    with self._translating():
                        self._look_for_hot_code(library)
            elif (obstacle := self._overcome(stop)) is not None:
                return obstacle
        return Stop.FUEL

    def run_exactly(self, count: int) -> Stop:
        end = self.state.instructions + count
        stop = self.run(count - OVERSHOOT_INSTRUCTIONS)
        return self.run(end - self.state.instructions, translated=False) if stop is Stop.FUEL else stop

    def count_crossings(self, addresses: set[int]) -> None:
        """Have translated code heed the countdowns of these instructions, as the interpreter does."""
        self._counted |= addresses
        self._current = None

    def counting_price(self, addresses: set[int]) -> float:
        """The seconds that `count_crossings` would spend on translating again."""
        return sum(price(region.steps) for region in self.library.regions if region.is_blind_to(addresses))

    def memoize_loops(self, headers: frozenset[int]) -> None:
        """Change to translations in which these innermost loops, and no others, look up their own past."""
        if headers != self.memoized_loops:
            with self._translating():
                for library in self._drop_libraries():
                    library.retire_all()
            self.memoized_loops = headers

    def _drop_libraries(self) -> list[Library]:
        libraries, self._libraries, self._current = list(self._libraries.values()), {}, None
        for library in libraries:
            library.abandon()
        return libraries

    def _drive_waiting(self, driver: Driver, translated: bool) -> Stop:
        """The time that goes into interpreting meanwhile says nothing about the guest's speed."""
        words = self._words
        began, patience, fuel = time.thread_time(), words[layout.PATIENCE], words[layout.FUEL]
        stop = _STOPS[driver(self.state.arena.address, translated)]
        excess = (INTERPRETER_SLOWDOWN - 1) * max(0, patience - words[layout.PATIENCE])
        executed = (fuel - words[layout.FUEL]) & layout.WORD_MASK
        self.translating_seconds += (time.thread_time() - began) * excess / (excess + executed + 1)
        return stop

    def _look_for_hot_code(self, library: Library) -> None:
        elapsed = time.thread_time() - self._last_look
        longest = (
            2 * INTERPRETED_SECONDS * PATIENCE_INSTRUCTIONS
        )  # that the interpreting since can have taken
        self._interpreting_seconds += 0.0 if library.pending else min(elapsed, longest)
        share = LATER_RUN_SHARE if library.has_run_before else FIRST_RUN_SHARE
        library.collect()
        if self.borrows:
            library.borrow()
        is_eager = self.form is Form.TRACKED and self.must_mark_sums
        library.translate_hot_code(self._libraries.values(), 0.0 if is_eager else share)
        if elapsed < longest:
            library.help_out()
        self._last_look = time.thread_time()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        began = time.thread_time()
        with NO_GARBAGE_COLLECTION:  # IR is a great many objects, which all stay in use until it is compiled
            yield
        self.translating_seconds += time.thread_time() - began

    def _select_library(self) -> Library:
        if self.form not in self._libraries:
            code = interpreter_code(self.form)
            self._libraries[self.form] = Library(
                self.state, self.decoder, self.form, code, self.memoized_loops, self._backlog
            )
        library = self._libraries[self.form]
        library.count_crossings(self._counted)
        self._words[layout.RUN] = library.linker.address("asc_run")
        self._words[layout.PLAIN_WIDEN] = library.linker.address("asc_widen")
        self._words[layout.WIDEN] = self._widen or self._words[layout.PLAIN_WIDEN]
        self._interpreter: Driver = _DRIVER_TYPE(self._words[layout.RUN])
        return library

    def _overcome(self, stop: Stop) -> Stop | None:
        """Deal with a stop that is the machine's own business, or return the one for the caller."""
        if stop is Stop.UNDECODED:
            try:
                return None if self.decoder.prepare(self.state.pc) else Stop.ILLEGAL
            except BadAddress as error:
                self._words[layout.FAULT_ADDRESS] = error.address
                return Stop.BAD_FETCH
        if stop is Stop.BAD_STORE and self._memory.guarded_code and self.form is Form.PLAIN:
            return self._store_to_code()
        return stop

    def _store_to_code(self) -> Stop | None:
        self._memory.guard_code([])
        stop = self.run(1, translated=False)
        self.forget_volatile_code()
        return None if stop is Stop.FUEL else stop

    def forget_volatile_code(self) -> None:
        for library in self._libraries.values():
            library.forget_volatile()
        self.decoder.forget(self.decoder.volatile)
