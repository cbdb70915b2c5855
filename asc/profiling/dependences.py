"""Tells from a trace what kind of thing each iteration passes to the next. Names play no part."""

import math
import struct
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum, auto
from fractions import Fraction
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from asc.linux.abi import as_int
from asc.profiling.trace import Carry, Site, Trace
from asc.vm.layout import FLOAT_REGISTERS
from asc.vm.translator.graph import reachable
from isa.semantics.traits import Flow

MOST_CARRIES = 300
FEW_READS = 16  # in an iteration. More that repeat are taken for an array that happens to stand still.
FEW_ELEMENTS = 4  # that a long iteration takes from others. So few are no neighbours in a sweep.
MINOR_SHARE = 0.05  # of the traced steps. A value that reaches fewer is no input of the costly part.
RANDOM_BITS = 10  # of the low 32, that change on average from one random number to the next
GENERATOR_REACH = 8  # instructions from a generator's index to where it scrambles the word that it took

_SCRAMBLERS = ("xor", "xnor", "mul", "srl", "sra", "ror", "rol", "rem", "fmul")
_EXTREMES = ("max", "min", "fmax", "fmin")
_FLOAT_SUMS = ("fadd", "fsub", "fmadd", "fmsub", "fnmsub")
_CONVERSIONS = ("fmv", "fcvt.d.s", "fcvt.s.d", "sext", "zext")


class Kind(IntEnum):
    """The gravest comes first."""

    RECURRENCE = auto()  # the work starts from the result of the iteration before
    NEIGHBOURS = auto()  # it reads elements that earlier iterations wrote, and goes on to write others
    GENERATOR = auto()  # bits are scrambled from one iteration to the next, as by a generator or a hash
    SCATTER = auto()  # it adds to elements that other iterations add to as well
    FLOAT_SUM = auto()
    POSITION = auto()  # an integer sum that says where the next result goes
    SYSTEM_CALL = auto()
    LIBRARY = auto()  # the state of a stream or the heap, which only the source can tell from the rest
    MINOR = auto()  # a running value that little of the work uses
    PREVIOUS = auto()  # the iteration before decides it, without needing it in turn


class Dependence(NamedTuple):
    kind: Kind
    site: Site  # the one that best shows it in the source
    reader: Site
    place: int
    is_register: bool
    involved: frozenset[Site]  # those that pass the value round
    is_random: bool = False  # the value looks so


def find_dependences(trace: Trace) -> list[Dependence]:
    """Counters, integer sums and extremes are left out, since speculation deals with them."""
    analysis = _Analysis(trace)
    found = [*analysis.carried(), *analysis.irregular_updates(), *analysis.system_calls()]
    return sorted(found, key=lambda dependence: dependence.kind)


class _Analysis:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._steps = trace, sum(site.count for site in trace.sites)
        self._downstream = cache(lambda site: _closure([site], lambda other: other.outputs))
        self._upstream = cache(lambda site: _closure([site], lambda other: other.inputs))

    def carried(self) -> Iterator[Dependence]:
        # Where parts are left out, the first iteration is compared with one that was joined half-way.
        first = 2 if len(self._trace.crossings) > 2 and not self._trace.is_complete else 0
        carries = [carry for carry in self._trace.carries.values() if max(carry.reads) >= first]
        traced = {carry.reader for carry in carries if carry.writer}
        for carry in [each for each in carries if each.writer or each.reader not in traced][:MOST_CARRIES]:
            reader, writer = carry.reader, carry.writer
            is_cycle = writer and writer in self._downstream(reader)
            cycle = self._downstream(reader) & self._upstream(writer) if is_cycle else frozenset()
            if kind := self._classify(carry, cycle):
                site = reader if kind is Kind.GENERATOR else writer or self._likely_writer(carry) or reader
                if carry.is_register and _is_copy(site):
                    site = min((each for each in cycle if not _is_copy(each)), key=_address, default=site)
                involved = cycle or frozenset({site, reader})
                values = [read.value for reads in carry.reads.values() for read in reads]
                is_random = reader.destination < FLOAT_REGISTERS and _are_random(values)
                yield Dependence(
                    kind, site, reader, min(carry.places), carry.is_register, involved, is_random
                )

    def irregular_updates(self) -> Iterator[Dependence]:
        """A few iterations seldom meet in one bin of a histogram, but later ones will."""
        for store in self._trace.sites if self._trace.is_complete else ():
            if store.is_scattered:
                for load in sorted(store.updated & self._upstream(store), key=_address):
                    kind = Kind.SCATTER if self._only_adds(load) else Kind.RECURRENCE
                    yield Dependence(
                        kind, store, load, min(store.addresses.values()), False, frozenset({store, load})
                    )

    def system_calls(self) -> Iterator[Dependence]:
        """Those that most iterations make, and one for input, which ended the trace before it was counted."""
        for site in self._trace.sites:
            if site.step.traits.flow is Flow.TRAP and not 0 < 2 * site.count < len(self._trace.crossings):
                yield Dependence(Kind.SYSTEM_CALL, site, site, 0, False, frozenset({site}))

    def _likely_writer(self, carry: Carry) -> Site | None:
        """The busiest store into the range that was read."""
        low, high = min(carry.places), max(carry.places)
        stores = (site for site in self._trace.sites if site.step.traits.stores)
        within = (site for site in stores if site.lowest <= high and low <= site.highest)
        return max(within, key=lambda site: site.count, default=None)

    def _only_adds(self, load: Site) -> bool:
        return all(
            (_is_copy(site) or _is_sum(site)) and not site.addressed for site in self._downstream(load)
        )

    def _classify(self, carry: Carry, cycle: frozenset[Site]) -> Kind | None:
        reached = self._downstream(carry.reader)
        is_address = carry.is_register and carry.reader.step.traits.access_bytes
        if _repeats(carry) or not (is_address or any(_is_use(site) for site in reached)):
            return None
        is_minor = sum(site.count for site in reached) < MINOR_SHARE * self._steps
        is_counter = self._is_counter(carry, cycle)
        if not (is_counter and (carry.is_register or self._decides_exit(carry))) and _scrambles(carry, cycle):
            takes_data = any(not each.step.traits.loads for site in cycle for each in site.inputs - cycle)
            return Kind.MINOR if is_minor and takes_data else Kind.GENERATOR
        if is_counter:
            return None
        if carry.is_register or (len(carry.places) == 1 and carry.writer and self._stays(carry.reader)):
            return self._classify_scalar(cycle, is_minor)
        kind = self._classify_array(carry, reached)
        is_aside = (
            is_minor and not self._trace.is_complete
        )  # such as the copying when a list of results grows
        return Kind.MINOR if is_aside and kind in (Kind.RECURRENCE, Kind.NEIGHBOURS) else kind

    def _classify_scalar(self, cycle: frozenset[Site], is_minor: bool) -> Kind | None:
        if not cycle:
            return Kind.PREVIOUS
        operations = [site for site in cycle if not _is_copy(site)]
        follows_pointers = _follows_pointers(cycle)
        if all(_is_named(site, _EXTREMES) for site in operations) and not follows_pointers:
            return None
        if all(map(_is_sum, operations)) and not follows_pointers:
            beyond = _closure(cycle, lambda site: site.outputs if _is_copy(site) or site in cycle else ())
            is_used = any(site.addressed if site in cycle else _is_use(site) for site in beyond)
            if not is_used:
                return Kind.FLOAT_SUM if any(_is_named(site, _FLOAT_SUMS) for site in operations) else None
            accesses = {each for site in _near(cycle, 3) for each in site.addressed} - cycle
            if accesses and all(site.step.traits.stores for site in accesses):
                return Kind.POSITION
        return Kind.MINOR if is_minor else Kind.RECURRENCE

    def _classify_array(self, carry: Carry, reached: frozenset[Site]) -> Kind | None:
        visits = [{read.place for read in reads} for reads in carry.reads.values()]
        is_same = self._stays(carry.reader) and visits[-1] == visits[max(0, len(visits) - 2)]
        if self._only_adds(carry.reader) and any(carry.reader in site.updated for site in reached):
            if not is_same:
                return Kind.SCATTER
            return Kind.FLOAT_SUM if any(_is_named(site, _FLOAT_SUMS) for site in reached) else None
        moves_on = carry.writer and not self._stays(carry.writer) and carry.writer.is_monotonic
        is_swept = self._trace.is_complete or len(visits[-1]) > FEW_ELEMENTS
        return Kind.NEIGHBOURS if moves_on and is_swept else Kind.RECURRENCE

    def _stays(self, site: Site) -> bool:
        """Whether it begins at one address in each iteration. The trace began in the middle of the first."""
        return len({address for iteration, address in site.addresses.items() if iteration}) <= 1

    def _is_counter(self, carry: Carry, cycle: frozenset[Site]) -> bool:
        if len(carry.places) > 1:
            return False
        values = {iteration: reads[0].value for iteration, reads in carry.reads.items()}
        if len(values) > 2:
            is_float = (
                min(carry.places) if carry.is_register else carry.reader.destination
            ) >= FLOAT_REGISTERS
            return _is_steady(values) or (is_float and _is_nearly_steady(values))
        is_once = all(site.count <= len(self._trace.crossings) + 1 for site in cycle)
        is_closed = all(not other.inputs for site in cycle if _is_sum(site) for other in site.inputs - cycle)
        return (
            bool(cycle) and is_once and is_closed and all(_is_copy(site) or _is_sum(site) for site in cycle)
        )

    def _decides_exit(self, carry: Carry) -> bool:
        tests = (site.step for site in _near([carry.reader], 4) if site.step.traits.flow is Flow.BRANCH)
        return any(not self._trace.loop.exits.isdisjoint(step.successors) for step in tests)


def _scrambles(carry: Carry, cycle: frozenset[Site]) -> bool:
    """Whether random-looking bits go round, or the value picks such bits from a table."""
    sites = set(cycle)
    is_index = all(site.destination < FLOAT_REGISTERS for site in cycle) and not _follows_pointers(cycle)
    if is_index and (cycle or not carry.is_register):
        start = cycle or [carry.reader]
        loads = [site for site in _near(start, GENERATOR_REACH // 2) if site.step.traits.loads]
        sites |= _near([load for load in loads if _looks_random(load)], GENERATOR_REACH // 2)
    scrambles = any(_is_named(site, _SCRAMBLERS) and _looks_random(site) for site in sites)
    return scrambles and all(
        _looks_random(site) for site in [carry.reader] if site.destination >= FLOAT_REGISTERS
    )


def _follows_pointers(cycle: frozenset[Site]) -> bool:
    return any(each.step.traits.loads for site in cycle for each in site.addressed & cycle)


def _looks_random(site: Site) -> bool:
    values = site.results
    if site.destination >= FLOAT_REGISTERS:  # some generators keep their integers in doubles
        numbers = list(map(_as_double, values))
        values = list(map(int, numbers)) if all(number.is_integer() for number in numbers) else []
    return _are_random(values)


def _are_random(values: list[int]) -> bool:
    changes = [((before ^ after) & 0xFFFF_FFFF).bit_count() for before, after in pairwise(values)]
    is_small = all((value + (1 << 20)) & 0xFFFF_FFFF < 1 << 21 for value in values)  # only its sign changes
    return len(set(values)) > 2 and sum(changes) >= RANDOM_BITS * len(changes) and not is_small


def _repeats(carry: Carry) -> bool:
    """Whether each iteration finds what the one before found."""
    first, *rest = carry.reads.values()
    return bool(rest) and len(first) <= FEW_READS and all(reads == first for reads in rest)


def _is_steady(values: dict[int, int]) -> bool:
    """The values are by iteration. Only their low 32 bits count, since an `int` wraps there."""
    pairs = pairwise(item for item in values.items() if item[0])
    slopes = {Fraction(as_int(after - before), j - i) for (i, before), (j, after) in pairs}
    return len(slopes) <= 1


def _is_nearly_steady(values: dict[int, int]) -> bool:
    steps = [after - before for before, after in pairwise(map(_as_double, values.values()))]
    return all(math.isclose(step, steps[0], rel_tol=1e-6) for step in steps)


def _as_double(bits: int) -> float:
    number: float = struct.unpack("<d", bits.to_bytes(8, "little"))[0]
    return number


def _is_named(site: Site, prefixes: tuple[str, ...]) -> bool:
    return site.step.instruction.name.startswith(prefixes)


def _is_sum(site: Site) -> bool:
    return bool(site.step.traits.sum_bits) or _is_named(site, _FLOAT_SUMS)


def _is_copy(site: Site) -> bool:
    what, traits = site.step.instruction, site.step.traits
    is_move = bool(traits.sum_bits) and len(site.sources) == 1 and not what.imm
    is_float_move = what.name.startswith("fsgnj.") and what.rs1 == what.rs2
    return traits.loads != traits.stores or is_move or is_float_move or _is_named(site, _CONVERSIONS)


def _is_use(site: Site) -> bool:
    return not _is_copy(site) or bool(site.addressed)


def _address(site: Site) -> int:
    return site.step.pc


def _near(starts: Iterable[Site], distance: int) -> set[Site]:
    sites = set(starts)
    for _ in range(distance):
        sites |= {output for site in sites for output in site.outputs}
    return sites


def _closure(starts: Iterable[Site], neighbours: Callable[[Site], Iterable[Site]]) -> frozenset[Site]:
    return frozenset(reachable(starts, neighbours))
