"""A: atomic memory operations. The ignored bits are aq and rl, which order nothing on one hart."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("lr.w",      "rd, (rs1)",      "00010 -- 00000 rs1 010 rd 0101111"),
    Row("sc.w",      "rd, rs2, (rs1)", "00011 -- rs2   rs1 010 rd 0101111"),
    Row("amoswap.w", "rd, rs2, (rs1)", "00001 -- rs2   rs1 010 rd 0101111"),
    Row("amoadd.w",  "rd, rs2, (rs1)", "00000 -- rs2   rs1 010 rd 0101111"),
    Row("amoxor.w",  "rd, rs2, (rs1)", "00100 -- rs2   rs1 010 rd 0101111"),
    Row("amoand.w",  "rd, rs2, (rs1)", "01100 -- rs2   rs1 010 rd 0101111"),
    Row("amoor.w",   "rd, rs2, (rs1)", "01000 -- rs2   rs1 010 rd 0101111"),
    Row("amomin.w",  "rd, rs2, (rs1)", "10000 -- rs2   rs1 010 rd 0101111"),
    Row("amomax.w",  "rd, rs2, (rs1)", "10100 -- rs2   rs1 010 rd 0101111"),
    Row("amominu.w", "rd, rs2, (rs1)", "11000 -- rs2   rs1 010 rd 0101111"),
    Row("amomaxu.w", "rd, rs2, (rs1)", "11100 -- rs2   rs1 010 rd 0101111"),

    Row("lr.d",      "rd, (rs1)",      "00010 -- 00000 rs1 011 rd 0101111"),
    Row("sc.d",      "rd, rs2, (rs1)", "00011 -- rs2   rs1 011 rd 0101111"),
    Row("amoswap.d", "rd, rs2, (rs1)", "00001 -- rs2   rs1 011 rd 0101111"),
    Row("amoadd.d",  "rd, rs2, (rs1)", "00000 -- rs2   rs1 011 rd 0101111"),
    Row("amoxor.d",  "rd, rs2, (rs1)", "00100 -- rs2   rs1 011 rd 0101111"),
    Row("amoand.d",  "rd, rs2, (rs1)", "01100 -- rs2   rs1 011 rd 0101111"),
    Row("amoor.d",   "rd, rs2, (rs1)", "01000 -- rs2   rs1 011 rd 0101111"),
    Row("amomin.d",  "rd, rs2, (rs1)", "10000 -- rs2   rs1 011 rd 0101111"),
    Row("amomax.d",  "rd, rs2, (rs1)", "10100 -- rs2   rs1 011 rd 0101111"),
    Row("amominu.d", "rd, rs2, (rs1)", "11000 -- rs2   rs1 011 rd 0101111"),
    Row("amomaxu.d", "rd, rs2, (rs1)", "11100 -- rs2   rs1 011 rd 0101111"),
)
# fmt: on
