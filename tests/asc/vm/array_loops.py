"""Seeded loops over three arrays, of the kinds that run in vectors."""

import random

ARRAYS = ["a0", "a1", "a2"]  # the caller points them at the arrays, and puts the count of laps in a3
KINDS = {  # the size of an element, its load and its store
    "d": (8, "fld", "fsd"),
    "s": (4, "flw", "fsw"),
    "l": (8, "ld", "sd"),
    "w": (4, "lw", "sw"),
    "h": (2, "lh", "sh"),
    "b": (1, "lbu", "sb"),
}
FLOATS, INTEGERS = ["fa0", "fa1", "fa5", "ft0"], ["a4", "a5", "t0", "t1"]
_FLOAT_STEPS = [
    *(f"f{name}.F D, X, Y" for name in ("add", "sub", "mul", "div", "min", "max", "sgnj", "sgnjx")),
    *(f"f{name}.F D, X" for name in ("sqrt", "neg", "abs", "mv")),
    "fmadd.F D, X, Y, Z",
    "fnmsub.F D, X, Y, Z",
    "fadd.F D, X, Y, rup",
    "fcvt.F.w D, t3",
    "fcvt.w.F t0, X, rtz; fcvt.F.w D, t0",
    "fcvt.G.F D, X; fcvt.F.G D, D",
    "fmv.F D, X; flt.F t0, D, fs0; beqz t0, 1f; fneg.F D, D; 1:",
    "feq.F t0, X, Y; add s2, s2, t0; fmv.F D, fs0",
    "fmul.F D, X, fs0",
]
_INTEGER_STEPS = [
    *(f"{name} D, X, Y" for name in ("add", "subw", "mulw", "xor", "sltu", "sraw", "max", "sh2add", "divw")),
    "addiw D, X, -7",
    "addw D, X, t3",
    "srli D, X, 3",
    "mv D, X; bge D, s1, 1f; mv D, s1; addi D, D, 1; 1:",
]
_FLOAT_TOTALS = ["fadd.F fs1, fs1, X", "fmax.F fs1, fs1, X", "fmin.F fs1, X, fs1", "fmadd.F fs1, X, Y, fs1"]
_INTEGER_TOTALS = [
    f"{name} s3, s3, X" for name in ("add", "addw", "sub", "subw", "xor", "and", "minu", "mul")
]
_ENDINGS = ["addi a3, a3, -1; bnez a3, _start"] * 2 + ["addiw a3, a3, -1; bgtz a3, _start"]


class ArrayLoop:
    def __init__(self, seed):
        rng = self._rng = random.Random(seed)
        self.kind = list(KINDS)[seed % len(KINDS) if seed % 3 == 0 else seed % 2]
        self.size, self._load, self._store = KINDS[self.kind]
        self._is_float = self.kind in "sd"
        self._registers = FLOATS if self._is_float else INTEGERS
        self._copies = rng.choice([1, 1, 1, 2, 3])  # as in an unrolled loop
        usual = rng.choice([1, 1, 1, -1]) * self._copies
        self.strides = [self.size * rng.choice([usual] * 7 + [0, 0, -usual, 5]) for _ in ARRAYS]
        lines = [line for copy in range(self._copies) for line in self._element(copy * self.size)]
        lines += [
            f"addi {array}, {array}, {stride}" for array, stride in zip(ARRAYS, self.strides, strict=True)
        ]
        self.source = "\n".join(["_start:", *lines, "addiw t3, t3, 3", rng.choice(_ENDINGS), "ecall"])

    def _element(self, offset):
        rng, lines = self._rng, []
        ready, carried = self._registers[:2], "fs2" if self._is_float else "s4"
        for register, array in zip(ready, ARRAYS[1:], strict=False):
            lines.append(f"{self._load} {register}, {offset}({array})")
        ready += [carried] * (is_carrying := rng.random() < 0.3)
        for _ in range(rng.randint(1, 4)):
            result = rng.choice(self._registers[1:])
            lines.append(
                self._fill(rng.choice(_FLOAT_STEPS if self._is_float else _INTEGER_STEPS), result, ready)
            )
            ready.append(result)
        if rng.random() < 0.4:
            lines.append(
                self._fill(rng.choice(_FLOAT_TOTALS if self._is_float else _INTEGER_TOTALS), "", ready)
            )
        lines.append(f"{self._store} {result}, {offset}({ARRAYS[0]})")
        if rng.random() < 0.2:
            lines.append(f"{rng.choice([self._load, self._store])} {result}, {offset}({ARRAYS[1]})")
        if is_carrying:
            lines.append(self._fill("fmv.F D, X" if self._is_float else "mv D, X", carried, ready))
        return lines

    def _fill(self, template, result, ready):
        names = {"F": self.kind, "G": "s" if self.kind == "d" else "d", "D": result}
        names |= {letter: self._rng.choice(ready) for letter in "XYZ"}
        return template.translate(str.maketrans(names))
