"""Where the guest's registers are at one point of translated code: in SSA values, in the arena, or in both.

The arena holds exact bits. A value may be a single without its box, or a raw result whose NaN is not yet the
canonical one, so that work is done only for the values that reach the arena, memory or an integer register.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from typing import Any

from llvmlite import ir

from asc.vm.layout import FLOAT_REGISTERS
from asc.vm.native.core import PINNED, Core
from asc.vm.placeholders import is_placeholder
from asc.vm.translator.nans import Results
from isa.semantics.formats import BOX, SINGLE, Held, as_integer, bits_of, canonical, held
from isa.semantics.values import I32, I64, Value, Variable


def as_integer_register(value: Value) -> Value:
    """A placeholder becomes text, so that no later instruction's constant is folded into it."""
    known = value.constant
    return value.code.wrap(I64(str(known))) if known and is_placeholder(known) else as_integer(value)


class Registers:
    def __init__(self, core: Core, results: Results, fuel: Variable, pinned: Iterable[Value]) -> None:
        """The state on the way into a region, or back from a call."""
        self.core, self.results, self.fuel = core, results, fuel
        self.owed = 0  # instructions that have run, and are yet to be taken off the fuel
        self.values: dict[int, Value] = {}
        self.deferred: dict[int, Callable[[], Value]] = {}  # what is worked out only if somebody wants it
        self.unsaved: set[int] = set()  # out of date in the arena
        self.spills: Mapping[int, Value] = {}  # of the fast loop that this point lies in
        self.frequency = 1.0  # an estimate of how often the code comes this way
        for number, value in zip(PINNED, pinned, strict=True):
            self.set(number, value)

    def copy(self, share: float = 1.0) -> "Registers":
        """For one of the ways on from here."""
        other = copy(self)
        other.values, other.deferred, other.unsaved = {**self.values}, {**self.deferred}, {*self.unsaved}
        other.frequency *= share
        return other

    def pay(self, still_owed: int = 0) -> None:
        """Bring the fuel up to date. The usual way through many blocks does so only once."""
        if self.owed != still_owed:
            self.fuel.set(self.fuel.get() - (self.owed - still_owed))
            self.owed = still_owed

    def get(self, number: int) -> Value:
        if not number:
            return self.core.code.constant(0)
        if number in self.spills:
            return self.spills[number]
        if number not in self.values:
            value = self.deferred.pop(number, self.core.register(number).get)()
            self.values[number] = value if number < FLOAT_REGISTERS else held(value)
        return self.values[number]

    def set(self, number: int, value: Value) -> None:
        if number:
            self.values[number] = as_integer_register(value) if number < FLOAT_REGISTERS else held(value)
            self.deferred.pop(number, None)
            self.unsaved.add(number)

    def defer(self, number: int, compute: Callable[[], Value]) -> None:
        self.values.pop(number, None)
        self.deferred[number] = compute
        self.unsaved.add(number)

    def pinned(self) -> list[Value]:
        """As a region takes and gives them. All other registers must have been saved."""
        return [value.as_double() if isinstance(value, Held) else value for value in map(self.get, PINNED)]

    def unbox(self, number: int, refused: Callable[[], Any]) -> None:
        """Hold a register as a single from here on. If it is not boxed, go where `refused` says."""
        core, code = self.core, self.core.code
        if number not in self.values and number not in self.deferred:
            code.escape_if(core.cell(8 * number + 4, "register", I32).get().differs(-1), refused())
            self.values[number] = Held(core.cell(8 * number, "register", SINGLE.kind).get())
        elif (register := held(self.get(number))).form is not SINGLE:
            code.escape_if(bits_of(double := register.exact) < BOX, refused())
            singles = code.builder.bitcast(double.spread(2).ir, ir.VectorType(SINGLE.kind, 4))
            self.values[number] = Held(code.wrap(singles).lane(0))

    def settle(
        self, numbers: Iterable[int], duties: Sequence[tuple[Value, Callable[[], object]]] = ()
    ) -> None:
        """Make these registers exact. A duty is a result, and what must be done if that is a NaN."""
        code, raw = self.core.code, self._raw()
        wanted = [raw[number] for number in sorted(numbers) if number in raw] + [duty[0] for duty in duties]
        if not wanted:
            return
        tested = self.results.escape_if_nan(wanted, found := code.label())
        usual = code.builder.block
        code.goto(after := code.label())
        code.place(found)
        for _, duty in duties:
            duty()
        repairs = {number: canonical(result) for number, result in raw.items() if result.ir in tested}
        code.goto(after)
        code.place(after)
        for number, repair in repairs.items():
            exact = code.builder.phi(repair.ir.type)
            exact.add_incoming(raw[number].ir, usual)
            exact.add_incoming(repair.ir, found)
            self.results.settled.add(exact)
            self.values[number] = Held(code.wrap(exact))

    def rule_out_nans(self, results: Collection[Any]) -> None:
        """On this way, none of these results is a NaN."""
        for number, result in self._raw().items():
            if result.ir in results:
                self.results.settled.add(result.ir)
                self.values[number] = Held(result)

    def save(self, numbers: Iterable[int], is_rare: bool = False) -> None:
        """Bring these up to date in the arena. Rare code is kept short rather than fast."""
        stale = sorted(self.unsaved.intersection(numbers))  # the host pairs stores only within a cache line
        if not is_rare:
            self.settle(stale)
        for number in stale:
            value = self.get(number)
            self.core.register(number).set(value.as_double() if isinstance(value, Held) else value)
        self.unsaved.difference_update(stale)

    def save_all_but(self, numbers: Collection[int], is_rare: bool = False) -> None:
        self.save(self.unsaved.difference(numbers, PINNED), is_rare)

    def _raw(self) -> dict[int, Value]:
        return {
            number: value.number
            for number, value in self.values.items()
            if isinstance(value, Held) and value.is_raw
        }
