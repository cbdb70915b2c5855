"""Looks for NaNs once after a run of arithmetic. A NaN spreads, so only the last results need a test."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any

from isa.semantics import host
from isa.semantics.formats import Held, format_of, settled
from isa.semantics.values import Code, Value, came_out_nan


class UncheckedResults:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._results: set[Any] = set()  # by their IR
        self._last: dict[Any, Value] = {}  # those that no other result depends on
        self.duties: list[Callable[[], object]] = []  # what must be done if there is a NaN

    def add(self, result: Value, operands: Sequence[Value], if_nan: Callable[[], object] | None) -> None:
        for operand in operands:
            self._last.pop(operand.ir, None)
        self._results.add(result.ir)
        self._last[result.ir] = result
        self.duties += [if_nan] if if_nan else []

    def check(self, registers: Mapping[int, Value]) -> dict[int, Value]:
        """Emit the test. Returns new values, with canonical NaNs, for the registers that hold results."""
        if not self._last:
            return {}
        numbers = {
            register: self._code.variable(number)
            for register, value in registers.items()
            if isinstance(value, Held)
            for number in (value.parts.double, value.parts.single)
            if number.ir in self._results
        }
        with self._code.when(reduce(or_, map(came_out_nan, self._last.values())), rare=True):
            for duty in self.duties:
                duty()
            for variable in numbers.values():
                number = variable.get()
                variable.set(
                    came_out_nan(number).select(host.opaque(format_of(number).nan(self._code)), number)
                )
        self._results, self._last, self.duties = set(), {}, []
        return {register: settled(variable.get()) for register, variable in numbers.items()}
