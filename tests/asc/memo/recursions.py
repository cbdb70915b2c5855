"""Seeded recursions that copy, add to and alias their caller's values in every way that tags must follow."""

import random

SCRATCH = ["t1", "t2", "a2", "a3"]
KEPT = ["s2", "s3", "s4"]  # saved or not, as it happens
FRAME_BYTES = 96
WIDTHS = {"b": 1, "h": 2, "w": 4, "d": 8}

START = """
        .bss
        .balign 8
data:   .zero 128
        .text
_start: la gp, data
        addi tp, sp, {aliased}
        li s5, 5
1:      li s2, 0x7ffffff0; mul s3, s2, s5; li s4, 0x123456789; mul s4, s4, s5; fmv.d.x fs0, s4
        li t1, 1; li t2, 2; li a2, 3; li a3, 4
        {prelude}
        li a0, {depth}
        call f0
        addi s5, s5, -1
        bnez s5, 1b
        li a0, 0; li a7, 93; ecall
"""


class Generator:
    """a0 and then s0 hold what is left of the depth. gp points to the data, and tp to some frame."""

    def __init__(self, seed):
        self._rng, self._labels = random.Random(seed), 0

    def program(self):
        rng = self._rng
        prelude = [f"addi sp, sp, {-FRAME_BYTES * rng.randrange(2)}"]
        prelude += rng.sample(["sd s3, 0(gp)", "sw s5, 12(gp)", "sb s5, 17(gp)", "sd s4, -24(sp)"], 2)
        aliased = -FRAME_BYTES * rng.randrange(8)
        start = START.format(prelude="\n".join(prelude), depth=rng.randint(6, 8), aliased=aliased)
        return "\n".join([start, self._function(0), self._function(1)])

    def _function(self, number):
        rng = self._rng
        saved = list(enumerate(["ra", "s0", "s1", *rng.sample(KEPT, rng.randint(0, 3))]))
        body = [self._step() for _ in range(rng.randint(2, 7))] + [self._call(), self._calls()]
        rng.shuffle(body)
        return "\n".join(
            [
                f"f{number}: bgtz a0, 1f\n{self._step(in_frame=False)}\nret",
                f"1: addi sp, sp, -{FRAME_BYTES}",
                *(f"sd {name}, {48 + 8 * at}(sp)" for at, name in saved),
                "mv s0, a0",
                *body,
                *(f"ld {name}, {48 + 8 * at}(sp)" for at, name in saved),
                f"addi sp, sp, {FRAME_BYTES}",
                rng.choice(["ret", "ret", f"li a0, 0; j f{1 - number}"]),
            ]
        )

    def _call(self):
        return f"addi a0, s0, -{self._rng.randint(1, 3)}; call f{self._rng.randrange(2)}"

    def _calls(self):
        self._labels += 1
        label = f"again{self._labels}"
        loop = f"li s1, 2\n{label}: {self._call()}\n{self._step()}\naddi s1, s1, -1; bnez s1, {label}"
        return self._rng.choice([loop, self._call()])

    def _step(self, in_frame=True):
        rng = self._rng
        target, first, second = (rng.choice(SCRATCH + KEPT) for _ in range(3))
        width = rng.choice("bhwwddd")
        offset = WIDTHS[width] * rng.randrange(24 // WIDTHS[width]) + (rng.random() < 0.1) * rng.randrange(8)
        place = f"{offset}({rng.choice(['gp', 'gp', 'tp'] + ['sp'] * 4 * in_frame)})"
        add, steady = rng.choice(["", "w"]), rng.choice(["s0", "zero"] if in_frame else ["a0"])
        mix = rng.choice(["add", "sub", "xor"])
        addend = rng.choice([7, 0x7000_0000, 1 << 40])
        atomic = rng.choice(["lr.d t1, (t0)", "sc.d t1, s0, (t0)", "amoor.d t1, s0, (t0)"])
        return rng.choice(
            [
                f"mv {target}, {first}",
                f"addi{add} {target}, {first}, {rng.choice([0, 1, -9, 2000])}",
                f"add{add} {target}, {steady}, {first}",
                f"sub{add} {target}, {first}, {steady}",
                f"{mix} {target}, {first}, {second}; andi {target}, {target}, 1",
                f"li {target}, {rng.randrange(3)}",
                f"addiw {target}, {first}, 9; li t0, {addend}; {mix} {target}, {target}, t0",
                f"l{width} {target}, {place}",
                f"s{width} {first}, {place}",
                f"l{width} t0, {place}; addi{add} t0, t0, 3; s{width} t0, {place}",
                f"l{width} t0, {place}; s{rng.choice('wd')} t0, {rng.choice([32, 40])}(gp)",
                f"addi t0, sp, {-8 * rng.randrange(4)}; sd t0, 48(gp); ld t0, 48(gp); sd {first}, -8(t0)",
                "fsd fs0, 56(gp); fld fs1, 56(gp)",
                f"fcvt.d.l ft0, {steady}; fsqrt.d ft0, ft0; frflags {target}; fsflags zero",
                f"addi t0, gp, 64; {atomic}",
            ]
        )
