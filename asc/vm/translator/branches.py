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
    """A branch whose arms only compute, and then meet. An arm that is the meeting point is empty.

    Both arms may end in a branch that seldom leads elsewhere, as when each has a copy of a loop's test.
    """

    taken: Block
    not_taken: Block
    join: int

    @property
    def may_leave(self) -> bool:
        return bool(self.taken) and self.taken[-1].traits.flow is Flow.BRANCH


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

    def leaves_from_arms(self, start: int) -> bool:
        return start in self._choices and self._choices[start].may_leave

    def usual_trips(self, loop: Loop, staying: int | None) -> float:
        """About how many laps the loop runs at a time, if the block `staying` never leaves it."""
        return 1 / max(1 - self._shares(loop, staying)[loop.header], LEAST_WEIGHT)

    def usual_blocks(self, loop: Loop) -> set[int]:
        """The blocks that most laps run."""
        return {node for node, share in self._shares(loop).items() if share > USUAL_SHARE} | loop.spine

    def _shares(self, loop: Loop, staying: int | None = None) -> dict[int, float]:
        """The share of the laps that come to each block. For the header, that is of those that come back."""
        shares = dict.fromkeys(loop.body, 0.0)
        for node in loop.body:
            last, arriving = self._graph.blocks[node][-1], 1.0 if node == loop.header else shares[node]
            odds = self._odds.get(last.pc, 1.0)
            for pc, share in zip(last.successors, (odds, 1 - odds), strict=False):
                if pc in shares:
                    shares[pc] += arriving if node == staying else arriving * share
        return shares

    def _as_choice(self, start: int) -> Choice | None:
        last = self._graph.blocks[start][-1]
        if not PREDICTABLE_SHARE < self._odds.get(last.pc, 0) < 1 - PREDICTABLE_SHARE:
            return None
        return find_choice(self._graph, start) or self._as_choice_of_branches(last)

    def _as_choice_of_branches(self, branch: Step) -> Choice | None:
        taken, not_taken = (_arm_at(self._graph, pc) for pc in branch.successors)
        if not (taken and not_taken) or len(taken + not_taken) > CHOICE_LIMIT:
            return None
        # An arm is emitted only with its choice. It can begin no other choice, nor be a loop's way to go on.
        if any(map(self._as_choice, branch.successors)) or any(
            (branch.target in loop.body) != (branch.next_pc in loop.body)
            for loop in self._graph.loops.values()
        ):
            return None
        one, other = (self._usual_way(arm[-1]) for arm in (taken, not_taken))
        return Choice(taken, not_taken, one) if one is not None and one == other else None

    def _usual_way(self, branch: Step) -> int | None:
        odds = self._odds.get(branch.pc, 0.5)
        return branch.successors[odds < 0.5] if max(odds, 1 - odds) > USUAL_SHARE else None


def find_choice(graph: Graph, start: int) -> Choice | None:
    def ways_on(pc: int) -> dict[int, Block]:
        """The arms that can start here, by where they lead."""
        if (block := _arm_at(graph, pc)) and block[-1].traits.flow is not Flow.BRANCH:
            return {pc: (), block[-1].successors[0]: block}
        return {pc: ()}

    taken, not_taken = map(ways_on, graph.blocks[start][-1].successors)
    for join in taken.keys() & not_taken.keys():
        if len(taken[join] + not_taken[join]) <= CHOICE_LIMIT:
            return Choice(taken[join], not_taken[join], join)
    return None


def _arm_at(graph: Graph, pc: int) -> Block:
    """The block there if it may run in vain, and otherwise nothing."""
    block = graph.blocks.get(pc, ())
    is_arm = block and len(graph.sources[pc]) == 1 and pc not in graph.entries and all(map(_is_idle, block))
    return block if is_arm else ()


def _is_idle(step: Step) -> bool:
    """Whether it is cheap, and harmless to run in vain."""
    traits = step.traits
    if step.instruction.name.startswith("fsgnj") or traits.flow is Flow.BRANCH:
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
        if holds:
            registers.rule_out_nans(registers.results.numbers_if_true(registers.get(branch.instruction.rs1)))
        registers.values[branch.instruction.rs1] = registers.core.code.constant(holds)
    return registers


def _choose(around: Surroundings, choice: Choice, condition: Value, registers: Registers) -> None:
    code, steps = around.core.code, choice.taken + choice.not_taken
    arms = (
        _Arm(around, choice.taken, condition, registers),
        _Arm(around, choice.not_taken, ~condition, registers),
    )
    for number in sorted({step.destination for step in steps} - {0}):
        registers.set(
            number, combined([arm.registers.get(number) for arm in arms], partial(_select, condition))
        )
    registers.owed += len(choice.not_taken)
    if surplus := len(choice.taken) - len(choice.not_taken):
        registers.fuel.set(registers.fuel.get() - condition.unsigned() * surplus)
    if choice.may_leave:
        (leaves, one), (other_leaves, other) = (arm.way_out(choice.join) for arm in arms)
        with code.when(condition & leaves | ~condition & other_leaves, rare=True):
            with code.when(condition):
                around.go_to(one, registers.copy(LEAST_WEIGHT))
            around.go_to(other, registers.copy(LEAST_WEIGHT))
    around.go_to(choice.join, registers)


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
        self.registers, self._block = registers.copy(), block
        self._is_taken = (
            BlockEmitter(self, block, self.registers, may_leave=False).condition if block else None
        )

    def way_out(self, join: int) -> tuple[Value, int]:
        """Whether its closing branch passes the join by, and where it then leads."""
        assert self._is_taken is not None
        target, next_pc = self._block[-1].successors
        return (~self._is_taken, next_pc) if target == join else (self._is_taken, target)

    def stays_unsaved(self, start: int) -> set[int]:
        return set(range(REGISTERS))

    def mark_registers(self, read: int, written: int, added: int, only_if: Value | None = None) -> None:
        self._around.mark_registers(read, written, added, self._condition)

    def go_to(self, pc: int, registers: Registers) -> None:
        raise AssertionError("an arm has no way out")

    give_up = go_to
