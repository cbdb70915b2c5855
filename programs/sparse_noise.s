# Each key is fresh noise with few bits set, so each bit is usually zero: `mean` predicts them best.
#
# Each round tries many nonces with its key. The exit status is 1 if a hash is ever zero, and else 0.

        .equ    SYS_EXIT, 93
        .equ    NONCES, 20000
        .equ    ROUNDS, 16000

        .text
        .globl  _start
# s0: the key    s1: the rounds left    s3: the multiplier
_start:
        li      s3, 0x9e3779b97f4a7c15
        li      s0, 0
        li      s1, ROUNDS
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

        mul     t0, s1, s3              # scramble the round's number
        srli    t1, t0, 32
        xor     t0, t0, t1
        mul     t0, t0, s3
        mul     t1, t0, s3              # keep the bits that are set in two such words: one in four
        and     s0, t0, t1
        addi    s1, s1, -1
        bnez    s1, round

        li      a0, 0
        j       exit
found:
        li      a0, 1
exit:
        li      a7, SYS_EXIT
        ecall
