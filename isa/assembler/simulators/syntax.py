"""Operands as the simulators split them: at commas or at spaces."""

import re

from isa.assembler.operands import is_register
from isa.assembler.source import LOOSE_STRING

# A minus that touches only what follows it is a sign, as in "addi t0 t0 -1".
_JOINS_BOTH_SIDES = r"[+*/|&^:<>]|-(?=\s)|(?<=[\w)])-"
_OPERAND = re.compile(
    rf"{LOOSE_STRING}|(?:(?:{_JOINS_BOTH_SIDES}|\()\s*+|[^\s,\"]|\s++(?={_JOINS_BOTH_SIDES}|\)))++|\s+"
)
_PLAIN = re.compile(r"[\w\s,.]*+(?:-\w[\w\s,.]*+)*+(?:(?<=\w)\(\w++\))?")  # Most are.


def split_loosely(arguments: str) -> list[str]:
    """
    >>> split_loosely("t0 t1 -1"), split_loosely("a0, 4 (sp),"), split_loosely("a0 (sp)")
    (['t0', 't1', '-1'], ['a0', '4(sp)'], ['a0', '(sp)'])
    """
    if _PLAIN.fullmatch(arguments):
        return arguments.replace(",", " ").split()
    operands: list[str] = []
    for operand in filter(None, map(str.strip, _OPERAND.findall(arguments))):
        is_base = operand[0] == "(" and is_register(operand[1:-1].strip().lower())
        if is_base and operands and not is_register(operands[-1].lower()):
            operands[-1] += operand
        else:
            operands.append(operand)
    return operands
