"""Instructions as text that assembles again."""

from isa.encoding import BASE_ROWS, Instruction, names

_OPERANDS = {row.name: row.operands for row in BASE_ROWS}
_CSR_NAMES = {number: name for name, number in names.CSRS.items()}
_ROUNDING_NAMES = {number: name for name, number in names.ROUNDING_MODES.items()}


def disassemble(instruction: Instruction, address: int) -> str:
    """The instruction at `address`, without pseudo-instructions. A compressed one shows its expansion.

    >>> disassemble(Instruction("beq", rs1=10, imm=-8), 0x10010)
    'beq a0, zero, 0x10008'
    """
    operands = (_operand(kind, instruction, address) for kind in _OPERANDS[instruction.name])
    return f"{instruction.name} {', '.join(filter(None, operands))}".rstrip()


def _operand(kind: str, instruction: Instruction, address: int) -> str:
    if field := names.INTEGER_OPERANDS.get(kind):
        return names.INTEGER_REGISTERS[int(getattr(instruction, field))]
    if field := names.FLOAT_OPERANDS.get(kind):
        return names.FLOAT_REGISTERS[int(getattr(instruction, field))]
    if kind in names.DEFAULT_ROUNDING:
        return "" if instruction.rm == names.DEFAULT_ROUNDING[kind] else _ROUNDING_NAMES[instruction.rm]
    imm, base = instruction.imm, names.INTEGER_REGISTERS[instruction.rs1]
    return {
        "imm": str(imm),
        "imm(rs1)": f"{imm}({base})",
        "(rs1)": f"({base})",
        "upper": hex(imm >> 12 & 0xFFFFF),
        "target": hex((address + imm) % 2**64),
        "csr": _CSR_NAMES.get(imm, hex(imm)),
        "uimm": str(instruction.rs1),
        "pred": names.FENCE_SETS[imm >> 4 & 15],
        "succ": names.FENCE_SETS[imm & 15],
    }[kind]
