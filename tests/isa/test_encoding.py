import random
import re
import struct

import pytest

from isa.assembler import assemble
from isa.disassembler import disassemble
from isa.encoding import BASE_ROWS, COMPRESSED_ROWS, ROWS, Instruction, decode, encode
from tests.isa.samples import sample_words
from tests.isa.toolchain import BIT_MANIPULATION, gnu, needs_binutils

BASE_NAMES = {row.name for row in BASE_ROWS}


def objdump(words, size, folder, options):
    """Each word's address and text, or None for what objdump does not know."""
    source = "\n".join(f".insn {size}, {word:#x}" for word in words)
    (folder / "words.s").write_text(source + "\n")
    gnu("as", f"-march=rv64gc{BIT_MANIPULATION}", folder / "words.s", "-o", folder / "words.o")
    listing = gnu("objdump", "-dz", "-M", options, folder / "words.o")
    lines = re.findall(r"^ *([0-9a-f]+):\t[0-9a-f]+ *\t([^#<\n]*)", listing, re.MULTILINE)
    return [(int(address, 16), None if text[0] == "." else text) for address, text in lines[: len(words)]]


def tokens(text):
    """A mnemonic and operands, with numbers as numbers."""
    name, *operands = re.findall(r"[-\w.]+", text)
    name = re.sub(r"\.(aq|rl|aqrl)$", "", name)
    if name in ("jal", "c.j") or re.fullmatch(r"(c\.)?b(eq|ne|lt|ge)\w?", name):
        operands[-1] = "0x" + operands[-1].removeprefix("0x")
    return [name, *(int(text, 0) if re.fullmatch(r"-?\d\w*", text) else text for text in operands)]


def expand(name, *operands):
    """What the manual says that a compressed instruction stands for."""
    name = name.removeprefix("c.")
    special = {
        "addi4spn": ["addi", *operands],
        "addi16sp": ["addi", "sp", *operands],
        "li": ["addi", *operands[:1], "zero", *operands[1:]],
        "mv": ["add", *operands[:1], "zero", *operands[1:]],
        "lui": ["lui", *operands],
        "j": ["jal", "zero", *operands],
        "jr": ["jalr", "zero", 0, *operands],
        "jalr": ["jalr", "ra", 0, *operands],
        "beqz": ["beq", *operands[:1], "zero", *operands[1:]],
        "bnez": ["bne", *operands[:1], "zero", *operands[1:]],
    }
    if name in special:
        return special[name]
    if name.endswith("64"):
        return [name.removesuffix("64"), *operands, *operands, 0]
    if len(operands) == 2:
        return [name, operands[0], *operands]
    return [name.removesuffix("sp"), *operands]


@needs_binutils
def test_every_16_bit_pattern_decodes_as_objdump_does(tmp_path):
    words = [word for word in range(2**16) if word & 3 != 3]
    for word, (address, text) in zip(words, objdump(words, 2, tmp_path, "no-aliases"), strict=True):
        instruction = decode(word | 0xABCD0000)
        # objdump prints two patterns that the manual reserves.
        if text is None or tokens(text) in (["c.unimp"], ["c.addi16sp", "sp", 0]):
            assert instruction is None, hex(word)
        else:
            assert instruction.size == 2
            assert tokens(disassemble(instruction, address)) == expand(*tokens(text)), hex(word)


@needs_binutils
def test_32_bit_words_decode_as_objdump_does(tmp_path):
    generator = random.Random(1)
    legal = [word for row in BASE_ROWS for word in sample_words(row, generator, 20)]
    near = [word ^ 1 << generator.randrange(2, 32) for word in legal for _ in range(3)]
    words = [*legal, *near, *(generator.getrandbits(32) | 3 for _ in range(20_000))]
    words = [word for word in words if word & 0x1F != 0x1F]  # The rest are longer than 32 bits.
    for word, (address, text) in zip(words, objdump(words, 4, tmp_path, "no-aliases"), strict=True):
        instruction = decode(word)
        if instruction and instruction.name.startswith("fence"):
            continue  # The manual has machines ignore the fields that objdump insists on.
        if instruction and instruction.name.startswith("czero"):
            continue  # Older versions of objdump lack Zicond.
        if instruction and instruction.rm and instruction.name in ("fcvt.d.s", "fcvt.d.w", "fcvt.d.wu"):
            continue  # Legal, but older versions of objdump know these with rne only.
        if text is None or "unknown" in text or tokens(text)[0] not in BASE_NAMES:
            assert instruction is None, hex(word)
            continue
        ours, theirs = tokens(disassemble(instruction, address)), tokens(text)
        if instruction.name.startswith("rd"):
            assert theirs[0] in ("csrrs", "csrrc", "csrrsi", "csrrci") and theirs[3] in ("zero", 0)
            theirs = [f"rd{theirs[2]}", theirs[1]]
        if instruction.name.startswith("csr") and isinstance(theirs[2], str):
            assert instruction.imm == word >> 20
            theirs[2] = ours[2]  # objdump has names for the privileged ones too.
        assert ours == theirs, hex(word)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_words_survive_decoding_encoding_printing_and_assembling(row):
    for word in sample_words(row, random.Random(row.name), 6):
        instruction = decode(word)
        if instruction is None:
            assert row.name == "c.lui"  # With sp and a zero immediate.
            continue
        assert decode(encode(instruction)) == instruction
        text = disassemble(instruction, 0)
        if "target" in row.operands:
            text = re.sub(r"0x\w+$", r". + \g<0>", text)
        (again,) = struct.unpack_from("<I", assemble(text).segments[0].data)
        assert decode(again) == instruction._replace(size=4)


def test_the_tables_hold_all_of_rv64gc_zicntr_zba_zbb_zbs_and_zicond():
    assert (len(BASE_NAMES), len(COMPRESSED_ROWS)) == (156 + 3 + 8 + 24 + 8 + 2, 36)
    assert {row.base for row in COMPRESSED_ROWS} <= BASE_NAMES


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        (0x800002B7, Instruction("lui", rd=5, imm=-(2**31))),
        (0x43F5D513, Instruction("srai", rd=10, rs1=11, imm=63)),
        (0xC02FD573, Instruction("csrrwi", rd=10, rs1=31, imm=0xC02)),
        (0x06B6252F, Instruction("amoadd.w", rd=10, rs1=12, rs2=11)),
        (0x8330000F, Instruction("fence", imm=0x33)),
        (0x0000100F, Instruction("fence.i")),
        (0x0EC5D533, Instruction("czero.eqz", rd=10, rs1=11, rs2=12)),  # As clang encodes them.
        (0x0EC5F533, Instruction("czero.nez", rd=10, rs1=11, rs2=12)),
        (0x02B55553, None),  # Rounding mode 5.
        (0x02B56553, None),
        (0xFFFFFFFF, None),
        (0x00000000, None),
    ],
)
def test_fields_hold_the_values_that_instructions_use(word, expected):
    assert decode(word) == expected


@pytest.mark.parametrize(
    "instruction",
    [Instruction("addi", imm=2048), Instruction("beq", imm=3), Instruction("mul", size=2), Instruction("x")],
)
def test_encode_refuses_what_has_no_word(instruction):
    with pytest.raises(ValueError, match="no encoding"):
        encode(instruction)
