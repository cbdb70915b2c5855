# A late iteration exits halfway through.

        .include "frame.inc"

begin:  mv      a0, s0
        churn   ROUNDS/2
        beq     s0, s2, leave
        churn   ROUNDS/2
        keep_and_repeat begin
        li      a1, 0
        j       finish
leave:  li      a1, 1
        j       finish
