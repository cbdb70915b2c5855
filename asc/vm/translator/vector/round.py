"""Emits one round of a vector loop: as many laps as there are lanes.

Values are emitted when they are first needed, so a lap may take what the lap before it works out later.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from asc.vm.layout import FLOAT_REGISTERS
from asc.vm.translator.linear import evaluate
from asc.vm.translator.registers import Registers
from asc.vm.translator.vector.dataflow import FROM_ZERO, Result, Selection, Start
from asc.vm.translator.vector.lanes import Lanes
from asc.vm.translator.vector.memory import Marking, RoundMemory
from asc.vm.translator.vector.plan import VectorPlan, must_run
from isa.semantics.formats import DOUBLE, SINGLE, Held, combined, operand
from isa.semantics.values import I64, Value, Variable, vector_of


class Round:
    def __init__(self, plan: VectorPlan, initial: Registers, marking: Marking) -> None:
        """Emits what precedes the loop. `initial` has every register that the laps read."""
        self._plan, self._flow, self._initial = plan, plan.flow, initial
        self._core, self._code = initial.core, initial.core.code
        self._marking = marking
        self._hart = Lanes(self._core, initial.results)
        self._vectors: dict[int, Value] = {}  # a value that is the same in all lanes stays a scalar
        self._scalars: dict[tuple[int, int], Value] = {}
        self._loaded: dict[int, Value | list[Value]] = {}
        for number in self._flow.starts.keys() - self._flow.ends.keys():
            if number >= FLOAT_REGISTERS:  # or the host spreads it anew in each round
                self._vectors[self._flow.starts[number]] = combined(
                    [initial.get(number)], lambda one: one[0].spread(plan.lanes)
                )
        self._totals = {number: self._start_totals(number) for number in sorted(self._flow.reductions)}

    def emit(self, registers: Registers, laps: Value) -> Value:
        """After this many laps. Returns how many instructions the round runs in the arms of branches."""
        flow, lanes, self._laps = self._flow, self._plan.lanes, laps
        self._firsts = {number: registers.get(number) for number in flow.carried}
        memory = RoundMemory(self._initial, laps, lanes, self._marking)
        for family in self._plan.families:
            self._loaded |= memory.load(family)
        for at in range(len(flow.nodes)):  # in order, or long chains would nest Python's calls too deep
            if at in self._plan.one_by_one:
                self._all_lanes(at)
            else:
                self._vector(at)
        for number, totals in self._totals.items():
            total = self._vector(flow.ends[number])
            totals.set(total.number if isinstance(total, Held) else total.low(totals.get().bits))
        in_arms = self._code.constant(0)
        for branch, (taken, not_taken) in flow.arms.items():
            mask = self._vector(branch).spread(lanes).packed().unsigned()
            in_arms += self._code.intrinsic("ctpop", I64, [mask]) * (taken - not_taken) + lanes * not_taken
        for family in self._plan.families:
            memory.store(family, self._vector, self._lane)
        for number in flow.carried:
            if number not in flow.reductions:
                registers.set(number, self._lane(flow.ends[number], lanes - 1))
        registers.settle([], self._hart.duties)
        return in_arms

    def finish(self, registers: Registers) -> None:
        """Give every register what the last lap of the last round left in it."""
        flow, lasts = self._flow, dict[int, Value]()
        for number, end in flow.ends.items():
            if number in flow.reductions:
                registers.set(number, self._total(number))
            elif number not in flow.carried:
                registers.set(number, self._last(end, lasts))

    def _last(self, at: int, lasts: dict[int, Value]) -> Value:
        """Integers are worked out anew, so that the rounds need not widen their lanes to 64 bits."""
        node, lane = self._flow.nodes[at], self._plan.lanes - 1
        if at not in lasts:
            if (
                (at, lane) in self._scalars
                or isinstance(node, Start)
                or (isinstance(node, Result) and must_run(node.step))
            ):
                lasts[at] = self._lane(at, lane)
            else:
                lasts[at] = self._compute(
                    at, {source: self._last(source, lasts) for source in self._flow.inputs(at)}, lane
                )
        return lasts[at]

    def _vector(self, at: int) -> Value:
        if at not in self._vectors:
            node = self._flow.nodes[at]
            if at in self._plan.one_by_one:
                self._vectors[at] = combined(self._all_lanes(at), vector_of)
            elif isinstance(node, Start):
                self._vectors[at] = self._start_vector(node.register)
            else:
                self._vectors[at] = self._compute(
                    at, {source: self._vector(source) for source in self._flow.inputs(at)}
                )
        return self._vectors[at]

    def _all_lanes(self, at: int) -> list[Value]:
        return [self._lane(at, lane) for lane in range(self._plan.lanes)]

    def _lane(self, at: int, lane: int) -> Value:
        if (at, lane) not in self._scalars:
            node = self._flow.nodes[at]
            if isinstance(node, Start):
                value = self._start_lane(node.register, lane)
            elif at in self._plan.one_by_one:
                value = self._compute(
                    at, {source: self._lane(source, lane) for source in self._flow.inputs(at)}, lane
                )
            else:
                value = combined([self._vector(at)], lambda vectors: vectors[0].lane(lane))
            self._scalars[at, lane] = value
        return self._scalars[at, lane]

    def _compute(self, at: int, inputs: Mapping[int, Value], lane: int | None = None) -> Value:
        node = self._flow.nodes[at]
        if isinstance(node, Selection):
            return combined(
                [inputs[node.taken], inputs[node.not_taken]],
                lambda arms: inputs[node.branch].select(arms[0], arms[1]),
            )
        assert isinstance(node, Result)
        step, loaded = node.step, self._loaded.get(at)
        if step.pc in self._plan.literals:
            loaded = self._code.constant(self._plan.literals[step.pc], 8 * step.traits.access_bytes)
        elif loaded is not None and lane is not None:
            loaded = loaded[lane] if isinstance(loaded, list) else loaded.lane(lane)
        assert not isinstance(loaded, list)
        return self._hart.run(
            step, {number: inputs[source] for number, source in node.operands.items()}, loaded
        )

    def _start_vector(self, number: int) -> Value:
        flow, lanes = self._flow, self._plan.lanes
        if number in flow.inductions:
            return self._induction(number, vector_of([self._code.constant(lane) for lane in range(lanes)]))
        if number in flow.reductions:
            totals = self._totals[number].get()
            return totals.signed() if number < FLOAT_REGISTERS else Held(totals)
        if number not in flow.carried:
            return self._initial.get(number)

        def shifted(values: Sequence[Value]) -> Value:
            first, later = (value.spread(lanes) for value in values)
            return first.shuffled([0, *range(lanes, 2 * lanes - 1)], later)

        return combined([self._firsts[number], self._vector(flow.ends[number])], shifted)

    def _start_lane(self, number: int, lane: int) -> Value:
        flow = self._flow
        if number in flow.inductions:
            return self._induction(number, self._code.constant(lane))
        if number not in flow.carried:
            return self._initial.get(number)
        return self._lane(flow.ends[number], lane - 1) if lane else self._firsts[number]

    def _induction(self, number: int, lanes: Value) -> Value:
        form, bits = self._flow.inductions[number]
        stride, first = (
            evaluate(form, self._code, self._initial.get).low(bits),
            self._initial.get(number).low(bits),
        )
        return (first + self._laps.low(bits) * stride + lanes.low(bits) * stride).signed()

    def _start_totals(self, number: int) -> Variable:
        """Each lane of a reduction keeps a total of its own."""
        step, first = self._flow.results[self._flow.ends[number]].step, self._initial.get(number)
        if number >= FLOAT_REGISTERS:
            first = operand(first, SINGLE if step.traits.number_bits == SINGLE.bits else DOUBLE)
        elif step.instruction.name in FROM_ZERO:
            first = self._code.constant(0, 32 if step.traits.gives_word else 64)
        return self._code.variable(first.spread(self._plan.lanes))

    def _total(self, number: int) -> Value:
        step, operands = self._flow.results[end := self._flow.ends[number]]
        name = step.instruction.name
        step = step._replace(instruction=step.instruction._replace(name=FROM_ZERO.get(name, name)))

        def merge(left: Value, right: Value) -> Value:
            return self._hart.run(step, dict(zip(operands, (left, right), strict=True)))

        totals = self._vector(end)
        while totals.lanes:
            totals = merge(*(combined([totals], partial(_half, which)) for which in (0, 1)))
        return merge(self._initial.get(number), totals) if name in FROM_ZERO else totals


def _half(which: int, vectors: Sequence[Value]) -> Value:
    count = vectors[0].lanes // 2
    return (
        vectors[0].shuffled(range(which * count, (which + 1) * count))
        if count > 1
        else vectors[0].lane(which)
    )
