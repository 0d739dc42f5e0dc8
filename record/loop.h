/* The recorder's loop, and what it offers to a source that the kernel buffers for. */
#pragma once

#include "record/source.h"

/* Records one run. Returns the exit status, or -1. */
int recorder_run(const struct options *options, struct error *err);
/* Prints what each source can record. */
void recorder_check(const struct options *options, FILE *out);

struct drain_result {
	int64_t settled_ns; /* the source will write nothing earlier */
	bool more;	    /* it stopped at its limit of work, and wants to go on at once */
	bool busy;	    /* there was enough data to be worth an early wake-up */
};

/* Empties kernel buffers: on a timer of its own, whatever the interval, and when they fill up. */
struct drain {
	int (*run)(void *context, struct drain_result *ret, struct error *err);
	void *context;
	const int *fds; /* readable when a buffer is filling up */
	size_t fd_count;
};

/* For a source's create(). There is one drain in a run. */
int recorder_set_drain(struct recorder *r, const struct drain *drain, struct error *err);
