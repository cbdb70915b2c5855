"""Directives that choose sections, define symbols and set options."""

from collections.abc import Callable
from functools import partial

from isa.assembler.data import advance
from isa.assembler.errors import StatementError, quote
from isa.assembler.source import parse_text, split_operands, unpack_operands
from isa.assembler.unit import Unit

_LARGEST_COMMON_ALIGNMENT = 8  # Bytes. A variable that states none is aligned to its size, up to this.

# These matter only to debuggers, unwinders and links of several files. So do all that start with .cfi_.
_IGNORED = (
    *(".globl", ".global", ".local", ".extern", ".hidden", ".protected", ".internal", ".variant_cc"),
    *(".type", ".size", ".file", ".loc", ".ident", ".addrsig", ".addrsig_sym", ".warning", ".print"),
)


def _standard_section(name: str, unit: Unit, arguments: str) -> None:
    unit.switch_to(unit.section_named(name))
    if arguments and unit.constant(arguments):
        raise StatementError(f"{name} takes no address or subsection here; sections are placed for you")


def _section(unit: Unit, arguments: str) -> None:
    name, flags, kind, *_ = *split_operands(arguments), "", "", ""
    if not name:
        raise StatementError("the section's name is missing")
    zeroed = kind[1:] == "nobits"
    flags = parse_text(flags) if flags else ""
    unit.switch_to(unit.section_named(name.strip('"'), flags, zeroed))
    if unit.section.executable and "w" in flags:  # .text exists from the start, and may be made writable.
        unit.section.writable = True


def _push_section(unit: Unit, arguments: str) -> None:
    unit.section_stack.append((unit.section, unit.previous_section))
    _section(unit, arguments)


def _pop_section(unit: Unit, _arguments: str) -> None:
    if not unit.section_stack:
        raise StatementError(".popsection has no .pushsection before it")
    unit.section, unit.previous_section = unit.section_stack.pop()


def _set(once: bool, unit: Unit, arguments: str) -> None:
    name, value = unpack_operands(arguments, 2)
    if name == ".":
        advance(unit, value)
    else:
        unit.symbols.define(name, unit.value(value), once)


def _common(unit: Unit, arguments: str) -> None:
    name, size_text, alignment = unpack_operands(arguments, 2, 1)
    size = unit.constant(size_text)
    if size < 0:
        raise StatementError(f"a size cannot be negative, and this is {size}")
    natural = min(1 << max(size - 1, 0).bit_length(), _LARGEST_COMMON_ALIGNMENT)
    with unit.inside(unit.section_named(".bss.common")):
        unit.align(unit.constant(alignment or "0") or natural)
        unit.symbols.define_label(name, unit.section.end)
        unit.fill(b"\0", size)
        bss = unit.sections[".bss"]  # To GNU as, these variables are the end of that section.
        bss.alignment = max(bss.alignment, unit.section.alignment)


def _option(unit: Unit, arguments: str) -> None:
    match arguments.partition(",")[0].strip():
        case "pic" | "nopic" as option:
            unit.pic = option == "pic"
        case "push":
            unit.option_stack.append(unit.pic)
        case "pop":
            if not unit.option_stack:
                raise StatementError(".option pop has no .option push before it")
            unit.pic = unit.option_stack.pop()
        case (
            "rvc"
            | "norvc"
            | "relax"
            | "norelax"
            | "arch"
            | "csr-check"
            | "no-csr-check"
            | "exact"
            | "noexact"
        ):
            pass  # Nothing is compressed or relaxed in any case.
        case option:
            raise StatementError(f"unknown option {quote(option)}")


def _attribute(_unit: Unit, arguments: str) -> None:
    if '"rv32' in arguments:
        raise StatementError("this is 32-bit code; compile it with -march=rv64gc -mabi=lp64d")


def _error(_unit: Unit, arguments: str) -> None:
    raise StatementError(parse_text(arguments) if arguments else "the source asks for an error here")


DIRECTIVES: dict[str, Callable[[Unit, str], None]] = {
    **{name: partial(_standard_section, name) for name in (".text", ".data", ".rodata", ".bss")},
    ".section": _section,
    ".pushsection": _push_section,
    ".popsection": _pop_section,
    ".previous": lambda unit, _: unit.switch_to(unit.previous_section),
    **dict.fromkeys((".set", ".equ", ".eqv"), partial(_set, False)),
    ".equiv": partial(_set, True),
    ".weak": lambda unit, arguments: unit.symbols.weak.update(split_operands(arguments)),
    **dict.fromkeys((".comm", ".lcomm"), _common),
    ".option": _option,
    ".attribute": _attribute,
    **dict.fromkeys((".error", ".err"), _error),
    **dict.fromkeys(_IGNORED, lambda _unit, _arguments: None),
}
