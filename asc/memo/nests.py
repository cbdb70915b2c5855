"""The nest of loops in a function. A compiler that inlines a recursion into itself makes hundreds."""

from collections import Counter, defaultdict

from asc.vm.functions import Steps
from asc.vm.translator.graph import reachable


def loop_depths(steps: Steps, entry: int) -> tuple[set[int], Counter[int]]:
    """The headers of the loops, and how many loops each instruction lies in."""
    sources = defaultdict(list)
    for pc, step in steps.items():
        for successor in step.successors:
            sources[successor].append(pc)
    first, end = _search(steps, entry)

    def sources_within(pc: int, header: int) -> list[int]:
        return [source for source in sources[pc] if first[header] <= first[source] < end[header]]

    def body(header: int) -> set[int]:
        return reachable([header], lambda pc: sources_within(pc, header))

    headers = {pc for pc in steps if sources_within(pc, pc)}
    return headers, Counter(pc for header in headers for pc in body(header))


def _search(steps: Steps, entry: int) -> tuple[dict[int, int], dict[int, int]]:
    """Number the steps depth first. Those found by way of one have numbers from its first up to its end."""
    first: dict[int, int] = {}
    end: dict[int, int] = {}
    pending = [(entry, False)]
    while pending:
        pc, is_done = pending.pop()
        if is_done:
            end[pc] = len(first)
        elif pc in steps and pc not in first:
            first[pc] = len(first)
            pending += [(pc, True), *((successor, False) for successor in steps[pc].successors)]
    return first, end
