"""Runs an instruction's meaning on values that may be vectors."""

from collections.abc import Callable, Mapping, Sequence

from llvmlite import ir

from asc.vm.decoder import Step
from asc.vm.layout import FLOAT_REGISTERS, STATUS
from asc.vm.native.core import Core
from asc.vm.translator.nans import Results
from asc.vm.translator.registers import as_integer_register
from isa.semantics import MEANINGS, Hart, Trap
from isa.semantics.formats import as_integer, held
from isa.semantics.values import I64, POINTER, VOID, ScalarOnly, Value, Variable

Duties = list[tuple[Value, Callable[[], object]]]


class Lanes(Hart):
    rounds_as_host = True

    def __init__(self, core: Core, results: Results) -> None:
        self._core, self.code, self._results = core, core.code, results
        self.duties: Duties = []

    def run(self, step: Step, operands: Mapping[int, Value], loaded: Value | None = None) -> Value:
        """What the step puts in its register or in memory, or whether it branches."""
        self._step, self._operands, self._loaded = step, operands, loaded
        self._outcome = self.code.constant(0)
        MEANINGS[step.instruction.name](self)
        return self._outcome

    def field(self, name: str) -> Value:
        return self.code.constant(self._step.pc if name == "pc" else getattr(self._step.instruction, name))

    def read(self, field: str, floating: bool = False) -> Value:
        return self._operands[self._step.register(field, floating)]

    def write(self, value: Value, floating: bool = False) -> None:
        self._outcome = held(value) if floating else as_integer_register(value)

    def load(self, bits: int) -> Value:
        assert self._loaded is not None
        return self._loaded.reinterpret(ir.IntType(bits))

    def store(self, value: Value) -> None:
        self._outcome = as_integer(value)

    def branch(self, condition: Value) -> None:
        self._outcome = condition

    def jump(self, target: Value | None = None) -> None:
        """The dataflow has followed it."""

    def computed(self, result: Value, operands: Sequence[Value], if_nan: Callable[[], object] | None) -> None:
        self._results.add(result, operands)
        if if_nan:
            self.duties.append((result, if_nan))

    def status(self) -> Value:
        return self._core.word(STATUS).get()

    def set_status(self, status: Value, may_change_rounding: bool = False) -> None:
        raise AssertionError("a loop that changes the status is not vectorized")

    def trap(self, trap: Trap, condition: Value | None = None) -> None:
        raise AssertionError("a loop that can trap is not vectorized")


def has_vector_form(step: Step) -> bool:
    """Found by trying its meaning in a function that is thrown away."""
    core = Core.of_new_function(
        ir.Module(), "trial", ir.FunctionType(VOID, [POINTER]), defines_subroutines=False
    )
    code = core.code
    unknown = Variable(code, ir.VectorType(I64, 2)).get()
    operands = {number: unknown if number < FLOAT_REGISTERS else held(unknown) for number in step.sources}
    try:
        Lanes(core, Results()).run(step, operands)
    except ScalarOnly:
        return False
    return True
