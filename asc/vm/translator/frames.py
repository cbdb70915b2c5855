"""Lets one bounds check stand for the accesses to a stack frame in many blocks.

A range that was granted stays accessible for as long as translated code runs, even if its window moves on.
So the first block that uses a frame checks what the blocks after it use too. After a call, it is
enough to see that the frame's register is as it was.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from asc.vm.decoder import Step
from asc.vm.layout import FP, FRAME_WINDOW, SP, STACK_WINDOW, Form
from asc.vm.native import windows
from asc.vm.native.core import Core
from asc.vm.translator.graph import Graph
from asc.vm.translator.linear import Linear, Values, combine, constant
from isa.semantics.values import Value

FRAME_REACH_BYTES = 4096  # any two offsets from one value of sp


class Span(NamedTuple):
    """A range of offsets from a register."""

    low: int
    high: int

    def shifted(self, distance: int) -> "Span":
        return Span(self.low + distance, self.high + distance)

    def hull(self, other: "Span") -> "Span":
        return Span(min(self.low, other.low), max(self.high, other.high))


Spans = dict[int, Span]  # by their registers


def check_frames(
    core: Core,
    form: Form,
    spans: Spans,
    register: Callable[[int], Value],
    refused: Any,
    check: windows.Check = windows.check,
) -> None:
    for base, (low, high) in spans.items():
        window = STACK_WINDOW if base == SP else FRAME_WINDOW
        check(core, window, register(base) + low, core.code.constant(high - low), refused, form)


class Frames:
    def __init__(self, graph: Graph, with_frame_pointer: bool) -> None:
        self._graph = graph
        self._bases = (SP, FP) if with_frame_pointer and _has_frame_pointer(graph) else (SP,)
        self.covered: set[int] = set()  # the accesses that need no check of their own
        self._wanted: dict[int, Spans] = {start: {} for start in graph.blocks}
        self._origins: dict[int, dict[int, tuple[int, int]]] = {}  # of each base, at the end of a block
        for start in graph.blocks:
            self._survey(start)
        self._used = {start: set(spans) for start, spans in self._wanted.items()}
        self._look_ahead()
        for header, loop in graph.loops.items():
            self._used[header] |= {base for node in loop.body for base in self._used[node]}
            self._used[header] &= self._wanted[header].keys()
        self._granted = {start: set(spans) for start, spans in self._wanted.items()}
        self._find_granted()

    def granted(self, start: int) -> Spans:
        """What a block takes for granted. Whoever enters the region there must check it."""
        return {base: self._wanted[start][base] for base in sorted(self._granted.get(start, ()))}

    def before_block(self, start: int) -> Spans:
        return {} if start in self._graph.loops else self._to_check(start)

    def before_loop(self, header: int) -> Spans:
        """One check serves all laps of a fast loop, which leaves the bases alone."""
        return self._to_check(header)

    def in_loop(self, header: int) -> Spans:
        """All that has been checked when a lap begins."""
        return self.granted(header) | self.before_loop(header)

    def _to_check(self, start: int) -> Spans:
        return {base: self._wanted[start][base] for base in sorted(self._used[start] - self._granted[start])}

    def _survey(self, start: int) -> None:
        block, values = self._graph.blocks[start], Values()
        if any(step.instruction.rs1 in self._bases or step.destination in self._bases for step in block):
            addresses = values.run(block)
            for step in filter(self._is_in_frame, block):
                if origin := self._origin(addresses[step.pc]):
                    base, offset = origin
                    if self._want(start, base, Span(offset, offset + step.traits.access_bytes)):
                        self.covered.add(step.pc)
        origins = {base: origin for base in self._bases if (origin := self._origin(values[base]))}
        if any(start in cycle for cycle in self._graph.cycles.values()):  # it might drift with each lap
            origins = {base: origin for base, origin in origins.items() if origin == (base, 0)}
        self._origins[start] = origins

    def _is_in_frame(self, step: Step) -> bool:
        return bool(step.traits.access_bytes) and (
            step.instruction.rs1 == SP or _is_below_frame_pointer(step)
        )

    def _origin(self, form: Linear) -> tuple[int, int] | None:
        """The form as a base and a constant."""
        for base in self._bases:
            if (offset := constant(combine(form, {base: 1}, -1))) is not None:
                return base, offset
        return None

    def _want(self, start: int, base: int, span: Span) -> bool:
        hull = span.hull(self._wanted[start].get(base, span))
        if is_near := hull.high - hull.low <= FRAME_REACH_BYTES:
            self._wanted[start][base] = hull
        return is_near

    def _demands(self, start: int) -> Iterator[tuple[int, int, Mapping[int, Span]]]:
        """Each span that a successor wants, and the same in terms of this block's start, if that is known."""
        for successor in self._graph.edges[start]:
            for base, span in list(self._wanted[successor].items()):
                origin = self._origins[start].get(base)
                yield successor, base, {origin[0]: span.shifted(origin[1])} if origin else {}

    def _look_ahead(self) -> None:
        before = None
        while before != self._wanted:
            before = {start: dict(spans) for start, spans in self._wanted.items()}
            for start in reversed(self._graph.blocks):
                for _, _, spans in self._demands(start):
                    for base, span in spans.items():
                        self._want(start, base, span)

    def _find_granted(self) -> None:
        """Start from everything, and drop what some way into a block does not provide."""
        for start in self._graph.blocks.keys() - set().union(*self._graph.edges.values()):
            self._granted[start] = set()
        waiting = list(self._graph.blocks)
        while waiting:
            start = waiting.pop()
            for successor, base, spans in self._demands(start):
                if base in self._granted[successor] and not any(
                    self._has(start, *at) for at in spans.items()
                ):
                    self._granted[successor].remove(base)
                    waiting.append(successor)

    def _has(self, start: int, base: int, span: Span) -> bool:
        is_checked = base in self._granted[start] | self._used[start]
        return is_checked and self._wanted[start][base].hull(span) == self._wanted[start][base]


def _is_below_frame_pointer(step: Step) -> bool:
    return step.instruction.rs1 == FP and step.instruction.imm < 0


def _has_frame_pointer(graph: Graph) -> bool:
    """Whether s0 is used as unoptimized code uses it. A wrong guess costs time only."""
    steps = [step for block in graph.blocks.values() for step in block]
    looping = [step for loop in graph.loops.values() for node in loop.body for step in graph.blocks[node]]
    return (
        any(step.traits.stores and _is_below_frame_pointer(step) for step in steps)
        and all(step.instruction.rs1 == SP for step in steps if step.destination == FP)
        and all(step.destination != FP for step in looping)
    )
