# Every iteration reads a word that a few of them write.

        .include "frame.inc"

begin:  la      s5, shared
loop:   ld      a0, 0(s5)
        add     a0, a0, s0
        churn
        unless_rare 1f
        sd      a0, 0(s5)
1:      keep_and_repeat loop
        ld      a1, 0(s5)
        j       finish

        .data
shared: .dword  0
