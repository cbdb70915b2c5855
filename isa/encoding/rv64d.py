"""D: double-precision floating point."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("fld", "fd, imm(rs1)",  "imm[11:0]     rs1 011 rd       0000111"),
    Row("fsd", "fs2, imm(rs1)", "imm[11:5] rs2 rs1 011 imm[4:0] 0100111"),

    Row("fmadd.d",  "fd, fs1, fs2, fs3, rm", "rs3 01 rs2 rs1 rm rd 1000011"),
    Row("fmsub.d",  "fd, fs1, fs2, fs3, rm", "rs3 01 rs2 rs1 rm rd 1000111"),
    Row("fnmsub.d", "fd, fs1, fs2, fs3, rm", "rs3 01 rs2 rs1 rm rd 1001011"),
    Row("fnmadd.d", "fd, fs1, fs2, fs3, rm", "rs3 01 rs2 rs1 rm rd 1001111"),

    Row("fadd.d",   "fd, fs1, fs2, rm", "00000 01 rs2   rs1 rm  rd 1010011"),
    Row("fsub.d",   "fd, fs1, fs2, rm", "00001 01 rs2   rs1 rm  rd 1010011"),
    Row("fmul.d",   "fd, fs1, fs2, rm", "00010 01 rs2   rs1 rm  rd 1010011"),
    Row("fdiv.d",   "fd, fs1, fs2, rm", "00011 01 rs2   rs1 rm  rd 1010011"),
    Row("fsqrt.d",  "fd, fs1, rm",      "01011 01 00000 rs1 rm  rd 1010011"),
    Row("fsgnj.d",  "fd, fs1, fs2",     "00100 01 rs2   rs1 000 rd 1010011"),
    Row("fsgnjn.d", "fd, fs1, fs2",     "00100 01 rs2   rs1 001 rd 1010011"),
    Row("fsgnjx.d", "fd, fs1, fs2",     "00100 01 rs2   rs1 010 rd 1010011"),
    Row("fmin.d",   "fd, fs1, fs2",     "00101 01 rs2   rs1 000 rd 1010011"),
    Row("fmax.d",   "fd, fs1, fs2",     "00101 01 rs2   rs1 001 rd 1010011"),
    Row("feq.d",    "rd, fs1, fs2",     "10100 01 rs2   rs1 010 rd 1010011"),
    Row("flt.d",    "rd, fs1, fs2",     "10100 01 rs2   rs1 001 rd 1010011"),
    Row("fle.d",    "rd, fs1, fs2",     "10100 01 rs2   rs1 000 rd 1010011"),
    Row("fclass.d", "rd, fs1",          "11100 01 00000 rs1 001 rd 1010011"),

    Row("fcvt.w.d",  "rd, fs1, rm",       "11000 01 00000 rs1 rm  rd 1010011"),
    Row("fcvt.wu.d", "rd, fs1, rm",       "11000 01 00001 rs1 rm  rd 1010011"),
    Row("fcvt.l.d",  "rd, fs1, rm",       "11000 01 00010 rs1 rm  rd 1010011"),
    Row("fcvt.lu.d", "rd, fs1, rm",       "11000 01 00011 rs1 rm  rd 1010011"),
    Row("fcvt.d.w",  "fd, rs1, exact_rm", "11010 01 00000 rs1 rm  rd 1010011"),
    Row("fcvt.d.wu", "fd, rs1, exact_rm", "11010 01 00001 rs1 rm  rd 1010011"),
    Row("fcvt.d.l",  "fd, rs1, rm",       "11010 01 00010 rs1 rm  rd 1010011"),
    Row("fcvt.d.lu", "fd, rs1, rm",       "11010 01 00011 rs1 rm  rd 1010011"),
    Row("fcvt.s.d",  "fd, fs1, rm",       "01000 00 00001 rs1 rm  rd 1010011"),
    Row("fcvt.d.s",  "fd, fs1, exact_rm", "01000 01 00000 rs1 rm  rd 1010011"),
    Row("fmv.x.d",   "rd, fs1",           "11100 01 00000 rs1 000 rd 1010011"),
    Row("fmv.d.x",   "fd, rs1",           "11110 01 00000 rs1 000 rd 1010011"),
)
# fmt: on
