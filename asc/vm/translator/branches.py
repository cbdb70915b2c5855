"""Ends a block: with a branch that LLVM knows the odds of, or by running both of its short arms."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from llvmlite import ir

from asc.vm.decoder import Step
from asc.vm.layout import FLOAT_REGISTERS, REGISTERS, SP
from asc.vm.translator.block import BlockEmitter, Surroundings
from asc.vm.translator.graph import Block, Graph, Loop
from asc.vm.translator.registers import Registers
from isa.semantics import host
from isa.semantics.formats import bits_of, combined
from isa.semantics.traits import Flow
from isa.semantics.values import I1, Value

CHOICE_LIMIT = 10  # instructions in both arms; more would cost as much as the mispredictions do
PREDICTABLE_SHARE = 0.03  # the host predicts a branch well enough if it goes one way less often than this
USUAL_SHARE = 0.75  # of the laps; the window of a rarer access might stay closed for too long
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

    def follow(self, around: Surroundings, start: int, condition: Value | None, registers: Registers) -> None:
        """Go on from the block at `start`, which has been emitted."""
        code, last = around.core.code, self._graph.blocks[start][-1]
        if condition is None:
            around.go_to(last.successors[0], registers)
        elif choice := self._choices.get(start):
            _choose(around, choice, condition, registers)
            around.go_to(choice.join, registers)
        else:
            if not _is_flag(registers, last):  # or tests for NaNs would part a comparison from its jump
                registers.save_all_but(around.stays_unsaved(start))
            labels, odds = (
                (code.label(), code.label()),
                min(max(self._odds[last.pc], LEAST_WEIGHT), 1 - LEAST_WEIGHT),
            )
            code.weighted_branch(condition, odds, *labels)
            for label, pc, is_taken in zip(labels, last.successors, (True, False), strict=True):
                code.place(label)
                around.go_to(pc, _knowing(registers.copy(odds if is_taken else 1 - odds), last, is_taken))

    def usual_trips(self, loop: Loop) -> float:
        """About how many laps the loop runs at a time."""
        return 1 / max(1 - self._shares(loop)[loop.header], LEAST_WEIGHT)

    def usual_blocks(self, loop: Loop) -> set[int]:
        """The blocks that most laps run."""
        return {node for node, share in self._shares(loop).items() if share > USUAL_SHARE} | loop.spine

    def _shares(self, loop: Loop) -> dict[int, float]:
        """The share of the laps that come to each block. For the header, that is of those that come back."""
        shares = dict.fromkeys(loop.body, 0.0)
        for node in loop.body:
            last, arriving = self._graph.blocks[node][-1], 1.0 if node == loop.header else shares[node]
            odds = self._odds.get(last.pc, 1.0)
            for pc, share in zip(last.successors, (odds, 1 - odds), strict=False):
                if pc in shares:
                    shares[pc] += arriving * share
        return shares

    def _as_choice(self, start: int) -> Choice | None:
        last = self._graph.blocks[start][-1]
        if not PREDICTABLE_SHARE < self._odds.get(last.pc, 0) < 1 - PREDICTABLE_SHARE:
            return None
        return find_choice(self._graph, start)


def find_choice(graph: Graph, start: int) -> Choice | None:
    def ways_on(pc: int) -> dict[int, Block]:
        """The arms that can start here, by where they lead."""
        block = graph.blocks.get(pc)
        if block and len(graph.sources[pc]) == 1 and pc not in graph.entries and all(map(_is_idle, block)):
            return {pc: (), block[-1].successors[0]: block}
        return {pc: ()}

    taken, not_taken = map(ways_on, graph.blocks[start][-1].successors)
    for join in taken.keys() & not_taken.keys():
        if len(taken[join] + not_taken[join]) <= CHOICE_LIMIT:
            return Choice(taken[join], not_taken[join], join)
    return None


def _is_idle(step: Step) -> bool:
    """Whether it is cheap, and harmless to run in vain."""
    traits = step.traits
    if step.instruction.name.startswith("fsgnj"):
        return True
    if traits.flow is Flow.JUMP:
        return not step.destination
    if traits.flow is not Flow.NEXT or traits.access_bytes or step.destination == SP:
        return False
    is_plain = (
        len(traits.code.function.blocks) == 1 and max([step.destination, *step.sources]) < FLOAT_REGISTERS
    )
    return is_plain and not traits.uses_status


def _is_flag(registers: Registers, branch: Step) -> bool:
    """Whether the branch tests the result of a comparison."""
    name, _, tested, other = branch.instruction[:4]
    value: Any = registers.values[tested].ir if tested in registers.values else None
    return (
        name in ("beq", "bne")
        and not other
        and getattr(value, "opname", "") == "zext"
        and value.operands[0].type == I1
    )


def _knowing(registers: Registers, branch: Step, is_taken: bool) -> Registers:
    """The way that the branch went shows that result, so the host need not keep it."""
    if _is_flag(registers, branch):
        holds = is_taken == (branch.instruction.name == "bne")
        registers.values[branch.instruction.rs1] = registers.core.code.constant(holds)
    return registers


def _choose(around: Surroundings, choice: Choice, condition: Value, registers: Registers) -> None:
    code, steps = around.core.code, choice.taken + choice.not_taken
    taken = _Arm(around, choice.taken, condition, registers).registers
    not_taken = _Arm(around, choice.not_taken, ~condition, registers).registers
    for number in sorted({step.destination for step in steps} - {0}):
        registers.set(
            number, combined([taken.get(number), not_taken.get(number)], partial(_select, condition))
        )
    count = _select(condition, [code.constant(len(arm)) for arm in choice[:2]])
    around.fuel.set(around.fuel.get() - count)


def _select(condition: Value, values: Sequence[Value]) -> Value:
    """Without a branch. The host has no conditional move for its float registers."""
    if not isinstance(kind := values[0].kind, ir.IntType):
        return host.opaque(_select(condition, [host.opaque(bits_of(value)) for value in values])).reinterpret(
            kind
        )
    value = condition.select(values[0], values[1])
    value.ir.set_metadata("unpredictable", condition.code.module.add_metadata([]))
    return value


class _Arm:
    """Surroundings that hold a block's results back."""

    def __init__(self, around: Surroundings, block: Block, condition: Value, registers: Registers) -> None:
        self.core, self.form, self.checked = around.core, around.form, around.checked
        self.accesses, self.is_fast_loop = around.accesses, around.is_fast_loop
        self._around, self._condition = around, condition
        self.fuel = around.core.code.variable(around.fuel.get())
        self.registers = registers.copy()
        if block:
            BlockEmitter(self, block, self.registers, may_leave=False)

    def stays_unsaved(self, start: int) -> set[int]:
        return set(range(REGISTERS))

    def mark_registers(self, read: int, written: int, added: int, only_if: Value | None = None) -> None:
        self._around.mark_registers(read, written, added, self._condition)

    def go_to(self, pc: int, registers: Registers) -> None:
        raise AssertionError("an arm has no way out")

    give_up = go_to
