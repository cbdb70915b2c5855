"""Finds the branch that ends a counted loop, so that its laps can be counted in advance."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from asc.vm.decoder import Step
from asc.vm.translator.graph import Graph, Loop
from asc.vm.translator.iteration import Iteration
from asc.vm.translator.linear import Linear, combine, constant, evaluate
from asc.vm.translator.registers import Registers
from isa.semantics.values import Value

MOST_LAPS = 1 << 30  # at a time; so many strides of up to as many bytes cannot overflow

Count = Callable[[Registers], Value]


class Finish(NamedTuple):
    block: int
    onward: int  # where the loop goes on
    spare_laps: Count  # from the registers at the header: laps in which it is sure to, fewer than 2^32


class _Operand(NamedTuple):
    """What a branch compares in the first lap, and what each lap adds to that."""

    form: Linear
    bits: int  # 32 for a sign-extended word
    stride: int

    def first(self, registers: Registers) -> Value:
        return evaluate(self.form, registers.core.code, registers.get).low(self.bits).signed()


def find_finish(graph: Graph, loop: Loop, iteration: Iteration) -> Finish | None:
    words = iteration.low_halves
    for node in reversed(loop.body):
        branch = graph.blocks[node][-1]
        staying = [pc for pc in branch.successors if pc in loop.body]
        if node not in loop.spine or len(branch.successors) != 2 or len(staying) != 1:
            continue
        name, _, left, right = branch.instruction[:4]
        stays_if_taken = staying[0] == branch.target
        count: Count | None = None
        if name == ("bne" if stays_if_taken else "beq"):
            gap = combine(words.after[node][left], words.after[node][right], -1)
            if stride := words.stride(gap):
                count = partial(_laps_until_equal, gap, stride)
        elif name not in ("beq", "bne"):
            operands = [_operand(graph, loop, node, number, iteration, words) for number in (left, right)]
            count = _count_by_order(branch, stays_if_taken, *operands)
        if count:
            return Finish(node, staying[0], count)
    return None


def holds_word(graph: Graph, loop: Loop, number: int, after: int) -> bool:
    """Whether a register is sure to be a sign-extended word at the end of a block."""
    last_writers = {
        node: step for node in loop.body for step in graph.blocks[node] if step.destination == number
    }
    passed = loop.spine.intersection(loop.body[: loop.body.index(after) + 1])
    return bool(passed & last_writers.keys()) and all(
        step.traits.gives_word for step in last_writers.values()
    )


def _laps_until_equal(gap: Linear, stride: Linear, registers: Registers) -> Value:
    """Two registers differ for as long as their low halves do."""
    distance, step = (evaluate(form, registers.core.code, registers.get).low(32) for form in (gap, stride))
    falls = step.less_signed(0)
    return (falls.select(distance, -distance) // falls.select(-step, step).maximum(1)).unsigned()


def _operand(
    graph: Graph, loop: Loop, node: int, number: int, doubles: Iteration, words: Iteration
) -> _Operand | None:
    for iteration, bits in ((doubles, 64), (words, 32)):
        stride = iteration.stride(form := iteration.after[node][number])
        size = None if stride is None else constant(stride)
        if (
            size is not None
            and abs(size) <= MOST_LAPS
            and (bits == 64 or holds_word(graph, loop, number, node))
        ):
            return _Operand(form, bits, size)
    return None


def _count_by_order(
    branch: Step, stays_if_taken: bool, left: _Operand | None, right: _Operand | None
) -> Count | None:
    """For a loop that goes on while one operand is below the other, and only one of them moves."""
    if left is None or right is None:
        return None
    is_strict, is_signed = (
        branch.instruction.name.startswith("blt") == stays_if_taken,
        branch.instruction.name[-1] != "u",
    )
    lower, upper = (left, right) if is_strict else (right, left)
    moving, closing = lower if lower.stride else upper, lower.stride - upper.stride
    # A word that overflows moves away from the other operand only in the signed order.
    if closing <= 0 or (lower.stride and upper.stride) or (moving.bits == 32 and not is_signed):
        return None

    def count(registers: Registers) -> Value:
        low, high = lower.first(registers), upper.first(registers)
        first, second = (low, high) if is_strict else (high, low)
        is_less = first.less_signed(second) if is_signed else first < second
        laps = ((high - low - is_strict) // closing).minimum(MOST_LAPS) + 1
        return (is_less if is_strict else ~is_less).select(laps, 0)

    return count
