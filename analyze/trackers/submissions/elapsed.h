/* The totals of submissions: gpu_sharing, and their metrics by run, process and queue. */
#pragma once

#include "analyze/model/run.h"

struct elapsed_tally {
	struct run *run;
	struct distribution_pool pool;
	struct map queues;
	struct map pairs; /* the rows of gpu_sharing */
};

void elapsed_init(struct elapsed_tally *t, struct run *run);
void elapsed_deinit(struct elapsed_tally *t);
/* @is_alone: nothing suggests that another process was on its GPU, and no evidence was lost. */
int elapsed_add(struct elapsed_tally *t, const struct submission_fact *submission,
		const char *process, bool is_alone, struct error *err);
/* Takes one from outside the time window, which can only give bounds to those inside. */
int elapsed_pass(struct elapsed_tally *t, const struct submission_fact *submission,
		 const char *process, struct error *err);
int elapsed_finish(struct elapsed_tally *t, struct error *err);
