/* When a job began to execute, whom it waited for, and whether that can be trusted. */
#pragma once

#include "analyze/trackers/jobs/rings.h"

struct timing {
	struct run *run;
	struct rings *rings;
	struct map owners;
	struct map blockings;
	struct blocking *first_blocking, *last_blocking;
};

void timing_deinit(struct timing *t);
/* Takes each job once: finished ones in the order of their end, then the others. */
int timing_take(struct timing *t, struct job *job, struct error *err);
/* Puts the rows of gpu_blocking. */
int timing_finish(struct timing *t, struct error *err);
