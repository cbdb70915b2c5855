# Tests the Collatz conjecture over a range and names the starts that climb very high.
#
#     collatz.s [LIMIT]

        .option norelax                 # gp is never set, so the linker must not address through it

        .equ    SYS_WRITE, 64
        .equ    SYS_EXIT, 93
        .equ    STDOUT, 1
        .equ    STDERR, 2
        .equ    DEFAULT_LIMIT, 50000000

        .section .rodata
usage:  .string "usage: collatz.s [LIMIT]\nTests every start below LIMIT, a whole number (default 50000000).\n"
passes: .string " passes 2^47\n"
checked:
        .string "checked below "
newline:
        .string "\n"

        .text
        .globl  _start
# s0: the start being tested    s1: the limit    s2: 2^47    s3: 1
_start:
        li      s1, DEFAULT_LIMIT
        ld      t0, 0(sp)               # argc
        li      t1, 2
        bltu    t0, t1, search
        bgtu    t0, t1, bad_arguments
        ld      a0, 16(sp)              # argv[1]
        call    parse_number
        bltz    a0, bad_arguments
        mv      s1, a0

search:
        li      s0, 2
        li      s2, 1 << 47
        li      s3, 1
test_start:
        bgeu    s0, s1, finished
        mv      t0, s0                  # t0 follows the sequence
step:
        andi    t1, t0, 1
        bnez    t1, odd
        srli    t0, t0, 1               # even: halve
        j       stepped
odd:
        slli    t1, t0, 1               # odd: triple and add one
        add     t0, t0, t1
        addi    t0, t0, 1
stepped:
        beq     t0, s3, next_start
        bltu    t0, s2, step

        mv      a0, s0
        la      a1, passes
        call    print_line
next_start:
        addi    s0, s0, 1
        j       test_start

finished:
        la      a0, checked
        call    print_string
        mv      a0, s1
        la      a1, newline
        call    print_line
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

# print_line(a0: unsigned value, a1: string of under 32 bytes) prints the value in decimal, then the string.
print_line:
        addi    sp, sp, -64
        addi    a2, sp, 32              # the string goes into the buffer's second half
1:      lbu     t0, 0(a1)
        beqz    t0, 2f
        sb      t0, 0(a2)
        addi    a1, a1, 1
        addi    a2, a2, 1
        j       1b
2:      addi    a1, sp, 32              # the digits come last first, so fill the first half from its end
        li      t0, 10
1:      remu    t1, a0, t0
        divu    a0, a0, t0
        addi    t1, t1, '0'
        addi    a1, a1, -1
        sb      t1, 0(a1)
        bnez    a0, 1b
        li      a0, STDOUT
        sub     a2, a2, a1
        li      a7, SYS_WRITE
        ecall
        addi    sp, sp, 64
        ret

# print_string(a0: string) writes to standard output, write_string(a0: string, a1: descriptor) anywhere.
print_string:
        li      a1, STDOUT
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
