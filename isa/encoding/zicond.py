"""Zicond: conditional zeroing."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("czero.eqz", "rd, rs1, rs2", "0000111 rs2 rs1 101 rd 0110011"),
    Row("czero.nez", "rd, rs1, rs2", "0000111 rs2 rs1 111 rd 0110011"),
)
# fmt: on
