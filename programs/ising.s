# Builds a linked list of random spin lattices, then walks it to find the first whose long-range
# energy is below a threshold.
#
#     ising.s [COUNT [SIDE [THRESHOLD]]]
#
# A lattice is SIDE x SIDE spins of +1 or -1, row after row. Its energy is minus the sum, over all
# pairs i < j, of coupling[j - i] * spin[i] * spin[j], where coupling[d] = 4096 / d.

        .option norelax                 # gp is never set, so the linker must not address through it

        .equ    SYS_WRITE, 64
        .equ    SYS_EXIT, 93
        .equ    SYS_BRK, 214
        .equ    STDOUT, 1
        .equ    STDERR, 2

        .equ    DEFAULT_COUNT, 32000
        .equ    DEFAULT_SIDE, 32
        .equ    MAX_COUNT, 1000000000
        .equ    MAX_SIDE, 1024
        # Random energies spread by about 5,000 * SIDE, so by default the whole list is searched.
        .equ    THRESHOLD_PER_SIDE, -65536
        .equ    NEAREST_COUPLING, 4096
        .equ    SEED, 0x2545f4914f6cdd1d

        # A node of the list
        .equ    NODE_NEXT, 0
        .equ    NODE_ID, 8
        .equ    NODE_SPINS, 16          # one byte each

        .section .rodata
usage:  .ascii  "usage: ising.s [COUNT [SIDE [THRESHOLD]]]\n"
        .ascii  "Searches COUNT lattices (at most 1000000000, default 32000) of SIDE x SIDE spins\n"
        .string "(1 to 1024, default 32) for an energy below THRESHOLD (default -65536 * SIDE).\n"
no_memory:
        .string "ising.s: out of memory\n"
lattice:
        .string "lattice "
has_energy:
        .string " has energy "
none_below:
        .string "no lattice has energy below "
minus:  .string "-"
newline:
        .string "\n"

        .text
        .globl  _start
# s0: the node    s1: the count    s2: spins in a lattice    s3: the threshold    s4: the couplings
_start:
        ld      s5, 0(sp)               # argc
        li      t0, 4
        bgtu    s5, t0, bad_arguments

        li      s1, DEFAULT_COUNT
        li      t0, 2
        bltu    s5, t0, 1f
        ld      a0, 16(sp)              # argv[1]
        call    parse_number
        li      t0, MAX_COUNT
        bgtu    a0, t0, bad_arguments   # unsigned, so -1 fails too
        mv      s1, a0

1:      li      a0, DEFAULT_SIDE
        li      t0, 3
        bltu    s5, t0, 2f
        ld      a0, 24(sp)              # argv[2]
        call    parse_number
        li      t0, MAX_SIDE
        bgtu    a0, t0, bad_arguments
        beqz    a0, bad_arguments
2:      mul     s2, a0, a0

        li      t0, THRESHOLD_PER_SIDE
        mul     s3, a0, t0
        li      t0, 4
        bltu    s5, t0, build
        ld      a0, 32(sp)              # argv[3]
        lbu     t0, 0(a0)
        addi    t0, t0, -'-'
        seqz    s6, t0                  # 1 if it starts with a minus sign
        add     a0, a0, s6
        call    parse_number
        bltz    a0, bad_arguments
        mv      s3, a0
        beqz    s6, build
        neg     s3, s3

build:
        mv      a0, s2
        call    make_couplings
        mv      s4, a0
        mv      a0, s1
        mv      a1, s2
        call    make_list
        mv      s0, a0

search:
        beqz    s0, not_found
        addi    a0, s0, NODE_SPINS
        mv      a1, s2
        mv      a2, s4
        call    energy
        blt     a0, s3, found
        ld      s0, NODE_NEXT(s0)
        j       search

found:
        mv      s5, a0
        la      a0, lattice
        call    print_string
        ld      a0, NODE_ID(s0)
        call    print_number
        la      a0, has_energy
        call    print_string
        mv      a0, s5
        j       finished
not_found:
        la      a0, none_below
        call    print_string
        mv      a0, s3
finished:
        call    print_signed
        la      a0, newline
        call    print_string
        li      a0, 0
        j       exit

out_of_memory:
        la      a0, no_memory
        li      a1, STDERR
        call    write_string
        li      a0, 1
        j       exit

bad_arguments:
        la      a0, usage
        li      a1, STDERR
        call    write_string
        li      a0, 2
exit:
        li      a7, SYS_EXIT
        ecall

# energy(a0: spins, a1: how many, a2: couplings) -> a0: the lattice's energy.
energy:
        add     a1, a0, a1              # the end of the spins
        li      a3, 0                   # the energy
each_spin:
        lb      t0, 0(a0)               # spin[i]
        addi    a0, a0, 1
        beq     a0, a1, energy_done
        mv      t1, a0                  # &spin[j]
        addi    t2, a2, 4               # &coupling[j - i]
each_partner:
        lw      t3, 0(t2)
        lb      t4, 0(t1)
        mul     t3, t3, t0
        mul     t3, t3, t4
        sub     a3, a3, t3
        addi    t1, t1, 1
        addi    t2, t2, 4
        bne     t1, a1, each_partner
        j       each_spin
energy_done:
        mv      a0, a3
        ret

# make_couplings(a0: spins in a lattice) -> a0: a table of 32-bit couplings, indexed by distance.
make_couplings:
        addi    sp, sp, -16
        sd      ra, 8(sp)
        sd      s0, 0(sp)
        mv      s0, a0
        slli    a0, a0, 2
        call    allocate
        li      t0, 1                   # the distance
        li      t1, NEAREST_COUPLING
1:      bgeu    t0, s0, 2f
        divu    t2, t1, t0
        slli    t3, t0, 2
        add     t3, a0, t3
        sw      t2, 0(t3)
        addi    t0, t0, 1
        j       1b
2:      ld      s0, 0(sp)
        ld      ra, 8(sp)
        addi    sp, sp, 16
        ret

# make_list(a0: count, a1: spins in a lattice) -> a0: the head, which is the node made last, or 0.
make_list:
        addi    sp, sp, -32
        sd      ra, 24(sp)
        sd      s0, 16(sp)
        sd      s1, 8(sp)
        sd      s2, 0(sp)
        mv      s0, a0
        mv      s1, a1
        addi    s2, a1, NODE_SPINS + 7
        andi    s2, s2, -8              # the size of a node
        mul     a0, s0, s2
        call    allocate
        mv      a1, a0                  # the node being made
        li      a0, 0                   # the head
        li      a2, 0                   # the id
        li      a3, SEED                # the state of the xorshift generator
        li      a4, 0x0101010101010101
        li      a5, 0xff
each_node:
        beq     a2, s0, list_done
        sd      a0, NODE_NEXT(a1)
        sd      a2, NODE_ID(a1)
        addi    t0, a1, NODE_SPINS      # the next spin to set
        add     t1, t0, s1              # the end of the spins
draw:
        slli    t2, a3, 13
        xor     a3, a3, t2
        srli    t2, a3, 7
        xor     a3, a3, t2
        slli    t2, a3, 17
        xor     a3, a3, t2
        mv      t2, a3                  # each of the 64 bits gives one spin
        addi    t3, t0, 64
eight_spins:
        and     t4, t2, a4              # the lowest bit of each byte
        mul     t4, t4, a5
        or      t4, t4, a4              # in each byte, -1 for a set bit and +1 for a clear one
        sd      t4, 0(t0)               # the last ones may land in the node's padding
        srli    t2, t2, 1
        addi    t0, t0, 8
        bgeu    t0, t1, node_done
        bne     t0, t3, eight_spins
        j       draw
node_done:
        mv      a0, a1
        add     a1, a1, s2
        addi    a2, a2, 1
        j       each_node
list_done:
        ld      s2, 0(sp)
        ld      s1, 8(sp)
        ld      s0, 16(sp)
        ld      ra, 24(sp)
        addi    sp, sp, 32
        ret

# allocate(a0: bytes) -> a0: that much new memory, aligned to 8 bytes. Exits if there is none.
allocate:
        mv      t0, a0
        li      a0, 0
        li      a7, SYS_BRK
        ecall                           # where the heap ends now
        addi    t1, a0, 7
        andi    t1, t1, -8
        add     t0, t1, t0
        mv      a0, t0
        ecall                           # move its end
        bltu    a0, t0, out_of_memory
        mv      a0, t1
        ret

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

# print_signed(a0: signed value) prints it in decimal.
print_signed:
        bgez    a0, print_number
        addi    sp, sp, -16
        sd      ra, 8(sp)
        sd      a0, 0(sp)
        la      a0, minus
        call    print_string
        ld      a0, 0(sp)
        ld      ra, 8(sp)
        addi    sp, sp, 16
        neg     a0, a0
        j       print_number

# print_number(a0: unsigned value) prints it in decimal.
print_number:
        addi    sp, sp, -32
        addi    a1, sp, 32              # the digits come last first, so fill the buffer from its end
        li      t0, 10
1:      remu    t1, a0, t0
        divu    a0, a0, t0
        addi    t1, t1, '0'
        addi    a1, a1, -1
        sb      t1, 0(a1)
        bnez    a0, 1b
        li      a0, STDOUT
        addi    a2, sp, 32
        sub     a2, a2, a1
        li      a7, SYS_WRITE
        ecall
        addi    sp, sp, 32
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
