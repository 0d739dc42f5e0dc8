/* Puts the rows of `stacks` back together, for outputs that need a sample's whole stack. */
#pragma once

#include "analyze/rows/rows.h"
#include "format/base/buffer.h"
#include "format/base/map.h"

/* A place in the code. Equal places are one. */
struct call_site {
	uint64_t id; /* from 1 */
	uint64_t address;
	bool is_system;
	char *module; /* may be NULL */
	char *name;   /* see function_name.h */
};

struct call_list {
	ARRAY(const struct call_site *) calls; /* from the innermost */
};

/* Zeroed, it is empty. It holds one run's stacks. */
struct call_lists {
	struct map by_id, sites;
	struct buffer name;
};

void call_lists_deinit(struct call_lists *c);
/* A stack's rows come in order of depth, and before any sample of it. */
int call_lists_add(struct call_lists *c, const union stacks_row *row, struct error *err);
/* NULL if @sample has no stack. */
const struct call_list *call_lists_find(const struct call_lists *c,
					const union stack_samples_row *sample);
