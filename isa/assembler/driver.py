"""Assembling a source from start to finish."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from isa.assembler import hints
from isa.assembler.data import DATA_DIRECTIVES
from isa.assembler.debug_info import SourceInfo
from isa.assembler.directives import DIRECTIVES
from isa.assembler.errors import (
    AssemblyError,
    Origin,
    StatementError,
    UndefinedName,
    UndefinedSymbols,
    printable,
    quote,
)
from isa.assembler.instructions import InstructionEmitter
from isa.assembler.layout import RUNTIME_SECTION, Layout
from isa.assembler.reader import Reader
from isa.assembler.relocations import THREAD_POINTER
from isa.assembler.sections import Position
from isa.assembler.simulators.detection import detect_simulator
from isa.assembler.source import LABEL, Statement, read_source, scan
from isa.assembler.unit import Unit
from isa.image import Image, Simulator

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
    with _assembling():
        statements = scan(source, name)
        try:
            return _Assembler(name, detect_simulator(statements, source)).assemble([statements])
        except AssemblyError as error:
            if hint := hints.for_source(source, str(error)):
                raise AssemblyError(f"{error}\n{hint}") from None
            raise


def assemble_file(path: str | os.PathLike[str]) -> Image:
    with _assembling():
        return assemble(read_source(os.fspath(path)), os.fspath(path))


def assemble_for_simulator(paths: Sequence[str]) -> Image | None:
    """Assemble and link the files of a RARS or Ripes program. None if they are for Linux."""
    with _assembling():
        sources = [read_source(path) for path in paths]
        files = list(map(scan, sources, paths))
        simulator = detect_simulator([statement for file in files for statement in file], "\n".join(sources))
        return _Assembler(paths[0], simulator).assemble(files) if simulator else None


@contextmanager
def _assembling() -> Iterator[None]:
    # Nearly all that assembly allocates stays alive, so looking for garbage wastes a quarter of its time.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    except StatementError as error:
        raise AssemblyError(printable(str(error))) from None
    finally:
        if not gc.get_freeze_count():  # Count it all as old, or the next collection would visit it after all.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


class _Assembler:
    def __init__(self, name: str, simulator: Simulator | None) -> None:
        self._unit, self._simulator = Unit(name), simulator
        self._instructions = InstructionEmitter(self._unit)
        self._entry_origins: dict[str, Origin] = {}

    def assemble(self, files: list[list[Statement]]) -> Image:
        unit, starts_at_top = self._unit, False
        if self._simulator:
            starts_at_top = self._run_translated(files, self._simulator)
        else:
            self._run(*files)
        entry, return_address = self._add_runtime(starts_at_top)
        layout = Layout(unit, self._simulator)
        layout.settle()
        self._apply_fixups()
        segments = layout.segments()
        self._raise_errors()
        if entry is None:
            raise AssemblyError(printable(f"{unit.name}:1: there is no code to run; it belongs after .text"))
        return Image(
            unit.name,
            entry.address,
            segments,
            unit.symbols.public_values(),
            executable_stack=any(s.executable for s in unit.sections.values() if s.name == ".note.GNU-stack"),
            return_address=return_address.address,
            simulator=self._simulator,
            debug_info=SourceInfo(layout.sections, unit.symbols.labels),
        )

    def _raise_errors(self) -> None:
        unit = self._unit
        try:
            unit.diagnostics.raise_if_any()
        except UndefinedSymbols as undefined:
            if self._simulator:  # No C library can help.
                raise AssemblyError(f"{undefined}\nif the program has more files, name them all") from None
            undefined.starts_at_main = "main" in unit.symbols and "_start" not in unit.symbols
            raise

    def _run(self, statements: list[Statement]) -> None:
        Reader(self._unit, self._execute).read(statements)

    def _run_translated(self, files: list[list[Statement]], simulator: Simulator) -> bool:
        """True if the program starts at its first instruction even if it has a main."""
        from isa.assembler.simulators.reader import SimulatorReader
        from isa.assembler.simulators.translator import Translator

        translator = Translator(self._unit, simulator, self._execute)
        SimulatorReader(self._unit, translator.execute).read_files(files)
        translator.define_labels()
        return not translator.starts_with_subroutine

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

    def _add_runtime(self, starts_at_top: bool) -> tuple[Position | None, Position]:
        """Append the code that ends a program and calls main. Returns the entry, and where it may return."""
        unit = self._unit
        name = next((name for name in ("_start", "main") if name in unit.symbols), None)
        if starts_at_top and name != "_start":
            name = None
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
        if name == "main" and entry and not self._simulator:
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
        for position, origin, render, arguments in fixups:
            try:
                position.section.patch(position, render(*arguments))
            except (StatementError, RecursionError) as error:
                self._unit.diagnostics.report(origin, error)
