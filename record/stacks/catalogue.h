/*
 * Gives each stack an id, and writes its modules, locations and callers the first time that a piece
 * of the log needs them. Stacks form a tree, so a new one costs only the calls in which it differs.
 */
#pragma once

#include "record/source.h"
#include "record/stacks/images.h"

#define CATALOGUE_MAX_CALLS 1152

struct call {
	struct image *image;
	uint64_t address;
	const char *name; /* NULL: the image's module names it, if it has one */
};

/* Zeroed but for the host, it is empty. */
struct catalogue {
	const struct source_host *host;
	struct map locations, stacks; /* by a hash of what they are */
	int64_t next_location, next_stack;
	uint64_t pieces; /* how many have ended */
	struct buffer name;
};

void catalogue_deinit(struct catalogue *catalogue);

/* @calls has the innermost first. @ret is the stack's id, or UNKNOWN if there are no calls. */
int catalogue_add(struct catalogue *catalogue, const struct call *calls, size_t count,
		  int64_t ts_ns, int64_t *ret, struct error *err);
/* From now on, everything is written again when it is next needed, under the id that it had. */
void catalogue_begin_piece(struct catalogue *catalogue);
