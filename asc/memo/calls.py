"""Python's handle on the kernels that memoize calls, and the loops around calls."""

import contextlib
import ctypes
import mmap
import time
from collections.abc import Iterable

from asc.cache import memo_formats as m
from asc.cache.native import Kernels
from asc.vm.decoder import Step
from asc.vm.layout import SLOT_COUNT, Stop, sparse_mapping
from asc.vm.machine import Machine
from asc.vm.memory import HUGE_PAGE, BadAddress
from asc.vm.translator.graph import Graph, reachable

LARGEST_FUNCTION = 1500  # instructions; finding the loops of a larger one would take longer than a probe
MOST_LOOPS = 63  # of one function: a bit each


class Calls:
    def __init__(self, machine: Machine, kernels: Kernels, budget_bytes: int) -> None:
        self._machine = machine
        self._mapping = sparse_mapping(m.STORE + budget_bytes + 2 * HUGE_PAGE & -HUGE_PAGE)
        with contextlib.suppress(OSError):  # only past its first part, so that a probe stays cheap
            self._mapping.madvise(mmap.MADV_HUGEPAGE, m.STORE + HUGE_PAGE)
        self._words = words = memoryview(self._mapping).cast("Q")
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self._mapping))
        self._memoize, self._abandon = kernels.function("memoize", 1), kernels.function("abandon_frames", 1)
        self._add_loop = kernels.function("add_loop", 3)
        self.seconds = 0.0  # in the kernels. Decoding is left out, as it happens only once.
        self._busy: set[int] = set()  # points
        self._headers: set[int] = set()
        buckets = 1 << (budget_bytes // m.BYTES_PER_BUCKET // 2).bit_length()
        words[m.ARENA], words[m.NEXT_RECORD] = machine.state.arena.address, self._address + m.RECORDS
        words[m.BUCKET_MASK], words[m.STORE_CAPACITY] = buckets - 1, max(budget_bytes // 8 - buckets, 0)

    def begin(self) -> None:
        """Needed whenever the machine has run in any other way."""
        self._abandon(self._address)

    def advance(self, budget: int) -> tuple[Stop, int]:
        """Execute up to `budget` instructions. Also returns how many more were memoized."""
        stop = self._machine.run(budget, driver=self._drive)
        memoized, self._words[m.MEMOIZED] = self._count_at(m.MEMOIZED), 0
        self._machine.state.instructions += memoized
        return Stop.FUEL if stop is Stop.WATCH else stop, memoized

    def find_loops(self) -> None:
        """A compiler turns part of a recursion into loops, whose headers then recur as its calls did."""
        if self._words[m.BUSY_POINTS] > len(self._busy):
            for point in self._points():
                if self._words[point + m.POINT_HITS] >= m.BUSY_HITS and point not in self._busy:
                    self._busy.add(point)
                    self._add_loops(self._words[point + m.POINT_PC])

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
        began = time.thread_time()
        stop = self._memoize(self._address)
        self.seconds += time.thread_time() - began
        return stop

    def _points(self) -> range:
        return range(m.POINTS // 8, m.FRAMES // 8, m.POINT_WORDS)[: self._words[m.POINT_COUNT]]

    def _count_at(self, word: int) -> int:
        limbs = self._words[word + 1 : word + 1 + self._words[word]]
        return sum(limb << m.LIMB_BITS * index for index, limb in enumerate(limbs))

    def _add_loops(self, function: int) -> None:
        if function in self._headers:
            return
        decoder = self._machine.decoder
        steps: dict[int, Step] = {}

        def visit(pc: int) -> Iterable[int]:
            with contextlib.suppress(BadAddress):
                if (
                    len(steps) < LARGEST_FUNCTION
                    and not decoder.is_writable(pc)
                    and (step := decoder.step_at(pc))
                ):
                    steps[pc] = step
                    return step.successors
            return ()

        reachable([function], visit)
        if not any(step.is_call for step in steps.values()):
            return
        graph = Graph(steps, {function} & steps.keys(), set(), decoder.predecessors)
        for number, (header, cycle) in enumerate(list(graph.cycles.items())[:MOST_LOOPS]):
            body = [step for node in cycle for step in graph.blocks[node]]
            if any(step.is_call for step in body):
                for step in body:
                    site = m.SITES // 8 + (step.pc >> 1) % SLOT_COUNT * m.SITE_WORDS
                    self._words[site + m.SITE_LOOPS] |= 1 << number
                self._headers.add(header)
                self._add_loop(self._address, header, 1 << number)
