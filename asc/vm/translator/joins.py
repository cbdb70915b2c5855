"""Where ways through translated code meet, they must agree on which registers are at hand, and how."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, partial
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple

from asc.vm.decoder import Step
from asc.vm.layout import FLOAT_REGISTERS
from asc.vm.native.core import PINNED
from asc.vm.translator.outlook import LIKELY, Outlook, best
from asc.vm.translator.registers import Registers
from isa.semantics.formats import DOUBLE, SINGLE, Format, Held, bits_of, held, is_nan
from isa.semantics.values import I64, Value

CARRIED_INTEGERS, CARRIED_FLOATS = 6, 12  # beside the pinned ones; the host would spill more
NEARLY_ALWAYS = 0.9
USUAL_TRIPS = 16
RARE_WAY = 0.001  # the share of a block's executions that come from the interpreter, or by a slow way

Leave = Callable[[int, Registers], None]  # hands the instruction at an address to the interpreter


class Place(NamedTuple):
    """How a join holds a register."""

    is_unsaved: bool = True
    form: Format = DOUBLE  # of a float register; a double can hold any bits
    is_raw: bool = False


AS_BETWEEN_REGIONS = dict.fromkeys(PINNED, Place())


class Join:
    def __init__(
        self,
        base: Registers,
        places: Mapping[int, Place],
        unchanged: Collection[int] = (),
        refuse: Callable[[Registers], None] | None = None,
        owed: int = 0,
    ) -> None:
        """The `unchanged` registers are as in `base` on every way here. Others without a place are saved.

        A way that cannot provide a single, or a raw number, is refused. Compiled code all but never does so.
        """
        code = self._code = base.core.code
        self._places, self._refuse = dict(sorted(places.items())), refuse
        self.label, self._state = code.label(), base.copy()
        state, here = self._state, code.builder.block
        state.owed = owed
        state.values = {number: value for number, value in base.values.items() if number in unchanged}
        state.deferred = {number: value for number, value in base.deferred.items() if number in unchanged}
        state.unsaved.intersection_update(unchanged)
        code.place(self.label)
        self._phis = {}
        for number, place in self._places.items():
            self._phis[number] = code.builder.phi(I64 if number < FLOAT_REGISTERS else place.form.kind)
            value = code.wrap(self._phis[number])
            state.values[number] = value if number < FLOAT_REGISTERS else Held(value, place.is_raw)
            state.unsaved.update([number] * place.is_unsaved)
        code.place(here)

    def begin(self) -> Registers:
        """Go on emitting after the join."""
        self._code.place(self.label)
        return self._state.copy()

    def arrive(self, registers: Registers, is_rare: bool = False) -> None:
        code, registers = self._code, registers.copy()
        self._check_forms(registers)
        stale = registers.unsaved - self._state.unsaved
        if not is_rare:
            registers.settle(
                stale.union(number for number, place in self._places.items() if not place.is_raw)
            )
        registers.save(stale, is_rare)
        registers.pay(self._state.owed)
        values = {number: _in_place(registers.get(number), place) for number, place in self._places.items()}
        for number, value in values.items():
            self._phis[number].add_incoming(value.ir, code.builder.block)
        code.goto(self.label)

    def _check_forms(self, registers: Registers) -> None:
        code, before = self._code, registers.copy()

        @cache
        def refused() -> Any:
            assert self._refuse
            with code.aside() as label:
                self._refuse(before)
            return label

        for number, place in self._places.items():
            if place.form is SINGLE:
                registers.unbox(number, refused)
            if place.is_raw:
                register = held(registers.get(number))
                is_result = register.is_raw or register.number.ir in registers.results.settled
                if register.form is not place.form or not is_result:
                    exact = _in_place(register, place._replace(is_raw=False))
                    with code.when(is_nan(exact), rare=True):
                        code.escape_if(bits_of(exact).differs(place.form.canonical_nan), refused())


def _in_place(register: Value, place: Place) -> Value:
    if not isinstance(register, Held):
        return register
    if register.form is not place.form:
        return register.as_double()
    return register.number if place.is_raw else register.exact


def place_in_loop(outlook: Outlook, header: int, number: int, writers: Collection[Step]) -> Place:
    """For a register at the header of a loop, in which these steps write it."""
    overwritten = outlook.writes[header][number] if writers else 0
    is_unsaved = number in PINNED or overwritten > LIKELY
    if number < FLOAT_REGISTERS or outlook.reads[header][number] <= LIKELY:
        return Place(is_unsaved)
    form = SINGLE if outlook.reads_single(header, number) else DOUBLE
    results = (step.traits.gives for step in writers)
    is_raw = all(result is not None and result.is_raw and result.form is form for result in results)
    return Place(is_unsaved, form, is_raw and overwritten > LIKELY)


def writers_of(steps: Iterable[Step]) -> dict[int, list[Step]]:
    writers = defaultdict(list)
    for step in steps:
        if step.destination:
            writers[step.destination].append(step)
    return writers


class Ways:
    """The edges between blocks. Those that lead to a block wait until all of them are known."""

    def __init__(self, outlook: Outlook, leave: Leave, kept: Collection[int] = ()) -> None:
        """The `kept` registers stay out of the arena all the way."""
        self._outlook, self._leave, self.kept = outlook, leave, {*kept, *PINNED}
        self._waiting: dict[int, list[tuple[Any, Registers]]] = defaultdict(list)
        self._joins: dict[int, Join] = {}

    def lead(self, pc: int, registers: Registers) -> None:
        if pc in self._joins:
            self._joins[pc].arrive(registers)
        else:
            registers.core.code.goto(label := registers.core.code.label())
            self._waiting[pc].append((label, registers.copy()))

    def gather(self, pc: int, expects_more: bool = False, cycle: Collection[Step] = ()) -> Registers:
        """Go on emitting at a block. If it is the header of a loop, `cycle` has the loop's steps."""
        waiting = self._waiting.pop(pc)
        arrivals, code = [registers for _, registers in waiting], waiting[0][1].core.code
        if len(waiting) == 1 and not expects_more:
            code.place(waiting[0][0])
            return self._trimmed(pc, arrivals[0])
        unchanged = set() if expects_more else self._unchanged(pc, arrivals)
        places = self._places_in_loop(pc, arrivals, cycle) if cycle else self._places(pc, arrivals, unchanged)
        base = arrivals[0].copy()
        base.unsaved.update(*(registers.unsaved for registers in arrivals))
        base.frequency = sum(registers.frequency for registers in arrivals) * (USUAL_TRIPS if cycle else 1)
        owed = 0 if expects_more else max(arrivals, key=attrgetter("frequency")).owed
        join = self._joins[pc] = Join(base, places, unchanged, partial(self._leave, pc), owed)
        for label, registers in waiting:
            code.place(label)
            join.arrive(registers)
        return join.begin()

    def _trimmed(self, pc: int, registers: Registers) -> Registers:
        """Give up the values that are no longer worth their host registers."""
        reads, writes = self._outlook.reads[pc], self._outlook.writes[pc]
        scores = {
            number: reads[number] + writes[number] * (number in registers.unsaved)
            for number in {*registers.values, *registers.deferred} - self.kept
        }
        chosen = best(scores, CARRIED_INTEGERS + 2, CARRIED_FLOATS + 2) | self.kept
        registers.save_all_but(self.kept | chosen & self._outlook.overwritten(pc))
        registers.values = {number: value for number, value in registers.values.items() if number in chosen}
        return registers

    def _unchanged(self, pc: int, arrivals: list[Registers]) -> set[int]:
        first, reads, overwritten = arrivals[0], self._outlook.reads[pc], self._outlook.overwritten(pc)
        known = [{**registers.values, **registers.deferred} for registers in arrivals]
        return {
            number
            for number, value in known[0].items()
            if all(other.get(number) is value for other in known)
            and (
                number in self.kept
                or (number in overwritten and number in first.unsaved)
                or (reads[number] > LIKELY and not any(number in other.unsaved for other in arrivals))
            )
        }

    def _places(self, pc: int, arrivals: list[Registers], unchanged: set[int]) -> dict[int, Place]:
        reads, writes = self._outlook.reads[pc], self._outlook.writes[pc]
        at_hand = set().union(*(registers.values for registers in arrivals)) - unchanged
        unsaved = {
            number
            for number in at_hand
            if _share(arrivals, [number in way.unsaved for way in arrivals]) > 0.2
        }
        scores = {
            number: (reads[number] + writes[number] * (number in unsaved))
            * min(1, 2 * _share(arrivals, [number in way.values for way in arrivals]))
            for number in at_hand - self.kept
        }
        chosen = (
            best(scores, CARRIED_INTEGERS, CARRIED_FLOATS) | (self.kept & at_hand) | set(PINNED) - unchanged
        )
        return {
            number: self._place(pc, number, arrivals)._replace(
                is_unsaved=number in PINNED
                or (number in unsaved and (number in self.kept or writes[number] > LIKELY))
            )
            for number in chosen
        }

    def _place(self, pc: int, number: int, arrivals: list[Registers]) -> Place:
        """Only a value that the guest goes on to read is sure enough to have the usual form on a rare way."""
        if number < FLOAT_REGISTERS:
            return Place()

        def share(form: Format, must_be_raw: bool) -> float:
            values = (way.values.get(number) for way in arrivals)
            holds = [
                isinstance(one, Held) and one.form is form and one.is_raw >= must_be_raw for one in values
            ]
            return _share(arrivals, holds)

        form = SINGLE if self._outlook.reads_single(pc, number) or share(SINGLE, False) == 1 else DOUBLE
        least = NEARLY_ALWAYS if self._outlook.reads[pc][number] > LIKELY else 1
        return Place(form=form, is_raw=share(form, True) >= least)

    def _places_in_loop(
        self, pc: int, arrivals: list[Registers], cycle: Collection[Step]
    ) -> dict[int, Place]:
        reads, writes, writers = self._outlook.reads[pc], self._outlook.writes[pc], writers_of(cycle)
        scores = {number: reads[number] * (1 + writes[number]) for number in range(1, 2 * FLOAT_REGISTERS)}
        for number in range(1, FLOAT_REGISTERS) if self._outlook.has_fast_version(pc) else ():
            if _share(arrivals, [number in way.unsaved for way in arrivals]) > LIKELY:
                scores[number] = max(scores[number], writes[number])
        chosen = best({n: scores[n] for n in scores.keys() - self.kept}, CARRIED_INTEGERS, CARRIED_FLOATS)
        return {
            number: place_in_loop(self._outlook, pc, number, writers[number]) for number in chosen | self.kept
        }


def _share(arrivals: list[Registers], holds: list[bool]) -> float:
    """Exactly 1 only if it holds on every way."""
    weights = [registers.frequency for registers in compress(arrivals, holds)]
    total = sum(registers.frequency for registers in arrivals)
    return 1 if len(weights) == len(arrivals) else min(sum(weights) / (total or 1), 0.999)
