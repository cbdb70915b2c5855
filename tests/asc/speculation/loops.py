"""Seeded loops whose iterations depend on each other only now and then, in all ways that masks must see."""

import random
from itertools import count

ITERATIONS = 40
PAGES = 40
SCRATCH = ["t1", "t2", "a1", "a2"]
KEPT = ["s1", "s2", "s3"]  # the functions save these
FLOATS = ["fs0", "ft0"]
WIDTHS = {"b": 1, "h": 2, "w": 4, "d": 8}


class Generator:
    """s0 points to the data, s11 counts iterations, t5 and t6 those of inner loops; t0 is for addresses."""

    def __init__(self, seed):
        self._rng, self._labels = random.Random(seed), count()
        kinds = [self._compute, self._accumulate, self._access, self._rarely, self._float, self._system_call]
        kinds.append(self._count)
        self._kinds = [*kinds, self._inner_loop, self._call]
        self._weights = [
            self._rng.choice(weights)
            for weights in ([4], [0, 4], [1, 6], [1], [0, 1], [0, 0, 0.3], [0, 2, 12])
        ]

    def program(self):
        rng = self._rng
        lines = ["_start: la s0, data; addi sp, sp, -64; li s11, 0; li t1, 0x9e3779b97f4a7c15; mv t0, s0"]
        lines += [f"li t6, {PAGES * 512}", "1: mul t2, t6, t1; sd t2, 0(t0); addi t0, t0, 8"]
        lines += ["addi t6, t6, -1; bnez t6, 1b"]
        lines += [f"li {name}, {rng.choice([0, -5, 2**31 - 900, 2**40])}" for name in KEPT]
        body = [self._statements(3, 2), self._inner_loop(2), self._statements(2, 2), self._call(2)]
        lines += [
            "head:",
            *(f"addi {name}, s11, 3" for name in SCRATCH if rng.random() < 0.8),
            *rng.sample(body, 4),
        ]
        lines += [
            f"addi s11, s11, 1; li t0, {ITERATIONS}; bne s11, t0, head",
            "done: li a0, 0; li a7, 93; ecall",
        ]
        lines += [self._function(level) for level in (2, 1)]
        return "\n".join([*lines, f".bss; .balign 4096; data: .space {PAGES * 4096}"])

    def _function(self, level):
        rng, slots = self._rng, dict(zip(["ra", *KEPT], range(0, 32, 8), strict=True))
        skew = rng.choice([0, 0, 0, 4])
        saves = [f"sd {name}, {slot + skew}(sp)" for name, slot in slots.items()]
        if rng.random() < 0.15:
            slots["s1"], slots["s2"] = slots["s2"], slots["s1"]
        meddling = rng.choice(
            ["", "", "", "lw t1, 12(sp)", "sb s11, 17(sp)", "addi t0, sp, 16; ld t2, 8(t0)"]
        )
        clobbers = [f"addi {name}, s11, 7" for name in KEPT if rng.random() < 0.7]
        restores = [f"ld {name}, {slot + skew}(sp)" for name, slot in slots.items()]
        body = [*clobbers, self._statements(3, level - 1), meddling, self._inner_loop(0)]
        frame = [f"function{level}: addi sp, sp, -96; fsd fs0, 40(sp); addi sp, sp, 0", *saves]
        return "\n".join([*frame, *body, *restores, "fld fs0, 40(sp); addi sp, sp, 96; ret"])

    def _statements(self, length, level):
        weights = [*self._weights, 0, level > 0]
        return "\n".join(kind(level) for kind in self._rng.choices(self._kinds, weights, k=length))

    def _source(self):
        return self._rng.choices([*SCRATCH, "s11", *KEPT], [4] * len(SCRATCH) + [8] + [0.3] * len(KEPT))[0]

    def _compute(self, _):
        operation = self._rng.choice(["add", "xor", "mul", "subw", "srl", "sltu"])
        return f"{operation} {self._rng.choice(SCRATCH)}, {self._source()}, {self._source()}"

    def _accumulate(self, _):
        total, term = self._rng.choice(KEPT), self._source()
        usual = "addw" if total == "s2" else "add"
        forms = [f"{usual} {total}, {total}, {term}", f"{usual} {total}, {term}, {total}"] * 4
        others = ["sub {0}, {0}, {1}", "sub {0}, {1}, {0}", "addiw {0}, {0}, 77", "add {0}, {0}, {0}"]
        return self._rng.choice(forms + [form.format(total, term) for form in others])

    def _access(self, _, index="s11"):
        rng = self._rng
        letter, page = rng.choice(list(WIDTHS)), 4096 * rng.randrange(3)
        stores = rng.random() < 0.4
        scattered = f"li t0, 40503; mul t0, t0, {index}; add t0, t0, s11; slli t0, t0, 47; srli t0, t0, 47"
        stride = rng.choice([1, 8, 24, 1000 if index == "s11" else 72])
        places = [
            f"li t0, {page + rng.choice([0, 1, 4, 60, 4093])}; add t0, t0, s0",
            f"li t0, {stride}; mul t0, t0, {index}; add t0, t0, s0",
            f"addi t0, s11, {int(stores)}; andi t0, t0, 31; slli t0, t0, 12; add t0, t0, s0",
            f"addi t0, sp, {rng.randrange(48, 56)}",
            f"li t0, {page + 8192}; add t0, t0, s0" if stores else f"{scattered}; add t0, t0, s0",
        ]
        operation = f"s{letter} {self._source()}" if stores else f"l{letter} {rng.choice(SCRATCH)}"
        return (
            f"{operation}, {rng.randrange(48, 56)}(sp)"
            if rng.random() < 0.15
            else f"{rng.choice(places)}; {operation}, 0(t0)"
        )

    def _count(self, _):
        """Adds to a word in memory, and sometimes lets the total be seen."""
        rng = self._rng
        letter, total = rng.choice("wd"), rng.choice(["t3", "t3", "t4", "t1", "s3"])
        offset = rng.choice([0, 8, 16, 24, 32, 40] * 3 + [4, 12, 20, 2])
        add = rng.choice(["add", "sub"]) + "w" * (rng.random() < (0.8 if letter == "w" else 0.05))
        steps = [f"l{letter} t3, {offset}(s0)", f"{add} {total}, t3, {rng.choice(['s11', 's11', 't2'])}"]
        steps += [f"s{letter} {total}, {offset}(s0)", *rng.sample(["li t3, 1", "li t4, 1"], rng.randrange(3))]
        meddling = ["add t4, t4, t3", "sb s11, 9(s0)", "lw t2, 16(s0)", "addiw t3, t3, 1", "xor t2, t2, t3"]
        meddling += ["ld t4, 8(s0); addi t4, t4, 3; sd t4, 8(s0); add a1, t4, t3", "sd t3, 56(sp)"]
        meddling += [f"lbu t2, {offset + 1}(s0); sd zero, {offset}(s0)"]
        if rng.random() < 0.25:
            steps.insert(rng.randint(1, len(steps)), rng.choice(["", "j 1f; 1: "]) + rng.choice(meddling))
        return "; ".join(steps)

    def _rarely(self, _, index="s11"):
        label, rng = f"past{next(self._labels)}", self._rng
        action = rng.choice(
            [self._compute(0), self._access(0), f"li {rng.choice(KEPT)}, 9", self._accumulate(0)]
        )
        test = f"addi t0, {index}, {rng.randrange(8)}; andi t0, t0, {rng.choice([1, 7, 15])}"
        return f"{test}; bnez t0, {label}\n{action}\n{label}:"

    def _float(self, _):
        return self._rng.choice(
            [
                f"fcvt.d.l ft0, {self._source()}; fdiv.d ft0, ft0, ft0",
                "fcvt.d.l ft0, s11; fsqrt.d ft0, ft0; fmv.x.d t1, ft0",
                "fcvt.d.l ft0, s11; fadd.d fs0, fs0, ft0",
                "srli t0, s11, 4; fsrm t0",
                "frflags t2; fsflags zero",
            ]
        )

    def _system_call(self, _):
        return "li a0, 1; mv a1, s0; li a2, 0; li a7, 64; ecall"

    def _inner_loop(self, level):
        rng, label, index = self._rng, f"inner{next(self._labels)}", "t6" if level else "t5"
        choices = [self._compute(0), self._accumulate(0), self._access(0, index), self._rarely(0, index)]
        body = "\n".join(rng.sample(choices, rng.randint(1, 3)))
        latch = f"addi {index}, {index}, -1; bnez {index}, {label}"
        return f"li {index}, {rng.choice([40, 300])}\n{label}: {body}\n{latch}"

    def _call(self, level):
        return f"call function{level}"
