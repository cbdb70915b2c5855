"""The vector version of a fast loop: the tests on the way in, and its rounds."""

from collections.abc import Callable, Mapping
from typing import Any

from asc.vm.translator.joins import Join, Place
from asc.vm.translator.registers import Registers
from asc.vm.translator.vector.accesses import may_clash, rivals
from asc.vm.translator.vector.memory import Marking
from asc.vm.translator.vector.plan import VectorPlan
from asc.vm.translator.vector.round import Round
from isa.semantics.formats import DOUBLE, SINGLE
from isa.semantics.values import Value, Variable

SHORT_SHARE = 0.2  # of the runs of a loop, taken to have too few laps for a round
USUAL_ROUNDS = 16


class VectorLoop:
    def __init__(
        self, plan: VectorPlan, initial: Registers, laps: Value, scalar: Any, marking: Marking
    ) -> None:
        """Branches to `scalar` if the laps are too few, or their accesses may clash."""
        self._plan, self._initial, self._limit = plan, initial, laps & -plan.lanes
        code, flow, self._marking = initial.core.code, plan.flow, marking
        code.weighted_branch(laps < plan.lanes, SHORT_SHARE, scalar, enough := code.label())
        code.place(enough)
        terms = {symbol for family in plan.families for symbol in (*family.base, *family.stride)}
        for number in sorted({*flow.starts, *(term for term in terms if isinstance(term, int))}):
            initial.get(number)
        for one, other in rivals(plan.families):
            code.escape_if(may_clash(one, other, plan.lanes, laps, initial.get), scalar)
        for number, induction in sorted(flow.inductions.items()):
            first = initial.get(number)
            code.escape_if(first.differs(first.low(induction.bits).signed()), scalar)

    def run(
        self, places: Mapping[int, Place], done: Variable, fuel: Variable, refuse: Callable[[Registers], None]
    ) -> Registers:
        """Run all whole rounds, and count their laps in `done`. Only the arms of branches take fuel here."""
        plan, initial, code = self._plan, self._initial, self._initial.core.code
        places = {
            number: self._sure_place(number, places[number])
            for number in places.keys() - plan.flow.reductions
        }
        round_ = Round(plan, initial, self._marking)
        header = Join(initial, places, initial.values.keys() - places.keys(), refuse)
        header.arrive(initial)
        registers = header.begin()
        fuel.set(fuel.get() - round_.emit(registers, done.get()))
        done.set(done.get() + plan.lanes)
        code.weighted_branch(
            done.get().equals(self._limit), 1 / USUAL_ROUNDS, over := code.label(), again := code.label()
        )
        code.place(again)
        header.arrive(registers)
        code.place(over)
        round_.finish(registers)
        return registers

    def _sure_place(self, number: int, place: Place) -> Place:
        """One that the end of a round always fits, since it has no exact state to leave with."""
        results = [
            step.traits.gives for step, _ in self._plan.flow.results.values() if step.destination == number
        ]
        is_single = all(result is not None and result.form is SINGLE for result in results)
        return place if is_single or place.form is DOUBLE else Place()
