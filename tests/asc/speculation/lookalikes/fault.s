# A late iteration loads through a null pointer halfway through, with no branch to announce it.

        .include "frame.inc"

begin:  la      s5, salt
loop:   mv      a0, s0
        churn   ROUNDS/2
        xor     t0, s0, s2
        snez    t0, t0
        mul     t0, t0, s5
        ld      t0, 0(t0)
        add     a0, a0, t0
        churn   ROUNDS/2
        keep_and_repeat loop
        li      a1, 0
        j       finish

        .data
salt:   .dword  5
