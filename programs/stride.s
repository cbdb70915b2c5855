# The key grows by a fixed step in each round, with carries all over: `linear` predicts it best.
#
# Each round tries many nonces with its key. The exit status is 1 if a hash is ever zero, and else 0.

        .equ    SYS_EXIT, 93
        .equ    NONCES, 20000
        .equ    ROUNDS, 16000
        .equ    STEP, 0x243f6a8885a308d3

        .text
        .globl  _start
# s0: the key    s1: the rounds left    s2: the step    s3: the multiplier
_start:
        li      s3, 0x9e3779b97f4a7c15
        li      s0, 0
        li      s1, ROUNDS
        li      s2, STEP
round:
        li      t0, NONCES
nonce:
        add     t1, s0, t0              # hash the key and the nonce
        mul     t1, t1, s3
        srli    t2, t1, 29
        xor     t1, t1, t2
        addi    t1, t1, 1
        beqz    t1, found
        addi    t0, t0, -1
        bnez    t0, nonce

        add     s0, s0, s2
        addi    s1, s1, -1
        bnez    s1, round

        li      a0, 0
        j       exit
found:
        li      a0, 1
exit:
        li      a7, SYS_EXIT
        ecall
