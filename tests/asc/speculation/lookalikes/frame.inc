# What these programs share: a loop of argv[1] costly iterations, each of which keeps one result.
#
# s0: the index    s1: the count    s2: a late index    s3: the results    s4: the hash's multiplier
# s5 and up are the program's own.

        .option norelax
        .equ    SYS_READ, 63
        .equ    SYS_WRITE, 64
        .equ    SYS_EXIT, 93
        .equ    SYS_MUNMAP, 215
        .equ    SYS_MMAP, 222
        .equ    ROUNDS, 6000            # about 10 microseconds
        .equ    RARE, 2048              # iterations between rare events, on average

        .macro  system number
        li      a7, \number
        ecall
        .endm

# Maps a1 bytes of zeros at a0, or anywhere if that is null.
        .macro  map
        li      a2, 3                   # read and write
        snez    a3, a0
        slli    a3, a3, 4               # fixed
        ori     a3, a3, 0x22            # private and anonymous
        li      a4, -1
        li      a5, 0
        system  SYS_MMAP
        .endm

# Hashes a0, slowly.
        .macro  churn rounds=ROUNDS
        li      t0, \rounds
.Lround\@:
        srli    t1, a0, 29
        xor     a0, a0, t1
        mul     a0, a0, s4
        add     a0, a0, t0
        addi    t0, t0, -1
        bnez    t0, .Lround\@
        .endm

# Branches for all but a few hashes in a0.
        .macro  unless_rare target
        andi    t0, a0, RARE - 1
        bnez    t0, \target
        .endm

# Keeps a0 as this iteration's result, and goes on to the next if there is one.
        .macro  keep_and_repeat head
        slli    t0, s0, 3
        add     t0, t0, s3
        sd      a0, 0(t0)
        addi    s0, s0, 1
        bltu    s0, s1, \head
        .endm

        .text
        .globl  _start
_start: ld      t0, 16(sp)
        li      s1, 0
        li      t2, 10
        lbu     t1, 0(t0)
1:      mul     s1, s1, t2
        addi    t1, t1, -'0'
        add     s1, s1, t1
        addi    t0, t0, 1
        lbu     t1, 0(t0)
        bnez    t1, 1b
        srli    t0, s1, 3
        sub     s2, s1, t0
        li      a0, 0
        slli    a1, s1, 3
        map
        mv      s3, a0
        li      s4, 0x9e3779b97f4a7c15
        li      s0, 0
        j       begin

# Writes eight bytes, a hash of a0 and the results, and exits: with 0 if a1 shows that the
# program's trap was sprung, and else with 1.
finish: seqz    s2, a1
        li      s0, 0
1:      ld      t0, 0(s3)
        mul     a0, a0, s4
        add     a0, a0, t0
        addi    s3, s3, 8
        addi    s0, s0, 1
        bltu    s0, s1, 1b
        sd      a0, 0(sp)
        li      a0, 1
        mv      a1, sp
        li      a2, 8
        system  SYS_WRITE
        mv      a0, s2
        system  SYS_EXIT
