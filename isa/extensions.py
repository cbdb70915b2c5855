"""The extensions that do not run here, so that a message can name them."""

import re

_VECTOR = "the vector extension"
_OP, _OP_IMM, _OP_FP, _SYSTEM = "0110011", "0010011", "1010011", "1110011"

# Regular expressions over an instruction's bits, from the highest to the lowest. The first match counts.
_PATTERNS = {
    _VECTOR: (
        ".{25} 1.10111",
        ".{17} (000|101|11.) ..... 0.00111",
        f"(0000000010..|000000001111|1100001000..) .{{13}} {_SYSTEM}",
    ),
    "the extension Zcb": ("1000 .{10} 00", "100111 ... 1. ... 01"),
    "the extension Zcmop": ("01100 ... 10000001",),
    "the extension Zfa": (
        f"111100. 00001 .{{13}} {_OP_FP}",
        f"001010. .{{10}} 01. ..... {_OP_FP}",
        f"010000. 0010. .{{13}} {_OP_FP}",
        f"1100001 01000 .{{13}} {_OP_FP}",
        f"101000. .{{10}} 10. ..... {_OP_FP}",
    ),
    "the extension Zfh": (
        ".{17} 001 ..... 0.00111",
        f"..... 10 .{{18}} (100..11|{_OP_FP})",
        f"010000. 00010 .{{13}} {_OP_FP}",
    ),
    "the extension Q": (
        ".{17} 100 ..... 0.00111",
        f"..... 11 .{{18}} (100..11|{_OP_FP})",
        f"010000. 00011 .{{13}} {_OP_FP}",
    ),
    "the extension Zbc": (f"0000101 .{{10}} 0(01|1.) ..... {_OP}",),
    "the extension Zbkb": (
        "0000100 .{10} (100|111) ..... 011.011",
        f"011010000111 ..... 101 ..... {_OP_IMM}",
    ),
    "the extension Zbkx": (f"0010100 .{{10}} (010|100) ..... {_OP}",),
    "the extensions Zkn and Zks": (
        f"00(01|11)000 .{{10}} 001 ..... {_OP_IMM}",
        f"..11... .{{10}} 000 ..... {_OP}",
    ),
    "the extension Zicboz": ("000000000100 ..... 010 00000 0001111",),
    "the extension Zicbom": ("0000000000.. ..... 010 00000 0001111",),
    "the extension Zabha": (".{17} 00. ..... 0101111",),
    "the extension Zacas": ("00101 .{20} 0101111",),
    "the extension Zawrs": (f"0000000.1101 0{{13}} {_SYSTEM}",),
    "the extension Zimop": (f"1.00.. .{{11}} 100 ..... {_SYSTEM}",),
    "the extension Zihpm": (f"1100000 (?!0000.|00010) ..... 00000 .1. ..... {_SYSTEM}",),
    "the privileged architecture": (f"00.1 .{{13}} 000 00000 {_SYSTEM}", f".. (?!00) .{{23}} {_SYSTEM}"),
    "a vendor's own extension": (".{25} (0.01011|1.11011)",),
}
# Compilers put the instructions of these into ordinary code. Those of the others must be asked for.
_PERVASIVE = {
    _VECTOR: r"v\d|zve|xtheadvector",
    "the extension Zcb": "zcb",
    "the extension Zfa": "zfa",
    "a vendor's own extension": "xthead",
}


def extension_of(word: int) -> str | None:
    """What an instruction that cannot run here belongs to. A compressed one is given in 16 bits."""
    bits = f"{word:032b}" if word & 3 == 3 else f"{word:016b}"
    for name, patterns in _PATTERNS.items():
        if any(re.fullmatch(pattern, bits, re.VERBOSE) for pattern in patterns):
            return name
    return None


def pervasive_extension(architecture: str) -> str | None:
    """What keeps ordinary code that was built for an architecture, as in rv64i2p1_v1p0, from running."""
    return next((name for name, start in _PERVASIVE.items() if re.search(f"_({start})", architecture)), None)


def has_vectors(architecture: str) -> bool:
    return pervasive_extension(architecture) == _VECTOR
