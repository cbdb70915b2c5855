# A total is only added to, until it passes a limit late in the run and changes what iterations do.

        .include "frame.inc"

begin:  li      s5, 0                   # the total
        slli    s6, s2, 7               # its limit: a term is 128 on average
        li      s7, 0                   # iterations past the limit
loop:   mv      a0, s0
        bltu    s5, s6, 1f
        not     a0, a0
        addi    s7, s7, 1
1:      churn
        srli    t0, a0, 56
        add     s5, s5, t0
        keep_and_repeat loop
        mv      a0, s5
        mv      a1, s7
        j       finish
