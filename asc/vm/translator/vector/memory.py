"""The loads and stores of one round of a vector loop, with their marks in the tracked form."""

from collections.abc import Callable, Iterable
from functools import reduce

from llvmlite import ir

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.layout import FLOAT_REGISTERS
from asc.vm.native import marks
from asc.vm.native.core import Cell
from asc.vm.translator.linear import constant, evaluate
from asc.vm.translator.registers import Registers
from asc.vm.translator.vector.accesses import Access, Family, find_tiles
from isa.semantics.formats import DOUBLE, SINGLE
from isa.semantics.values import Value

Marking = Callable[[Step], Value]  # whether an access marks its bytes
Tile = list[list[Access]]


class RoundMemory:
    """All loads are marked before all stores. At worst, that guards a byte which the round overwrote."""

    def __init__(self, initial: Registers, laps: Value, lanes: int, marking: Marking) -> None:
        """For the round that follows so many laps."""
        self._initial, self._laps, self._lanes, self._marking = initial, laps, lanes, marking
        self._core, self._code = initial.core, initial.core.code

    def load(self, family: Family) -> dict[int, Value | list[Value]]:
        """What each load gives, by its place: a vector, a value for each lane, or one for all lanes."""
        order, loaded = self._laps_by_address(family), dict[int, Value | list[Value]]()
        for tile in find_tiles(family):
            if tile[0][0].step.traits.loads:
                whole = self._cell(family, tile[0][0], order[0], self._lanes * len(tile)).get()
                self._mark_tile(family, tile)
                for column, same in enumerate(tile):
                    part = whole.shuffled([row * len(tile) + column for row in order])
                    loaded.update({access.place: part for access in same})
        for access in family.members:
            if access.step.traits.loads and access.place not in loaded:
                lanes = range(self._lanes if family.stride else 1)
                values = [self._cell(family, access, lane).get() for lane in lanes]
                self._mark(family, access, lanes)
                loaded[access.place] = values if family.stride else values[0]
        return loaded

    def store(
        self, family: Family, vector_at: Callable[[int], Value], lane_at: Callable[[int, int], Value]
    ) -> None:
        """The two functions give what the store at a place stores, in all lanes or in one."""
        order, tiled = self._laps_by_address(family), set[int]()
        for tile in find_tiles(family):
            if tile[0][0].step.traits.stores:
                tiled.update(same[0].place for same in tile)
                columns = [vector_at(same[0].place).spread(self._lanes) for same in tile]
                whole = reduce(_joined, columns).shuffled(
                    [column * self._lanes + row for row in order for column in range(len(tile))]
                )
                self._cell(family, tile[0][0], order[0], whole.lanes).set(whole)
                self._mark_tile(family, tile)
        for access in family.members:
            if access.step.traits.stores and access.place not in tiled:
                lanes = range(0 if family.stride else self._lanes - 1, self._lanes)
                for lane in lanes:
                    self._cell(family, access, lane).set(lane_at(access.place, lane))
                self._mark(family, access, lanes)

    def _mark_tile(self, family: Family, tile: Tile) -> None:
        accesses = [access for same in tile for access in same]
        if len({str(self._marking(access.step).ir) for access in accesses}) == 1:
            self._mark(family, tile[0][0], self._laps_by_address(family)[:1], self._lanes * len(tile))
        else:
            for access in accesses:
                self._mark(family, access, range(self._lanes))

    def _mark(self, family: Family, access: Access, lanes: Iterable[int], count: int = 0) -> None:
        if (is_marking := self._marking(access.step)).constant != 0:
            with self._code.when(is_marking):
                for lane in lanes:
                    mark = marks.store if access.step.traits.stores else marks.load
                    mark(self._core, self._address(family, access, lane), 8 * access.size, count)

    def _address(self, family: Family, access: Access, lane: int) -> Value:
        base, stride = (
            evaluate(form, self._code, self._initial.get) for form in (family.base, family.stride)
        )
        return base + self._laps * stride + stride * lane + access.offset

    def _cell(self, family: Family, access: Access, lane: int, count: int = 0) -> Cell:
        """`count` elements from an access of one lane, or else just the one."""
        step = access.step
        is_float = max(step.destination, step.saved * step.traits.stores) >= FLOAT_REGISTERS
        kind = (SINGLE if access.size == 4 else DOUBLE).kind if is_float else ir.IntType(8 * access.size)
        address = self._address(family, access, lane) + layout.MEMORY
        return self._core.cell(address, "memory", ir.VectorType(kind, count) if count else kind)

    def _laps_by_address(self, family: Family) -> range:
        lanes = range(self._lanes)
        return lanes if (constant(family.stride) or 0) >= 0 else lanes[::-1]


def _joined(first: Value, second: Value) -> Value:
    """One vector after another that is no longer."""
    padded = second.shuffled([lane % second.lanes for lane in range(first.lanes)])
    return first.shuffled(range(first.lanes + second.lanes), padded)
