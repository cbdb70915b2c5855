# Every step needs the whole result of the one before: nothing here can be predicted.
#
#     hashchain.s [STEPS]

        .option norelax                 # gp is never set, so the linker must not address through it

        .equ    SYS_WRITE, 64
        .equ    SYS_EXIT, 93
        .equ    STDOUT, 1
        .equ    STDERR, 2
        .equ    DEFAULT_STEPS, 6000000000

        .section .rodata
usage:  .string "usage: hashchain.s [STEPS]\nHashes STEPS times, a whole number (default 6000000000).\n"
hex_digits:
        .ascii  "0123456789abcdef"

        .text
        .globl  _start
# s0: the step    s1: the number of steps    s2: the hash    s3: the multiplier
_start:
        li      s1, DEFAULT_STEPS
        ld      t0, 0(sp)               # argc
        li      t1, 2
        bltu    t0, t1, chain
        bgtu    t0, t1, bad_arguments
        ld      a0, 16(sp)              # argv[1]
        call    parse_number
        bltz    a0, bad_arguments
        mv      s1, a0

chain:
        li      s0, 0
        li      s2, 1
        li      s3, 0x9e3779b97f4a7c15
        beqz    s1, finished
step:
        srli    t0, s2, 29              # hash = (hash ^ hash >> 29) * multiplier + step
        xor     s2, s2, t0
        mul     s2, s2, s3
        add     s2, s2, s0
        addi    s0, s0, 1
        bltu    s0, s1, step

finished:
        mv      a0, s2
        call    print_hex_line
        li      a0, 0
        j       exit

bad_arguments:
        la      a0, usage
        li      a1, STDERR
        call    write_string
        li      a0, 2
exit:
        li      a7, SYS_EXIT
        ecall

# parse_number(a0: string) -> a0: its decimal value, or -1 if it is not a number below 10^18.
parse_number:
        mv      t0, a0
        li      a0, 0
        li      t2, 10
        li      t3, 100000000000000000  # one more digit would reach 10^18
        lbu     t1, 0(t0)
1:      addi    t1, t1, -'0'
        bgeu    t1, t2, 2f
        bgeu    a0, t3, 2f
        mul     a0, a0, t2
        add     a0, a0, t1
        addi    t0, t0, 1
        lbu     t1, 0(t0)
        bnez    t1, 1b
        ret
2:      li      a0, -1
        ret

# print_hex_line(a0: value) prints its 16 hexadecimal digits and a newline.
print_hex_line:
        addi    sp, sp, -32
        addi    a1, sp, 16              # the digits come last first, so fill the buffer from its end
        li      t0, '\n'
        sb      t0, 0(a1)
        la      t1, hex_digits
1:      andi    t0, a0, 15
        add     t0, t1, t0
        lbu     t0, 0(t0)
        addi    a1, a1, -1
        sb      t0, 0(a1)
        srli    a0, a0, 4
        bne     a1, sp, 1b
        li      a0, STDOUT
        li      a2, 17
        li      a7, SYS_WRITE
        ecall
        addi    sp, sp, 32
        ret

# write_string(a0: string, a1: descriptor)
write_string:
        mv      t0, a0
        mv      t1, a0
1:      lbu     t2, 0(t1)               # find the closing zero
        beqz    t2, 2f
        addi    t1, t1, 1
        j       1b
2:      mv      a0, a1
        mv      a1, t0
        sub     a2, t1, t0
        li      a7, SYS_WRITE
        ecall
        ret
