"""M: multiplication and division."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("mul",    "rd, rs1, rs2", "0000001 rs2 rs1 000 rd 0110011"),
    Row("mulh",   "rd, rs1, rs2", "0000001 rs2 rs1 001 rd 0110011"),
    Row("mulhsu", "rd, rs1, rs2", "0000001 rs2 rs1 010 rd 0110011"),
    Row("mulhu",  "rd, rs1, rs2", "0000001 rs2 rs1 011 rd 0110011"),
    Row("div",    "rd, rs1, rs2", "0000001 rs2 rs1 100 rd 0110011"),
    Row("divu",   "rd, rs1, rs2", "0000001 rs2 rs1 101 rd 0110011"),
    Row("rem",    "rd, rs1, rs2", "0000001 rs2 rs1 110 rd 0110011"),
    Row("remu",   "rd, rs1, rs2", "0000001 rs2 rs1 111 rd 0110011"),

    Row("mulw",  "rd, rs1, rs2", "0000001 rs2 rs1 000 rd 0111011"),
    Row("divw",  "rd, rs1, rs2", "0000001 rs2 rs1 100 rd 0111011"),
    Row("divuw", "rd, rs1, rs2", "0000001 rs2 rs1 101 rd 0111011"),
    Row("remw",  "rd, rs1, rs2", "0000001 rs2 rs1 110 rd 0111011"),
    Row("remuw", "rd, rs1, rs2", "0000001 rs2 rs1 111 rd 0111011"),
)
# fmt: on
