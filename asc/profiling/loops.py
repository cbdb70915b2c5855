"""The loops of a program's functions, found from its instructions alone."""

from collections.abc import Collection
from typing import NamedTuple

from asc.execution.backtrace import Unwinder
from asc.linux.address_space import DEFAULT_STACK_BYTES, AddressSpace
from asc.vm import functions
from asc.vm.decoder import Decoder, Step
from asc.vm.state import State
from asc.vm.translator.graph import Graph
from isa.image import Image

LARGEST_FUNCTION = 50_000  # instructions
THREADED_JUMPS = 8  # a function with so many jumps through tables may go from any case to any other


class Loop(NamedTuple):
    header: int
    body: frozenset[int]
    exits: frozenset[int]
    is_threaded: bool = False  # each case jumps straight to the next, so no header counts the iterations


class _Redirected(Step):
    """A call that ends its function, as one of `abort` may, or a jump through a table."""

    successors: tuple[int, ...] = ()


class Loops:
    def __init__(self, image: Image, executed: Collection[int] = ()) -> None:
        """Code that was not `executed` is left out, since a compiler's spare paths form false loops."""
        self._executed = executed
        state = State()
        AddressSpace(state.memory, image, DEFAULT_STACK_BYTES)
        self._image, self._decoder = image, Decoder(state)
        self.unwinder = Unwinder(image, self._decoder)
        self._around: dict[int, list[Loop]] = {}

    def around(self, pc: int) -> list[Loop]:
        """The outermost comes first."""
        for root in (self.unwinder.function_start(pc) or pc, pc) if pc not in self._around else ():
            if pc not in self._around:
                self._explore(root)
        return self._around.setdefault(pc, [])

    def step(self, pc: int) -> Step | None:
        return functions.fixed_step(self._decoder, pc)

    def callee(self, call: Step) -> int | None:
        return functions.callee(self._decoder, call)

    def steps_from(self, root: int, steps: dict[int, Step] | None = None) -> dict[int, Step]:
        """Add what can run from an address until its function returns."""
        steps, pending = {} if steps is None else steps, [root]
        while pending and len(steps) < LARGEST_FUNCTION:
            if (pc := pending.pop()) not in steps and (step := self.step(pc)):
                is_last = step.is_call and self._image.debug_info.is_function_end(step.next_pc)
                steps[pc] = _Redirected(*step) if is_last else step
                is_before_resuming = not self._has_run(pc)  # the way in ran before the checkpoint
                pending += (
                    each for each in steps[pc].successors if self._has_run(each) or is_before_resuming
                )
        return steps

    def _has_run(self, pc: int) -> bool:
        return pc in self._executed or not self._executed

    def _explore(self, root: int) -> None:
        steps = self.steps_from(root)
        hub = self._add_cases(root, steps)
        sources: dict[int, set[int]] = {root: {0}}
        for step in steps.values():
            for successor in step.successors:
                sources.setdefault(successor, set()).add(step.pc)
        graph = Graph(steps, {root} & steps.keys(), set(), sources)
        around: dict[int, list[Loop]] = {pc: [] for pc in steps}
        for header in graph.cycles:
            body = graph.body(header)
            loop = Loop(header, body, frozenset(graph.exits(header)), hub in body)
            for pc in body:
                around[pc].append(loop)
        self._around = around | self._around

    def _add_cases(self, root: int, steps: dict[int, Step]) -> int | None:
        """Code that nothing leads to is taken for a case of the table jump before it.

        In threaded code, all jumps are led through the first, which is returned.
        """
        if not any(step.is_table_jump for step in steps.values()):
            return None
        cases, pc = [], root
        while self.unwinder.function_start(pc) == root and (step := self.step(pc)):
            if pc not in steps and self._has_run(pc):
                cases.append(pc)
                self.steps_from(pc, steps)
            pc = step.next_pc
        jumps = sorted(pc for pc, step in steps.items() if step.is_table_jump)
        hub = next(pc for pc, step in steps.items() if step.is_table_jump)
        is_threaded = len(jumps) >= THREADED_JUMPS
        owners = {
            case: hub if is_threaded else max((pc for pc in jumps if pc < case), default=hub)
            for case in cases
        }
        for pc in jumps:
            steps[pc] = jump = _Redirected(*steps[pc])
            own_cases = tuple(case for case in cases if owners[case] == pc)
            jump.successors = (hub,) if is_threaded and pc != hub else own_cases
        return hub if is_threaded else None
