# A tight search loop: finds again, by trying every key in turn, the key that a hash was made from.
#
#     preimage.s [KEY]

	.option	norelax
	.section .rodata
found:	.ascii	"found the key\n"
other:	.ascii	"found another\n"
	.equ	LENGTH, 14

	.text
	.globl	_start
_start:	li	x18, 4000000000		# the key
	ld	x5, 16(x2)
	beq	x5, x0, hash
	li	x18, 0
	li	x7, 10
	lb	x6, 0(x5)
digit:	mul	x18, x18, x7
	addi	x6, x6, -0x30
	add	x18, x18, x6
	addi	x5, x5, 1
	lb	x6, 0(x5)
	bne	x6, x0, digit

hash:	li	x19, 0xd6e8feb86659fd93
	mul	x5, x18, x19
	srli	x6, x5, 32
	xor	x5, x5, x6
	mul	x20, x5, x19		# what to look for

	li	x9, -1
try:	addi	x9, x9, 1
	mul	x5, x9, x19
	srli	x6, x5, 32
	xor	x5, x5, x6
	mul	x5, x5, x19
	bne	x5, x20, try

	la	x11, found
	beq	x9, x18, say
	la	x11, other
say:	li	x10, 1
	li	x12, LENGTH
	li	x17, 64			# write
	ecall
	li	x10, 0
	li	x17, 93			# exit
	ecall
