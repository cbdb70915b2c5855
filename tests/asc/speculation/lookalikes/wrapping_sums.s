# Sums of 32 and 64 bits, in registers and in memory, wrap late in the run, signed and unsigned.

        .include "frame.inc"

begin:  slli    t0, s2, 7               # a term is 128 on average
        neg     s5, t0                  # wraps at 2^64
        li      t1, 1 << 31
        subw    s6, t1, t0              # wraps at 2^31, and its sign then fills the register
        la      s7, sums
        li      t1, 1 << 63
        sub     t1, t1, t0
        sd      t1, 0(s7)               # wraps at 2^63
        sw      s5, 8(s7)               # wraps at 2^32, and must not carry into its neighbour
loop:   mv      a0, s0
        churn
        srli    t1, a0, 56
        add     s5, s5, t1
        addw    s6, s6, t1
        ld      t0, 0(s7)
        add     t0, t0, t1
        sd      t0, 0(s7)
        lw      t0, 8(s7)
        addw    t0, t0, t1
        sw      t0, 8(s7)
        keep_and_repeat loop

        add     a0, s5, s6
        ld      t0, 0(s7)
        add     a0, a0, t0
        ld      t0, 8(s7)
        add     a0, a0, t0
        sltz    a1, s6
        j       finish

        .data
sums:   .dword  0
        .word   0, 12345
