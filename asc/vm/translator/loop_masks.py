"""The masks of a loop that only computes in registers. They are the same for every way through it."""

from typing import NamedTuple

from asc.vm.decoder import Step
from asc.vm.layout import FLOAT_REGISTERS
from asc.vm.translator.accumulators import SUM, SUM_OF_WORDS, find_accumulators
from asc.vm.translator.graph import Graph, Loop

MOST_INPUTS = 6  # registers; more take too long to compare, and rarely recur all together


class LoopMasks(NamedTuple):
    """True of any stretch from the header that makes at least one full iteration."""

    inputs: list[int]  # read before they are written, or written on only some paths
    outputs: list[int]
    sums: dict[int, int]  # the widths of the registers that are only added to


def find_masks(graph: Graph, loop: Loop) -> LoopMasks | None:
    steps = [step for node in loop.body for step in graph.blocks[node]]
    if not all(map(only_computes, steps)):
        return None
    sums = _find_sums(steps, [step for node in loop.spine for step in graph.blocks[node]])
    outputs, inputs = {step.destination for step in steps} - {0, *sums}, set()
    surely_written: dict[int, set[int]] = {}
    for node in loop.body:
        written = set(surely_written.get(node, ()))
        for step in graph.blocks[node]:
            inputs |= set(step.sources) - written
            written.add(step.destination)
        for successor in graph.edges[node]:
            surely_written[successor] = surely_written.get(successor, written) & written
    inputs = (inputs | (outputs - surely_written[loop.header])) - {0, *sums}
    return LoopMasks(sorted(inputs), sorted(outputs), sums) if len(inputs) <= MOST_INPUTS else None


def only_computes(step: Step) -> bool:
    has_floats = max([step.destination, *step.sources]) >= FLOAT_REGISTERS
    return not (has_floats or step.is_call or step.traits.access_bytes or step.traits.uses_status)


def _find_sums(steps: list[Step], spine: list[Step]) -> dict[int, int]:
    """A 32-bit sum sign-extends its register, so it must be known to have happened."""
    written = {step.destination for step in spine}
    return {
        register: 64 if operation == SUM else 32
        for register, operation in find_accumulators(steps).items()
        if operation == SUM or (operation == SUM_OF_WORDS and register in written)
    }
