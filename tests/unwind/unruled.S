/* x86-64 functions without call frame information, as a JIT compiler makes them. Each calls %rdi. */
	.text
	.globl framed, frameless
	.type framed, @function
framed:
	push %rbp
	mov %rsp, %rbp
	push $0
	push $0
	call *%rdi
	leave
	ret
	.size framed, . - framed

	.type frameless, @function
frameless:
	push $0
	call *%rdi
	pop %rax
	ret
	.size frameless, . - frameless

	.section .note.GNU-stack, "", @progbits
