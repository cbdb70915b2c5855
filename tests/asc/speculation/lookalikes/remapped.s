# A page that every iteration reads is now and then unmapped and mapped again, which clears it with no store.

        .include "frame.inc"

        .equ    PAGE, 4096

begin:  li      a0, 0
        li      a1, PAGE
        map
        mv      s5, a0
        sd      s4, 0(s5)
        li      s6, 0                   # how often it was mapped again
loop:   ld      a0, 0(s5)
        add     a0, a0, s0
        churn
        unless_rare 2f
        ld      t0, 0(s5)
        bnez    t0, 1f
        sd      a0, 0(s5)               # gives the next mapping something to clear
        j       2f
1:      mv      a0, s5
        li      a1, PAGE
        system  SYS_MUNMAP
        mv      a0, s5
        map
        addi    s6, s6, 1
2:      keep_and_repeat loop
        mv      a1, s6
        j       finish
