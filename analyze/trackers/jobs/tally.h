/* Adds jobs up into the gpu.* metrics, for the run and each ring, process and pair of the two. */
#pragma once

#include "analyze/stats/distribution.h"
#include "analyze/trackers/jobs/rings.h"
#include "analyze/trackers/jobs/stages.h"

struct tally {
	struct run *run;
	struct distribution_pool pool;
	int64_t window_ns; /* set by tally_finish() */
	struct map groups;
};

void tally_init(struct tally *t, struct run *run);
void tally_deinit(struct tally *t);

/* Finished jobs must come in the order of their end. */
int tally_add(struct tally *t, const struct job *job, const struct stages *stages,
	      struct error *err);
int tally_finish(struct tally *t, struct error *err);
