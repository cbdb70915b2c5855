"""Chooses the calls that a region inlines: those that its loops make to short functions which call none."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from asc.vm.decoder import Decoder, Step
from asc.vm.functions import Steps, fixed_step
from asc.vm.translator.graph import Graph, reachable
from isa.semantics.traits import Flow

LEAF_LIMIT = 64  # instructions; the call is a small part of a longer function's time
INLINED_LIMIT = 200  # instructions of all the copies in one region
USUAL_CALL = 0.25  # the least share of a loop's laps that make the call
RARE_WAY = 0.01  # a way that a branch takes less often is left out of the copy

Odds = Callable[[Step], float]


def find_leaves(graph: Graph, decoder: Decoder, odds: Odds, watched: Collection[int]) -> dict[int, Graph]:
    """By the pcs of their calls. No two share an instruction, unless they are the same function."""
    taken = {step.pc for block in graph.blocks.values() for step in block}.union(watched)
    functions: dict[int, Graph | None] = {}
    leaves, room = {}, INLINED_LIMIT
    for call in _usual_calls(graph, odds):
        if call.target not in functions:
            steps = _usual_steps(decoder, call.target, odds)
            functions[call.target] = (
                leaf_graph(steps, call.target) if steps and taken.isdisjoint(steps) else None
            )
            taken.update(steps)
        if (leaf := functions[call.target]) and not leaf.cycles and len(leaf.steps) <= room:
            leaves[call.pc] = leaf
            room -= len(leaf.steps)
    return leaves


def leaf_graph(steps: Steps, entry: int) -> Graph:
    return Graph(steps, {entry}, set(), {})


def _ways(step: Step, odds: Odds) -> Iterable[tuple[int, float]]:
    taken = odds(step) if step.traits.flow is Flow.BRANCH else 1.0
    return zip(step.successors, (taken, 1 - taken), strict=False)


def _usual_calls(graph: Graph, odds: Odds) -> Iterable[Step]:
    looping, shares = set[int]().union(*graph.cycles.values()), defaultdict[int, float](float)
    for start in filter(looping.__contains__, graph.order):
        last, share = graph.blocks[start][-1], 1.0 if start in graph.headers else shares[start]
        for pc, chance in _ways(last, odds):
            shares[pc] += share * chance
        if last.is_call and last.traits.flow is Flow.JUMP and share >= USUAL_CALL:
            yield last


def _usual_steps(decoder: Decoder, entry: int, odds: Odds) -> Steps:
    """Empty unless they are few, and leave the function only by returning."""
    steps: Steps = {}

    def onward(pc: int) -> Iterable[int]:
        step = fixed_step(decoder, pc) if len(steps) < LEAF_LIMIT else None
        if step is None or step.is_call or step.is_table_jump or step.traits.flow is Flow.TRAP:
            return ()
        steps[pc] = step
        return [pc for pc, chance in _ways(step, odds) if chance >= RARE_WAY]

    return steps if reachable([entry], onward) == steps.keys() else {}
