/*
 * How to get from a function's registers, at one address, to its caller's.
 *
 * The rule first gives the canonical frame address (CFA), which is the stack pointer before the
 * call, and then says where each changed register was saved. After `push %rbp; sub $16,%rsp` on
 * x86-64, the CFA is rsp + 32, the return address is at CFA - 8, and rbp is at CFA - 16.
 */
#pragma once

#include <elfutils/libdw.h>

#include "record/unwind/machine.h"

enum place_kind {
	PLACE_SAVED,	  /* in memory at CFA + offset */
	PLACE_VALUE,	  /* it is CFA + offset */
	PLACE_REGISTER,	  /* it is register `base` + offset */
	PLACE_EXPRESSION, /* the module owns the operations */
};

struct place {
	uint8_t kind;
	uint8_t target; /* the caller's register */
	uint8_t base;
	uint8_t op_count;
	union {
		uint64_t offset;
		const Dwarf_Op *ops;
	};
};

enum rule_kind {
	RULE_NONE,	/* the file has none for this address */
	RULE_UNUSABLE,	/* it has one that we cannot follow */
	RULE_OUTERMOST, /* the return address is undefined */
	RULE_CALL,
	RULE_SIGNAL, /* the caller was interrupted, so its address is exact */
};

/* A copy needs room only for the first `count` places. */
struct rule {
	uint8_t kind;
	uint8_t return_column;
	uint8_t count;
	struct place cfa;
	struct place places[];
};

#define MAX_RULE_BYTES (sizeof(struct rule) + MAX_REGISTERS * sizeof(struct place))

/* The place where @rule has the caller's register @target, or NULL if it is unchanged. */
const struct place *rule_place(const struct rule *rule, unsigned target);
/*
 * Replaces @registers with the caller's, whose program counter is the return address. False if
 * that is not known. Other registers that cannot be recovered become unknown.
 */
bool rule_apply(const struct rule *rule, const struct machine *machine,
		const struct stack_copy *stack, struct registers *registers);
