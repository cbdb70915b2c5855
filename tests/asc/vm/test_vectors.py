"""Loops that run in vectors end in the interpreter's state, wherever they stop."""

import random

import numpy as np
import pytest

from asc.vm import layout
from asc.vm.layout import PAGE, Form, Stop
from asc.vm.native import interpreter, llvm
from asc.vm.translator.vector import plan
from isa.semantics import host
from tests.asc.vm.array_loops import ArrayLoop
from tests.asc.vm.operands import INTEGER_EDGES, float_edges, random_float, random_integer
from tests.asc.vm.rig import Rig, Way

LOOPS = 36
LOW, HIGH = 0x50_0000, 0x50_0000 + 4 * PAGE  # writable, between holes
APART = [LOW + PAGE, LOW + 2 * PAGE, LOW + 3 * PAGE]
A3, T3 = 13, 28
SAVES_ZMM31 = bytes.fromhex("62617c48297c241f")  # vmovaps %zmm31, 1984(%rsp)


def marks_of(rig):
    tables = layout.READ_MARKS, layout.WRITE_MARKS
    return [np.asarray(rig.state.arena.bytes[table + LOW : table + HIGH]) for table in tables]


class Pair:
    """A loop in translated code and in the interpreter."""

    def __init__(self, seed, form):
        self.loop, self.rng = ArrayLoop(seed), random.Random(seed)
        self.rigs = [Rig.of(self.loop.source, Way(form, fast), up_front=False) for fast in (True, False)]
        self.rigs[0].translate(self.rigs[0].code, rng=self.rng)
        # Some arrays have few special numbers, so that one lane's flags do not hide another's.
        self._data = [self._array(share) for share in (0.5, 0.02, 0)]
        for rig in self.rigs:
            rig.place(LOW, self._data[0])

    def _number(self, edges):
        rng, kind = self.rng, self.loop.kind
        if kind not in "sd":
            return rng.choice(INTEGER_EDGES) if rng.random() < edges else random_integer(rng)
        return rng.choice(float_edges(kind)) if rng.random() < edges else random_float(rng, kind)

    def _array(self, edges):
        size = self.loop.size
        part = b"".join((self._number(edges) % (1 << 8 * size)).to_bytes(size, "little") for _ in range(251))
        return (part * (1 + (HIGH - LOW) // len(part)))[: HIGH - LOW]

    def start(self, arrays, laps):
        rng = self.rng
        data, status = rng.choice(self._data), rng.randrange(4) << 5
        numbers = [self._number(0.2) for _ in range(layout.REGISTERS)]
        for rig in self.rigs:
            rig.memory.write(LOW, data)
            for table in marks_of(rig):
                table[:] = 0
            for number in range(5, layout.REGISTERS):
                rig.words[number] = numbers[number] & layout.WORD_MASK
            for number, value in zip((10, 11, 12, A3), (*arrays, laps), strict=True):
                rig.x[number] = value
            rig.x[T3] = (numbers[T3] % 4096 - 2048) & layout.WORD_MASK if numbers[0] % 8 else 0x7FFF_FFF0
            rig.state.pc, rig.words[layout.STATUS] = rig.symbols["_start"], status

    def run(self, run=Rig.run):
        stop, expected = map(run, self.rigs)
        assert stop is expected
        assert self.rigs[0].snapshot() == self.rigs[1].snapshot(), self.loop.source
        (reads, writes), (true_reads, true_writes) = map(marks_of, self.rigs)
        # A read mark too many costs only a needless guard.
        assert (writes == true_writes).all() and not (true_reads & ~reads).any(), self.loop.source
        return stop


def check_loop(seed, form=Form.PLAIN):
    pair = Pair(seed, form)
    rng, size, strides = pair.rng, pair.loop.size, pair.loop.strides
    for laps in range(1, 40):
        pair.start(APART, laps)
        assert pair.run() is Stop.SYSTEM_CALL
    for distance in {*range(-size - 1, size + 2), *range(-36 * size, 36 * size, size)}:
        pair.start([APART[1], APART[1] + distance, rng.choice([APART[0], APART[1] - distance])], 37)
        assert pair.run() is Stop.SYSTEM_CALL
    for which, stride in enumerate(strides):
        for fitting in range(18, 36, 3) if stride else ():
            edge = (HIGH if stride > 0 else LOW) - fitting * stride + rng.randrange(-1, 2)
            pair.start([*APART[:which], edge, *APART[which + 1 :]], 40)
            assert pair.run() in (Stop.BAD_LOAD, Stop.BAD_STORE)
    for crossings in range(17, 36, 3):
        pair.start(APART, 40)
        for rig in pair.rigs:
            rig.words[layout.slot_offset(rig.symbols["_start"]) // 8 + layout.SLOT_COUNTDOWN] = crossings
        assert pair.run() is Stop.WATCH
    for rig in pair.rigs:
        rig.words[layout.slot_offset(rig.symbols["_start"]) // 8 + layout.SLOT_COUNTDOWN] = 0
    for budget in rng.sample(range(100, 3000), 5):
        pair.start(APART, 32)
        pair.rigs[0].run(budget)
        pair.rigs[1].run(pair.rigs[0].state.instructions - pair.rigs[1].state.instructions)
        assert pair.rigs[0].snapshot() == pair.rigs[1].snapshot()


@pytest.mark.parametrize("first", range(0, LOOPS, 6))
def test_generated_loops(first, widths):
    for seed in range(first, first + 6):
        check_loop(seed)
    assert widths


@pytest.mark.parametrize("first", range(0, LOOPS, 12))
def test_generated_loops_mark_all_that_the_interpreter_marks(first, widths):
    for seed in range(first, first + 6):
        check_loop(seed, Form.TRACKED)
    assert widths


def test_generated_loops_in_vectors_of_64_bytes(widths, monkeypatch):
    """A host with narrower vectors runs them in parts."""
    monkeypatch.setattr(plan, "vector_bytes", lambda: 64)
    for seed in range(LOOPS, LOOPS + 6):
        check_loop(seed)
    assert min(widths) >= 8


def test_code_for_a_host_with_avx_512_is_generated_on_any_host(widths, monkeypatch):
    """It is never run."""
    rigs = [Rig.of(ArrayLoop(seed).source, Way(Form.PLAIN, True), up_front=False) for seed in range(4)]
    assert all(rig.machine.library for rig in rigs)  # which finds hot code with this host's instructions
    triple, _, _ = llvm._host()
    monkeypatch.setattr(llvm, "_host", lambda: (triple, "x86-64-v4", ""))
    monkeypatch.setattr(host, "features", lambda: frozenset(["avx", "avx2", "avx512f", "avx512bw"]))
    for rig in rigs:
        rig.translate(rig.code)
    assert min(widths) >= 8
    assert SAVES_ZMM31 in interpreter.build(Form.PLAIN)


@pytest.mark.usefixtures("baseline_host")
def test_generated_loops_on_a_host_without_avx_and_fma(widths):
    for seed in range(LOOPS + 6, LOOPS + 18):
        check_loop(seed)
    assert 2 in widths
