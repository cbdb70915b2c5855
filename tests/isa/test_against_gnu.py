"""The assembler's bytes against those of GNU as and ld."""

import random
import re
from pathlib import Path

import pytest

from isa.assembler.pseudo import PSEUDO_INSTRUCTIONS
from isa.disassembler import disassemble
from isa.encoding import BASE_ROWS, COMPRESSED_ROWS, decode, names, zicond
from tests.isa.samples import sample_words
from tests.isa.toolchain import BIT_MANIPULATION, assert_same_as_gnu, gnu, needs_binutils
from tests.toolchain import needs_gcc

pytestmark = needs_binutils
SOURCES = Path(__file__).parent / "sources"


def test_every_base_row(tmp_path):
    generator, lines = random.Random(2), []
    for row in (row for row in BASE_ROWS if row not in zicond.ROWS):
        for word in sample_words(row, generator, 20):
            instruction = decode(word)
            if "exact_rm" in row.operands:
                instruction = instruction._replace(rm=0)
            if row.name == "fence":
                instruction = instruction._replace(imm=instruction.imm | 0x11)
            text = disassemble(instruction, 0)
            if "target" in row.operands:
                text = re.sub(r"0x\w+$", f". + {instruction.imm}", text)
            if "(rs1)" in row.operands:
                text = text.replace(" ", generator.choice([" ", ".aq ", ".rl ", ".aqrl "]), 1)
            lines.append(text)
    assert_same_as_gnu("\n".join(lines) + "\n", tmp_path)


def test_every_compressed_row(tmp_path):
    generator, lines = random.Random(3), []
    for row in COMPRESSED_ROWS:
        for word in sample_words(row, generator, 20):
            instruction = row.decode(word)
            if (row.name == "c.lui" and instruction.rd == 2) or (
                row.base[:2] in "sl sr" and not instruction.imm
            ):
                continue  # c.addi16sp's pattern, and hints that GNU as spells otherwise.
            operands = {
                **{kind: f"x{getattr(instruction, field)}" for kind, field in names.INTEGER_OPERANDS.items()},
                **{kind: f"f{getattr(instruction, field)}" for kind, field in names.FLOAT_OPERANDS.items()},
                **dict.fromkeys(("imm(rs1)", "imm(sp)"), f"{instruction.imm}(x{instruction.rs1})"),
                "sp": "sp",
                "imm": str(instruction.imm),
                "upper": str(instruction.imm >> 12 & 0xFFFFF),
                "target": f". + {instruction.imm}",
            }
            lines.append(f"{row.name} {', '.join(operands[kind] for kind in row.operands)}")
    assert_same_as_gnu("\n".join([*lines, "c.nop", "c.nop 3", "c.unimp", ".balign 4\n"]), tmp_path, "rv64gc")


def test_every_pseudo_instruction(tmp_path):
    operands = {"rd": "a0", "rs1": "s3", "rs2": "t4", "fd": "fa1", "fs1": "ft2", "fs2": "fs5", "imm": "13"}
    operands |= {"uimm": "3", "csr": "frm", "symbol": "far+2044", "target": "near"}
    # The first three need a table whose order is the linker's own; programs that use them are run instead.
    others = ("lga ", "la.tls", "add rd, rs1, rs2, symbol", "c.nop", "pause")
    lines = [
        re.sub(r"(?<=[ (])\w+", lambda kind: operands[kind[0]], syntax)
        for syntax in PSEUDO_INSTRUCTIONS
        if not syntax.startswith(others)
    ]
    lines += ["la a0, far", "la a0, 5", "lla a0, 0x12345", "fence.tso", ".option arch, +zihintpause", "pause"]
    assert_same_as_gnu("\n".join(["near:", *lines, ".data", ".zero 5000", "far: .word 1\n"]), tmp_path)


def test_li(tmp_path):
    generator = random.Random(4)
    values = [
        sign * 2**bit + step for sign in (1, -1) for bit in range(64) for step in (-2049, -2048, -1, 0, 1)
    ]
    values += [0x7FFFFABC, 0x7FFFF800, 0x7FFFFFFFFFFFF800]
    values += [generator.getrandbits(generator.randint(1, 64)) << generator.randrange(40) for _ in range(500)]
    assert_same_as_gnu("".join(f"li t0, {value % 2**64:#x}\n" for value in values), tmp_path)


def test_expressions(tmp_path):
    generator = random.Random(5)
    operators = ["+", "-", "*", "|", "&", "^", "==", "!=", "<>", "<", "<=", ">", ">=", "&&", "||"]

    def expression(depth):
        if depth == 0:
            return generator.choice(
                ["0", "1", "7", "017", "0b101", "0xfffffffffffffff3", "'a'", "'\\n'", "K"]
            )
        left, right = expression(depth - 1), expression(generator.randrange(depth))
        return generator.choice(
            [
                *[f"{left} {generator.choice(operators)} {right}"] * 3,
                f"{generator.choice('-~!+')}({left})",
                f"({left}) {generator.choice(['/', '%', '<<', '>>'])} {generator.randint(1, 63)}",
            ]
        )

    lines = [f".dword {expression(4)}" for _ in range(1000)]
    assert_same_as_gnu("\n".join(["K = -77", "nop", ".data", *lines, ""]), tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_branches_near_the_end_of_their_reach(seed, tmp_path):
    generator, lines = random.Random(seed), []
    for index in range(600):
        target = min(599, max(0, index + generator.choice([-1, 1]) * generator.randint(90, 125)))
        lines += [f"l{index}: bltu a0, a1, l{target}", f".fill {generator.randint(0, 16)}, 4, 0x13"]
    assert_same_as_gnu("\n".join([*lines, ""]), tmp_path)


@pytest.mark.parametrize("name", ["syntax.s", "macros.s"])
def test_written_forms(name, tmp_path):
    (tmp_path / "constants.inc").write_text(".equ INCLUDED, 77\n")
    assert_same_as_gnu((SOURCES / name).read_text(encoding="utf-8"), tmp_path)


@needs_gcc
@pytest.mark.parametrize("options", ["-O0 -g", "-O1", "-O2 -g", "-O3 -fpie", "-Os -mcmodel=medany"])
def test_compiler_output(options, tmp_path):
    flags = [f"-march=rv64g{BIT_MANIPULATION}", "-fno-pie", "-fno-merge-constants", *options.split()]
    assert_same_as_gnu(gnu("gcc", "-S", *flags, SOURCES / "freestanding.c", "-o", "-"), tmp_path)


def test_alternate_macros(tmp_path):
    source = r"""
        .altmacro
        .macro save n
            sd x\n, \n * 8(sp)
        .endm
        .macro spin register, text
            LOCAL again
            again: bnez register, again
            .ascii \text
        .endm
        .set i, 5
        .rept 3
            save %i
            .set i, i + 1
        .endr
        spin a0, "abcd"
        spin <a1>, "e, g"
        .noaltmacro
    """
    assert_same_as_gnu(source, tmp_path)
