"""The simulators' instructions as those of RV64.

A 32-bit program keeps every register sign-extended, as RV64's word forms do. Comparisons, branches, logic,
loads and stores then need no change.
"""

import re

from isa.assembler.errors import StatementError
from isa.assembler.expressions import signed
from isa.assembler.operands import INTEGER_REGISTERS, is_register
from isa.assembler.unit import Unit
from isa.encoding import zba, zbb, zbs

Steps = list[tuple[str, list[str]]]  # Instructions, each as a mnemonic and operands.

_WORD_FORMS = {
    name: f"{name}w"
    for name in (
        *("add", "addi", "sub", "neg", "mul", "div", "divu", "rem", "remu"),
        *("sll", "slli", "srl", "srli", "sra", "srai"),
    )
}
# On 32-bit registers most of these mean something else, and neither simulator has them.
_ONLY_RV64 = {row.name for row in (*zba.ROWS, *zbb.ROWS, *zbs.ROWS)} - {"sext.b", "sext.h", "zext.h"}
_LOADS = ("lb", "lh", "lw", "ld", "lbu", "lhu", "lwu")
_STORES = ("sb", "sh", "sw", "sd")
_SIGNED_IMMEDIATES = ("addi", "addiw", "andi", "ori", "xori", "slti", "sltiu")
_CONDITIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_JUMPS = {"j", "jal", *(f"b{condition}{suffix}" for condition in _CONDITIONS for suffix in ("", "u", "z"))}
_CSR_WRITES, _UPPERS = ("csrw", "csrs", "csrc"), ("lui", "auipc")
_RESPELLED = {*_LOADS, *_STORES, *_SIGNED_IMMEDIATES, *_JUMPS, *_CSR_WRITES, *_UPPERS}
_SMALL_NUMBER = re.compile(r"-?\d{1,4}")
_NUMBER = re.compile(r"-?(\d+|0x\w+)")
_BIT_PATTERN = re.compile(r"0[xX][0-9a-fA-F]+|0[bB][01]+")
_NEEDS_MORE_THAN_A_NAME = {"li", "la", "mulh", "mulhu", "mulhsu"}
_OFFSETS = range(-2048, 2048)


def translate(unit: Unit, bits: int, name: str, operands: list[str]) -> Steps:
    name = "j" if name == "b" else name
    if operands and name in _RESPELLED:
        operands = _respell(unit, name, operands)
    if bits == 64:
        return [(name, operands)]
    if name in _ONLY_RV64:
        raise StatementError(f"{name} is bit manipulation, which a 32-bit program cannot use")
    if name not in _NEEDS_MORE_THAN_A_NAME:
        return [(_WORD_FORMS.get(name, name), operands)]
    if len(operands) == 2 and (name == "li" or (name == "la" and _BIT_PATTERN.fullmatch(operands[1]))):
        return [(name, [operands[0], _as_word(unit, operands[1])])]
    if name.startswith("mulh") and len(operands) == 3:
        return _high_product(name, *operands)
    return [(name, operands)]


def _respell(unit: Unit, name: str, operands: list[str]) -> list[str]:
    last, others = operands[-1], operands[:-1]
    if name in _SIGNED_IMMEDIATES and not _SMALL_NUMBER.fullmatch(last) and not is_register(last.lower()):
        value = _constant(unit, last)
        if value is not None:
            is_pattern = value < 2**12 and _BIT_PATTERN.fullmatch(last)  # Ripes reads 0xfff as -1.
            return [*others, str(signed(value, 12 if is_pattern else 32) if value < 2**32 else value)]
    elif len(operands) == 3 and (name in _LOADS or name in _STORES):
        if name in _LOADS or _is_offset(_constant(unit, operands[1])):  # Ripes's "lw a0 4 sp".
            return [operands[0], f"{operands[1]}({last})"]
        return [operands[0], _as_word(unit, operands[1]), last]
    elif name in _LOADS and _BIT_PATTERN.fullmatch(last):
        return [*others, _as_word(unit, last)]
    elif name in _CSR_WRITES and is_register(operands[0]):
        return operands[::-1]
    elif name in _UPPERS and last[0] == "-":
        return [*others, f"({last}) & 0xfffff"]
    elif name in _JUMPS and _NUMBER.fullmatch(last):
        return [*others, f". + {last}"]
    return operands


def _constant(unit: Unit, text: str) -> int | None:
    value = None if text.startswith("%") else unit.value(text)
    return value if isinstance(value, int) else None


def _is_offset(value: int | None) -> bool:
    return value is not None and value in _OFFSETS


def _as_word(unit: Unit, text: str) -> str:
    """The operand with bit 31 repeated in its upper half, even if it is defined only later."""
    value = unit.value(text)
    if isinstance(value, int):
        return str(signed(value, 32))
    return f"((({text}) & 0xffffffff) ^ 0x80000000) - 0x80000000" if isinstance(value, str) else text


def _high_product(name: str, result: str, left: str, right: str) -> Steps:
    """No register is free, so the factors move to their own upper halves, and back."""
    if name == "mulh":
        return [("mul", [result, left, right]), ("srai", [result, result, "32"])]
    factors = {INTEGER_REGISTERS.get(register.lower()): register for register in (left, right)}
    shifted = {**factors, INTEGER_REGISTERS.get(result.lower()): result}
    return [
        *(("slli", [register, register, "32"]) for register in factors.values()),
        (name, [result, left, right]),
        *(("srai", [register, register, "32"]) for register in shifted.values()),
    ]
