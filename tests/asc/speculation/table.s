# Fills a table, then hashes a word of each page and stores the result in that page of a second table.

        .equ    PAGES, 9000

        .text
        .globl  _start
_start: srli    a0, sp, 23              # the stack holds the environment, which differs between launchers
        slli    a0, a0, 23
        li      a1, 1 << 23
        li      sp, 0
        li      a7, 215                 # munmap
        ecall
        la      s1, table
        li      s2, PAGES * 4096
        li      s3, 0x9e3779b97f4a7c15
        add     s4, s1, s2
        mv      t0, s1
fill:   mul     t2, t0, s3
        sd      t2, 0(t0)
        addi    t0, t0, 512
        bne     t0, s4, fill

page:   ld      t2, 512(s1)
        li      t0, 25000
1:      srli    t1, t2, 29
        xor     t2, t2, t1
        mul     t2, t2, s3
        addi    t0, t0, -1
        bnez    t0, 1b
        add     t1, s1, s2
        sd      t2, 0(t1)
        li      t1, 4096
        add     s1, s1, t1
        bne     s1, s4, page
        li      a0, 0
        li      a7, 93                  # exit
        ecall

        .bss
        .balign 4096
table:  .zero   2 * PAGES * 4096
