# Labels, expressions, data and sections as people write them. Größe: 10 µs
        .equ    SIZE, 4 * 8
        .set    step, 1
        .include "constants.inc"
        .globl  _start
        .text
_start: li      a0, SIZE; li a1, step       # Two statements; one line.
        .set    step, step + 1
        LI      a1, step
        li      a2, 'A' + 1
        li      a2, '#'
        li      a2, ';'
        li      a2, ','
        li      a2, '\''
        li      a2, '\\'
        li      a2, '"'
        li      a2, INCLUDED
1:      addi    a0, a0, -1  /* A comment, "with
                               two lines. */
        bnez    a0, 1b
        beqz    a0, 1f
1: 2:   lw      a0, (sp)
        lw      a0, SIZE - 4 ( sp )
        lw      a0, (SIZE + 4)(fp)
        sd      x31, -(SIZE)(x2)
        j       2b
        lui     a0, %hi(message + 2047)
        addi    a0, a0, %lo(message + 2047)
        sb      a1, %lo(message)(a0)
        lui     a0, %hi(0x12345fff)
        addi    a0, a0, %lo(0x12345fff)
3:      auipc   a0, %pcrel_hi(s1)
        nop
        ld      a1, %pcrel_lo(3b)(a0)
        lla     a0, s1
        call    helper@plt
        beq     a0, a1, helper
        blt     a0, a1, distant
        .balign 16
        .p2align 5,,4
        .org    . + 8
        .fill   1100, 4, 0x13
distant:
        bgeu    a0, a1, _start
        .pushsection .text.helper, "ax", @progbits
helper: ret
        .popsection
        .space  (distant - _start) & 12
        ret

        .section .rodata
message: .ascii "a # b // c /* d */ ; e, f: g = h", "\n\t\\\"\101\x41\0"
        .asciz  "héllo"
        .string "one", "two"
length = . - message
        .byte   length, -1, 255, 'x', last - first
        .align  3
first:  .half   1, -2
        .word   0xffffffff, distant - _start, helper - .
        .dword  message, -1, 1 << 63, later
last:   .float  1.5, -0.1, 3e38, 0
        .double 3.141592653589793, -1e-310, 2
        .irp    number, 0, 63, 64, 127, 128, 624485
        .uleb128 \number
        .sleb128 \number
        .sleb128 -1 - \number
        .endr
        .data
s1:     .2byte  1
        .balign 8, 0xaa
        .skip   3, 7
        .zero   later
        .fill   2, 8, -1
        .incbin "constants.inc", 1, 3
        .previous
        .byte   9
        .equiv  later, 5
        .bss
buffer: .space  100
        .balign 64
line:   .dword  0
        .lcomm  scratch, 24
        .comm   shared, 8, 8
