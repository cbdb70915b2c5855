"""The loops and calls in the guest's code, worked out on demand from the instructions alone."""

from typing import NamedTuple

from asc.speculation.messages import Segment
from asc.vm import functions
from asc.vm.decoder import Step
from asc.vm.machine import Machine
from asc.vm.translator.graph import Graph

LARGEST_FUNCTION = 3000  # instructions; outlining more would take longer than a trial


class Loop(NamedTuple):
    header: int
    body: frozenset[int]  # the addresses of its instructions
    own_blocks: tuple[int, ...]  # those that belong to no inner loop
    exits: tuple[int, ...]
    parts: tuple[Segment, ...]  # the loops and calls directly in it


class Outline:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._decoder = machine, machine.decoder
        self._loops: dict[int, Loop] = {}
        self._around: dict[int, list[Loop]] = {}

    def loops_around(self, pc: int) -> list[Loop]:
        """The outermost comes first."""
        if pc not in self._around:
            self._explore(pc)
        return self._around.get(pc, [])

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
            has_run = pc in self._decoder.steps or any(
                pc in region.steps for region in self._machine.library.regions
            )
            if has_run and (step := self._step(pc)) and step.is_call and step.next_pc == address:
                return step
        return None

    def callee(self, call: Step) -> int | None:
        return functions.callee(self._decoder, call)

    def _step(self, pc: int) -> Step | None:
        return functions.fixed_step(self._decoder, pc)

    def _explore(self, root: int) -> Graph:
        # Translated code is not decoded, and may show where its loops are entered.
        for region in self._machine.library.regions:
            for pc in region.steps if root in region.steps else ():
                self._step(pc)
        steps = functions.steps_from(self._decoder, root, LARGEST_FUNCTION)
        graph = Graph(steps, {root} & steps.keys(), set(), self._decoder.predecessors)
        for pc in steps:
            self._around[pc] = []
        for header, cycle in graph.cycles.items():
            body = frozenset(step.pc for node in cycle for step in graph.blocks[node])
            parts, own_blocks = self._parts(graph, cycle, header)
            self._loops[header] = loop = Loop(header, body, own_blocks, _exits(graph, cycle), parts)
            for pc in body:
                self._around[pc].append(loop)
        return graph

    def _parts(
        self, graph: Graph, nodes: set[int], header: int | None
    ) -> tuple[tuple[Segment, ...], tuple[int, ...]]:
        own, parts = set(nodes), []
        for inner, cycle in graph.cycles.items():  # an outer loop comes before those within it
            if inner != header and cycle <= own:
                own -= cycle
                if exits := _exits(graph, cycle):
                    parts.append(Segment(inner, exits))
        calls = (graph.blocks[node][-1] for node in sorted(own) if graph.blocks[node][-1].is_call)
        parts += dict.fromkeys(map(self._segment_of, calls))
        return tuple(parts), tuple(own)

    def _segment_of(self, call: Step) -> Segment:
        callee = self.callee(call)
        return Segment(callee) if callee else Segment(call.pc, (call.next_pc,))


def _exits(graph: Graph, cycle: set[int]) -> tuple[int, ...]:
    return tuple(sorted({pc for node in cycle for pc in graph.blocks[node][-1].successors} - cycle))
