"""The loops and calls in the guest's code, worked out on demand from the instructions alone."""

import math
from collections.abc import Iterable, Iterator
from concurrent import futures
from copy import copy
from typing import NamedTuple

import numpy as np

from asc.execution.allowance import SPARE_SHARE, Allowance
from asc.execution.clock import OUTLINE_SECONDS
from asc.execution.guest import Guest
from asc.host.settings import NO_GARBAGE_COLLECTION, SHORT_SWITCH_INTERVAL
from asc.speculation.messages import Segment
from asc.vm import functions, layout
from asc.vm.decoder import Decoder, Step
from asc.vm.layout import RA, SP
from asc.vm.memory import Protection
from asc.vm.translator.graph import Graph, reachable
from isa.semantics.traits import Flow

LARGEST_FUNCTION = 12_000  # instructions, at some 20 microseconds each
STACK_SCAN_BYTES = 1 << 20  # frames further up than this are not looked at


class Loop(NamedTuple):
    header: int
    body: frozenset[int]  # the addresses of its instructions
    own_blocks: tuple[int, ...]  # those that belong to no inner loop
    exits: tuple[int, ...]  # the likeliest first
    parts: tuple[Segment, ...]  # the loops and calls directly in it


class Outline:
    """Decoding a function takes up to a tenth of a second, so a thread can do that while the guest runs."""

    def __init__(self, guest: Guest, has_idle_core: bool = False) -> None:
        self._machine, self._state, self._clock = guest.machine, guest.state, guest.clock
        self._has_idle_core, self._allowance = has_idle_core, Allowance(guest.clock.now, SPARE_SHARE)
        self._thread: futures.ThreadPoolExecutor | None = None
        self._exploration: futures.Future[Graph] | None = None
        self._forget()

    def loops_around(self, pc: int) -> list[Loop]:
        """The outermost comes first."""
        if not self.knows(pc):
            self._await_exploration()
        if not self.knows(pc):
            self._explore(pc)
        return self._around[pc]

    def knows(self, pc: int) -> bool:
        """Whether the function around an address has been outlined."""
        if self._code_version != self._state.memory.code_version:
            self._code.mappings = []
            self._await_exploration()
            self._forget()
        return pc in self._around

    def request(self, pc: int) -> list[Loop] | None:
        """As `loops_around`, but None while another core finds them, and none once the allowance is spent."""
        if self.knows(pc):
            return self._around[pc]
        if self._allowance.left < 0:
            return []
        if not self._has_idle_core:
            with self._clock.stopped():
                return self.loops_around(pc)
        if not self.is_exploring:
            self._await_exploration()
            self._thread = self._thread or futures.ThreadPoolExecutor(1, "outline")
            self._exploration = self._thread.submit(self._explore_beside_guest, pc, self._region_around(pc))
        return None

    @property
    def is_exploring(self) -> bool:
        return self._exploration is not None and not self._exploration.done()

    def active_loops(self) -> Iterator[Loop]:
        """The known ones that the guest is in, from the innermost out. Some may have ended."""
        for pc in self._active_places():
            if (loops := self.request(pc)) is None:
                return
            yield from reversed(loops)

    def never_returns(self, pc: int) -> bool:
        return pc in self._dead_ends

    def has_come_round(self, loop: Loop) -> bool:
        """Whether the guest has run a whole way round. Code after a call of `abort` forms false loops."""
        translated = self._machine.library.translated

        def onward(pc: int) -> Iterable[int]:
            if pc not in loop.body or not (step := self._step(pc)):
                return ()
            # A system call leaves the machine without being counted.
            has_run = pc in translated or self._crossings_of(pc) or step.traits.flow is Flow.TRAP
            return step.successors if has_run else ()

        return loop.header in reachable(onward(loop.header), onward)

    def close(self) -> None:
        self._code.mappings = []  # so that an exploration finds nothing more to decode
        if self._thread:
            self._thread.shutdown()

    def crossings(self, loop: Loop) -> int:
        return max(self.block_crossings(loop))

    def block_crossings(self, loop: Loop) -> list[int]:
        """Every instruction counts its crossings when it is interpreted, and headers when translated too."""
        return list(map(self._crossings_of, loop.own_blocks))

    def run_instructions(self, loop: Loop) -> float:
        """At most what a run of a loop has taken on average. Infinite if the crossings do not tell."""
        around = self._around.get(loop.header, [])
        outer = around[around.index(loop) - 1] if loop in around[1:] else None
        runs = self.crossings(outer) if outer else 0
        return self._instructions(loop) / runs if 0 < runs < 1 << 62 else math.inf

    def return_addresses(self) -> list[int]:
        """The words on the stack that point into code, outermost first, then ra. Some may be stale."""
        memory, sp = self._state.memory, self._state.x[SP] & ~7
        stack, code = memory.mapping_at(sp), memory.executable()
        if not stack or not code:
            return [self._state.x[RA]]
        words = np.frombuffer(memory.bytes[sp : min(stack.end, sp + STACK_SCAN_BYTES)], np.uint64)
        pointers: list[int] = words[(words >= code[0].start) & (words < code[0].end)].tolist()
        return [*reversed(pointers), self._state.x[RA]]

    def steps(self, addresses: Iterable[int]) -> list[Step]:
        return [step for pc in sorted(addresses) if (step := self._step(pc))]

    def parts_of(self, segment: Segment) -> tuple[Segment, ...]:
        if segment.ends:
            return self._loops[segment.start].parts if segment.start in self._loops else ()
        graph = self._explore(segment.start)
        return self._parts(graph, set(graph.blocks), None)[0]

    def parts_beside_recursion(self, function: int) -> tuple[Segment, ...]:
        """The largest loops and calls in a function that do not call it again."""

        def beside(parts: tuple[Segment, ...]) -> tuple[Segment, ...]:
            found: list[Segment] = []
            for part in parts:
                if part != Segment(function):
                    inner = self.parts_of(part) if part.ends else ()
                    found += (part,) if (kept := beside(inner)) == inner else kept
            return tuple(found)

        return beside(self.parts_of(Segment(function)))

    def call_before(self, address: int) -> Step | None:
        """The call that returns to an address, if the guest has run one."""
        for pc in (address - 4, address - 2):
            has_run = pc in self._machine.decoder.steps or pc in self._machine.library.translated
            if has_run and (step := self._step(pc)) and step.is_call and step.next_pc == address:
                return step
        return None

    def callee(self, call: Step) -> int | None:
        return functions.callee(self._decoder, call)

    def _crossings_of(self, pc: int) -> int:
        return -self._state.arena.words[layout.countdown_word(pc)] & layout.WORD_MASK

    def _step(self, pc: int) -> Step | None:
        return functions.fixed_step(self._decoder, pc)

    def _instructions(self, loop: Loop) -> float:
        if not all(part.start in self._loops and part.ends for part in loop.parts):
            return math.inf  # it makes calls
        inner = [self._loops[part.start] for part in loop.parts]
        own_length = len(loop.body) - sum(len(other.body) for other in inner)
        return own_length * self.crossings(loop) + sum(map(self._instructions, inner))

    def _active_places(self) -> Iterator[int]:
        yield self._state.pc
        calls = map(self.call_before, dict.fromkeys(reversed(self.return_addresses())))
        yield from (call.pc for call in calls if call)

    def _forget(self) -> None:
        """The decoder sees only the code that cannot be written, so it never has to guard any."""
        state, self._code = copy(self._state), copy(self._state.memory)
        self._code.mappings = [
            code for code in self._code.executable() if Protection.WRITE not in code.protection
        ]
        state.memory, self._code_version = self._code, self._code.code_version
        self._decoder = Decoder(state)
        self._dead_ends: set[int] = set()
        self._loops: dict[int, Loop] = {}
        self._around: dict[int, list[Loop]] = {}

    def _await_exploration(self) -> None:
        exploration, self._exploration = self._exploration, None
        if exploration:
            exploration.result()

    def _region_around(self, pc: int) -> list[int]:
        """Code that has run, and may show where the loops around an address are entered."""
        regions = (region.steps for region in self._machine.library.regions if pc in region.steps)
        return [step for steps in regions for step in steps]

    def _explore_beside_guest(self, root: int, region: list[int]) -> Graph:
        with SHORT_SWITCH_INTERVAL, NO_GARBAGE_COLLECTION:  # a collection would hold up the guest
            return self._explore(root, region)

    def _explore(self, root: int, region: list[int] | None = None) -> Graph:
        self.steps(self._region_around(root) if region is None else region)
        steps = functions.steps_from(self._decoder, root, LARGEST_FUNCTION)
        known = self._decoder.predecessors, self._machine.decoder.predecessors
        predecessors = {pc: set().union(*(sources.get(pc, ()) for sources in known)) for pc in steps}
        graph = Graph(steps, {root} & steps.keys(), set(), predecessors)
        around: dict[int, list[Loop]] = {pc: [] for pc in (root, *steps)}
        for header, cycle in graph.cycles.items():
            body = graph.body(header)
            parts, own_blocks = self._parts(graph, cycle, header)
            self._loops[header] = loop = Loop(header, body, own_blocks, graph.exits(header), parts)
            for pc in body:
                around[pc].append(loop)
        self._around |= around
        self._allowance.spent += OUTLINE_SECONDS * len(steps)
        if len(steps) < LARGEST_FUNCTION and not any(
            step.is_return or step.is_table_jump for step in steps.values()
        ):
            self._dead_ends.update(steps)
        return graph

    def _parts(
        self, graph: Graph, nodes: set[int], header: int | None
    ) -> tuple[tuple[Segment, ...], tuple[int, ...]]:
        own, parts = set(nodes), []
        for inner, cycle in graph.cycles.items():  # an outer loop comes before those within it
            if inner != header and cycle <= own:
                own -= cycle
                if exits := graph.exits(inner):
                    parts.append(Segment(inner, exits))
        calls = (graph.blocks[node][-1] for node in sorted(own) if graph.blocks[node][-1].is_call)
        parts += dict.fromkeys(map(self._segment_of, calls))
        return tuple(parts), tuple(own)

    def _segment_of(self, call: Step) -> Segment:
        callee = self.callee(call)
        return Segment(callee) if callee else Segment(call.pc, (call.next_pc,))
