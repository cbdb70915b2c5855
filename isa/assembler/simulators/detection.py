"""Telling from its calls whether a program was written for Linux, or for which simulator."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from isa.assembler.errors import AssemblyError, Origin, StatementError, printable
from isa.assembler.operands import INTEGER_REGISTERS
from isa.assembler.source import LABEL, Statement, find_file, read_source, scan
from isa.image import Simulator

_CONSOLE_CALLS = {*range(1, 13), 30, 31, 33, 41, 42, 44, 1024}  # No program asks Linux for these.
_DOUBTFUL_CALLS = {32, 34, 35, 36, 40, 43, *range(50, 56), 58, 60}  # Linux's mkdirat, unlinkat and so on.
_SHARED_CALLS = {17, 56, 57, 59, 62, 63, 64, 80, 93, 214}
_RARS_CALLS = {3, 5, 6, 7, 8, 9, 12, 32, 33, *range(40, 61)} - {57}
_SILENT_CALLS = {9, 10, 30, 32, *range(40, 45), 93}
_VENUS_CALLS = {1, 4, 5, 9, 10, 11, *range(13, 21), 34}
_CURRENT_DIRECTORY = -100  # AT_FDCWD, which the doubtful calls take on Linux.

_SIMULATOR_NAMES = {".end_macro", ".asciiz"}
_RARS_NAMES = {".eqv", ".end_macro", ".space", ".ascii", ".float", ".double", ".include", ".section"}
_RIPES_NAMES = {".zero", ".equ", ".bss", ".long", ".short", ".2byte", ".4byte"}
_WIDE_NAMES = re.compile(
    r"ld|sd|lwu|(add|sll|srl|sra)i?w|(sub|mul|neg|divu?|remu?)w|[sz]ext\.w"
    r"|fcvt\.(lu?\..|.\.lu?)|fmv\.(x\.d|d\.x)|(amo\w+|lr|sc)\.d.*"
)
_RETURNS = ("ret", "jr")
_READ_ONLY_FIRST_OPERAND = re.compile(r"b\w+|s[bhwd]|jr")
_WORD = re.compile(r"[^\s,]+")
_REGISTER = r"(?:[xast]\d+|[sgtf]p|ra|zero)"
# A missing comma, or a return address that is saved in 32 bits.
_SIMULATOR_HABIT = re.compile(
    rf"\n(?:[a-z]++[ \t]++{_REGISTER}[ \t]++[-\w]|\.eqv[ \t]++\w++[ \t]++[^\s,]|sw[ \t]++ra\b)"
)
_WIDE_OPERAND = re.compile(  # A shift or a constant that 32 bits cannot hold.
    r"(?im)^(?:s[lr][la]i\s.*[ \t,](?:3[2-9]|[45]\d|6[0-3])|li\s.*[ \t,-](?:0x0*+[\da-f]{9,}|[1-9]\d{10,}))$"
)
_RIPES_ADDRESS = re.compile(
    rf"\n[ls][bhwd]u?[ \t,]++\w++[ \t,]++-?\d{{1,4}}[ \t,]++{_REGISTER}"
)  # lw a0 4 sp
_DEVICE_NAMES = ("LED_MATRIX", "SWITCHES", "D_PAD")
_DEVICES = re.compile(rf"\b(?:{'|'.join(_DEVICE_NAMES)})_\d+_\w+")
_SCREEN = re.compile(r"(?i)bitmap\s+display|(display|screen|frame_?buffer)_?(addr|base|width)")


class Call(NamedTuple):
    origin: Origin
    number: int | None  # None if it is not a constant.
    in_a0: int | None


def detect_simulator(statements: list[Statement], source: str) -> Simulator | None:
    """None for a Linux program. One for Venus, or for a screen, is refused."""
    program = _Program(statements, source)
    program.refuse_venus()
    if not program.is_for_simulator():
        return None
    program.refuse_screen()
    may_be_ripes = not program.needs_rars()
    return Simulator(may_be_ripes and program.suggests_ripes(), 64 if program.is_wide() else 32, may_be_ripes)


class _Program:
    def __init__(self, statements: list[Statement], source: str) -> None:
        self._source = source
        self._names = {statement.name for statement in statements}
        if ".include" in self._names:
            statements = _with_includes(statements)
            self._names = {statement.name for statement in statements}
        self._statements = statements
        self._calls = list(self._find_calls()) if "ecall" in self._names else []
        self._numbers = {call.number for call in self._calls}

    def is_for_simulator(self) -> bool:
        if self._numbers & _CONSOLE_CALLS:
            return True
        if self._numbers - {None} - _DOUBTFUL_CALLS - _SHARED_CALLS:
            return False
        if self._names & _SIMULATOR_NAMES or self._has_devices:
            return True
        if any(name == LABEL and label == "_start" for _, _, name, label in self._statements):
            return False
        if self._numbers & _DOUBTFUL_CALLS and str(_CURRENT_DIRECTORY) not in self._code:
            return True
        return _SIMULATOR_HABIT.search(f"\n{self._code}") is not None

    def needs_rars(self) -> bool:
        has_floats = any(re.fullmatch(r"f[ls][wd]|f\w+\.[sdwx].*", name) for name in self._names)
        return bool(has_floats or self._numbers & _RARS_CALLS or self._names & _RARS_NAMES)

    def suggests_ripes(self) -> bool:
        """The two agree on nearly everything that both accept. In doubt it is RARS."""
        if self._names & _RIPES_NAMES or self._numbers & {2, 214} or "ripes" in self._source.lower():
            return True
        return _RIPES_ADDRESS.search(f"\n{self._code}") is not None

    def is_wide(self) -> bool:
        return any(map(_WIDE_NAMES.fullmatch, self._names)) or _WIDE_OPERAND.search(self._code) is not None

    def refuse_venus(self) -> None:
        venus = [call for call in self._calls if call.in_a0 in _VENUS_CALLS]
        if venus and self._numbers == {None} and not re.search(r"(?i)\b(a7|x17)\b", self._code):
            raise _refusal(
                venus[0].origin,
                "this is a Venus program: it puts the call's number in a0, and those cannot run here; "
                "put the number in a7 and the argument in a0, as RARS and Ripes do",
            )

    def refuse_screen(self) -> None:
        for statement in self._statements if self._has_devices else ():
            if (device := _DEVICES.search(statement.text)) and device[0] not in self._constants:
                problem = f"{device[0]} belongs to a device on Ripes's screen, and there is no screen here"
                raise _refusal(statement.origin, problem)
        if self._numbers <= _SILENT_CALLS and _SCREEN.search(self._source):
            problem = "the program prints nothing and draws on a bitmap display, and there is no screen here"
            raise _refusal(self._statements[0].origin, problem)

    @cached_property
    def _has_devices(self) -> bool:
        return any(f"{device}_0_" in self._source for device in _DEVICE_NAMES)

    @cached_property
    def _code(self) -> str:
        return "\n".join([statement.text for statement in self._statements if '"' not in statement.text])

    @cached_property
    def _constants(self) -> dict[str, str]:
        definitions = (s.arguments for s in self._statements if s.name in (".eqv", ".equ", ".set", ".equiv"))
        return {words[0]: words[1] for words in map(_WORD.findall, definitions) if len(words) == 2}

    def _find_calls(self) -> Iterator[Call]:
        """Each ecall that has its number set on the way from the one before, or from a return."""
        since = 0
        for index, (origin, _, name, _) in enumerate(self._statements):
            if name == "ecall":
                way = self._statements[since:index]
                sets_a7, number = self._last_value("a7", way)
                if sets_a7 or not since or self._statements[since - 1].name != "ecall":
                    yield Call(origin, number, None if sets_a7 else self._last_value("a0", way)[1])
            if name == "ecall" or name in _RETURNS:
                since = index + 1

    def _last_value(self, register: str, way: list[Statement]) -> tuple[bool, int | None]:
        """Whether the register is written, and the constant that it gets."""
        for _, _, name, arguments in reversed(way):
            target, *sources = _WORD.findall(arguments) or [""]
            is_target = INTEGER_REGISTERS.get(target.lower()) == INTEGER_REGISTERS[register]
            if is_target and name != LABEL and not _READ_ONLY_FIRST_OPERAND.fullmatch(name):
                values = [source for source in sources if source.lower() not in ("zero", "x0")]
                if name in ("li", "addi", "addiw", "add", "ori", "xori") and len(values) == 1:
                    with suppress(ValueError):
                        return True, int(self._constants.get(values[0], values[0]), 0)
                return True, None
        return False, None


def _with_includes(statements: list[Statement]) -> list[Statement]:
    """These, then those of each file that they include, once. The reader reports files that are amiss."""
    statements, seen = statements.copy(), set()
    for origin, _, name, arguments in statements:
        if name == ".include":
            with suppress(StatementError, ValueError):
                path = find_file(arguments, origin)
                if (real_path := os.path.realpath(path)) not in seen:
                    seen.add(real_path)
                    statements += scan(read_source(path), path)
    return statements


def _refusal(origin: Origin, problem: str) -> AssemblyError:
    return AssemblyError(printable(f"{origin}: {problem}"))
