"""C: compressed instructions, each with the base instruction that it stands for."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("c.addi4spn", "rd, sp, imm",   "000 nzuimm[5:4|9:6|2|3] rd' 00",       "addi rs1=2"),
    Row("c.fld",      "fd, imm(rs1)",  "001 uimm[5:3] rs1' uimm[7:6] rd'  00", "fld"),
    Row("c.lw",       "rd, imm(rs1)",  "010 uimm[5:3] rs1' uimm[2|6] rd'  00", "lw"),
    Row("c.ld",       "rd, imm(rs1)",  "011 uimm[5:3] rs1' uimm[7:6] rd'  00", "ld"),
    Row("c.fsd",      "fs2, imm(rs1)", "101 uimm[5:3] rs1' uimm[7:6] rs2' 00", "fsd"),
    Row("c.sw",       "rs2, imm(rs1)", "110 uimm[5:3] rs1' uimm[2|6] rs2' 00", "sw"),
    Row("c.sd",       "rs2, imm(rs1)", "111 uimm[5:3] rs1' uimm[7:6] rs2' 00", "sd"),

    Row("c.addi",     "rd, imm",   "000 imm[5]    rd    imm[4:0]         01", "addi rs1=rd"),
    Row("c.addiw",    "rd, imm",   "001 imm[5]    rd!=0 imm[4:0]         01", "addiw rs1=rd"),
    Row("c.li",       "rd, imm",   "010 imm[5]    rd    imm[4:0]         01", "addi"),
    Row("c.addi16sp", "sp, imm",   "011 nzimm[9]  00010 nzimm[4|6|8:7|5] 01", "addi rd=2 rs1=2"),
    Row("c.lui",      "rd, upper", "011 nzimm[17] rd    nzimm[16:12]     01", "lui"),

    Row("c.srli", "rd, imm", "100 uimm[5] 00 rd' uimm[4:0] 01", "srli rs1=rd"),
    Row("c.srai", "rd, imm", "100 uimm[5] 01 rd' uimm[4:0] 01", "srai rs1=rd"),
    Row("c.andi", "rd, imm", "100 imm[5]  10 rd' imm[4:0]  01", "andi rs1=rd"),
    Row("c.sub",  "rd, rs2", "100 0       11 rd' 00 rs2'   01", "sub rs1=rd"),
    Row("c.xor",  "rd, rs2", "100 0       11 rd' 01 rs2'   01", "xor rs1=rd"),
    Row("c.or",   "rd, rs2", "100 0       11 rd' 10 rs2'   01", "or rs1=rd"),
    Row("c.and",  "rd, rs2", "100 0       11 rd' 11 rs2'   01", "and rs1=rd"),
    Row("c.subw", "rd, rs2", "100 1       11 rd' 00 rs2'   01", "subw rs1=rd"),
    Row("c.addw", "rd, rs2", "100 1       11 rd' 01 rs2'   01", "addw rs1=rd"),

    Row("c.j",    "target",      "101 imm[11|4|9:8|10|6|7|3:1|5]     01", "jal"),
    Row("c.beqz", "rs1, target", "110 imm[8|4:3] rs1' imm[7:6|2:1|5] 01", "beq"),
    Row("c.bnez", "rs1, target", "111 imm[8|4:3] rs1' imm[7:6|2:1|5] 01", "bne"),

    Row("c.slli",   "rd, imm",      "000 uimm[5] rd     uimm[4:0]     10", "slli rs1=rd"),
    Row("c.fldsp",  "fd, imm(sp)",  "001 uimm[5] rd     uimm[4:3|8:6] 10", "fld rs1=2"),
    Row("c.lwsp",   "rd, imm(sp)",  "010 uimm[5] rd!=0  uimm[4:2|7:6] 10", "lw rs1=2"),
    Row("c.ldsp",   "rd, imm(sp)",  "011 uimm[5] rd!=0  uimm[4:3|8:6] 10", "ld rs1=2"),
    Row("c.jr",     "rs1",          "100 0       rs1!=0 00000         10", "jalr"),
    Row("c.mv",     "rd, rs2",      "100 0       rd     rs2!=0        10", "add"),
    Row("c.ebreak", "",             "100 1       00000  00000         10", "ebreak"),
    Row("c.jalr",   "rs1",          "100 1       rs1!=0 00000         10", "jalr rd=1"),
    Row("c.add",    "rd, rs2",      "100 1       rd     rs2!=0        10", "add rs1=rd"),
    Row("c.fsdsp",  "fs2, imm(sp)", "101 uimm[5:3|8:6]  rs2           10", "fsd rs1=2"),
    Row("c.swsp",   "rs2, imm(sp)", "110 uimm[5:2|7:6]  rs2           10", "sw rs1=2"),
    Row("c.sdsp",   "rs2, imm(sp)", "111 uimm[5:3|8:6]  rs2           10", "sd rs1=2"),
)
# fmt: on
