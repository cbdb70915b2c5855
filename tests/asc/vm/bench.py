"""Runs single instructions on thousands of operands, in the VM.

Each instruction sits in a snippet of its own. A driver, which is guest code too, loads a case from a table,
jumps to the snippet and records the registers.
"""

import random
import struct
from functools import cache
from typing import NamedTuple

from asc.vm.layout import Stop
from isa.encoding import ROWS, Instruction, encode
from isa.semantics.traits import Flow, traits
from tests.asc.vm.operands import triples
from tests.asc.vm.rig import READ_EXECUTE, Rig, machine_code

DRIVER, SNIPPETS, CASES, SCRATCH, RECORDS = 0x1_0000, 0x2_0000, 0x10_0000, 0x20_0000, 0x30_0000
AREA_BYTES, SCRATCH_BYTES, SNIPPET_BYTES = 0x10_0000, 0x1_0000, 32
SKIP = 8  # how far branches and jumps go
DYNAMIC, MODES = 7, 5
CASE = struct.Struct("4Q")  # three operands and fcsr
RECORDED = ("ra", "sp", "s0", "s1", "a0", "t5", "f0", "f8", "f9", "f10", "t0")
RECORD = struct.Struct(f"{len(RECORDED)}Q")

# rd, rs1, rs2 and rs3: all apart, the same in two ways, and with x0.
_REGISTERS = [(10, 8, 9, 11), (8, 8, 9, 11), (9, 8, 8, 8), (0, 8, 0, 11), (10, 0, 9, 11)]
_RECORDING = "\n".join(
    f"{'fsd' if name[0] == 'f' else 'sd'} {name}, {8 * index}(s4)" for index, name in enumerate(RECORDED)
)
# s2 and s3 bound the cases, s4 points to the records and s5 to the snippet. s6 offsets the first operand.
_DRIVER = f"""
next:   ld s0, 0(s2);  ld s1, 8(s2);  ld a0, 16(s2);  ld t0, 24(s2)
        fmv.d.x f8, s0;  fmv.d.x f9, s1;  fmv.d.x f11, a0;  fmv.d.x f0, s1;  fmv.d.x f10, a0
        add s0, s0, s6;  mv sp, s0;  li ra, 0;  li t5, 0;  li t6, 1
        fscsr t0
        jalr s7, s5
        frcsr t0
        {_RECORDING}
        addi s2, s2, {CASE.size};  addi s4, s4, {RECORD.size}
        bltu s2, s3, next
        ecall
"""


class Variant(NamedTuple):
    """An instruction, with the address of its snippet."""

    instruction: Instruction
    address: int

    @property
    def base(self):
        if traits(self.instruction.name).flow is Flow.INDIRECT:
            return self.address + SKIP - self.instruction.imm
        return SCRATCH + 2048 if traits(self.instruction.name).access_bytes else 0


def _instructions(row, rng):
    flow = traits(row.base).flow
    needs_address = flow is Flow.INDIRECT or traits(row.base).access_bytes
    choices = [(registers, DYNAMIC) for registers in _REGISTERS if registers[1] or not needs_address]
    if "rm" in row.fields:
        choices = [choices[0], choices[3], *((_REGISTERS[mode % 2], mode) for mode in range(MODES))]
    for index, (registers, mode) in enumerate(choices):
        fields = dict(zip(("rd", "rs1", "rs2", "rs3", "rm"), (*registers, mode), strict=True))
        if "rs1" not in row.fields and row.size == 2 and index < 2:
            fields["rd"] = 8 + index  # it may be a source too
        if "csr" in row.operands:
            fields["imm"] = index % 3 + 1
        elif "target" in row.operands:
            fields["imm"] = SKIP
        elif "imm" in row.fields:
            values = row.fields["imm"].values
            fields["imm"] = [values[-1], values[0], *rng.choices(values, k=3)][index]
        if all(field.holds(fields[name]) for name, field in row.fields.items()):
            yield row.decode(
                row.match | sum(field.insert(fields[name]) for name, field in row.fields.items())
            )


@cache
def variants():
    """The variants of each row that does not always trap."""
    rng, addresses = random.Random(0), iter(range(SNIPPETS, CASES, SNIPPET_BYTES))
    return {
        row.name: [Variant(one, next(addresses)) for one in dict.fromkeys(_instructions(row, rng))]
        for row in ROWS
        if traits(row.base).flow is not Flow.TRAP
    }


def _bytes(instruction):
    return encode(instruction).to_bytes(instruction.size, "little")


@cache
def bench_code(loops):
    """With `loops` the instruction is in a loop, which runs once."""
    tail = f"addi t5, t5, 1; addi t6, t6, -1; bnez t6, {'. - 12' if loops else '. + 4'}; jr s7"
    filler, tail, driver = map(machine_code, ("c.nop", tail, _DRIVER))
    snippets = [
        ((_bytes(variant.instruction) + filler)[:4] + tail).ljust(SNIPPET_BYTES, b"\0")
        for row in variants().values()
        for variant in row
    ]
    return driver, b"".join(snippets)


def source_format(name):
    """A format's letter if the instruction computes with float registers."""
    if not any(floating for _, floating in traits(name).sources):
        return None
    return "s" if name.endswith((".s", "w")) else "d"


def cases_for(instruction):
    about = traits(instruction.name)
    if about.flow is Flow.INDIRECT:
        return _cases("x", 1, "target")
    first = "operand" if not about.access_bytes else "aligned" if "." in instruction.name else "address"
    kind = source_format(instruction.name) or ("x" if first != "aligned" else "d")
    return _cases(kind, MODES if instruction.rm == DYNAMIC else 1, first)


@cache
def _cases(kind, passes, first):
    """Each pass pairs the operands with other rounding modes. Some start with flags."""
    rng, cases = random.Random(0), []
    for index, (a, b, c) in enumerate(triples(kind)):
        a = {"operand": a, "target": index % 2, "aligned": 16 * index, "address": 16 * index + index % 9}[
            first
        ]
        flags = rng.getrandbits(5) if index % 7 == 0 else 0
        cases += [CASE.pack(a, b, c, (index + turn) % MODES << 5 | flags) for turn in range(passes)]
    return b"".join(cases)


SCRATCH_DATA = random.Random(0).randbytes(SCRATCH_BYTES)


def arguments(variant, cases):
    return {18: CASES, 19: CASES + len(cases), 20: RECORDS, 21: variant.address, 22: variant.base}


def record_bytes(cases):
    return len(cases) // CASE.size * RECORD.size


class Bench(Rig):
    def __init__(self, way, loops):
        super().__init__(way)
        for address, code in zip((DRIVER, SNIPPETS), bench_code(loops), strict=True):
            self.place(address, code, READ_EXECUTE)
        self.place(CASES, bytes(4 * AREA_BYTES))

    def prepare(self, row):
        self.translate(*(range(variant.address, variant.address + SNIPPET_BYTES) for variant in row))

    def results(self, variant, cases):
        self.memory.write(CASES, cases)
        self.memory.write(SCRATCH, SCRATCH_DATA)
        for number, value in arguments(variant, cases).items():
            self.x[number] = value
        self.state.pc = DRIVER
        self.arm_register_marks()
        assert self.run() is Stop.SYSTEM_CALL
        return self.memory.read(RECORDS, record_bytes(cases)), self.memory.read(SCRATCH, SCRATCH_BYTES)
