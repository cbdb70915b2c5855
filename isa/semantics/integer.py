"""RV64I."""

import operator
from collections.abc import Callable

from isa.semantics.hart import Hart, Trap, meaning
from isa.semantics.values import Value

Operation = Callable[[Value, Value], Value]


def arithmetic(operation: Operation, *forms: str) -> None:
    """Define up to four forms: on registers, with an immediate, and those two on 32-bit words."""

    def define(name: str, immediate: bool, bits: int) -> None:
        @meaning(name)
        def compute(hart: Hart) -> None:
            left, right = hart.rs1, hart.imm if immediate else hart.rs2
            hart.write(operation(left.low(bits), right.low(bits)).signed())

    for index, name in enumerate(forms):
        if name:
            define(name, immediate=index % 2 == 1, bits=64 if index < 2 else 32)


def shift_within_width(shift: Operation) -> Operation:
    return lambda value, amount: shift(value, amount & (value.bits - 1))


arithmetic(operator.add, "add", "addi", "addw", "addiw")
arithmetic(operator.sub, "sub", "", "subw")
arithmetic(operator.and_, "and", "andi")
arithmetic(operator.or_, "or", "ori")
arithmetic(operator.xor, "xor", "xori")
arithmetic(lambda left, right: left.less_signed(right).unsigned(), "slt", "slti")
arithmetic(lambda left, right: (left < right).unsigned(), "sltu", "sltiu")
arithmetic(shift_within_width(operator.lshift), "sll", "slli", "sllw", "slliw")
arithmetic(shift_within_width(operator.rshift), "srl", "srli", "srlw", "srliw")
arithmetic(shift_within_width(Value.shift_signed), "sra", "srai", "sraw", "sraiw")


def _branch(name: str, holds: Operation) -> None:
    meaning(name)(lambda hart: hart.branch(holds(hart.rs1, hart.rs2)))


_branch("beq", Value.equals)
_branch("bne", Value.differs)
_branch("blt", Value.less_signed)
_branch("bge", Value.at_least_signed)
_branch("bltu", operator.lt)
_branch("bgeu", operator.ge)


def _accesses(letter: str, bits: int) -> None:
    meaning(f"l{letter}")(lambda hart: hart.write(hart.load(bits).signed()))
    meaning(f"s{letter}")(lambda hart: hart.store(hart.rs2.low(bits)))
    if bits < 64:
        meaning(f"l{letter}u")(lambda hart: hart.write(hart.load(bits).unsigned()))


_accesses("b", 8)
_accesses("h", 16)
_accesses("w", 32)
_accesses("d", 64)


@meaning("lui")
def load_upper(hart: Hart) -> None:
    hart.write(hart.imm)


@meaning("auipc")
def add_upper_to_pc(hart: Hart) -> None:
    hart.write(hart.pc + hart.imm)


@meaning("jal")
def jump_and_link(hart: Hart) -> None:
    hart.write(hart.pc + hart.field("size"))
    hart.jump()


@meaning("jalr")
def jump_to_register(hart: Hart) -> None:
    target = (hart.rs1 + hart.imm) & ~1  # before the link is written: rd may be rs1
    hart.write(hart.pc + hart.field("size"))
    hart.jump(target)


@meaning("fence", "fence.i")
def fence(hart: Hart) -> None:
    """There is one hart, and a store to code takes effect at once, so nothing needs ordering."""


@meaning("ecall")
def system_call(hart: Hart) -> None:
    hart.trap(Trap.SYSTEM_CALL)


@meaning("ebreak")
def breakpoint_(hart: Hart) -> None:
    hart.trap(Trap.BREAKPOINT)
