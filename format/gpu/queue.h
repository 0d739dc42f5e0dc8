/* What the name of one of the DRM scheduler's queues stands for. Often it is not an engine. */
#pragma once

#include "format/base/bytes.h"

/* Zeroed, it is a ring of a GPU that has an engine to itself, and runs its jobs in order. */
struct gpu_queue {
	/*
	 * Set where firmware decides which of several queues gets the engine, so that no event
	 * shows when a job executes. It names what those queues compete for.
	 */
	const char *engine;
	/* Each client gets new names, so the engine's name stands for them in totals. */
	bool is_per_client;
	/* Its jobs execute on an NPU or on the CPU. */
	bool is_off_gpu;
	/* A job's timeline points are made after its submit event, rather than before it. */
	bool points_follow_submit;
	/* Set if all of its jobs are the driver's own, as in the column `purpose`. */
	const char *purpose;
};

/* At the end of `name`, '*' stands for anything, and '#' for a decimal number. */
struct named_queue {
	const char *name; /* NULL ends the list */
	struct gpu_queue queue;
};
