/*
 * The top-level trace buffer, which --take-markers borrows where the kernel cannot copy markers to
 * an instance. Reading it consumes it, and its clock has to be ours, so this is the one place where
 * the recorder changes something global.
 */
#pragma once

#include "record/trace/instance.h"

struct trace_top {
	struct trace_instance instance; /* without a handle, which to libtracefs is the top level */
	int lock;
	char old_clock[32];
	bool was_on;
	struct guard guard; /* there is one while the settings are changed */
};

/* Leaves tracing off, or refuses if the buffer is in use. Call deinit after a failure too. */
int trace_top_init(struct trace_top *top, const struct trace_instance *ours, struct error *err);
/* Puts the settings back. */
void trace_top_deinit(struct trace_top *top);
