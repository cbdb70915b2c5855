"""RV64I: the base integer instructions."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("lui",   "rd, upper",    "imm[31:12] rd 0110111"),
    Row("auipc", "rd, upper",    "imm[31:12] rd 0010111"),
    Row("jal",   "rd, target",   "imm[20|10:1|11|19:12] rd 1101111"),
    Row("jalr",  "rd, imm(rs1)", "imm[11:0] rs1 000 rd 1100111"),

    Row("beq",  "rs1, rs2, target", "imm[12|10:5] rs2 rs1 000 imm[4:1|11] 1100011"),
    Row("bne",  "rs1, rs2, target", "imm[12|10:5] rs2 rs1 001 imm[4:1|11] 1100011"),
    Row("blt",  "rs1, rs2, target", "imm[12|10:5] rs2 rs1 100 imm[4:1|11] 1100011"),
    Row("bge",  "rs1, rs2, target", "imm[12|10:5] rs2 rs1 101 imm[4:1|11] 1100011"),
    Row("bltu", "rs1, rs2, target", "imm[12|10:5] rs2 rs1 110 imm[4:1|11] 1100011"),
    Row("bgeu", "rs1, rs2, target", "imm[12|10:5] rs2 rs1 111 imm[4:1|11] 1100011"),

    Row("lb",  "rd, imm(rs1)", "imm[11:0] rs1 000 rd 0000011"),
    Row("lh",  "rd, imm(rs1)", "imm[11:0] rs1 001 rd 0000011"),
    Row("lw",  "rd, imm(rs1)", "imm[11:0] rs1 010 rd 0000011"),
    Row("ld",  "rd, imm(rs1)", "imm[11:0] rs1 011 rd 0000011"),
    Row("lbu", "rd, imm(rs1)", "imm[11:0] rs1 100 rd 0000011"),
    Row("lhu", "rd, imm(rs1)", "imm[11:0] rs1 101 rd 0000011"),
    Row("lwu", "rd, imm(rs1)", "imm[11:0] rs1 110 rd 0000011"),

    Row("sb", "rs2, imm(rs1)", "imm[11:5] rs2 rs1 000 imm[4:0] 0100011"),
    Row("sh", "rs2, imm(rs1)", "imm[11:5] rs2 rs1 001 imm[4:0] 0100011"),
    Row("sw", "rs2, imm(rs1)", "imm[11:5] rs2 rs1 010 imm[4:0] 0100011"),
    Row("sd", "rs2, imm(rs1)", "imm[11:5] rs2 rs1 011 imm[4:0] 0100011"),

    Row("addi",  "rd, rs1, imm", "imm[11:0] rs1 000 rd 0010011"),
    Row("slti",  "rd, rs1, imm", "imm[11:0] rs1 010 rd 0010011"),
    Row("sltiu", "rd, rs1, imm", "imm[11:0] rs1 011 rd 0010011"),
    Row("xori",  "rd, rs1, imm", "imm[11:0] rs1 100 rd 0010011"),
    Row("ori",   "rd, rs1, imm", "imm[11:0] rs1 110 rd 0010011"),
    Row("andi",  "rd, rs1, imm", "imm[11:0] rs1 111 rd 0010011"),
    Row("addiw", "rd, rs1, imm", "imm[11:0] rs1 000 rd 0011011"),

    Row("slli",  "rd, rs1, imm", "000000  uimm[5:0] rs1 001 rd 0010011"),
    Row("srli",  "rd, rs1, imm", "000000  uimm[5:0] rs1 101 rd 0010011"),
    Row("srai",  "rd, rs1, imm", "010000  uimm[5:0] rs1 101 rd 0010011"),
    Row("slliw", "rd, rs1, imm", "0000000 uimm[4:0] rs1 001 rd 0011011"),
    Row("srliw", "rd, rs1, imm", "0000000 uimm[4:0] rs1 101 rd 0011011"),
    Row("sraiw", "rd, rs1, imm", "0100000 uimm[4:0] rs1 101 rd 0011011"),

    Row("add",  "rd, rs1, rs2", "0000000 rs2 rs1 000 rd 0110011"),
    Row("sub",  "rd, rs1, rs2", "0100000 rs2 rs1 000 rd 0110011"),
    Row("sll",  "rd, rs1, rs2", "0000000 rs2 rs1 001 rd 0110011"),
    Row("slt",  "rd, rs1, rs2", "0000000 rs2 rs1 010 rd 0110011"),
    Row("sltu", "rd, rs1, rs2", "0000000 rs2 rs1 011 rd 0110011"),
    Row("xor",  "rd, rs1, rs2", "0000000 rs2 rs1 100 rd 0110011"),
    Row("srl",  "rd, rs1, rs2", "0000000 rs2 rs1 101 rd 0110011"),
    Row("sra",  "rd, rs1, rs2", "0100000 rs2 rs1 101 rd 0110011"),
    Row("or",   "rd, rs1, rs2", "0000000 rs2 rs1 110 rd 0110011"),
    Row("and",  "rd, rs1, rs2", "0000000 rs2 rs1 111 rd 0110011"),
    Row("addw", "rd, rs1, rs2", "0000000 rs2 rs1 000 rd 0111011"),
    Row("subw", "rd, rs1, rs2", "0100000 rs2 rs1 000 rd 0111011"),
    Row("sllw", "rd, rs1, rs2", "0000000 rs2 rs1 001 rd 0111011"),
    Row("srlw", "rd, rs1, rs2", "0000000 rs2 rs1 101 rd 0111011"),
    Row("sraw", "rd, rs1, rs2", "0100000 rs2 rs1 101 rd 0111011"),

    Row("fence",  "pred, succ", "---- uimm[7:0] ----- 000 ----- 0001111"),
    Row("ecall",  "",           "000000000000   00000 000 00000 1110011"),
    Row("ebreak", "",           "000000000001   00000 000 00000 1110011"),
)
# fmt: on
