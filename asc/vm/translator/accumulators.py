"""Finds the registers that a loop only accumulates into, and does not otherwise look at."""

from collections import defaultdict
from collections.abc import Iterable

from asc.vm.decoder import Step

SUM, SUM_OF_WORDS = "add", "addw"
EXTREMES = ("max", "min", "fmax.d", "fmin.d", "fmax.s", "fmin.s")


def find_accumulators(steps: Iterable[Step]) -> dict[int, str]:
    """Each with the name of its operation: one of the sums, or of the extremes."""
    uses: dict[int, set[str | None]] = defaultdict(set)
    for step in steps:
        for register in {*step.sources, step.destination} - {0}:
            uses[register].add(_operation(step) if register == step.destination else None)
    only = {register: uses[register].pop() for register in sorted(uses) if len(uses[register]) == 1}
    return {register: operation for register, operation in only.items() if operation}


def _operation(step: Step) -> str | None:
    if step.accumulates:
        return SUM if step.traits.sum_bits == 64 else SUM_OF_WORDS
    name = step.instruction.name
    return name if name in EXTREMES and step.sources.count(step.destination) == 1 else None
