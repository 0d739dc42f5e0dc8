/* What differs between architectures, and the state of a thread as it is unwound. */
#pragma once

#include "format/base/cursor.h"

#define MAX_REGISTERS 33

/* Registers go by their DWARF numbers. */
struct machine {
	uint16_t elf_machine; /* EM_NONE if only the program counter can be used */
	uint8_t word_size;
	uint8_t sp, fp, pc;
	uint8_t link;	    /* where a call leaves the return address; `pc` if on the stack */
	uint8_t count;	    /* of registers */
	uint64_t preserved; /* a bit for each register that a call leaves as it was */
	uint8_t sample_index[MAX_REGISTERS]; /* each register's place in a sample */
};

struct registers {
	uint64_t values[MAX_REGISTERS];
	uint64_t known; /* a bit for each */
};

/* The copy of the stack, which begins at the sampled stack pointer. */
struct stack_copy {
	struct bytes bytes;
	uint64_t start;
	uint8_t word_size;
};

/* Zero on an architecture that is not supported. */
uint64_t machine_register_mask(void);
/* For a sample's PERF_SAMPLE_REGS_ABI_*, or NULL. */
const struct machine *machine_of_sample(uint64_t abi);
/* For a file's e_machine, or NULL if this machine does not run such files. */
const struct machine *machine_of_file(unsigned elf_machine);
/* Removes arm64's pointer authentication code from a return address. */
uint64_t machine_strip_address(uint64_t address);

static inline bool registers_get(const struct registers *r, uint64_t number, uint64_t *ret)
{
	if (number >= MAX_REGISTERS || !(r->known >> number & 1))
		return false;
	*ret = r->values[number];
	return true;
}

static inline void registers_set(struct registers *r, unsigned number, uint64_t value)
{
	r->values[number] = value;
	r->known |= UINT64_C(1) << number;
}

static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *ret)
{
	uint64_t offset = address - stack->start;

	if (offset > stack->bytes.size || stack->bytes.size - offset < stack->word_size)
		return false;
	*ret = load_uint(stack->bytes.data + offset, stack->word_size, false);
	return true;
}
