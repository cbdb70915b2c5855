"""Seeded programs that end: counted loops, forward branches, calls, streams and all kinds of arithmetic."""

import random
from itertools import count

from isa.encoding import BASE_ROWS
from isa.semantics.traits import Flow, traits
from tests.asc.vm.operands import INTEGER_EDGES, float_edges, random_float, random_integer

INTEGERS = ["zero", "a0", "a1", "a2", "a3", "a4", "s1"]
FLOATS = ["f0", "f1", "f8", "f9", "f31"]
COUNTERS = ["s2", "s3"]  # one for each depth of loop
DATA_BYTES = 1 << 14
FUNCTIONS = 2

_COMPUTING = [row for row in BASE_ROWS if traits(row.name).flow is Flow.NEXT and row.operands]
_ACCESSES = [row for row in _COMPUTING if "imm(rs1)" in row.operands]
_ATOMICS = [row for row in _COMPUTING if "(rs1)" in row.operands]
_ARITHMETIC = [row for row in _COMPUTING if not traits(row.name).access_bytes and row.name != "fence"]
_KINDS = {"compute": 12, "access": 5, "skip": 2, "loop": 1, "call": 1, "compare": 1, "record": 1, "split": 1}


class Generator:
    """s0 points to the data, s4 walks through it, and t0 is for addresses."""

    def __init__(self, seed):
        self._rng, self._labels = random.Random(seed), count()
        letters = self._letters = self._rng.choice(["", "s", "d", "sd"])
        self._rows = [row for row in _ARITHMETIC if row.name[0] != "f" and not row.name.startswith("csr")]
        if letters:
            floating = [row for row in _ARITHMETIC if {*row.name.split(".")[1:]} & {*letters}]
            self._rows = self._rows[::4] + floating + [row for row in _ARITHMETIC if "csr" in row.operands]

    def program(self):
        rng = self._rng
        lines = ["_start: la s0, data + 2048; li s5, 4"]
        lines += [f"ld {name}, {8 * index}(s0)" for index, name in enumerate(INTEGERS)]
        lines += [f"fld {name}, {-8 * index}(s0)" for index, name in enumerate(FLOATS)]
        lines += ["again:", *self._loop(0, FUNCTIONS), *self._loop(1, 0)]
        lines += ["addi s5, s5, -1; bnez s5, again; ecall"]
        for number in range(FUNCTIONS):
            lines += [f"function{number}: addi sp, sp, -32; sd ra, 0(sp); sd s1, 8(sp); fsd f8, 16(sp)"]
            lines += self._statements(len(COUNTERS), number, rng.randint(1, 5))
            lines += ["ld ra, 0(sp); ld s1, 8(sp); fld f8, 16(sp); addi sp, sp, 32; ret"]
        words = ", ".join(hex(self._word()) for _ in range(DATA_BYTES // 8))
        return "\n".join([*lines, f".data; .balign 8; data: .dword {words}"])

    def _word(self):
        rng, letter = self._rng, self._rng.choice("sd")
        edge = rng.choice(rng.choice([INTEGER_EDGES, float_edges(letter)]))
        return rng.choice([edge, random_integer(rng), random_float(rng, letter)])

    def _loop(self, depth, functions):
        rng, label, counter = self._rng, f"loop{next(self._labels)}", COUNTERS[depth]
        body = self._statements(depth + 1, functions, rng.randint(4, 12))
        head = f"li {counter}, {rng.randint(1, 30)}; addi s4, s0, 1024; {label}:"
        step = f"addi s4, s4, {rng.choice([-8, 0, 4, 8, 16])}; addi {counter}, {counter}, -1"
        return [head, *body, f"{step}; bnez {counter}, {label}"]

    def _statements(self, depth, functions, length):
        rng, lines = self._rng, []
        for kind in rng.choices(list(_KINDS), list(_KINDS.values()), k=length):
            if kind == "access":
                lines.append(self._access())
            elif kind == "skip":
                lines.append(self._branch(label := f"skip{next(self._labels)}"))
                lines += [*self._statements(depth, functions, rng.randint(1, 3)), f"{label}:"]
            elif kind == "compare":
                lines.append(self._comparison())
            elif kind == "record":
                lines.append(self._record())
            elif kind == "split":
                lines.append(self._split())
            elif kind == "loop" and depth < len(COUNTERS):
                lines += self._loop(depth, rng.choice([0, functions]))
            elif kind == "call" and functions:
                name = f"function{rng.randrange(functions)}"
                lines.append(rng.choice([f"jal {name}", f"la t0, {name}; jalr t0"]))
            else:
                lines.append(self._instruction(rng.choice(self._rows)))
        return lines

    def _branch(self, label):
        rng = self._rng
        return f"{rng.choice(['beq', 'bne', 'blt', 'bgeu'])} {', '.join(rng.sample(INTEGERS, 2))}, {label}"

    def _record(self):
        """Accesses through one pointer, in three blocks."""
        rng = self._rng
        first, second, third = (
            self._instruction(rng.choice(_ACCESSES), f"{rng.randrange(-16, 48, 8)}(t0)") for _ in range(3)
        )
        pointer = f"andi t0, {rng.choice(INTEGERS)}, 0x3f8; add t0, t0, s0"
        return f"{pointer}; {first}; {self._branch('1f')}; {second}; 1: {third}"

    def _split(self):
        """Two short arms, each of which ends in a branch to where they meet."""
        one, other, third, fourth = (
            f"addi {self._rng.choice(INTEGERS)}, {self._rng.choice(INTEGERS)}, {n}" for n in range(4)
        )
        first, second = (f"{arm}; {self._branch('2f')}" for arm in (one, other))
        return f"{self._branch('1f')}; {first}; {third}; j 2f; 1: {second}; {fourth}; 2:"

    def _comparison(self):
        """It may be a quiet one, and may choose a float."""
        rng, letter = self._rng, self._rng.choice(self._letters or "d")
        (saved, result), (a, b, c) = rng.sample(INTEGERS, 2), rng.choices(FLOATS, k=3)
        line = f"{rng.choice(['flt', 'fle', 'feq'])}.{letter} {result}, {a}, {b}"
        line = rng.choice([line, f"frflags {saved}; {line}; fsflags {saved}"])
        return line + rng.choice(
            ["", f"; beqz {result}, 1f; {rng.choice(['fmv', 'fneg'])}.{letter} {c}, {a}; 1:"]
        )

    def _access(self):
        rng = self._rng
        scattered = f"andi t0, {rng.choice(INTEGERS)}, 0x3f8; add t0, t0, s0"
        if rng.random() < 0.1:
            return f"{scattered}; {self._instruction(rng.choice(_ATOMICS), '(t0)')}"
        base, offset = rng.choice(["s0", "s4", "s4", "t0"]), rng.choice([0, 8, rng.randint(-300, 300)])
        access = self._instruction(rng.choice(_ACCESSES), f"{offset}({base})")
        return f"{scattered}; {access}" if base == "t0" else access

    def _instruction(self, row, address=""):
        rng = self._rng
        if "csr" in row.operands and rng.random() < 0.4:
            return f"fsrmi {rng.randrange(5)}"

        def operand(kind):
            if kind == "imm":
                return rng.choice(row.fields["imm"].values)
            if kind.endswith("rm"):
                return rng.choice(["dyn"] * 10 + ["rne", "rtz", "rdn", "rup", "rmm"])
            others = {"csr": "fflags", "uimm": rng.randrange(32), "upper": rng.getrandbits(20)}
            return (
                address
                if "(" in kind
                else others.get(kind, rng.choice(FLOATS if kind[0] == "f" else INTEGERS))
            )

        return f"{row.name} {', '.join(str(operand(kind)) for kind in row.operands)}"
