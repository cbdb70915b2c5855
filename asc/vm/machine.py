"""Runs a state forward: interprets cold code, translates hot code, and stops where it is asked to."""

import ctypes
import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from asc.vm import layout
from asc.vm.decoder import Decoder
from asc.vm.layout import Form, Stop
from asc.vm.memory import BadAddress
from asc.vm.native import llvm
from asc.vm.state import State
from asc.vm.translator.library import REGION_LIMIT, Library

PATIENCE_INSTRUCTIONS = 1 << 20  # interpreted between looks for hot code: 10 ms, less than one translation
OVERSHOOT_INSTRUCTIONS = 2 * REGION_LIMIT  # translated code checks its fuel at least this often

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
        self.translating_seconds = 0.0
        self.memoized_loops: frozenset[int] = frozenset()  # their headers
        self._words, self._memory = state.arena.words, state.memory
        self._libraries: dict[Form, Library] = {}
        self._current: Library | None = None
        self._code_version = state.memory.code_version
        self._counted: set[int] = set()
        self._widen = 0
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
            self.decoder.forget(set(self.decoder.steps))
            self._libraries, self._current = {}, None
        elif self._memory.guarded_code_written:
            self.forget_volatile_code()
        if self._current is None:
            with self._translating():
                self._current = self._select_library()
        return self._current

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
            stop = _STOPS[(driver or self._interpreter)(state.arena.address, translated)]
            state.instructions += (fuel - words[layout.FUEL]) & layout.WORD_MASK
            if stop is Stop.HOT:
                words[layout.PATIENCE] = PATIENCE_INSTRUCTIONS
                if translated:
                    with self._translating():
                        library.translate_hot_code(self._libraries.values())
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

    def memoize_loops(self, headers: frozenset[int]) -> None:
        """Change to translations in which these innermost loops, and no others, look up their own past."""
        if headers != self.memoized_loops:
            for library in self._libraries.values():
                library.retire_all()
            self.memoized_loops, self._libraries, self._current = headers, {}, None

    @contextmanager
    def _translating(self) -> Iterator[None]:
        began, collects = time.thread_time(), gc.isenabled()
        gc.disable()  # IR is a great many objects, which all stay in use until it is compiled
        try:
            yield
        finally:
            if collects:
                gc.enable()
        self.translating_seconds += time.thread_time() - began

    def _select_library(self) -> Library:
        if self.form not in self._libraries:
            self._libraries[self.form] = Library(
                self.state, self.decoder, self.form, interpreter_code(self.form), self.memoized_loops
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
