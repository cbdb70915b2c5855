"""A loop that reloads its strides and bounds from the frame runs in vectors, and may still overwrite them."""

import numpy as np
import pytest

from asc.vm import layout
from asc.vm.layout import PAGE, Form, Stop
from tests.asc.vm.rig import STACK_TOP, Rig, Way

FRAME, SOURCE, TARGET = (STACK_TOP - pages * PAGE for pages in (4, 8, 12))
A0, A1, A2, A3 = range(10, 14)
DISTANCE, LAPS = 64, 37
LOOP = """
_start: ld t0, 8(sp)
        add t0, t0, a0
        ld t1, 0(t0)
        xor t1, t1, a3
        sd t1, 0(a1)
        addi a0, a0, 8
        {move_target}
        lw t2, 24(sp)
        blt a0, t2, _start
        ecall
"""
MOVES = {"addi a1, a1, 8": 8, "addi a1, a1, -8": -8, "add a1, a1, a2": -24}


def make_rigs(move, form):
    return [
        Rig.of(LOOP.format(move_target=move), Way(form, is_translated)) for is_translated in (True, False)
    ]


def run_both(rigs, target, stride):
    """What the loop stores is a smaller distance, and as a bound it ends the loop."""
    for rig in rigs:
        rig.memory.write(STACK_TOP - 16 * PAGE, bytes(16 * PAGE))
        rig.memory.write(SOURCE, (np.arange(PAGE // 8, dtype=np.uint64) % 7 * 8).tobytes())
        rig.memory.write(FRAME + 8, np.uint64([DISTANCE, 0, SOURCE + 8 * LAPS]).tobytes())
        rig.x[layout.SP], rig.x[A0], rig.x[A1], rig.x[A3] = FRAME, SOURCE, target, 0
        rig.x[A2], rig.state.pc = stride & layout.WORD_MASK, rig.symbols["_start"]
    stop, expected = (rig.run() for rig in rigs)
    assert stop is expected
    assert rigs[0].snapshot() == rigs[1].snapshot()
    return stop


@pytest.mark.parametrize("form", Form)
def test_it_runs_in_vectors(form, widths):
    rigs = make_rigs("addi a1, a1, 8", form)
    assert run_both(rigs, TARGET, 8) is Stop.SYSTEM_CALL
    assert widths and rigs[0].x[A0] == SOURCE + 8 * LAPS


@pytest.mark.parametrize("form", Form)
@pytest.mark.parametrize(("move", "stride"), MOVES.items())
def test_its_stores_may_reach_them_in_any_lap(move, stride, form):
    rigs, ends = make_rigs(move, form), set()
    for laps_before in range(-3, LAPS + 3):
        for offset in (0, 1, 4, 8, 12, 16, 17, 24, 27, 28):
            run_both(rigs, FRAME + offset - laps_before * stride, stride)
            ends.add(rigs[0].x[A0])
    assert len(ends) > LAPS // 2
