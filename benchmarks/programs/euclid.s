# A counter in memory and a call with a stack frame: names each n on which Euclid's algorithm is slow.
#
#     euclid.s [LIMIT]

        .option norelax
        .equ    MODULUS, 1000000000000037
        .equ    SLOW, 49                # divisions

        .data
        .balign 8
n:      .dword  1
limit:  .dword  16000000

        .text
        .globl  _start
_start:
        ld      t0, 0(sp)
        li      t1, 2
        blt     t0, t1, loop
        ld      a0, 16(sp)
        call    atoi
        la      t0, limit
        sd      a0, 0(t0)
loop:
        ld      a0, n
        ld      t0, limit
        bgt     a0, t0, done
        call    is_slow
        beqz    a0, next
        ld      a0, n
        call    print_line
next:
        la      t0, n
        ld      t1, 0(t0)
        addi    t1, t1, 1
        sd      t1, 0(t0)
        j       loop
done:
        ld      a0, limit
        call    print_line
        li      a0, 0
        li      a7, 93
        ecall

# is_slow(n): whether the gcd of MODULUS and a multiple of n takes SLOW divisions or more.
is_slow:
        addi    sp, sp, -32
        sd      ra, 24(sp)
        sd      s0, 16(sp)
        li      s0, MODULUS
        li      t0, 0x9e3779b97f4a7c15
        mul     a0, a0, t0
        remu    a1, a0, s0
        mv      a0, s0
        call    divisions
        slti    a0, a0, SLOW
        xori    a0, a0, 1
        ld      s0, 16(sp)
        ld      ra, 24(sp)
        addi    sp, sp, 32
        ret

divisions:
        li      t0, 0
1:      beqz    a1, 2f
        remu    t1, a0, a1
        mv      a0, a1
        mv      a1, t1
        addi    t0, t0, 1
        j       1b
2:      mv      a0, t0
        ret

atoi:
        li      t0, 0
        li      t2, 10
1:      lbu     t1, 0(a0)
        beqz    t1, 2f
        mul     t0, t0, t2
        addi    t1, t1, -48
        add     t0, t0, t1
        addi    a0, a0, 1
        j       1b
2:      mv      a0, t0
        ret

print_line:
        addi    sp, sp, -32
        addi    a1, sp, 31
        li      t0, 10                  # the base, and a newline
        sb      t0, 0(a1)
1:      remu    t1, a0, t0
        addi    t1, t1, 48
        addi    a1, a1, -1
        sb      t1, 0(a1)
        divu    a0, a0, t0
        bnez    a0, 1b
        addi    a2, sp, 32
        sub     a2, a2, a1
        li      a0, 1
        li      a7, 64
        ecall
        addi    sp, sp, 32
        ret
