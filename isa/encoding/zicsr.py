"""Zicsr: control and status registers."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("csrrw",  "rd, csr, rs1",  "uimm[11:0] rs1 001 rd 1110011"),
    Row("csrrs",  "rd, csr, rs1",  "uimm[11:0] rs1 010 rd 1110011"),
    Row("csrrc",  "rd, csr, rs1",  "uimm[11:0] rs1 011 rd 1110011"),
    Row("csrrwi", "rd, csr, uimm", "uimm[11:0] rs1 101 rd 1110011"),
    Row("csrrsi", "rd, csr, uimm", "uimm[11:0] rs1 110 rd 1110011"),
    Row("csrrci", "rd, csr, uimm", "uimm[11:0] rs1 111 rd 1110011"),
)
# fmt: on
