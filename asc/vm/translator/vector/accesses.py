"""A vector round makes all its loads before its first store. That must not change what any load gets."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, product
from typing import NamedTuple

from asc.vm.decoder import Step
from asc.vm.translator.iteration import Iteration
from asc.vm.translator.linear import ONE, Linear, combine, constant, evaluate
from isa.semantics.values import Value

MOST_INTERLEAVED = 4  # accesses that share a vector; more take too many shuffles


class Access(NamedTuple):
    place: int  # in the order of the lap
    step: Step
    offset: int

    @property
    def size(self) -> int:
        return self.step.traits.access_bytes


class Family(NamedTuple):
    """Accesses that stay a constant distance apart."""

    base: Linear
    stride: Linear
    members: list[Access]


def find_families(steps: Iterable[tuple[int, Step]], iteration: Iteration) -> list[Family] | None:
    """None if some address does not move by a steady stride."""
    families: list[Family] = []
    for place, step in steps:
        address = iteration.addresses[step.pc]
        if (stride := iteration.stride(address)) is None:
            return None
        base = {symbol: factor for symbol, factor in address.items() if symbol != ONE}
        if not any(family.base == base for family in families):
            families.append(Family(base, stride, []))
        access = Access(place, step, constant(combine(address, base, -1)) or 0)
        next(family for family in families if family.base == base).members.append(access)
    return families


def find_tiles(family: Family) -> Iterator[list[list[Access]]]:
    """Loads, or stores, that together cover every byte of a stride. Each tile lists them by rising offset."""
    stride = abs(constant(family.stride) or 0)
    kinds: dict[tuple[bool, int], dict[int, list[Access]]] = defaultdict(lambda: defaultdict(list))
    for access in family.members:
        if 0 < stride <= MOST_INTERLEAVED * access.size and stride % access.size == 0:
            kinds[access.step.traits.stores, access.size][access.offset].append(access)
    for (_, size), by_offset in kinds.items():
        for first in sorted(by_offset):
            if all(offset in by_offset for offset in range(first, first + stride, size)):
                yield [by_offset.pop(offset) for offset in range(first, first + stride, size)]


def clashes_with_itself(family: Family, lanes: int) -> bool:
    if (stride := constant(family.stride)) is None:
        return any(access.step.traits.stores for access in family.members)
    return any(low < 0 < high for low, high in _clashes(family, family, stride, lanes))


def rivals(families: list[Family]) -> list[tuple[Family, Family]]:
    return [
        (one, other)
        for one, other in combinations(families, 2)
        if any(access.step.traits.stores for access in one.members + other.members)
    ]


def may_clash(one: Family, other: Family, lanes: int, laps: Value, register: Callable[[int], Value]) -> Value:
    """Families that move together need only be a round apart. Others must be apart in all the laps."""
    if one.stride == other.stride and (stride := constant(one.stride)) is not None:
        ranges = [*_clashes(one, other, stride, lanes)]
        ranges += [(-high, -low) for low, high in _clashes(other, one, stride, lanes)]
        low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
        distance = evaluate(combine(other.base, one.base, -1), laps.code, register)
        return distance - (low + 1) < high - low - 1
    (start, end), (other_start, other_end) = (_extent(family, laps, register) for family in (one, other))
    return (start < other_end) & (other_start < end)


def stop_at_fixed_places(
    families: list[Family], lanes: int, spare: Value, register: Callable[[int], Value]
) -> Value:
    """A loop may run over a place that it accesses in every lap. Only the laps near that need be scalar.

    Returns how many laps are to follow the first before the loop is entered anew.
    """
    for pair in rivals(families):
        fixed, moving = sorted(pair, key=lambda family: bool(family.stride))
        if not fixed.stride and (stride := constant(moving.stride) or 0) > 0:
            one_lap = spare.like(1)
            (start, end), (first, after_first) = (
                _extent(each, one_lap, register) for each in (fixed, moving)
            )
            is_near = start < after_first + lanes * stride
            most = is_near.select((end - first) // stride, (start - after_first) // stride)
            spare = (first < end).select(spare.minimum(most), spare)
    return spare


def _clashes(storing: Family, other: Family, stride: int, lanes: int) -> Iterator[tuple[int, int]]:
    """The open ranges of distances from the first family's base to the other's at which order matters."""
    for store, access in product(storing.members, other.members):
        if not store.step.traits.stores or (access is store and not stride):  # only its last lane is stored
            continue
        if access.step.traits.stores:
            laps_later = [lap for lap in range(1 - lanes, lanes) if lap or access is not store]
        else:
            laps_later = list(range(access.place < store.place, lanes))
        for lap in laps_later:
            meeting = store.offset - access.offset - lap * stride
            yield meeting - access.size, meeting + store.size


def _extent(family: Family, laps: Value, register: Callable[[int], Value]) -> tuple[Value, Value]:
    base, stride = (evaluate(form, laps.code, register) for form in (family.base, family.stride))
    first = base + min(access.offset for access in family.members)
    last = first + stride * (laps - 1)
    size = max(access.offset + access.size for access in family.members) - min(
        access.offset for access in family.members
    )
    return first.minimum(last), first.maximum(last) + size
