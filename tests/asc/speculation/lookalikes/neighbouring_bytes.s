# Iterations write adjacent bytes of an array, and use the bytes of one word in different ways.

        .include "frame.inc"

begin:  li      a0, 0
        mv      a1, s1
        map
        mv      s6, a0
        la      s5, word
loop:   lbu     a0, 0(s5)               # byte 0 is only read
        add     a0, a0, s0
        churn
        sb      a0, 1(s5)               # byte 1 is written every time
        add     t0, s6, s0
        sb      a0, 0(t0)
        unless_rare 1f
        lbu     t0, 2(s5)               # byte 2 counts the rare events
        addi    t0, t0, 1
        sb      t0, 2(s5)
        ld      a0, 0(s5)               # which see the whole word
1:      keep_and_repeat loop

        add     t1, s6, s1
2:      lbu     t0, 0(s6)
        mul     a0, a0, s4
        add     a0, a0, t0
        addi    s6, s6, 1
        bltu    s6, t1, 2b
        lbu     a1, 2(s5)
        j       finish

        .data
word:   .byte   11, 0, 0, 44, 55, 66, 77, 88
