"""Looks for NaNs once after a run of arithmetic. A NaN spreads, so only the last results need a test."""

from collections.abc import Collection, Sequence
from typing import Any

from isa.semantics.formats import FORMATS, format_of
from isa.semantics.host import came_out_nan
from isa.semantics.values import Value


class Results:
    """Knows what each floating-point result was computed from. Values are told apart by their IR."""

    def __init__(self) -> None:
        self._operands: dict[Any, list[Any]] = {}
        self._compared: dict[Any, Sequence[Value]] = {}
        self.settled: set[Any] = set()  # those that can be no NaN but the canonical one

    def add(self, result: Value, operands: Sequence[Value]) -> None:
        self._operands[result.ir] = [operand.ir for operand in operands]

    def add_comparison(self, outcome: Value, operands: Sequence[Value]) -> None:
        self._compared[outcome.ir] = operands

    def numbers_if_true(self, outcome: Value) -> set[Any]:
        """A comparison with a NaN is false, so one that holds shows these to be none."""
        operands = self._compared.get(outcome.ir, ())
        return self._earlier(operands) | {operand.ir for operand in operands}

    def escape_if_nan(self, results: Collection[Value], label: Any) -> set[Any]:
        """Branch there if any result is a NaN. Returns all that are known to be none if the code goes on."""
        earlier = self._earlier(results)
        last = {result.ir: result for result in results if result.ir not in earlier}
        for form in FORMATS:
            numbers = [number for number in last.values() if format_of(number) is form]
            for at in range(0, len(numbers), 2):
                numbers[0].code.escape_if(came_out_nan(*numbers[at : at + 2]).in_any_lane(), label)
        return earlier | last.keys()

    def _earlier(self, results: Collection[Value]) -> set[Any]:
        """All that they were computed from."""
        earlier: set[Any] = set()
        waiting = [result.ir for result in results]
        while waiting:
            fresh = set(self._operands.get(waiting.pop(), ())) - earlier
            earlier |= fresh
            waiting += fresh
        return earlier
