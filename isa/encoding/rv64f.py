"""F: single-precision floating point."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("flw", "fd, imm(rs1)",  "imm[11:0]     rs1 010 rd       0000111"),
    Row("fsw", "fs2, imm(rs1)", "imm[11:5] rs2 rs1 010 imm[4:0] 0100111"),

    Row("fmadd.s",  "fd, fs1, fs2, fs3, rm", "rs3 00 rs2 rs1 rm rd 1000011"),
    Row("fmsub.s",  "fd, fs1, fs2, fs3, rm", "rs3 00 rs2 rs1 rm rd 1000111"),
    Row("fnmsub.s", "fd, fs1, fs2, fs3, rm", "rs3 00 rs2 rs1 rm rd 1001011"),
    Row("fnmadd.s", "fd, fs1, fs2, fs3, rm", "rs3 00 rs2 rs1 rm rd 1001111"),

    Row("fadd.s",   "fd, fs1, fs2, rm", "00000 00 rs2   rs1 rm  rd 1010011"),
    Row("fsub.s",   "fd, fs1, fs2, rm", "00001 00 rs2   rs1 rm  rd 1010011"),
    Row("fmul.s",   "fd, fs1, fs2, rm", "00010 00 rs2   rs1 rm  rd 1010011"),
    Row("fdiv.s",   "fd, fs1, fs2, rm", "00011 00 rs2   rs1 rm  rd 1010011"),
    Row("fsqrt.s",  "fd, fs1, rm",      "01011 00 00000 rs1 rm  rd 1010011"),
    Row("fsgnj.s",  "fd, fs1, fs2",     "00100 00 rs2   rs1 000 rd 1010011"),
    Row("fsgnjn.s", "fd, fs1, fs2",     "00100 00 rs2   rs1 001 rd 1010011"),
    Row("fsgnjx.s", "fd, fs1, fs2",     "00100 00 rs2   rs1 010 rd 1010011"),
    Row("fmin.s",   "fd, fs1, fs2",     "00101 00 rs2   rs1 000 rd 1010011"),
    Row("fmax.s",   "fd, fs1, fs2",     "00101 00 rs2   rs1 001 rd 1010011"),
    Row("feq.s",    "rd, fs1, fs2",     "10100 00 rs2   rs1 010 rd 1010011"),
    Row("flt.s",    "rd, fs1, fs2",     "10100 00 rs2   rs1 001 rd 1010011"),
    Row("fle.s",    "rd, fs1, fs2",     "10100 00 rs2   rs1 000 rd 1010011"),
    Row("fclass.s", "rd, fs1",          "11100 00 00000 rs1 001 rd 1010011"),

    Row("fcvt.w.s",  "rd, fs1, rm", "11000 00 00000 rs1 rm  rd 1010011"),
    Row("fcvt.wu.s", "rd, fs1, rm", "11000 00 00001 rs1 rm  rd 1010011"),
    Row("fcvt.l.s",  "rd, fs1, rm", "11000 00 00010 rs1 rm  rd 1010011"),
    Row("fcvt.lu.s", "rd, fs1, rm", "11000 00 00011 rs1 rm  rd 1010011"),
    Row("fcvt.s.w",  "fd, rs1, rm", "11010 00 00000 rs1 rm  rd 1010011"),
    Row("fcvt.s.wu", "fd, rs1, rm", "11010 00 00001 rs1 rm  rd 1010011"),
    Row("fcvt.s.l",  "fd, rs1, rm", "11010 00 00010 rs1 rm  rd 1010011"),
    Row("fcvt.s.lu", "fd, rs1, rm", "11010 00 00011 rs1 rm  rd 1010011"),
    Row("fmv.x.w",   "rd, fs1",     "11100 00 00000 rs1 000 rd 1010011"),
    Row("fmv.w.x",   "fd, rs1",     "11110 00 00000 rs1 000 rd 1010011"),
)
# fmt: on
