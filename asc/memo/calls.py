"""Python's handle on the kernels that memoize calls, and the loops of recursive functions."""

from collections import Counter

from asc.execution.clock import MEMOIZING_INSTRUCTION_SECONDS, Clock
from asc.kernels.loader import Kernels
from asc.kernels.memo import formats as m
from asc.vm.functions import Steps, callee, steps_from
from asc.vm.layout import FUEL, SLOT_COUNT, WORD_MASK, Stop
from asc.vm.machine import Machine
from asc.vm.sparse import HUGE_PAGE, SparseMapping
from asc.vm.translator.graph import Graph

LARGEST_FUNCTION = 8000  # instructions, at about 10 microseconds each


class Calls:
    def __init__(self, machine: Machine, kernels: Kernels, clock: Clock, budget_bytes: int) -> None:
        self._machine, self._clock = machine, clock
        budget_bytes = min(budget_bytes, machine.state.memory.limit)
        mapping = SparseMapping(m.STORE + budget_bytes + 2 * HUGE_PAGE & -HUGE_PAGE)
        mapping.prefer_huge_pages(m.STORE + HUGE_PAGE, budget_bytes)  # past its start, so a probe stays cheap
        self._words = words = mapping.words
        self._address = mapping.address
        self._memoize, self._abandon = kernels.function("memoize", 1), kernels.function("abandon_frames", 1)
        self._add_loop = kernels.function("add_loop", 2)
        self.seconds = 0.0  # in the kernels. Decoding is left out, as it happens only once.
        self.memoized = 0  # instructions
        self._reentered: set[int] = set()  # points
        self._recurses: dict[int, bool] = {}  # by instruction: whether its function is known to
        self._began_in_recursion = False
        buckets = 1 << (budget_bytes // m.BYTES_PER_BUCKET // 2).bit_length()
        words[m.ARENA], words[m.NEXT_RECORD] = machine.state.arena.address, self._address + m.RECORDS
        words[m.BUCKET_MASK], words[m.STORE_CAPACITY] = buckets - 1, max(budget_bytes // 8 - buckets, 0)

    def begin(self) -> None:
        """Needed whenever the machine has run in any other way."""
        self.abandon()
        self._began_in_recursion, self._words[m.REENTRIES] = self._is_in_recursion(), 0

    def abandon(self) -> None:
        """Forget the calls that are being recorded."""
        self._abandon(self._address)

    def advance(self, budget: int) -> Stop:
        """Execute up to `budget` instructions, and skip any number that are memoized."""
        try:
            stop = self._machine.run(budget, driver=self._drive)
        finally:
            memoized, self._words[m.MEMOIZED] = self._count_at(m.MEMOIZED), 0
            self._machine.state.instructions += memoized
            self.memoized += memoized
        if self._words[m.REENTERED_POINTS] > len(self._reentered):
            self._outline_reentered()
        return Stop.FUEL if stop is Stop.WATCH else stop

    @property
    def has_recursed(self) -> bool:
        """Whether a recursion has been seen running since `begin`."""
        return self._began_in_recursion or self._words[m.REENTRIES] > 0

    @property
    def hits(self) -> int:
        return self._words[m.HITS]

    @property
    def stored_bytes(self) -> int:
        return 8 * self._words[m.STORE_WORDS]

    def memoized_by_start(self) -> dict[int, int]:
        counts = {
            self._words[at + m.POINT_PC]: self._count_at(at + m.POINT_MEMOIZED) for at in self._points()
        }
        return {pc: count for pc, count in counts.items() if count}

    def _drive(self, _arena: int, _translated: int) -> int:
        core, clock = self._machine.state.arena.words, self._clock
        began, fuel = clock.now(), core[FUEL]
        stop = self._memoize(self._address)
        clock.count(MEMOIZING_INSTRUCTION_SECONDS * (fuel - core[FUEL] & WORD_MASK))
        self.seconds += clock.now() - began
        return stop

    def _points(self) -> range:
        return range(m.POINTS // 8, m.FRAMES // 8, m.POINT_WORDS)[: self._words[m.POINT_COUNT]]

    def _count_at(self, word: int) -> int:
        limbs = self._words[word + 1 : word + 1 + self._words[word]]
        return sum(limb << m.LIMB_BITS * index for index, limb in enumerate(limbs))

    def _is_in_recursion(self) -> bool:
        """Whether the running function calls itself. It may have been inlined so deep that it seldom does."""
        decoder, pc = self._machine.decoder, self._machine.state.pc
        if pc not in self._recurses:
            ahead = steps_from(decoder, pc, LARGEST_FUNCTION)
            self._recurses = dict.fromkeys([pc, *ahead], False) | self._recurses
            callees = (callee(decoder, step) for step in ahead.values() if step.is_call)
            function = max((start for start in callees if start and start <= pc), default=0)
            if pc in (steps := steps_from(decoder, function, LARGEST_FUNCTION)):
                self._add_loops(function, steps)
        return self._recurses[pc]

    def _outline_reentered(self) -> None:
        for point in self._points():
            if self._words[point + m.POINT_IS_REENTERED] and point not in self._reentered:
                self._reentered.add(point)
                if not self._recurses.get(function := self._words[point + m.POINT_PC]):
                    self._add_loops(function, steps_from(self._machine.decoder, function, LARGEST_FUNCTION))

    def _add_loops(self, function: int, steps: Steps) -> None:
        """A compiler turns part of a recursion into loops, whose headers then recur as its calls did."""
        graph = Graph(steps, {function}, set(), self._machine.decoder.predecessors)
        depths = Counter(pc for header in graph.cycles for pc in graph.body(header))
        self._recurses |= dict.fromkeys(steps, True)
        for pc, depth in depths.items():
            self._words[m.SITES // 8 + (pc >> 1) % SLOT_COUNT * m.SITE_WORDS + m.SITE_LOOPS] = depth
        for header in graph.headers - {function}:
            self._add_loop(self._address, header)
