# The rounding mode, on which every term of a floating-point sum depends, changes late in the run.

        .include "frame.inc"

begin:  la      t0, factor
        fld     fs1, 0(t0)
        fmv.d.x fs0, zero
loop:   bne     s0, s2, 1f
        fsrmi   3                       # upwards
1:      fcvt.d.l ft0, s0
        li      t0, ROUNDS
2:      fmadd.d ft0, ft0, fs1, fs1
        addi    t0, t0, -1
        bnez    t0, 2b
        fadd.d  fs0, fs0, ft0
        fmv.x.d a0, ft0
        keep_and_repeat loop
        fmv.x.d a0, fs0
        frrm    a1
        j       finish

        .data
factor: .double 1.0001
