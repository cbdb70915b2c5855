"""Assembling a source from start to finish."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from isa.assembler import hints
from isa.assembler.data import DATA_DIRECTIVES
from isa.assembler.debug_info import SourceInfo
from isa.assembler.directives import DIRECTIVES
from isa.assembler.errors import AssemblyError, Origin, StatementError, UndefinedName, printable, quote
from isa.assembler.instructions import InstructionEmitter
from isa.assembler.layout import RUNTIME_SECTION, Layout
from isa.assembler.reader import Reader
from isa.assembler.relocations import THREAD_POINTER
from isa.assembler.sections import Position
from isa.assembler.source import LABEL, Statement, read_source, scan
from isa.assembler.unit import Unit
from isa.image import Image

_RUN_OFF_THE_END = "li a0, 0"
_EXIT = "li a7, 93; ecall"
_CALL_MAIN = f"""
    ld a0, 0(sp)        # argc
    addi a1, sp, 8      # argv
    slli a2, a0, 3
    add a2, a2, a1
    addi a2, a2, 8      # envp
    lla gp, __global_pointer$
    lla tp, {THREAD_POINTER}
    call main
    {_EXIT}
"""
_CONSTRUCTOR_FAMILIES = ("preinit_array", "init_array", "fini_array", "ctors", "dtors")


def assemble(source: str, name: str = "<source>") -> Image:
    """Assemble and link a program. `name` appears in errors, and `.include` looks beside it."""
    try:
        with _collector_paused():
            return _Assembler(name).assemble(scan(source, name))
    except StatementError as error:
        raise AssemblyError(printable(str(error))) from None


def assemble_file(path: str | os.PathLike[str]) -> Image:
    name = os.fspath(path)
    try:
        source = read_source(name)
    except StatementError as error:
        raise AssemblyError(printable(str(error))) from None
    return assemble(source, name)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nearly all that assembly allocates stays alive, so looking for garbage wastes a quarter of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Assembler:
    def __init__(self, name: str) -> None:
        self._unit = Unit(name)
        self._instructions = InstructionEmitter(self._unit)
        self._entry_origins: dict[str, Origin] = {}

    def assemble(self, statements: list[Statement]) -> Image:
        unit = self._unit
        self._run(statements)
        entry, return_address = self._add_runtime()
        layout = Layout(unit)
        layout.settle()
        self._apply_fixups()
        segments = layout.segments()
        unit.diagnostics.raise_if_any()
        if entry is None:
            raise AssemblyError(printable(f"{unit.name}:1: there is no code to run; it belongs after .text"))
        return Image(
            unit.name,
            entry.address,
            segments,
            unit.symbols.public_values(),
            executable_stack=any(s.executable for s in unit.sections.values() if s.name == ".note.GNU-stack"),
            return_address=return_address.address,
            debug_info=SourceInfo(layout.sections, unit.symbols.labels),
        )

    def _run(self, statements: list[Statement]) -> None:
        unit, reader = self._unit, Reader(self._unit)
        for statement in reader.read(statements):
            unit.origin = statement.origin
            try:
                reader.handlers.get(statement.name, self._execute)(statement)
            except (StatementError, RecursionError) as error:
                unit.diagnostics.report(unit.origin, error)

    def _execute(self, statement: Statement) -> None:
        unit, section = self._unit, self._unit.section
        origin, _, name, arguments = statement
        if name == LABEL:
            unit.symbols.define_label(arguments, section.end)
            if arguments in ("_start", "main"):
                self._entry_origins[arguments] = origin
        elif name[0] != ".":
            self._instructions.emit(statement)
        elif name in DATA_DIRECTIVES:
            if section.executable:
                section.statements.append((section.end, statement))
            if section.loaded:  # The rest is debugging information, which no program can read.
                DATA_DIRECTIVES[name](unit, arguments)
        elif name in DIRECTIVES:
            DIRECTIVES[name](unit, arguments)
        elif not name.startswith(".cfi_"):
            hint = hints.for_unknown_name(name, [*DIRECTIVES, *DATA_DIRECTIVES])
            raise StatementError(f"unknown directive {quote(name)}{hint}")

    def _add_runtime(self) -> tuple[Position | None, Position]:
        """Append the code that ends a program and calls main. Returns the entry, and where it may return."""
        unit = self._unit
        name = next((name for name in ("_start", "main") if name in unit.symbols), None)
        entry = self._entry_named(name) if name else unit.first_instruction
        for section in unit.sections.values():
            if section.executable:
                with unit.inside(section):
                    unit.align(section.alignment)
        unit.section = unit.section_named(
            RUNTIME_SECTION, "awx" if entry and entry.section.writable else "ax"
        )
        self._run(scan(_RUN_OFF_THE_END, RUNTIME_SECTION))
        return_address = unit.section.end
        self._run(scan(_EXIT, RUNTIME_SECTION))
        if name == "main" and entry:
            entry = unit.section.end
            self._run(scan(_CALL_MAIN, RUNTIME_SECTION))
        return entry, return_address

    def _entry_named(self, name: str) -> Position | None:
        unit = self._unit
        origin = self._entry_origins.get(name, unit.origin)
        try:
            entry = unit.value(name)
            if not isinstance(entry, Position) or not (entry.section.executable and entry.section.loaded):
                raise StatementError(f"{name} is not in a section of code; put .text before it")
        except (StatementError, RecursionError) as error:
            unit.diagnostics.report(origin, error)
            return None
        if name == "main" and any(s.family in _CONSTRUCTOR_FAMILIES for s in unit.sections.values()):
            unit.diagnostics.report(origin, UndefinedName("__libc_start_main"))  # Which runs constructors.
        return entry

    def _apply_fixups(self) -> None:
        fixups, self._unit.fixups = self._unit.fixups, []  # They refer to the unit; this frees them at once.
        for position, origin, render in fixups:
            try:
                position.section.patch(position, render())
            except (StatementError, RecursionError) as error:
                self._unit.diagnostics.report(origin, error)
