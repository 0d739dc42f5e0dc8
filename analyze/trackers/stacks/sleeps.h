/*
 * Gives each blocked sample the length of its sleep.
 *
 * The kernel takes the sample in the middle of a context switch: after the sched_switch tracepoint,
 * and before perf's own switch record. So the sleep may begin just before the sample or just after
 * it. A sample waits here until its sleep has ended.
 */
#pragma once

#include "analyze/model/run.h"

#define RECENT_SLEEPS 1024

struct named_sample {
	struct sample_fact fact;
	struct identity who;
};

/* The sleep that a thread began when it last left a CPU. */
struct recent_sleep {
	int64_t tid; /* 0 if there is none */
	int64_t from_ns, to_ns;
};

struct sleeps {
	int (*put)(void *context, const struct named_sample *sample, struct error *err);
	void *context;
	struct map waiting;			   /* by tid */
	struct recent_sleep recent[RECENT_SLEEPS]; /* by tid; cheap in a run without samples */
};

void sleeps_deinit(struct sleeps *s);
int sleeps_take_sample(struct sleeps *s, const struct named_sample *sample, struct error *err);
int sleeps_take_state(void *sleeps, const struct state_fact *state, struct error *err);
/* Puts the samples whose sleep has not ended, without a weight. */
int sleeps_finish(struct sleeps *s, struct error *err);
