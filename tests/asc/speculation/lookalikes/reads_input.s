# Now and then a system call reads stdin into a word that every iteration uses.

        .include "frame.inc"

begin:  la      s5, buffer
loop:   ld      a0, 0(s5)
        add     a0, a0, s0
        churn
        unless_rare 1f
        li      a0, 0
        mv      a1, s5
        li      a2, 3
        system  SYS_READ
1:      keep_and_repeat loop
        ld      a1, 0(s5)
        j       finish

        .data
buffer: .dword  0
