"""Instructions' traits as a table in native code, so that the interpreter handles each trait in one place."""

from collections.abc import Callable
from functools import partial

from llvmlite import ir

from asc.vm.decoder import OPERATIONS
from isa.semantics.traits import Traits, traits
from isa.semantics.values import I8, Value

SOURCE_FIELDS = "rs1", "rs2", "rs3"


def _reads(field: str, row: Traits) -> bool:
    return any(source == field for source, _ in row.sources)


def _is_float(field: str, row: Traits) -> bool:
    return (field, True) in row.sources


def _adds(field: str, row: Traits) -> bool:
    return field in row.addends


_COLUMNS: dict[str, Callable[[Traits], int]] = {
    "access bytes": lambda row: row.access_bytes,
    "loads": lambda row: row.loads,
    "stores": lambda row: row.stores,
    "saves": lambda row: row.saves,
    "restores": lambda row: row.restores,
    "sums words": lambda row: row.sum_bits == 32,
    "uses rd": lambda row: row.destination is not None,
    "float rd": lambda row: bool(row.destination),
    **{f"uses {field}": partial(_reads, field) for field in SOURCE_FIELDS},
    **{f"float {field}": partial(_is_float, field) for field in SOURCE_FIELDS},
    **{f"adds {field}": partial(_adds, field) for field in SOURCE_FIELDS},
}


class TraitRow:
    """The traits of an operation that is known only when the code runs."""

    def __init__(self, operation: Value) -> None:
        code, width = operation.code, len(_COLUMNS)
        cells = bytearray((max(OPERATIONS.values()) + 1) * width)
        for name, number in OPERATIONS.items():
            cells[number * width : (number + 1) * width] = [cell(traits(name)) for cell in _COLUMNS.values()]
        kind = ir.ArrayType(I8, len(cells))
        self._table = ir.GlobalVariable(code.module, kind, "traits")
        self._table.initializer, self._table.global_constant = kind(cells), True
        self._table.linkage = "private"
        self._start = operation * width

    def number(self, column: str) -> Value:
        code, index = self._start.code, self._start + list(_COLUMNS).index(column)
        cell = code.builder.gep(self._table, [code.constant(0).ir, index.ir])
        return code.wrap(code.builder.load(cell)).unsigned()

    def has(self, column: str) -> Value:
        return self.number(column).differs(0)
