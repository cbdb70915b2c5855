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
    def __init__(
        self,
        graph: Graph,
        odds: Mapping[int, float],
        fast: Collection[int],
        inlined: Mapping[int, Block],
        caller: "tuple[Outlook, int] | None" = None,
    ) -> None:
        """`fast` has the headers of the loops with fast versions, and `inlined` what runs in place of calls.

        An inlined function knows its caller's outlook, and its return address there.
        """
        self._graph, self._odds, self._fast, self._inlined = graph, odds, fast, inlined
        self.reads: dict[int, Chances] = {start: defaultdict(float) for start in graph.blocks}
        self.writes: dict[int, Chances] = {start: defaultdict(float) for start in graph.blocks}
        self._return_address = caller and caller[1]
        if caller:
            outlook, pc = caller
            self.reads[pc], self.writes[pc] = outlook.reads[pc], outlook.writes[pc]
        paths = {start: block + inlined.get(block[-1].pc, ()) for start, block in graph.blocks.items()}
        uses = {start: _uses(paths[start]) for start in graph.order}
        for _ in range(PASSES):
            for start in reversed(graph.order):
                read, written = uses[start]
                shares = [(pc, share * DECAY ** len(paths[start])) for pc, share in self._ways(start)]
                self.reads[start] = _blend(read, self.reads, shares, written)
                writes = {pc: self._writes_from(start, pc) for pc, _ in shares}
                self.writes[start] = _blend(written, writes, shares, written)

    def _ways(self, start: int) -> list[tuple[int, float]]:
        """The blocks to which registers can be carried from the end of this one, each with its odds."""
        last = self._graph.blocks[start][-1]
        if last.is_call and last.pc not in self._inlined:
            return []
        if last.is_return and self._return_address:
            return [(self._return_address, 1.0)]
        taken = self._odds.get(last.pc, 1.0)
        return [way for way in zip(last.successors, (taken, 1 - taken), strict=False) if way[0] in self.reads]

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
        _, by_callee = _uses(self._inlined.get(self._graph.blocks[start][-1].pc, ()))
        return by_callee.union(*(_likely(self._writes_from(start, pc)) for pc, _ in self._ways(start)))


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
