/* Turns a sample into its calls: those in the kernel, and then those in the process. */
#pragma once

#include "record/stacks/catalogue.h"
#include "record/stacks/spaces.h"
#include "record/unwind/kernel_symbols.h"
#include "record/unwind/unwind.h"

#define MAX_KERNEL_CALLS 128
#define MAX_USER_CALLS (CATALOGUE_MAX_CALLS - MAX_KERNEL_CALLS)

struct calls {
	struct call items[CATALOGUE_MAX_CALLS]; /* the innermost first */
	size_t count;
	bool cut;
};

/* What is known of the code that runs. */
struct code {
	struct spaces spaces;
	struct images images;
	struct kernel_symbols *kernel; /* or NULL */
	struct unwinder unwinder;
	struct unwind_frame frames[MAX_USER_CALLS]; /* room for the unwinder's result */
};

/* @ret is valid until @code next changes. */
int calls_find(struct code *code, const struct stack_event *sample, struct calls *ret,
	       struct error *err);
