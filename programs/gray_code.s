# The keys come in Gray code order, so one bit changes in each round: `weatherman` predicts them best.
#
# Each round tries many nonces with its key. The exit status is 1 if a hash is ever zero, and else 0.

        .equ    SYS_EXIT, 93
        .equ    NONCES, 20000
        .equ    LAST_KEY, 1 << 13       # the key after 16,383 rounds

        .text
        .globl  _start
# s0: the key    s1: the last key    s3: the multiplier
_start:
        li      s3, 0x9e3779b97f4a7c15
        li      s0, 0
        li      s1, LAST_KEY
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

        mv      t0, s0                  # the key's position is the XOR of all its right shifts
        srli    t1, s0, 1
1:      xor     t0, t0, t1
        srli    t1, t1, 1
        bnez    t1, 1b
        addi    t0, t0, 1               # the next position, in Gray code again
        srli    t1, t0, 1
        xor     s0, t0, t1
        bne     s0, s1, round

        li      a0, 0
        j       exit
found:
        li      a0, 1
exit:
        li      a7, SYS_EXIT
        ecall
