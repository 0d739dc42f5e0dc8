/* Follows the thread that each process's frames depend on, and adds an edge at each of its states.
 */
#pragma once

#include <sys/queue.h>

#include "analyze/trackers/frames/holders.h"
#include "analyze/trackers/frames/sweep.h"

#define WATCH_FILTER_SIZE 1024

struct watch {
	struct run *run;
	struct sweep *sweep;
	struct holders holders;
	struct map watched;
	TAILQ_HEAD(, watched) waiting; /* for a CPU, in order of ready_ns */
	int64_t cut_waits;
	bool may_be_watched[WATCH_FILTER_SIZE]; /* by tid; spares most context switches the map */
};

/* @w is zeroed. */
int watch_init(struct watch *w, struct sweep *sweep, struct error *err);
void watch_deinit(struct watch *w);

/* From now on the thread of @process is @tid, which was running at @ts_ns. */
int watch_running(struct watch *w, struct frame_process *process, int64_t tid, int64_t ts_ns,
		  struct error *err);
int watch_finish(const struct watch *w, struct error *err);
