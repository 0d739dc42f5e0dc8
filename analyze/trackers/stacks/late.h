/*
 * Finds the functions that take more CPU time in a process's late frames than in its others, for
 * the table `late_functions`.
 *
 * Frames are judged only at the end of the run, so samples wait until then, most of them in a
 * temporary file. The verdicts are the rows of `frames`. This listens to them from the first sample
 * on, so that a run without stacks builds no such rows for it.
 */
#pragma once

#include <stdio.h>

#include "analyze/model/run.h"

struct held_sample {
	int64_t ts_ns, pid, weight_ns;
	const struct stack *call; /* its own call */
	bool on_main_thread;
};

/* Zeroed, with `run` set, it is ready. */
struct late_functions {
	struct row_sink listener;
	struct row_tee tee;
	struct run *run;
	const char *event;		   /* the first clock that was sampled; no other counts */
	struct losses losses;		   /* of samples */
	ARRAY(struct held_sample) samples; /* the latest; the rest are in the file */
	FILE *file;
	struct map frames_by_pid, processes, functions;
};

void late_functions_deinit(struct late_functions *l);
int late_functions_take_sample(struct late_functions *l, const struct sample_fact *sample,
			       struct error *err);
int late_functions_take_gap(struct late_functions *l, const struct record *gap, struct error *err);
/* Call it once every frame has been put. */
int late_functions_put(struct late_functions *l, struct error *err);
