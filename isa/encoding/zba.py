"""Zba: address generation."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("sh1add", "rd, rs1, rs2", "0010000 rs2 rs1 010 rd 0110011"),
    Row("sh2add", "rd, rs1, rs2", "0010000 rs2 rs1 100 rd 0110011"),
    Row("sh3add", "rd, rs1, rs2", "0010000 rs2 rs1 110 rd 0110011"),

    Row("add.uw",    "rd, rs1, rs2", "0000100 rs2 rs1 000 rd 0111011"),
    Row("sh1add.uw", "rd, rs1, rs2", "0010000 rs2 rs1 010 rd 0111011"),
    Row("sh2add.uw", "rd, rs1, rs2", "0010000 rs2 rs1 100 rd 0111011"),
    Row("sh3add.uw", "rd, rs1, rs2", "0010000 rs2 rs1 110 rd 0111011"),

    Row("slli.uw", "rd, rs1, imm", "000010 uimm[5:0] rs1 001 rd 0011011"),
)
# fmt: on
