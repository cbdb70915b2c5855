"""What assembly calls the values of fields."""


def _numbered(prefix: str, first: int, last: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(first, last + 1)]


INTEGER_REGISTERS = (
    *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
    *_numbered("a", 0, 7),
    *_numbered("s", 2, 11),
    *_numbered("t", 3, 6),
)
FLOAT_REGISTERS = (
    *_numbered("ft", 0, 7),
    *_numbered("fs", 0, 1),
    *_numbered("fa", 0, 7),
    *_numbered("fs", 2, 11),
    *_numbered("ft", 8, 11),
)
ROUNDING_MODES = {"rne": 0, "rtz": 1, "rdn": 2, "rup": 3, "rmm": 4, "dyn": 7}
DEFAULT_ROUNDING = {"rm": ROUNDING_MODES["dyn"], "exact_rm": ROUNDING_MODES["rne"]}  # By kind of operand.
CSRS = {"fflags": 0x001, "frm": 0x002, "fcsr": 0x003, "cycle": 0xC00, "time": 0xC01, "instret": 0xC02}

# Indexed by a fence's four bits: input, output, reads, writes.
FENCE_SETS = tuple(
    "".join(letter for index, letter in enumerate("iorw") if bits & 8 >> index) or "0" for bits in range(16)
)

# The field behind each register operand of a row's syntax.
INTEGER_OPERANDS = {"rd": "rd", "rs1": "rs1", "rs2": "rs2"}
FLOAT_OPERANDS = {"fd": "rd", "fs1": "rs1", "fs2": "rs2", "fs3": "rs3"}
