# Follows Collatz starts down to 1. Before each round of them it writes a line and reads a byte, and it
# ends with its input. So a test decides how long the run lasts, and knows how far it has come.

        .option norelax
        .equ    ROUND_BITS, 18          # 2^18 starts: about 0.04 s
        .equ    STACK_BITS, 23          # the stack is 8 MB, and aligned so

        .data
line:   .string "round\n"
byte:   .zero   1
        .balign 8
peak:   .zero   8

        .text
        .globl  _start
# s0: the start being followed    s2: a height that few pass    s3: 1
_start: srli    a0, sp, STACK_BITS      # the stack holds the environment, which differs between launchers
        slli    a0, a0, STACK_BITS
        li      a1, 1 << STACK_BITS
        li      sp, 0
        li      a7, 215                 # munmap
        ecall
        li      s0, 0
        li      s2, 1 << 34
        li      s3, 1

start:  slli    t0, s0, 64 - ROUND_BITS
        bnez    t0, follow
        li      a0, 1
        la      a1, line
        li      a2, 6
        li      a7, 64                  # write
        ecall
        li      a0, 0
        la      a1, byte
        li      a2, 1
        li      a7, 63                  # read
        ecall
        blez    a0, done
follow: addi    s0, s0, 1
        mv      t0, s0
step:   andi    t1, t0, 1
        srli    t2, t0, 1
        neg     t1, t1
        addi    t0, t0, 1
        and     t0, t0, t1
        add     t0, t0, t2              # n / 2, or (3n + 1) / 2
        bltu    t0, s2, 1f
        la      t1, peak
        sd      s0, 0(t1)
1:      bne     t0, s3, step
        j       start

done:   li      a0, 7
        li      a7, 93                  # exit
        ecall
