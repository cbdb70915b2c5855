"""What an instruction's meaning may do. The interpreter and the translator each provide a Hart."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

from isa.semantics.host import came_out_nan
from isa.semantics.values import Code, Value

# The status word holds fcsr in its low byte, and above it the LR/SC reservation.
ROUNDING_SHIFT = 5
RESERVATION_SHIFT = 8


def rounding_mode(status: Value) -> Value:
    return (status >> ROUNDING_SHIFT) & 7


class Trap(Enum):
    SYSTEM_CALL = auto()
    BREAKPOINT = auto()
    ILLEGAL = auto()
    MISALIGNED = auto()


class Hart(ABC):
    """One instruction's view of the machine. All values are 64-bit integers unless said otherwise.

    A meaning touches registers and memory unconditionally, and traps before it changes anything.
    """

    code: Code
    rounds_as_host: bool  # frm is known to be below HOST_ROUNDING_MODES

    @abstractmethod
    def field(self, name: str) -> Value:
        """A field of the Instruction, or its `pc`. In translated code it is a constant."""

    @abstractmethod
    def read(self, field: str, floating: bool = False) -> Value:
        """The bits of the register that a field names."""

    @abstractmethod
    def write(self, value: Value, floating: bool = False) -> None:
        """Set register rd."""

    @abstractmethod
    def load(self, bits: int) -> Value:
        """That many bits from the address rs1 + imm."""

    @abstractmethod
    def store(self, value: Value) -> None:
        """Put a value of any width at the address rs1 + imm."""

    @abstractmethod
    def status(self) -> Value: ...

    @abstractmethod
    def set_status(self, status: Value, may_change_rounding: bool = False) -> None: ...

    @abstractmethod
    def branch(self, condition: Value) -> None:
        """Go on at pc + imm if the condition holds."""

    @abstractmethod
    def jump(self, target: Value | None = None) -> None:
        """Go on at the target, by default pc + imm."""

    @abstractmethod
    def trap(self, trap: Trap, condition: Value | None = None) -> None:
        """Stop before this instruction, always or if the condition holds."""

    def inline_if_translated(
        self, name: str, returns: Any, arguments: Sequence[Value], body: Callable[..., Any]
    ) -> Any:
        """Emit `body` in place where speed counts, and elsewhere call it as a subroutine."""
        if self.pc.constant is None:
            return self.code.subroutine(name, returns, arguments, body)
        return body(self.code, *arguments)

    def read_number(self, field: str, bits: int) -> Value:
        """As `read`, for a float register that the instruction takes for a number of this width."""
        return self.read(field, floating=True)

    def computed(self, result: Value, operands: Sequence[Value], if_nan: Callable[[], object] | None) -> None:
        """Note a host number that is a NaN if any operand is.

        If it is a NaN, `if_nan` must run before the flags are next looked at. It does no harm otherwise.
        """
        if if_nan:
            with self.code.when(came_out_nan(result).in_any_lane(), rare=True):
                if_nan()

    @property
    def rs1(self) -> Value:
        return self.read("rs1")

    @property
    def rs2(self) -> Value:
        return self.read("rs2")

    @property
    def imm(self) -> Value:
        return self.field("imm")

    @property
    def pc(self) -> Value:
        return self.field("pc")


Meaning = Callable[[Hart], None]
MEANINGS: dict[str, Meaning] = {}


def meaning(*names: str) -> Callable[[Meaning], Meaning]:
    """Register a function as the meaning of these instructions."""

    def register(function: Meaning) -> Meaning:
        MEANINGS.update(dict.fromkeys(names, function))
        return function

    return register
