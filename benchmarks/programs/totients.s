# Walks an array in .bss and writes a result for each element: Euler's totient, by trial division.
# Prints a checksum of the results in hexadecimal.
#
#     totients.s [COUNT]                exits with 2 if COUNT is not from 1 to CAPACITY

    .option norelax
    .set CAPACITY, 16000000
    .set FIRST, 1000000001

    .bss
    .align 3
inputs:  .space 4 * CAPACITY
results: .space 4 * CAPACITY
text:    .space 17

    .text
    .global _start
_start:
    li   s0, 260000             # s0 = count
    ld   a0, 16(sp)             # argv[1], or null
    beqz a0, .Lcheck
    li   s0, 0
.Ldigit:
    lbu  a1, (a0)
    beqz a1, .Lcheck
    andi a1, a1, 15
    sll  a2, s0, 2
    add  s0, s0, a2
    sll  s0, s0, 1
    add  s0, s0, a1
    addi a0, a0, 1
    j    .Ldigit
.Lcheck:
    li   a0, 2
    li   a1, CAPACITY
    beqz s0, .Lexit
    bgtu s0, a1, .Lexit

    lla  s1, inputs
    slli s0, s0, 2
    add  s2, s1, s0             # s2 = the end of the inputs
    mv   a0, s1
    li   a1, FIRST
.Lfill:
    sw   a1, (a0)
    addi a1, a1, 2
    addi a0, a0, 4
    bne  a0, s2, .Lfill

    lla  s3, results
.Lelement:
    lw   a0, (s1)               # a0 = what is left to factor
    mv   a1, a0                 # a1 = the totient so far
    li   a2, 3                  # a2 = the divisor
.Ltry:
    mul  a3, a2, a2
    bgt  a3, a0, .Llast
    remw a3, a0, a2
    bnez a3, .Lskip
    divw a3, a1, a2
    subw a1, a1, a3
.Lstrip:
    divw a0, a0, a2
    remw a3, a0, a2
    beqz a3, .Lstrip
.Lskip:
    addi a2, a2, 2
    j    .Ltry
.Llast:
    li   a3, 1
    beq  a0, a3, .Lstore
    divw a3, a1, a0
    subw a1, a1, a3
.Lstore:
    sw   a1, (s3)
    addi s1, s1, 4
    addi s3, s3, 4
    bltu s1, s2, .Lelement

    lla  a0, results
    li   a1, 0
    li   a2, 1000003
.Lhash:
    lwu  a3, (a0)
    mul  a1, a1, a2
    xor  a1, a1, a3
    addi a0, a0, 4
    bne  a0, s3, .Lhash

    lla  a0, text
    addi a2, a0, 16
    li   a4, 10
    sb   a4, (a2)
.Lnibble:
    srli a3, a1, 60
    slli a1, a1, 4
    blt  a3, a4, .Ldecimal
    addi a3, a3, 'a' - '0' - 10
.Ldecimal:
    addi a3, a3, '0'
    sb   a3, (a0)
    addi a0, a0, 1
    bne  a0, a2, .Lnibble
    li   a0, 1
    lla  a1, text
    li   a2, 17
    li   a7, 64
    ecall
    li   a0, 0
.Lexit:
    li   a7, 93
    ecall
