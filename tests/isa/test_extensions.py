import pytest

from isa.assembler import assemble
from isa.extensions import extension_of, pervasive_extension
from isa.image import ProgramError

# The words are those that clang 22 gives.
FOREIGN = [
    ("vector", "vadd.vv v1, v2, v3", 0x022180D7),
    ("vector", "vsetvli a0, a1, e8", 0x0005F557),
    ("vector", "vle8.v v1, (a0)", 0x02050087),
    ("vector", "vse64.v v1, (a0)", 0x020570A7),
    ("vector", "csrr a0, vlenb", 0xC2202573),
    ("Zcb", "c.lbu a0, 1(a1)", 0x81C8),
    ("Zcb", "c.mul a0, a1", 0x9D4D),
    ("Zcb", "c.zext.w a0", 0x9D71),
    ("Zcmop", "c.mop.3", 0x6181),
    ("Zfa", "fli.d fa0, 1.0", 0xF2180553),
    ("Zfa", "fminm.s fa0, fa1, fa2", 0x28C5A553),
    ("Zfa", "fround.d fa0, fa1", 0x4245F553),
    ("Zfa", "fcvtmod.w.d a0, fa0, rtz", 0xC2851553),
    ("Zfa", "fltq.d a0, fa0, fa1", 0xA2B55553),
    ("Zfh", "flh fa0, 2(a0)", 0x00251507),
    ("Zfh", "fadd.h fa0, fa1, fa2", 0x04C5F553),
    ("Zfh", "fcvt.s.h fa0, fa1", 0x40258553),
    ("Q", "fsq fa0, 0(a0)", 0x00A54027),
    ("Q", "fmadd.q fa0, fa1, fa2, fa3", 0x6EC5F543),
    ("Zbc", "clmulh a0, a1, a2", 0x0AC5B533),
    ("Zbkb", "packh a0, a1, a2", 0x08C5F533),
    ("Zbkb", "brev8 a0, a1", 0x6875D513),
    ("Zbkx", "xperm8 a0, a1, a2", 0x28C5C533),
    ("Zkn", "sha256sig0 a0, a1", 0x10259513),
    ("Zkn", "aes64es a0, a1, a2", 0x32C58533),
    ("Zicboz", "cbo.zero (a0)", 0x0045200F),
    ("Zicbom", "cbo.flush (a0)", 0x0025200F),
    ("Zabha", "amoadd.b a0, a1, (a2)", 0x00B6052F),
    ("Zacas", "amocas.d a0, a1, (a2)", 0x28B6352F),
    ("Zawrs", "wrs.nto", 0x00D00073),
    ("Zimop", "mop.r.3 a0, a1", 0x81F5C573),
    ("Zihpm", "csrr a0, hpmcounter3", 0xC0302573),
    ("privileged", "mret", 0x30200073),
    ("privileged", "wfi", 0x10500073),
    ("privileged", "csrr a0, mstatus", 0x30002573),
    ("vendor", "th.addsl a0, a1, a2, 1", 0x02C5950B),
]


@pytest.mark.parametrize(("extension", "text", "word"), FOREIGN)
def test_a_foreign_instruction_is_known_by_its_word(extension, text, word):
    assert extension in extension_of(word), text


@pytest.mark.parametrize(
    ("extension", "text"),
    [row[:2] for row in FOREIGN if not any(part in row[1] for part in ("csrr", "mop.", "th."))],
)
def test_a_foreign_instruction_is_known_by_its_mnemonic(extension, text):
    with pytest.raises(ProgramError, match=extension):
        assemble(text)


@pytest.mark.parametrize("word", [0, 0xFFFFFFFF, 0xC0001073, 0x02B55553])
def test_a_word_that_is_simply_illegal_has_no_extension(word):
    assert extension_of(word) is None


def test_only_extensions_that_compilers_use_unasked_spoil_a_build():
    assert pervasive_extension("rv64i2p1_m2p0_zfhmin1p0_zicboz1p0_zba1p0") is None
    assert "Zcb" in pervasive_extension("rv64i2p1_m2p0_zca1p0_zcb1p0")


def test_a_32_bit_program_gets_no_64_bit_result():
    with pytest.raises(ProgramError, match="clz is bit manipulation"):
        assemble("main: li a0, 1\nclz a0, a0\nli a7, 1\necall\nli a7, 10\necall\n")
