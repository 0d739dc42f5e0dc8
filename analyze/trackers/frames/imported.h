/*
 * Frames that another tool measured. They come whole, so they go past the sweep to the store.
 * Where the tool kept only samples there are no frames, and only their mean rate is estimated.
 */
#pragma once

#include "analyze/trackers/frames/sweep.h"

/* Zeroed, it has seen nothing. */
struct imported {
	struct map queues; /* of struct gpu_queue, by process */
	int64_t clock_hz;  /* the GPU's latest, or 0 */

	int64_t samples;
	/* The samples of the second that is under way. */
	int64_t second_start_ns, second_samples;
	double second_ns;
	double rate_sum; /* the rate of each earlier second, times its samples */
};

void imported_deinit(struct imported *im);

/* Takes any record. */
int imported_take(struct imported *im, struct sweep *sweep, const struct record *record,
		  struct error *err);
/* Puts what samples tell. */
int imported_finish(struct imported *im, struct run *run, struct error *err);
