"""Translated code marks a frame's words together, and must leave the marks that the interpreter leaves."""

import pytest

from asc.vm import layout
from asc.vm.layout import PAGE, SP, Form, Stop
from tests.asc.vm.rig import STACK_TOP, Rig, Way

SAVE = "sd s1, 8(sp); sd s2, 16(sp); sd s3, 24(sp); fsd fs0, 32(sp); sd s4, 48(sp)"
CHANGE = "li s1, 1; li s2, 2; fmv.d.x fs0, zero; j 1f; 1:"
RESTORE = "ld s1, 8(sp); ld s2, 16(sp); ld s3, 24(sp); fld fs0, 32(sp); ld s4, 48(sp)"
BODIES = {
    "saved": SAVE,
    "saved and restored": f"{SAVE}; {CHANGE} {RESTORE}",
    "some were touched before": f"li s2, 5; mv a0, s3; j 2f; 2: {SAVE}; {CHANGE} {RESTORE}",
    "restored to other registers": f"{SAVE}; {CHANGE} ld s2, 8(sp); ld s1, 16(sp); ld s3, 24(sp)",
    "a word that was never written": f"{SAVE}; {CHANGE} {RESTORE}; ld a0, 40(sp)",
    "one slot twice": f"{SAVE}; sd s5, 16(sp); {CHANGE} {RESTORE}",
    "overlapping slots": f"{SAVE}; sd s5, 20(sp); {CHANGE} {RESTORE}",
    "a byte of a copy overwritten": f"{SAVE}; sb zero, 17(sp); {CHANGE} {RESTORE}",
    "a copy overwritten by another way": f"mv a0, sp; {SAVE}; sd zero, 24(a0); {CHANGE} {RESTORE}",
    "sp moves in between": "sd s1, 8(sp); addi sp, sp, -8; sd s2, 8(sp); sd s3, 16(sp)",
    "loaded, then stored to": "ld a0, 0(sp); ld a1, 8(sp); sd zero, 0(sp); sd zero, 8(sp)",
    "a fault among the saves": f"{SAVE}; ld a0, 0(a0); sd s5, 56(sp)",
    "a fault among the restores": f"{SAVE}; {CHANGE} ld s1, 8(sp); sd zero, 0(a0); ld s2, 16(sp)",
}


def marks_after(body, sp, translated):
    rig = Rig.of(f"_start: {body}; ecall", Way(Form.TRACKED, translated))
    rig.x[SP] = sp
    stop, arena = rig.run(), rig.state.arena
    masks = [rig.words[word] for word in (layout.UNTOUCHED, layout.UNWRITTEN, layout.READ, layout.SAVED)]
    masks.append(rig.words[layout.COPIES_READ] & ~1)
    tables = [
        arena.bytes[table + sp - 16 :][:96].tobytes() for table in (layout.WRITE_MARKS, layout.READ_MARKS)
    ]
    assert stop in (Stop.SYSTEM_CALL, Stop.BAD_LOAD, Stop.BAD_STORE) and any(tables[0])
    assert translated == (rig.times_interpreted(rig.symbols["_start"]) == 0)
    return stop, masks, tables, rig.snapshot()


@pytest.mark.parametrize("misalignment", [0, 4])
@pytest.mark.parametrize("name", BODIES)
def test_a_run_of_stack_accesses_leaves_the_interpreters_marks(name, misalignment):
    sp = STACK_TOP - PAGE + misalignment
    assert marks_after(BODIES[name], sp, translated=True) == marks_after(BODIES[name], sp, translated=False)
