# format_1.checkpoint is a run of this, saved after the third digit and killed after the sixth.
_start: li a0, -100; la a1, name; li a2, 0x241; li a3, 0644; li a7, 56; ecall
        mv s0, a0
        li s1, 0
loop:   mul t0, s1, s1; li t1, 10; remu t0, t0, t1; addi t0, t0, '0'
        sb t0, 0(sp)
        mv a0, s0; mv a1, sp; li a2, 1; li a7, 64; ecall
        addi s1, s1, 1; bltu s1, t1, loop
        ld a0, 0(zero)
        .data
name:   .asciz "digits"
