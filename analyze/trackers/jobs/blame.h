/* Whom each job waited for, and the totals of that in gpu_blocking. */
#pragma once

#include "analyze/trackers/jobs/rings.h"

struct blame {
	struct run *run;
	struct map owners;
	struct map blockings;
	struct map last_shared; /* by engine, for those that were ever shared */
	struct blocking *first_blocking, *last_blocking;
	int64_t cut_short; /* jobs that waited for longer than their engine's history reaches */
};

/* The jobs that were on an engine beside one that has ended, and end after it. */
#define MAX_RIVALS 256

struct rivals {
	const struct job *jobs[MAX_RIVALS];
	size_t count;
};

void blame_deinit(struct blame *b);
/*
 * Takes a complete job that has its start, in order of end, and adds it to its engine's history.
 * No job that is to come began before @needed_from_ns.
 */
int blame_take(struct blame *b, struct job *job, const struct rivals *rivals,
	       int64_t needed_from_ns, struct error *err);
/* Puts the rows of gpu_blocking. */
int blame_finish(struct blame *b, struct error *err);
