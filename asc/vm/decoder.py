"""Decodes guest code when it is first reached, and fills in the slots that the interpreter runs from."""

import struct
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from asc.vm import layout
from asc.vm.memory import BadAddress, Protection
from asc.vm.state import State
from isa.encoding import BASE_ROWS, Instruction, decode
from isa.semantics.traits import Flow, Traits, traits

OPERATIONS = {row.name: number for number, row in enumerate(BASE_ROWS, start=1)}  # 0 is an illegal word

_OPERANDS = struct.Struct(f"q{len(layout.FIELD_BYTES)}B")
_WORD = struct.Struct("<I")
_FIXED_CODE = Protection.READ | Protection.EXECUTE
_decode = lru_cache(maxsize=1 << 14)(decode)  # many words of a program are repeats


class Step(NamedTuple):
    """An instruction in its place."""

    pc: int
    instruction: Instruction
    traits: Traits

    @property
    def next_pc(self) -> int:
        return self.pc + self.instruction.size

    @property
    def target(self) -> int:
        return (self.pc + self.instruction.imm) & layout.WORD_MASK

    @property
    def is_call(self) -> bool:
        return self.traits.flow in (Flow.JUMP, Flow.INDIRECT) and self.instruction.rd == layout.RA

    @property
    def is_return(self) -> bool:
        return self.traits.flow is Flow.INDIRECT and self.instruction[1:3] == (0, layout.RA)

    @property
    def is_table_jump(self) -> bool:
        return self.traits.flow is Flow.INDIRECT and not (self.is_call or self.is_return)

    @property
    def successors(self) -> tuple[int, ...]:
        """Where its own function goes on, as far as the instruction tells."""
        flow = self.traits.flow
        if flow is Flow.BRANCH:
            return self.target, self.next_pc
        if flow in (Flow.NEXT, Flow.TRAP) or self.is_call:
            return (self.next_pc,)
        return (self.target,) if flow is Flow.JUMP else ()

    @property
    def destination(self) -> int:
        """The number of the register that it writes; x0 if none."""
        floating = self.traits.destination
        return 0 if floating is None else self.instruction.rd + layout.FLOAT_REGISTERS * floating

    @property
    def sources(self) -> list[int]:
        what, offset = self.instruction, layout.FLOAT_REGISTERS
        return [getattr(what, field) + offset * floating for field, floating in self.traits.sources]

    @property
    def saved(self) -> int:
        """The register that a store puts in memory."""
        return self.register("rs2", ("rs2", True) in self.traits.sources)

    @property
    def accumulates(self) -> bool:
        """Whether all that it does with its destination is to add to it."""
        addends = [self.register(field, False) for field in self.traits.addends]
        return self.destination in addends and self.sources.count(self.destination) == 1

    def register(self, field: str, floating: bool) -> int:
        return int(getattr(self.instruction, field)) + layout.FLOAT_REGISTERS * floating


class Decoder:
    def __init__(self, state: State) -> None:
        self._arena, self._memory = state.arena, state.memory
        self.steps: dict[int, Step] = {}
        self.predecessors: dict[int, set[int]] = defaultdict(set)
        self.volatile: set[int] = set()  # the steps in writable memory
        self._fixed_starts = range(0)  # of whole words in the latest mapping of fixed code
        self._code_version = state.memory.code_version
        self.forgettings = 0  # until it advances, steps are only added

    def word_at(self, pc: int) -> int:
        """The bits of the instruction at `pc`. Raises BadAddress if they are not executable."""
        word = self._parcel(pc)
        return word | self._parcel(pc + 2) << 16 if word & 3 == 3 else word

    def step_at(self, pc: int) -> Step | None:
        """None if the word is no instruction."""
        if step := self.steps.get(pc):
            return step
        if pc not in self._fixed_starts or self._code_version != self._memory.code_version:
            self._find_fixed_starts(pc)
        # Most code lies where nothing else needs looking up.
        fixed = _WORD.unpack_from(self._memory.bytes, pc)[0] if pc in self._fixed_starts else None
        word = self.word_at(pc) if fixed is None else fixed if fixed & 3 == 3 else fixed & 0xFFFF
        if (instruction := _decode(word)) is None:
            return None
        step = self.steps[pc] = Step(pc, instruction, about := traits(instruction.name))
        for successor in (pc + instruction.size,) if about.flow is Flow.NEXT else step.successors:
            self.predecessors[successor].add(pc)
        if fixed is None and (self.is_writable(pc) or self.is_writable(step.next_pc - 1)):
            self.volatile.add(pc)
            self._memory.guard_code([*self._memory.guarded_code, (pc, step.next_pc)])
        return step

    def _find_fixed_starts(self, pc: int) -> None:
        mapping = self._memory.mapping_at(pc)
        self._fixed_starts, self._code_version = range(0), self._memory.code_version
        if mapping and mapping.protection == _FIXED_CODE:
            self._fixed_starts = range(mapping.start, mapping.end - _WORD.size + 1, 2)

    def is_writable(self, address: int) -> bool:
        mapping = self._memory.mapping_at(address)
        return mapping is not None and Protection.WRITE in mapping.protection

    def literal(self, address: int, size: int) -> int | None:
        return int.from_bytes(data, "little") if (data := self.fixed_bytes(address, size)) else None

    def fixed_bytes(self, address: int, size: int) -> bytes:
        """Empty unless they lie among code that cannot be written, and so last as long."""
        mapping = self._memory.mapping_at(address)
        if mapping and mapping.protection == _FIXED_CODE and address + size <= mapping.end:
            return self._memory.bytes[address : address + size].tobytes()
        return b""

    def fixed_instruction(self, pc: int) -> Instruction | None:
        """Unlike `step_at`, it leaves no trace."""
        word = self.literal(pc, 4)
        return None if word is None else _decode(word if word & 3 == 3 else word & 0xFFFF)

    def starts_block(self, pc: int) -> bool:
        sources = self.predecessors.get(pc)
        return not sources or any(self.steps[source].traits.flow is not Flow.NEXT for source in sources)

    def prepare(self, pc: int) -> bool:
        """Fill the slots from `pc` to the next transfer of control. False if `pc` holds no instruction."""
        step = first = self.step_at(pc)
        while step:
            self.fill_slot(step)
            if step.traits.flow is not Flow.NEXT:
                break
            try:
                step = self.step_at(step.next_pc)
            except BadAddress:
                break
        return first is not None

    def fill_slot(self, step: Step) -> None:
        words, slot = self._arena.words, layout.slot_offset(step.pc)
        if (tag := words[slot // 8 + layout.SLOT_TAG]) != step.pc + 1:
            if tag:
                self._empty_slot(step.pc)
            name, rd, rs1, rs2, rs3, imm, rm, size = step.instruction
            fields = OPERATIONS[name], rd, rs1, rs2, rs3, rm, size
            _OPERANDS.pack_into(self._arena.bytes, slot + 8 * layout.SLOT_IMMEDIATE, imm, *fields)
            words[slot // 8 + layout.SLOT_TAG] = step.pc + 1

    def forget(self, addresses: set[int]) -> None:
        """Drop steps whose bytes may have changed. They must include all volatile ones."""
        for pc in addresses:
            for successor in self.steps.pop(pc).successors:
                self.predecessors[successor].discard(pc)
            self._empty_slot(pc)
        self.volatile = set()
        self.forgettings += 1
        self._memory.guard_code([])

    def _empty_slot(self, pc: int) -> None:
        slot = layout.slot_offset(pc) // 8
        for word in (layout.SLOT_TAG, layout.SLOT_HEAT, layout.SLOT_ENTRY, layout.SLOT_ENTRY + 1):
            self._arena.words[slot + word] = 0

    def _parcel(self, address: int) -> int:
        mapping = self._memory.mapping_at(address)
        if address % 2 or mapping is None or Protection.EXECUTE not in mapping.protection:
            raise BadAddress(address)
        return int.from_bytes(self._memory.bytes[address : address + 2], "little")
