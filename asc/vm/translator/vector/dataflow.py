"""One lap of a loop as a graph of values, in which a branch with short arms has become a choice of two."""

from collections.abc import Iterable
from typing import NamedTuple

from asc.vm.decoder import Step
from asc.vm.layout import FLOAT_REGISTERS
from asc.vm.translator.branches import find_choice
from asc.vm.translator.graph import Block, Graph, Loop, reachable
from asc.vm.translator.iteration import Iteration
from asc.vm.translator.linear import Linear
from isa.semantics.traits import Flow

# The operations whose operands may come in any order. With these an operand may also come twice.
IDEMPOTENT = {"and", "or", "min", "max", "minu", "maxu", "fmin.s", "fmax.s", "fmin.d", "fmax.d"}
# These others start from zero in each lane. Each has the operation that merges the lanes.
FROM_ZERO = {"add": "add", "addw": "addw", "sub": "add", "subw": "addw", "xor": "xor"}


class Start(NamedTuple):
    """What a register holds when the lap begins."""

    register: int


class Result(NamedTuple):
    """What a step computes, loads or stores. That of a branch is whether it is taken."""

    step: Step
    operands: dict[int, int]  # the node in each register that it reads, but for that of an address


class Selection(NamedTuple):
    branch: int
    taken: int
    not_taken: int


class Induction(NamedTuple):
    stride: Linear
    bits: int  # 32 for a sign-extended word


class Dataflow:
    """Nodes are known by their places in `nodes`."""

    def __init__(self, graph: Graph, loop: Loop, iteration: Iteration, last_block: int) -> None:
        self.nodes: list[Start | Result | Selection] = []
        self.starts: dict[int, int] = {}  # by their registers
        self.ends: dict[int, int] = {}  # of the registers that the lap writes
        self.arms: dict[int, tuple[int, int]] = {}  # the lengths of the two arms of each branch
        self.is_complete = self._follow(graph, loop, last_block)
        self.results = {at: node for at, node in enumerate(self.nodes) if isinstance(node, Result)}
        self.inductions = dict(self._find_inductions(iteration, iteration.low_halves))
        # The registers that hand any other value from lap to lap.
        self.carried = sorted(self.starts.keys() & self.ends.keys() - self.inductions.keys())
        self.reductions = {number for number in self.carried if self._is_reduction(number)}
        earlier = {at: reachable(self.inputs(at), self.inputs) for at in range(len(self.nodes))}
        self.serial = {at for at in earlier if at in earlier[at]}  # each lap needs the last lap's

    def inputs(self, at: int) -> Iterable[int]:
        node = self.nodes[at]
        if isinstance(node, Start):
            is_handed_on = node.register in self.carried and node.register not in self.reductions
            return [self.ends[node.register]] if is_handed_on else []
        return node.operands.values() if isinstance(node, Result) else node

    def _follow(self, graph: Graph, loop: Loop, last_block: int) -> bool:
        """False if some branch has more than short arms, or the lap does not end with the last block."""
        start = loop.header
        while start != last_block:
            block = graph.blocks[start]
            self._run(block, self.ends)
            if block[-1].traits.flow is not Flow.BRANCH:
                start = block[-1].successors[0]
                continue
            choice = find_choice(graph, start)
            if choice is None or choice.join not in loop.body[1:]:
                return False
            branch, taken, not_taken = len(self.nodes) - 1, dict(self.ends), dict(self.ends)
            self.arms[branch] = len(choice.taken), len(choice.not_taken)
            self._run(choice.taken, taken)
            self._run(choice.not_taken, not_taken)
            for number in sorted({step.destination for step in choice.taken + choice.not_taken} - {0}):
                self.ends[number] = self._add(
                    Selection(branch, self._held(number, taken), self._held(number, not_taken))
                )
            start = choice.join
        self._run(graph.blocks[start][:-1], self.ends)
        return loop.header in graph.edges[start]

    def _run(self, block: Block, held: dict[int, int]) -> None:
        for step in block:
            sources = [step.saved] * step.traits.stores if step.traits.access_bytes else step.sources
            node = self._add(Result(step, {number: self._held(number, held) for number in sources}))
            if step.destination:
                held[step.destination] = node

    def _held(self, number: int, held: dict[int, int]) -> int:
        if number not in held and number not in self.starts:
            self.starts[number] = self._add(Start(number))
        return held[number] if number in held else self.starts[number]

    def _add(self, node: Start | Result | Selection) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _find_inductions(self, doubles: Iteration, words: Iteration) -> Iterable[tuple[int, Induction]]:
        for number in self.starts.keys() & self.ends.keys() & set(range(FLOAT_REGISTERS)):
            end = self.results.get(self.ends[number])
            if (stride := doubles.stride({number: 1})) is not None:
                yield number, Induction(stride, 64)
            elif end and end.step.traits.gives_word and (stride := words.stride({number: 1})) is not None:
                yield number, Induction(stride, 32)

    def _is_reduction(self, number: int) -> bool:
        start, end = self.starts[number], self.results.get(self.ends[number])
        if end is None or len(end.operands) != 2:
            return False
        name, _, minuend = end.step.instruction[:3]
        if name not in {*IDEMPOTENT, *FROM_ZERO} or (name.startswith("sub") and minuend != number):
            return False
        uses = [at for node in self.results.values() for at in node.operands.values()]
        uses += [at for node in self.nodes if isinstance(node, Selection) for at in node]
        uses += self.ends.values()
        return end.operands.get(number) == start and uses.count(start) == uses.count(self.ends[number]) == 1
