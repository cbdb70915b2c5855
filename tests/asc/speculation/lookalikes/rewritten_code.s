# An instruction of the loop is replaced late in the run.

        .include "frame.inc"

        .section .patchable, "awx"
begin:  bne     s0, s2, patched
        la      t0, patched
        lw      t1, replacement
        sw      t1, 0(t0)
        fence.i
patched:
        li      s5, 0
        xor     a0, s0, s5
        churn
        keep_and_repeat begin
        mv      a1, s5
        tail    finish

replacement:
        li      s5, -1
