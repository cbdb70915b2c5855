# Prints a greeting.

        .option norelax                 # gp is never set, so the linker must not address through it

        .equ    SYS_WRITE, 64
        .equ    SYS_EXIT, 93
        .equ    STDOUT, 1

        .section .rodata
greeting:
        .ascii  "Hello, world!\n"
        .equ    GREETING_LENGTH, . - greeting

        .text
        .globl  _start
_start:
        li      a0, STDOUT
        la      a1, greeting
        li      a2, GREETING_LENGTH
        li      a7, SYS_WRITE
        ecall

        li      a0, 0
        li      a7, SYS_EXIT
        ecall
