"""Estimates which registers are read soon, and which are overwritten soon, from the start of each block.

The first are worth a host register. The second need not be stored in the arena, except on the way to an exit.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from asc.vm.layout import FLOAT_REGISTERS, REGISTERS
from asc.vm.translator.graph import Block, Graph

LIKELY = 0.5
DECAY = 0.99  # for each instruction that a value must outlive, since the host has few registers
PASSES = 3  # over the graph; each carries the estimates once more round its loops
_NEGLIGIBLE = 0.02

Chances = defaultdict[int, float]


class Outlook:
    def __init__(self, graph: Graph, odds: Mapping[int, float], fast: Collection[int]) -> None:
        """`fast` has the headers of the loops with fast versions."""
        self._graph, self._fast = graph, fast
        self.reads: dict[int, Chances] = {start: defaultdict(float) for start in graph.blocks}
        self.writes: dict[int, Chances] = {start: defaultdict(float) for start in graph.blocks}
        uses = {start: _uses(graph.blocks[start]) for start in graph.order}
        for _ in range(PASSES):
            for start in reversed(graph.order):
                block, (read, written) = graph.blocks[start], uses[start]
                taken = odds.get(block[-1].pc, 1.0)
                ways = (
                    [] if block[-1].is_call else zip(block[-1].successors, (taken, 1 - taken), strict=False)
                )
                shares = [(pc, share * DECAY ** len(block)) for pc, share in ways if pc in graph.blocks]
                self.reads[start] = _blend(read, self.reads, shares, written)
                writes = {pc: self._writes_from(start, pc) for pc, _ in shares}
                self.writes[start] = _blend(written, writes, shares, written)

    def _writes_from(self, source: int, pc: int) -> Chances:
        """A loop carries no register from lap to lap that it does not read. Only a fast one takes any in."""
        graph, writes, reads = self._graph, self.writes[pc], self.reads[pc]
        if pc not in graph.cycles:
            return writes
        taken_in = FLOAT_REGISTERS if pc in self._fast and source not in graph.cycles[pc] else 0
        carried = {
            number: chance for number, chance in writes.items() if reads[number] > LIKELY or number < taken_in
        }
        return defaultdict(float, carried)

    def has_fast_version(self, header: int) -> bool:
        return header in self._fast

    def reads_single(self, start: int, number: int) -> bool:
        return self.reads[start][REGISTERS + number] > LIKELY

    def overwritten(self, start: int) -> set[int]:
        """The registers that are likely to be overwritten soon after the start of a block."""
        return _likely(self.writes[start])

    def overwritten_after(self, start: int) -> set[int]:
        """The same, for some way on from its end."""
        onward = [] if self._graph.blocks[start][-1].is_call else self._graph.edges[start]
        return set[int]().union(*(_likely(self._writes_from(start, pc)) for pc in onward))


def _likely(chances: Chances) -> set[int]:
    return {number for number, chance in chances.items() if chance > LIKELY}


def best(scores: Mapping[int, float], integers: int, floats: int) -> set[int]:
    """At most so many registers of each kind, of those whose score makes them worth keeping."""
    ranked = sorted((number for number in scores if scores[number] > LIKELY), key=lambda n: (-scores[n], n))
    return {
        *[number for number in ranked if number < FLOAT_REGISTERS][:integers],
        *[number for number in ranked if number >= FLOAT_REGISTERS][:floats],
    }


def singles_read(block: Block) -> list[int]:
    """The registers whose values from before the block it takes for singles."""
    return sorted(number - REGISTERS for number in _uses(block)[0] if number >= REGISTERS)


def _uses(block: Block) -> tuple[set[int], set[int]]:
    """What is read before it is written, and what is written. A read of a single is noted a second time."""
    read: set[int] = set()
    written = {0}
    for step in block:
        fresh = set(step.sources) - written
        read |= fresh
        if step.traits.number_bits == 32:
            read.update(REGISTERS + number for number in fresh if number >= FLOAT_REGISTERS)
        written.add(step.destination)
    return read, written - {0}


def _blend(
    sure: set[int], later: Mapping[int, Chances], shares: list[tuple[int, float]], written: set[int]
) -> Chances:
    total: dict[int, float] = {}
    for pc, share in shares:
        for number, chance in later[pc].items():
            if number % REGISTERS not in written and share * chance > _NEGLIGIBLE:
                total[number] = total.get(number, 0) + share * chance
    return defaultdict(float, total | dict.fromkeys(sure, 1.0))
