"""Ends a block: with a branch that LLVM knows the odds of, or by running both of its short arms."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from asc.vm.decoder import Step
from asc.vm.layout import FLOAT_REGISTERS, SP
from asc.vm.translator.block import BlockEmitter, Surroundings
from asc.vm.translator.graph import Block, Graph, Loop
from isa.semantics.traits import Flow
from isa.semantics.values import Value

CHOICE_LIMIT = 10  # instructions in both arms; more would cost as much as the mispredictions do
PREDICTABLE_SHARE = 0.03  # the host predicts a branch well enough if it goes one way less often than this
LEAST_WEIGHT = 0.02  # a profile covers only the start of a run, so no side counts as rarer than this


class Choice(NamedTuple):
    """A branch whose arms only compute, and then meet. An arm that is the meeting point is empty."""

    taken: Block
    not_taken: Block
    join: int


class Branches:
    def __init__(self, graph: Graph, odds: Mapping[int, float]) -> None:
        self._graph, self._odds = graph, odds
        self._choices = {start: choice for start in graph.blocks if (choice := self._as_choice(start))}
        self.arms = {arm[0].pc for choice in self._choices.values() for arm in choice[:2] if arm}

    def follow(self, around: Surroundings, start: int, condition: Value | None) -> None:
        """Go on from the block at `start`, which has been emitted."""
        code, last = around.core.code, self._graph.blocks[start][-1]
        if condition is None:
            around.go_to(last.successors[0])
        elif choice := self._choices.get(start):
            _choose(around, choice, condition)
            around.go_to(choice.join)
        else:
            labels, odds = (code.label(), code.label()), self._odds[last.pc]
            weights = [round(1000 * max(share, LEAST_WEIGHT)) for share in (odds, 1 - odds)]
            code.builder.cbranch(condition.ir, *labels).set_weights(weights)
            for label, pc in zip(labels, last.successors, strict=True):
                code.place(label)
                around.go_to(pc)

    def usual_trips(self, loop: Loop) -> float:
        """About how many iterations the loop runs at a time."""
        leaving = 0.0
        for last in (self._graph.blocks[node][-1] for node in loop.spine):
            if (odds := self._odds.get(last.pc)) is not None:
                leaving += odds * (last.target not in loop.body) + (1 - odds) * (
                    last.next_pc not in loop.body
                )
        return 1 / leaving if leaving else math.inf

    def _as_choice(self, start: int) -> Choice | None:
        last = self._graph.blocks[start][-1]
        if not PREDICTABLE_SHARE < self._odds.get(last.pc, 0) < 1 - PREDICTABLE_SHARE:
            return None
        taken, not_taken = (self._ways_on(pc) for pc in last.successors)
        for join in taken.keys() & not_taken.keys():
            if len(taken[join] + not_taken[join]) <= CHOICE_LIMIT:
                return Choice(taken[join], not_taken[join], join)
        return None

    def _ways_on(self, pc: int) -> dict[int, Block]:
        """The arms that can start here, by where they lead."""
        block = self._graph.blocks.get(pc)
        if (
            block
            and len(self._graph.sources[pc]) == 1
            and pc not in self._graph.entries
            and all(map(_is_idle, block))
        ):
            return {pc: (), block[-1].successors[0]: block}
        return {pc: ()}


def _is_idle(step: Step) -> bool:
    """Whether it is cheap, and harmless to run in vain."""
    traits = step.traits
    if traits.flow is Flow.JUMP:
        return not step.destination
    if traits.flow is not Flow.NEXT or traits.access_bytes or step.destination == SP:
        return False
    is_plain = (
        len(traits.code.function.blocks) == 1 and max([step.destination, *step.sources]) < FLOAT_REGISTERS
    )
    return is_plain and not traits.uses_status


def _choose(around: Surroundings, choice: Choice, condition: Value) -> None:
    code = around.core.code
    taken, not_taken = _Arm(around, choice.taken, condition), _Arm(around, choice.not_taken, ~condition)
    for number in sorted(taken.written.keys() | not_taken.written.keys()):
        value = condition.select(taken.get_register(number), not_taken.get_register(number))
        value.ir.set_metadata("unpredictable", code.module.add_metadata([]))
        around.set_register(number, value)
    count = condition.select(len(choice.taken), len(choice.not_taken))
    count.ir.set_metadata("unpredictable", code.module.add_metadata([]))
    around.fuel.set(around.fuel.get() - count)


class _Arm:
    """Surroundings that hold a block's results back."""

    def __init__(self, around: Surroundings, block: Block, condition: Value) -> None:
        self.core, self.form, self.checked = around.core, around.form, around.checked
        self.accesses, self.is_fast_loop = around.accesses, around.is_fast_loop
        self._around, self._condition = around, condition
        self.fuel = around.core.code.variable(around.fuel.get())
        self.written: dict[int, Value] = {}
        BlockEmitter(self, block)

    def get_register(self, number: int) -> Value:
        return self.written[number] if number in self.written else self._around.get_register(number)

    def set_register(self, number: int, value: Value) -> None:
        self.written[number] = value

    def mark_registers(self, read: int, written: int, added: int, only_if: Value | None = None) -> None:
        self._around.mark_registers(read, written, added, self._condition)

    def go_to(self, pc: int) -> None:
        raise AssertionError("an arm has no way out")

    give_up = go_to
