"""Zbb: basic bit manipulation."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("andn", "rd, rs1, rs2", "0100000 rs2 rs1 111 rd 0110011"),
    Row("orn",  "rd, rs1, rs2", "0100000 rs2 rs1 110 rd 0110011"),
    Row("xnor", "rd, rs1, rs2", "0100000 rs2 rs1 100 rd 0110011"),
    Row("min",  "rd, rs1, rs2", "0000101 rs2 rs1 100 rd 0110011"),
    Row("minu", "rd, rs1, rs2", "0000101 rs2 rs1 101 rd 0110011"),
    Row("max",  "rd, rs1, rs2", "0000101 rs2 rs1 110 rd 0110011"),
    Row("maxu", "rd, rs1, rs2", "0000101 rs2 rs1 111 rd 0110011"),

    Row("clz",   "rd, rs1", "0110000 00000 rs1 001 rd 0010011"),
    Row("ctz",   "rd, rs1", "0110000 00001 rs1 001 rd 0010011"),
    Row("cpop",  "rd, rs1", "0110000 00010 rs1 001 rd 0010011"),
    Row("clzw",  "rd, rs1", "0110000 00000 rs1 001 rd 0011011"),
    Row("ctzw",  "rd, rs1", "0110000 00001 rs1 001 rd 0011011"),
    Row("cpopw", "rd, rs1", "0110000 00010 rs1 001 rd 0011011"),

    Row("sext.b", "rd, rs1", "0110000 00100 rs1 001 rd 0010011"),
    Row("sext.h", "rd, rs1", "0110000 00101 rs1 001 rd 0010011"),
    Row("zext.h", "rd, rs1", "0000100 00000 rs1 100 rd 0111011"),
    Row("orc.b",  "rd, rs1", "0010100 00111 rs1 101 rd 0010011"),
    Row("rev8",   "rd, rs1", "0110101 11000 rs1 101 rd 0010011"),

    Row("rol",  "rd, rs1, rs2", "0110000 rs2 rs1 001 rd 0110011"),
    Row("ror",  "rd, rs1, rs2", "0110000 rs2 rs1 101 rd 0110011"),
    Row("rolw", "rd, rs1, rs2", "0110000 rs2 rs1 001 rd 0111011"),
    Row("rorw", "rd, rs1, rs2", "0110000 rs2 rs1 101 rd 0111011"),

    Row("rori",  "rd, rs1, imm", "011000  uimm[5:0] rs1 101 rd 0010011"),
    Row("roriw", "rd, rs1, imm", "0110000 uimm[4:0] rs1 101 rd 0011011"),
)
# fmt: on
