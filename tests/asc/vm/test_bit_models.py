"""The models that stand in for unicorn, against qemu. Zicond is left out, since qemu 7 lacks it."""

import struct

from isa.disassembler import disassemble
from isa.encoding import Instruction, zba, zbb, zbs
from tests.asc.vm import bit_models
from tests.asc.vm.operands import triples
from tests.toolchain import build_with_gcc, needs_gcc, needs_qemu, run_in_qemu


@needs_gcc
@needs_qemu
def test_the_models_agree_with_qemu(tmp_path):
    instructions = [
        Instruction(row.name, rd=10, rs1=8, rs2=9 * ("rs2" in row.fields), imm=imm)
        for row in (*zba.ROWS, *zbb.ROWS, *zbs.ROWS)
        for imm in (row.fields["imm"].values[1::10] if "imm" in row.fields else [0])
    ]
    # For a low word of zero, qemu 7 lets ctzw count on into the high word. The manual says 32.
    pairs = [(a, b) for a, b, _ in triples("x")[:400] if a % 2**32 or not a]
    steps = "\n".join(
        f"{disassemble(instruction, 0)}; sd a0, {8 * index}(sp)"
        for index, instruction in enumerate(instructions)
    )
    (tmp_path / "bits.s").write_text(f"""
        .globl _start
        _start: lla s2, pairs; lla s3, end; addi sp, sp, -2048
        next:   ld s0, 0(s2); ld s1, 8(s2)
                {steps}
                li a0, 1; mv a1, sp; li a2, {8 * len(instructions)}; li a7, 64; ecall
                addi s2, s2, 16; bltu s2, s3, next
                li a0, 0; li a7, 93; ecall
        .data
        pairs:  .dword {", ".join(f"{a}, {b}" for a, b in pairs)}
        end:
    """)
    flags = "-nostdlib", "-mno-relax", "-march=rv64g_zba_zbb_zbs"
    _, output, _ = run_in_qemu(build_with_gcc(tmp_path / "bits.s", tmp_path / "bits", *flags))
    expected = [bit_models.result(one, a, b if one.rs2 else 0) for a, b in pairs for one in instructions]
    assert [word for (word,) in struct.iter_unpack("<Q", output)] == expected
