"""A region's control flow: its basic blocks and its loops."""

from collections.abc import Callable, Collection, Iterable, Mapping
from graphlib import TopologicalSorter
from typing import NamedTuple, TypeVar

from asc.vm.decoder import Step
from asc.vm.layout import SP
from isa.semantics.traits import Flow

FAR_BYTES = 1024  # a shorter jump back is more likely to end a rare path than a loop of several regions

Block = tuple[Step, ...]
Edges = Mapping[int, Collection[int]]
_Node = TypeVar("_Node")


class Loop(NamedTuple):
    """The paths round an innermost loop that make no call."""

    header: int
    body: tuple[int, ...]  # its blocks, each after all that lead to it
    spine: frozenset[int]  # the blocks that every full iteration runs


class Graph:
    def __init__(
        self, steps: Mapping[int, Step], roots: set[int], watched: set[int], predecessors: Edges
    ) -> None:
        """`predecessors` may know of code outside the region, which shows where its loops are entered."""
        self.steps, self.blocks = steps, _split(steps, roots | watched)
        self.edges = {
            start: [pc for pc in block[-1].successors if pc in self.blocks]
            for start, block in self.blocks.items()
        }
        self.sources: dict[int, list[int]] = {start: [] for start in self.blocks}
        for start, successors in self.edges.items():
            for successor in successors:
                self.sources[successor].append(start)
        self.cycles: dict[int, set[int]] = {}  # the blocks of each loop, by its header
        self.loops: dict[int, Loop] = {}
        self._watched, self._predecessors = watched, predecessors
        self._find_loops(set(self.blocks))
        self.headers = set(self.cycles)
        # A root that a jump leads back to may head a loop that spans several regions.
        far_headers = {
            pc for pc in roots & steps.keys() if max(predecessors.get(pc, ()), default=0) > pc + FAR_BYTES
        }
        self.counted = self.headers | (watched & steps.keys()) | far_headers.difference(*self.cycles.values())
        return_sites = {step.next_pc for step in steps.values() if step.is_call} & steps.keys()
        self.roots = roots
        self.entries = roots | self.counted | return_sites
        starts = sorted(self.entries, key=lambda pc: (pc not in roots, bool(self.sources.get(pc)), pc))
        # Each block comes after those that lead to it, unless they close a loop.
        self.order = postorder((pc for pc in starts if pc in self.blocks), self.edges)[::-1]

    def body(self, header: int) -> frozenset[int]:
        """The addresses of a loop's instructions."""
        return frozenset(step.pc for node in self.cycles[header] for step in self.blocks[node])

    def exits(self, header: int) -> tuple[int, ...]:
        """The likeliest first. A loop usually ends by the test at its bottom, or else at its top."""
        cycle = self.cycles[header]
        ways = ((node, self.blocks[node][-1].successors) for node in cycle)
        ranked = sorted((header not in onward, node != header, pc) for node, onward in ways for pc in onward)
        return tuple(dict.fromkeys(pc for *_, pc in ranked if pc not in cycle))

    def _find_loops(self, nodes: set[int]) -> bool:
        """Find the loops among these blocks, and those within them. False if there are none."""
        cycles = self._cycles_among(nodes)
        for cycle in cycles:
            inside = {step.pc for node in cycle for step in self.blocks[node]}
            doors = [node for node in cycle if not inside.issuperset(self._predecessors.get(node, ()))]
            header, is_watched = min(doors or cycle), bool(cycle & self._watched)
            if is_watched and header not in self._watched and not self._cycles_among(cycle - {header}):
                # A watched block breaks up the fast version of an innermost loop, unless it is the header.
                watched = (node for node in cycle & self._watched if not self._cycles_among(cycle - {node}))
                header = min(watched, default=header)
            self.cycles[header] = cycle
            if not self._find_loops(cycle - {header}) and (loop := self._call_free_loop(header, cycle)):
                self.loops[header] = loop
        return bool(cycles)

    def _cycles_among(self, nodes: set[int]) -> list[set[int]]:
        return _cycles({node: [pc for pc in self.edges[node] if pc in nodes] for node in nodes})

    def _call_free_loop(self, header: int, cycle: set[int]) -> Loop | None:
        nodes = {
            node
            for node in (cycle - self._watched) | {header}
            if not any(step.is_call or step.destination == SP for step in self.blocks[node])
        }
        edges = {node: [pc for pc in self.edges[node] if pc in nodes] for node in nodes}
        body = next((cycle for cycle in _cycles(edges) if header in cycle), None)
        if body is None:
            return None
        onward = {node: [pc for pc in edges[node] if pc in body and pc != header] for node in sorted(body)}
        order = list(TopologicalSorter(onward).static_order())[::-1]
        places, furthest, spine = {node: place for place, node in enumerate(order)}, 0, set()
        for place, node in enumerate(order):
            if furthest <= place:  # no edge leads past it
                spine.add(node)
            furthest = max(furthest, *(places[pc] or len(order) for pc in edges[node] if pc in body))
        return Loop(header, tuple(order), frozenset(spine))


def reachable(starts: Iterable[_Node], neighbours: Callable[[_Node], Iterable[_Node]]) -> set[_Node]:
    found = set(frontier := list(starts))
    while frontier:
        fresh = set(neighbours(frontier.pop())) - found
        found |= fresh
        frontier += fresh
    return found


def postorder(starts: Iterable[int], edges: Edges) -> list[int]:
    """The nodes in the order in which a depth-first search finishes with them."""
    order: list[int] = []
    seen, path = set(), [(-1, iter(starts))]
    while path:
        if (node := next(path[-1][1], None)) is None:
            order.append(path.pop()[0])
        elif node not in seen:
            seen.add(node)
            path.append((node, iter(edges[node])))
    return order[:-1]


def _cycles(edges: Edges) -> list[set[int]]:
    """The strongly connected components that have a cycle, by Kosaraju's algorithm."""
    sources: dict[int, list[int]] = {node: [] for node in edges}
    for node, successors in edges.items():
        for successor in successors:
            sources[successor].append(node)
    cycles, unplaced = [], set(edges)
    for node in reversed(postorder(edges, edges)):
        if node in unplaced:
            component = reachable([node], lambda other: unplaced.intersection(sources[other]))
            unplaced.difference_update(component)
            if len(component) > 1 or node in edges[node]:
                cycles.append(component)
    return sorted(cycles, key=min)


def _split(steps: Mapping[int, Step], leaders: set[int]) -> dict[int, Block]:
    fallen_into: set[int] = set()
    leaders = set(leaders)
    for step in steps.values():
        if step.traits.flow is not Flow.NEXT or step.next_pc in fallen_into:
            leaders.update(step.successors)
        else:
            fallen_into.add(step.next_pc)
    leaders |= steps.keys() - fallen_into
    blocks = {}
    for leader in sorted(leaders & steps.keys()):
        block = [steps[leader]]
        while block[-1].traits.flow is Flow.NEXT and (pc := block[-1].next_pc) in steps and pc not in leaders:
            block.append(steps[pc])
        blocks[leader] = tuple(block)
    return blocks
