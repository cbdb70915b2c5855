# Macros, repetitions and conditions.
        .macro  push register, size=8
        addi    sp, sp, -\size
        sd      \register, (sp)
        .endm

        .macro  spin count:req
        li      t0, \count
loop\@: addi    t0, t0, -1
        bnez    t0, loop\@
        .endm

        .macro  push_all first, rest:vararg
        push    \first
        .ifnb   \rest
        push_all \rest
        .endif
        .endm

        .macro  countdown n
        .if     \n == 0
        .exitm
        .endif
        li      a0, \n
        countdown "(\n - 1)"
        .endm

        .macro  text name, content
        .pushsection .rodata
\name\()_text: .asciz "\content"
        .popsection
        .endm

        .macro  accessor width
        .macro  load_\width target
        l\width \target, (a0)
        .endm
        .endm

_start: push    ra
        PUSH    s0, 16
        push    s1 32
        push    size=24, register=s2
        spin    3 + 4
        spin    (1 << 20)
        push_all a0, a1, a2
        countdown 5
        text    greeting, "hello, world"
        la      a0, greeting_text
        accessor w
        load_w  t1
        .purgem push
        .macro  push register
        mv      \register, zero
        .endm
        push    a5

        .set    index, 0
        .rept   3
        .rept   2
1:      addi    a0, a0, index
        bnez    a0, 1b
        .set    index, index + 1
        .endr
        .endr
        .irp    number, 1, 2, 3
        li      s\number, \number
        .endr
        .irpc   digit, 456
        li      a\digit, \digit
        .endr

        .if     index < 6
        .error  "not taken"
        .elseif index == 6
        .ifdef  missing
        this is never assembled
        .else
        li      a0, 1
        .endif
        .else
        li      a0, 2
        .endif
        .ifndef missing; li a0, 3; .endif
        .ifc    a0, a0; li a0, 4; .endif
        .ifnc   a0, a0; li a0, 5; .endif
        .ifge   index; li a0, 6; .endif
        .ifeq   index; li a0, 7; .endif
        .end
        nor is this
