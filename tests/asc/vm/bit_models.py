"""Zba, Zbb, Zbs and Zicond on Python's integers, because unicorn lacks them."""

from asc.vm.layout import WORD_MASK


def signed(value, bits=64):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def digits(value, bits):
    return f"{value % 2**bits:0{bits}b}"


def rotate_left(value, amount, bits):
    text, amount = digits(value, bits), amount % bits
    return signed(int(text[amount:] + text[:amount], 2), bits)


def _of_width(bits, suffix):
    return {
        f"clz{suffix}": lambda a, _: bits - len(digits(a, bits).lstrip("0")),
        f"ctz{suffix}": lambda a, _: bits - len(digits(a, bits).rstrip("0")),
        f"cpop{suffix}": lambda a, _: digits(a, bits).count("1"),
        f"rol{suffix}": lambda a, b: rotate_left(a, b, bits),
        **dict.fromkeys((f"ror{suffix}", f"rori{suffix}"), lambda a, b: rotate_left(a, -b, bits)),
    }


MODELS = {
    **{f"sh{n}add": lambda a, b, n=n: a * 2**n + b for n in (1, 2, 3)},
    **{f"sh{n}add.uw": lambda a, b, n=n: a % 2**32 * 2**n + b for n in (1, 2, 3)},
    "add.uw": lambda a, b: a % 2**32 + b,
    "slli.uw": lambda a, b: a % 2**32 * 2**b,
    "andn": lambda a, b: a & ~b,
    "orn": lambda a, b: a | ~b,
    "xnor": lambda a, b: a ^ ~b,
    "min": lambda a, b: min(a, b, key=signed),
    "max": lambda a, b: max(a, b, key=signed),
    "minu": min,
    "maxu": max,
    **_of_width(64, ""),
    **_of_width(32, "w"),
    "sext.b": lambda a, _: signed(a, 8),
    "sext.h": lambda a, _: signed(a, 16),
    "zext.h": lambda a, _: a % 2**16,
    "orc.b": lambda a, _: int.from_bytes(bytes(byte and 255 for byte in a.to_bytes(8))),
    "rev8": lambda a, _: int.from_bytes(a.to_bytes(8, "big"), "little"),
    **dict.fromkeys(("bclr", "bclri"), lambda a, b: a & ~(2 ** (b % 64))),
    **dict.fromkeys(("bext", "bexti"), lambda a, b: a // 2 ** (b % 64) % 2),
    **dict.fromkeys(("binv", "binvi"), lambda a, b: a ^ 2 ** (b % 64)),
    **dict.fromkeys(("bset", "bseti"), lambda a, b: a | 2 ** (b % 64)),
    "czero.eqz": lambda a, b: 0 if b == 0 else a,
    "czero.nez": lambda a, b: 0 if b != 0 else a,
}


def result(instruction, first, second):
    """An instruction has an immediate or rs2, and the field that it lacks is zero."""
    return MODELS[instruction.name](first, second + instruction.imm) & WORD_MASK
