# What C cannot say: reset, the register windows' handlers, setjmp, and QEMU's system calls.

# A frame's a0 to a3 are kept under its callee's stack pointer, and the rest under its caller's.
	.macro each move, base, at, first, rest:vararg
	\move \first, \base, \at
	.ifnb \rest
	each \move, \base, (\at + 4), \rest
	.endif
	.endm

	.macro windows callee, below, high:vararg
	.p2align 6
	each s32e, \callee, -16, a0, a1, a2, a3
	.ifnb \high
	l32e a0, a1, -12
	each s32e, a0, \below, \high
	.endif
	rfwo
	.p2align 6
	each l32e, \callee, -16, a0, a1
	.ifnb \high
	l32e a2, a1, -12
	each l32e, a2, \below, \high
	.endif
	each l32e, \callee, -8, a2, a3
	rfwu
	.endm

	.section .vectors, "ax"
	windows a5, 0
	windows a9, -32, a4, a5, a6, a7
	windows a13, -48, a4, a5, a6, a7, a8, a9, a10, a11
	.p2align 6
	.rept 384  # every other vector slides down to `crashed`
	nop.n
	.endr
	j crashed

	.p2align 2
.Lstack:	.long stack_top
.Lwindows_on:	.long 0x40000
.Lmain:	.long main

crashed:
	movi a10, 1
start:  # with main's argument in a10
	rsr a2, windowbase
	ssl a2
	movi a2, 1
	sll a2, a2
	wsr a2, windowstart  # no frame but this one
	l32r a1, .Lstack
	addi a2, a1, 64
	addi a3, a1, -12
	s32i a2, a3, 0  # where a caller's stack pointer would be
	l32r a2, .Lwindows_on
	wsr a2, ps
	rsync
	l32r a8, .Lmain
	callx8 a8

	.section .reset, "ax"
	j 1f
	.p2align 2
.Lstart:	.long start
1:	movi a10, 0
	l32r a2, .Lstart
	jx a2

	.text
	.macro function name
	.p2align 2
	.global \name
\name:
	entry a1, 32
	.endm

# Calls nest until every caller's registers are on the stack.
	.macro spill
	movi a10, 8
	call8 nest
	.endm

	function spill_windows
	spill
	retw
	.p2align 2
nest:
	entry a1, 32
	beqz a2, 1f
	addi a10, a2, -1
	call8 nest
1:	retw

	.macro copy_four from, from_at, to, to_at
	each l32i, \from, \from_at, a8, a9, a10, a11
	each s32i, \to, \to_at, a8, a9, a10, a11
	.endm

# With the caller's a0 to a3 at a4, points a4 at its a4 to a7.
	.macro find_high_registers
	l32i a4, a4, 4
	addi a4, a4, -12
	l32i a4, a4, 0
	addi a4, a4, -32
	.endm

	function setjmp
	spill
	each s32i, a2, 0, a0, a1
	addi a4, a1, -16
	copy_four a4, 0, a2, 8
	find_high_registers
	copy_four a4, 0, a2, 24
	movi a2, 0
	retw

# Becomes setjmp's frame, whose return then loads the caller's registers from the stack.
	function longjmp
	spill
	each l32i, a2, 0, a0, a1
	addi a4, a1, -16
	copy_four a2, 8, a4, 0
	find_high_registers
	copy_four a2, 24, a4, 0
	mov a2, a3
	retw

# ICOUNT counts the instructions that run below ICOUNTLEVEL, which leaves out the handlers.
	function start_counting
	movi a2, 0
	.byte 0x20, 0xec, 0x13  # wsr a2, icount
	movi a2, 1
	.byte 0x20, 0xed, 0x13  # wsr a2, icountlevel
	retw

	function stop_counting
	movi a2, 0
	.byte 0x20, 0xed, 0x13  # wsr a2, icountlevel
	.byte 0x20, 0xec, 0x03  # rsr a2, icount
	retw

	function system_call
	.byte 0x00, 0x51, 0x00  # simcall
	retw
