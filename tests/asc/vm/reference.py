"""The bench in unicorn, an independent emulator.

Unicorn departs from the manual in three ways, which are made up for here: it knows nothing of NaN-boxing,
its fmin and fmax give NaN for one signalling NaN, and it lets zero times infinity plus a quiet NaN pass.
"""

import numpy as np
import unicorn
from unicorn import riscv_const

from isa.semantics.traits import traits
from tests.asc.vm import bench, bit_models
from tests.asc.vm.operands import BOX, BOXED_NAN, SHAPES
from tests.asc.vm.rig import machine_code

INVALID = 0x10
_FLOATS_ENABLED = 3 << 13  # in mstatus
_OPERAND_OF_REGISTER = {8: 0, 9: 1, 11: 2, 0: 1}  # as the driver loads them


class Reference:
    def __init__(self):
        self._engine = engine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV64)
        engine.mem_map(0, bench.CASES)
        engine.mem_map(bench.CASES, 4 * bench.AREA_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        driver, snippets = bench.bench_code(loops=False)
        engine.mem_write(bench.DRIVER, driver)
        engine.mem_write(bench.SNIPPETS, snippets)
        engine.reg_write(riscv_const.UC_RISCV_REG_MSTATUS, _FLOATS_ENABLED)
        self._end = bench.DRIVER + len(driver) - 4

    def results(self, variant, cases):
        instruction, operands = variant.instruction, np.frombuffer(cases, np.uint64).reshape(-1, 4)
        if instruction.name in bit_models.MODELS:
            return self._modelled(variant, operands)
        name, result_column = instruction.name, _result_column(instruction)
        records, scratch = self._run(variant, operands)
        if (letter := bench.source_format(name)) and "." in name and "mv" not in name:
            substitutes, is_invalid = _substitutes(instruction, letter, operands)
            differ = (substitutes != operands).any(axis=1)
            if differ.any():
                again, _ = self._run(variant, substitutes[differ])
                for column in (result_column, -1):
                    records[differ, column] = again[:, column]
            records[is_invalid, -1] |= np.uint64(INVALID)
        if traits(name).destination and name.split(".")[1:2] in (["s"], ["w"]):
            records[:, result_column] |= np.uint64(BOX)
        return records.tobytes(), scratch

    def _modelled(self, variant, operands):
        """Unicorn runs the driver around a nop, and a model supplies the result."""
        instruction = variant.instruction
        self._engine.mem_write(variant.address, machine_code("nop"))
        records, scratch = self._run(variant, operands)
        if instruction.rd:
            for record, (s0, s1, *_) in zip(records, operands.tolist(), strict=True):
                held = {0: 0, 8: s0, 9: s1}
                value = bit_models.result(instruction, held[instruction.rs1], held[instruction.rs2])
                record[_result_column(instruction)] = value
        return records.tobytes(), scratch

    def _run(self, variant, operands):
        engine, cases = self._engine, operands.tobytes()
        engine.mem_write(bench.CASES, cases)
        engine.mem_write(bench.SCRATCH, bench.SCRATCH_DATA)
        for number, value in bench.arguments(variant, cases).items():
            engine.reg_write(riscv_const.UC_RISCV_REG_X0 + number, value)
        engine.emu_start(bench.DRIVER, self._end)
        records = np.frombuffer(engine.mem_read(bench.RECORDS, bench.record_bytes(cases)), np.uint64)
        return records.reshape(len(operands), -1), bytes(engine.mem_read(bench.SCRATCH, bench.SCRATCH_BYTES))


def _result_column(instruction):
    """That of the flags, if the result is dropped."""
    names = {8: "s0", 9: "s1", 10: "a0"}
    name = f"f{instruction.rd}" if traits(instruction.name).destination else names.get(instruction.rd, "t0")
    return bench.RECORDED.index(name)


def _substitutes(instruction, letter, cases):
    """Cases for which unicorn gives the right result, and which of them must raise `invalid` besides."""
    exponent_bits, fraction_bits = SHAPES[letter]
    infinity, quiet = (1 << exponent_bits) - 1 << fraction_bits, 1 << fraction_bits - 1
    substitutes = cases.copy()
    operands = substitutes[:, :3]
    if letter == "s":
        operands[operands < BOX] = BOXED_NAN
    sizes = operands & np.uint64(infinity | 2 * quiet - 1)
    factors = sizes[:, [_OPERAND_OF_REGISTER[instruction.rs1], _OPERAND_OF_REGISTER[instruction.rs2]]]
    if instruction.name.startswith(("fmin", "fmax")):
        operands[sizes > infinity] |= np.uint64(quiet)
        return substitutes, ((factors > infinity) & (factors < infinity | quiet)).any(axis=1)
    is_fused = ("rs3", True) in traits(instruction.name).sources
    return substitutes, is_fused & (factors == 0).any(axis=1) & (factors == infinity).any(axis=1)
