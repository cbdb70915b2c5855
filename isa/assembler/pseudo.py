"""Pseudo-instructions, and other spellings of real ones, each with what it stands for."""

_LOW = "%pcrel_lo(.-4)"  # The rest of the distance whose upper part the previous instruction added.

_IMMEDIATE_FORMS = {
    **{name: f"{name}i" for name in ("add", "and", "or", "xor", "slt", "sll", "srl", "sra")},
    **{f"{name}w": f"{name}iw" for name in ("add", "sll", "srl", "sra", "ror")},
    **{name: f"{name}i" for name in ("ror", "bclr", "bext", "binv", "bset")},
    "sltu": "sltiu",
}

PSEUDO_INSTRUCTIONS = {
    # Arithmetic
    "nop": "addi zero, zero, 0",
    "mv rd, rs1": "addi rd, rs1, 0",
    "move rd, rs1": "addi rd, rs1, 0",
    "not rd, rs1": "xori rd, rs1, -1",
    "neg rd, rs1": "sub rd, zero, rs1",
    "negw rd, rs1": "subw rd, zero, rs1",
    "sext.w rd, rs1": "addiw rd, rs1, 0",
    "zext.b rd, rs1": "andi rd, rs1, 255",
    "zext.w rd, rs1": "add.uw rd, rs1, zero",
    "seqz rd, rs1": "sltiu rd, rs1, 1",
    "snez rd, rs1": "sltu rd, zero, rs1",
    "sltz rd, rs1": "slt rd, rs1, zero",
    "sgtz rd, rs1": "slt rd, zero, rs1",
    "sgt rd, rs1, rs2": "slt rd, rs2, rs1",
    "sgtu rd, rs1, rs2": "sltu rd, rs2, rs1",
    **{f"{name} rd, rs1, imm": f"{real} rd, rs1, imm" for name, real in _IMMEDIATE_FORMS.items()},
    # Branches and jumps
    "beqz rs1, target": "beq rs1, zero, target",
    "bnez rs1, target": "bne rs1, zero, target",
    "blez rs1, target": "bge zero, rs1, target",
    "bgez rs1, target": "bge rs1, zero, target",
    "bltz rs1, target": "blt rs1, zero, target",
    "bgtz rs1, target": "blt zero, rs1, target",
    "bgt rs1, rs2, target": "blt rs2, rs1, target",
    "ble rs1, rs2, target": "bge rs2, rs1, target",
    "bgtu rs1, rs2, target": "bltu rs2, rs1, target",
    "bleu rs1, rs2, target": "bgeu rs2, rs1, target",
    "j target": "jal zero, target",
    "jal target": "jal ra, target",
    "jr rs1": "jalr zero, 0(rs1)",
    "jr rs1, imm": "jalr zero, imm(rs1)",
    "jr imm(rs1)": "jalr zero, imm(rs1)",
    "jalr rs1": "jalr ra, 0(rs1)",
    "jalr rs1, imm": "jalr ra, imm(rs1)",
    "jalr imm(rs1)": "jalr ra, imm(rs1)",
    "jalr rd, rs1": "jalr rd, 0(rs1)",
    "jalr rd, rs1, imm": "jalr rd, imm(rs1)",
    "ret": "jalr zero, 0(ra)",
    "call symbol": f"auipc ra, %pcrel_hi(symbol); jalr ra, {_LOW}(ra)",
    "call rd, symbol": f"auipc t1, %pcrel_hi(symbol); jalr rd, {_LOW}(t1)",
    "tail symbol": f"auipc t1, %pcrel_hi(symbol); jalr zero, {_LOW}(t1)",
    "jump symbol, rs1": f"auipc rs1, %pcrel_hi(symbol); jalr zero, {_LOW}(rs1)",
    # Addresses of symbols. la is lga under .option pic, and else lla.
    "lla rd, symbol": f"auipc rd, %pcrel_hi(symbol); addi rd, rd, {_LOW}",
    "lga rd, symbol": f"auipc rd, %got_pcrel_hi(symbol); ld rd, {_LOW}(rd)",
    "la.tls.ie rd, symbol": f"auipc rd, %tls_ie_pcrel_hi(symbol); ld rd, {_LOW}(rd)",
    "la.tls.gd rd, symbol": f"auipc rd, %tls_gd_pcrel_hi(symbol); addi rd, rd, {_LOW}",
    "add rd, rs1, rs2, symbol": "add rd, rs1, rs2",  # The last is %tprel_add, a hint for linkers that relax.
    **{
        f"{load} rd, symbol": f"auipc rd, %pcrel_hi(symbol); {load} rd, {_LOW}(rd)"
        for load in ("lb", "lh", "lw", "ld", "lbu", "lhu", "lwu")
    },
    **{
        f"{access} symbol, rs1": f"auipc rs1, %pcrel_hi(symbol); {access} {_LOW}(rs1)"
        for access in (
            "sb rs2,",
            "sh rs2,",
            "sw rs2,",
            "sd rs2,",
            "flw fd,",
            "fld fd,",
            "fsw fs2,",
            "fsd fs2,",
        )
    },
    # Floating point
    **{f"fmv.{size} fd, fs1": f"fsgnj.{size} fd, fs1, fs1" for size in "sd"},
    **{f"fneg.{size} fd, fs1": f"fsgnjn.{size} fd, fs1, fs1" for size in "sd"},
    **{f"fabs.{size} fd, fs1": f"fsgnjx.{size} fd, fs1, fs1" for size in "sd"},
    **{f"fgt.{size} rd, fs1, fs2": f"flt.{size} rd, fs2, fs1" for size in "sd"},
    **{f"fge.{size} rd, fs1, fs2": f"fle.{size} rd, fs2, fs1" for size in "sd"},
    "fmv.x.s rd, fs1": "fmv.x.w rd, fs1",
    "fmv.s.x fd, rs1": "fmv.w.x fd, rs1",
    # Control and status registers
    "csrr rd, csr": "csrrs rd, csr, zero",
    **{f"csr{action} csr, rs1": f"csrr{action} zero, csr, rs1" for action in "wsc"},
    **{f"csr{action} csr, uimm": f"csrr{action}i zero, csr, uimm" for action in "wsc"},
    **{f"csr{action}i csr, uimm": f"csrr{action}i zero, csr, uimm" for action in "wsc"},
    **{f"csrr{action} rd, csr, uimm": f"csrr{action}i rd, csr, uimm" for action in "wsc"},
    "frcsr rd": "csrrs rd, fcsr, zero",
    "fscsr rs1": "csrrw zero, fcsr, rs1",
    "fscsr rd, rs1": "csrrw rd, fcsr, rs1",
    "frsr rd": "csrrs rd, fcsr, zero",
    "fssr rs1": "csrrw zero, fcsr, rs1",
    "fssr rd, rs1": "csrrw rd, fcsr, rs1",
    "frrm rd": "csrrs rd, frm, zero",
    "fsrm rs1": "csrrw zero, frm, rs1",
    "fsrm rd, rs1": "csrrw rd, frm, rs1",
    "fsrmi uimm": "csrrwi zero, frm, uimm",
    "fsrmi rd, uimm": "csrrwi rd, frm, uimm",
    "frflags rd": "csrrs rd, fflags, zero",
    "fsflags rs1": "csrrw zero, fflags, rs1",
    "fsflags rd, rs1": "csrrw rd, fflags, rs1",
    "fsflagsi uimm": "csrrwi zero, fflags, uimm",
    "fsflagsi rd, uimm": "csrrwi rd, fflags, uimm",
    # The system
    "fence": "fence iorw, iorw",
    "pause": "fence w, 0",
    "scall": "ecall",
    "sbreak": "ebreak",
    "unimp": "csrrw zero, cycle, zero",
    "c.nop": "c.addi zero, 0",
    "c.nop imm": "c.addi zero, imm",
}

# Words that are no row's: a fence with its mode set, and the compressed word that is defined to be illegal.
FIXED_WORDS = {"fence.tso": (0x8330000F).to_bytes(4, "little"), "c.unimp": bytes(2)}
