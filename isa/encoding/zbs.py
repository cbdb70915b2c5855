"""Zbs: single bits."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("bclr", "rd, rs1, rs2", "0100100 rs2 rs1 001 rd 0110011"),
    Row("bext", "rd, rs1, rs2", "0100100 rs2 rs1 101 rd 0110011"),
    Row("binv", "rd, rs1, rs2", "0110100 rs2 rs1 001 rd 0110011"),
    Row("bset", "rd, rs1, rs2", "0010100 rs2 rs1 001 rd 0110011"),

    Row("bclri", "rd, rs1, imm", "010010 uimm[5:0] rs1 001 rd 0010011"),
    Row("bexti", "rd, rs1, imm", "010010 uimm[5:0] rs1 101 rd 0010011"),
    Row("binvi", "rd, rs1, imm", "011010 uimm[5:0] rs1 001 rd 0010011"),
    Row("bseti", "rd, rs1, imm", "001010 uimm[5:0] rs1 001 rd 0010011"),
)
# fmt: on
