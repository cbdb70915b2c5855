"""The code that a translation is valid for, wherever it lies and whatever it refers to.

When a program is linked anew, its functions move, and the immediates change by which they reach each other
and their data. Those are left open here, and get their values from the code that matches.
"""

import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from asc.vm import layout, placeholders
from asc.vm.decoder import Decoder, Step
from asc.vm.native.blob import Blob
from asc.vm.placeholders import Kind
from asc.vm.regions.job import ADDRESS_LIMIT, Hole
from asc.vm.translator.graph import Block, Graph
from asc.vm.translator.linear import ONE, Values, constant
from isa.encoding import Instruction
from isa.semantics.traits import Flow
from isa.semantics.traits import traits as traits_of

BRANCH_REACH_BYTES = 4096  # positions count from this far before a region, so that none is negative
FIRST_REFERENCE = 1 << placeholders.POSITION_BITS - 1  # the positions from here on stand for references

_BINDINGS = {
    Kind.ADDRESS: lambda address: address,
    Kind.SLOT: layout.slot_offset,
    Kind.LOAD_WINDOW: lambda address: layout.window_offset(address, stores=False),
    Kind.STORE_WINDOW: lambda address: layout.window_offset(address, stores=True),
    Kind.LOOP_TALLY: layout.loop_tally_offset,
}


class Pattern(NamedTuple):
    """Positions count from an origin. It holds only plain values, so that it is quick to store."""

    fixed_origin: int | None  # if the translation has taken an address for a constant
    runs: list[tuple[int, bytes]]  # the code that must be the same, by position
    # The instructions whose immediates are open: the position, the instruction without its immediate, the
    # reference that the immediate is added to (-1 for the pc), and the reference that this gives.
    sites: list[tuple[int, tuple[object, ...], int, int]]
    literals: list[tuple[int, int, int, int]]  # the reference (-1 for none), an offset, a size and the value

    def match(self, decoder: Decoder, origin: int) -> list[int] | None:
        """The value of each reference, if the code at the origin fits."""
        if self.fixed_origin not in (None, origin) or not _is_movable(origin):
            return None
        if any(decoder.fixed_bytes(origin + position, len(run)) != run for position, run in self.runs):
            return None
        references: list[int] = []
        for position, wanted, relative_to, reference in self.sites:
            found = decoder.fixed_instruction(origin + position)
            if found is None or found._replace(imm=0) != wanted:
                return None
            value = found.imm + (origin + position if relative_to < 0 else references[relative_to])
            if reference == len(references):
                references.append(value)
            if references[reference] != value or not 0 <= value < ADDRESS_LIMIT:
                return None
        for reference, offset, size, value in self.literals:
            if decoder.literal(offset + (references[reference] if reference >= 0 else 0), size) != value:
                return None
        return references


def bind(blob: Blob, holes: Sequence[Hole], origin: int, references: Sequence[int]) -> Blob:
    """The code for one place."""
    code = bytearray(blob.code)
    for offset, size, kind, position, addend in holes:
        is_near = position < FIRST_REFERENCE
        address = origin + position if is_near else references[position - FIRST_REFERENCE]
        value = _BINDINGS[kind](address) + addend  # type: ignore[index]
        code[offset : offset + size] = value.to_bytes(size, "little", signed=True)
    return blob._replace(code=bytes(code))


def origin_of(steps: Collection[int]) -> int:
    return min(steps) - BRANCH_REACH_BYTES


def _is_movable(origin: int) -> bool:
    return 0 <= origin < ADDRESS_LIMIT - FIRST_REFERENCE


class Abstraction:
    """A region's instructions with placeholders for their addresses, and the pattern that they stand for.

    Code that may change, or lies too high for the host's immediates, keeps its addresses and has no pattern.
    """

    def __init__(self, graph: Graph, leaves: Iterable[Graph], decoder: Decoder) -> None:
        blocks = {start: block for each in (graph, *leaves) for start, block in each.blocks.items()}
        steps = {step.pc: step for block in blocks.values() for step in block}
        self._decoder, self._steps = decoder, steps
        self.origin = origin = origin_of(steps)
        self.references: list[int] = []
        self.instructions: dict[int, Instruction] = {}
        self.literals: dict[int, int] = {}
        self._sites: list[tuple[int, tuple[object, ...], int, int]] = []
        self._literal_checks: list[tuple[int, int, int, int]] = []
        self._is_pinned = False
        is_compact = max(steps) - origin < FIRST_REFERENCE - 2 * BRANCH_REACH_BYTES
        runs = self._runs(steps) if is_compact and _is_movable(origin) else None
        self.base = placeholders.base(zlib.crc32(b"".join(run for _, run in runs))) if runs else 0
        self.shift = self.base - origin if runs else 0  # from an address to its placeholder
        looping = {node for loop in graph.loops.values() for node in loop.body}
        for start, block in blocks.items():
            abstract = tuple(self._abstract(block, start in looping)) if runs else block
            self.instructions |= {step.pc: step.instruction for step in abstract}
            self._find_literals(abstract)
        self.pattern = None
        if runs:
            fixed = self._runs(steps.keys() - {origin + site[0] for site in self._sites}) or []
            self.pattern = Pattern(
                origin if self._is_pinned else None, fixed, self._sites, self._literal_checks
            )

    def _runs(self, addresses: Collection[int]) -> list[tuple[int, bytes]] | None:
        """None if any of these instructions may change."""
        spans: list[list[int]] = []
        for pc in sorted(addresses):
            if not spans or spans[-1][1] != pc:
                spans.append([pc, pc])
            spans[-1][1] = self._steps[pc].next_pc
        runs = [(start - self.origin, self._decoder.fixed_bytes(start, end - start)) for start, end in spans]
        return runs if all(run for _, run in runs) else None

    def _abstract(self, block: Block, is_looping: bool) -> Iterator[Step]:
        uppers: dict[int, int] = {}  # the reference in each register that an auipc has written
        for at, step in enumerate(block):
            pc, what, traits = step
            reference, upper = None, uppers.get(what.rs1)
            if what.name == "auipc":
                # A fast loop checks an address once if it knows it, and needs none for a literal.
                if not is_looping or self._loads_literal(step, block[at + 1 :]):
                    reference = self._refer(step, -1)
                self._is_pinned |= reference is None
                value = pc + what.imm if reference is None else self._placeholder(reference)
                what = what._replace(name="lui", imm=value)
                traits = traits_of(what.name)
            elif upper is not None and _adds_lower_part(step):
                if (whole := self._refer(step, upper)) is not None:
                    what = what._replace(rs1=0, imm=self._placeholder(whole))
            elif traits.flow is Flow.JUMP and step.target not in self._steps:
                if (target := self._refer(step, -1)) is None:
                    self._is_pinned = True
                    what = what._replace(imm=what.imm - self.shift)
                else:
                    what = what._replace(imm=self._placeholder(target) - (pc + self.shift))
            uppers.pop(step.destination, None)
            if reference is not None and step.destination not in (0, layout.SP):
                uppers[step.destination] = reference
            yield Step(pc + self.shift, what, traits)

    def _loads_literal(self, upper: Step, later: Block) -> bool:
        user = next((step for step in later if upper.destination in step.sources), None)
        if user is None or not user.traits.loads:
            return False
        return bool(self._decoder.fixed_bytes(upper.target + user.instruction.imm, user.traits.access_bytes))

    def _refer(self, step: Step, relative_to: int) -> int | None:
        """Leave the step's immediate open, and give the reference that it leads to."""
        value = step.instruction.imm + (step.pc if relative_to < 0 else self.references[relative_to])
        if not 0 <= value < ADDRESS_LIMIT or self._decoder.fixed_instruction(step.pc) is None:
            return None
        if value not in self.references:
            self.references.append(value)
        reference, rest = self.references.index(value), tuple(step.instruction._replace(imm=0))
        self._sites.append((step.pc - self.origin, rest, relative_to, reference))
        return reference

    def _placeholder(self, reference: int) -> int:
        return self.base + FIRST_REFERENCE + reference

    def _find_literals(self, block: Block) -> None:
        if not any(step.instruction.name in ("lui", "auipc") for step in block):
            return
        addresses = Values().run(block)
        for step in block:
            if step.traits.loads and _is_plain_access(step) and (place := self._locate(addresses[step.pc])):
                (reference, offset), size = place, step.traits.access_bytes
                address = offset + (self.references[reference] if reference >= 0 else 0)
                if (value := self._decoder.literal(address, size)) is not None:
                    self.literals[step.pc] = value
                    self._literal_checks.append((reference, offset, size, value))

    def _locate(self, address: Mapping[object, int]) -> tuple[int, int] | None:
        """An address as a reference, or -1, and an offset."""
        offset = constant({ONE: address.get(ONE, 0)}) or 0
        match [term for term in address.items() if term[0] != ONE]:
            case []:
                return -1, offset
            case [((int(placeholder),), 1)] if placeholder >= self._placeholder(0):
                return placeholder - self._placeholder(0), offset
        return None


def _is_plain_access(step: Step) -> bool:
    """A load or a store that is not atomic."""
    return step.traits.loads != step.traits.stores and not step.traits.uses_status


def _adds_lower_part(step: Step) -> bool:
    """Whether all that it does with rs1 and its immediate is to add them."""
    return step.instruction.name in ("addi", "jalr") or _is_plain_access(step)
