"""Marks a run of saves, or of restores, together: two words at a time, and with one test for all."""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from llvmlite import ir

from asc.vm import layout
from asc.vm.native import marks
from asc.vm.native.core import Core
from isa.semantics import host
from isa.semantics.values import I64, Value, Variable

_PAIR = ir.VectorType(I64, 2)


class _Word(NamedTuple):
    address: Value
    register: int  # whose copy is followed, or 0


class StackMarks:
    """Holds back the marks of words at offsets from one value of sp. They are all stores, or all loads."""

    def __init__(self, core: Core) -> None:
        self._core, self._code = core, core.code
        self._words: dict[int, _Word] = {}  # by their offsets
        self._sp, self._stores = core.code.constant(0), False
        self._restored: Variable | None = None

    def add(self, sp: Value, offset: int, register: int, stores: bool) -> None:
        is_apart = all(offset != other and (offset - other) % 8 == 0 for other in self._words)
        if self._words and (not is_apart or sp is not self._sp or stores != self._stores):
            self.flush()
        self._sp, self._stores = sp, stores
        self._words[offset] = _Word(sp + offset, register)
        if register and not stores and self._restored is None:
            self._restored = self._code.variable(self._code.constant(0))

    def flush(self) -> None:
        """Must come before the marks of any other access."""
        self._emit()
        self._words = {}

    def on_way_out(self) -> Value | None:
        """The run goes on beside it. Returns the mask of the registers restored from their own copies."""
        self._emit()
        return None if self._restored is None else self._restored.get()

    def _emit(self) -> None:
        if self._words:
            (self._mark_stores if self._stores else self._mark_loads)()

    def _mark_stores(self) -> None:
        core, code = self._core, self._code
        for offset, written in self._pieces():
            core.cell(offset, "mark", written.ir.type).set(written)
        words = (self._words[offset] for offset in sorted(self._words))
        if copies := [(address, code.constant(register)) for address, register in words if register]:
            marks.save(core, copies)

    def _mark_loads(self) -> None:
        """Usually the stretch itself has written all the words, and there is nothing to mark."""
        core, code = self._core, self._code
        differences: dict[Any, list[Value]] = {}
        for offset, written in self._pieces():
            kind = written.ir.type
            differences.setdefault(kind, []).append(core.cell(offset, "mark", kind).get() ^ written)
        tests = [
            code.wrap(
                code.builder.bitcast(reduce(or_, values).ir, ir.IntType(128) if kind == _PAIR else I64)
            ).differs(0)
            for kind, values in differences.items()
        ]
        with code.when(reduce(or_, tests), rare=True):
            for address, register in self._words.values():
                if register and self._restored:
                    marks.restore(core, address, code.constant(register), self._restored)
                else:
                    marks.stack_load(core, address)

    def _pieces(self) -> Iterator[tuple[Value, Value]]:
        """Where the write marks lie, each with what it holds once it is written."""
        code, base = self._code, self._sp + layout.WRITE_MARKS
        if len(self._words) > 1:  # or LLVM loads a 64-bit constant for each
            base = host.opaque(base)
        for offset in self._words:
            if offset ^ 8 not in self._words:
                yield base + offset, code.constant(marks.ALL_WRITTEN)
            elif not offset & 8:
                yield base + offset, code.wrap(_PAIR([marks.ALL_WRITTEN] * 2))
