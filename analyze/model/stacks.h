/*
 * Turns the log's modules, locations and stacks into the `struct stack` of each sample.
 *
 * The log describes a tree: each stack is its caller's stack and one more location. The pieces of a
 * rotated log repeat parts of it, and a recorder that has forgotten a stack describes it again
 * under a new id, so stacks are told apart by their content. Ids are resolved only when a sample
 * uses them, so the order of the descriptions does not matter.
 *
 * The input is untrusted. The walk from a sample outwards stops at an id that is missing, at one
 * that it has met already, and after MAX_STACK_DEPTH calls. What it has by then is a cut stack.
 */
#pragma once

#include "analyze/model/facts.h"
#include "format/base/map.h"

#define MAX_STACK_DEPTH 1024
#define MAX_STACK_PARTS (1 << 23) /* of each kind; a run with more is refused */

/* Zeroed, it is empty. */
struct stacks {
	struct map modules, locations, links; /* by their ids in the log */
	struct map distinct_modules, calls;   /* by content */
	uint64_t walks;
	int64_t too_deep; /* samples that MAX_STACK_DEPTH has cut */
};

struct module {
	const char *path;
	const char *build_id;
	bool is_kernel;
	bool is_system; /* stacks_add_module() decides this */
};

struct location {
	int64_t module;
	uint64_t address;
	const char *function;
};

void stacks_deinit(struct stacks *s);
/* Their text must be interned. One that repeats an id replaces the earlier one. */
int stacks_add_module(struct stacks *s, int64_t id, struct module wanted, struct error *err);
int stacks_add_location(struct stacks *s, int64_t id, struct location location, struct error *err);
int stacks_add_link(struct stacks *s, const struct record_stack *record, struct error *err);
/* Sets @sample's stack to the log's stack @id, and marks it as cut if outer calls are missing. */
int stacks_resolve(struct stacks *s, int64_t id, struct sample_fact *sample, struct error *err);

/* Whether @path names the C library, the vDSO or our own hook. */
bool stacks_is_system_file(const char *path);
/* Whether a thread that is in the kernel's @function is in a page fault. */
bool stacks_is_fault_handler(struct bytes function);

/* Whether its innermost call is in the kernel, the C library, the vDSO or our own hook. */
static inline bool stack_is_system(const struct stack *stack)
{
	return stack->own_call != stack;
}
