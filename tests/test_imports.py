"""Imports point one way, also those within functions and those for type checking."""

import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent
# A module or package may import only from the lines above its own.
LAYERS = """
    isa predictors cluster programs
    asc.version asc.host
    asc.vm asc.loading asc.options
    asc.kernels asc.linux asc.output_file
    asc.console
    asc.execution
    asc.checkpoint asc.speculation
    asc.memo asc.recognizer asc.profiling
    asc.inplace asc.result
    asc.scheduler asc.rank asc.explain
    asc.simulation asc.report
    asc.session
    asc.api
    asc.notebook
    asc.studies
    asc
    asc.calibration asc.commands
"""
LEVELS = {unit: level for level, line in enumerate(LAYERS.split("\n")) for unit in line.split()}


def unit_of(module):
    parts = module.split(".")
    return ".".join(parts[:2]) if ".".join(parts[:2]) in LEVELS else parts[0]


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_part_of_asc_has_a_layer():
    parts = [*ROOT.glob("asc/[!_]*.py"), *(file.parent for file in ROOT.glob("asc/*/__init__.py"))]
    assert {f"asc.{part.stem}" for part in parts} == {unit for unit in LEVELS if unit.startswith("asc.")}


def test_imports_point_one_way():
    upward = set()
    for package in (unit for unit in LEVELS if "." not in unit):
        for file in (ROOT / package).rglob("*.py"):
            importer = unit_of(".".join(file.relative_to(ROOT).with_suffix("").parts))
            for imported in set(map(unit_of, imported_modules(file))) - {importer}:
                if LEVELS.get(imported, -1) >= LEVELS[importer]:
                    upward.add(f"{file.relative_to(ROOT)} imports {imported}")
    assert not upward
