/* Which ring a job ran on, when several GPUs have rings of the same name, and on which device. */
#pragma once

#include "analyze/trackers/jobs/job.h"

/* What a ring executed, for telling later jobs whom they waited for. */
struct execution {
	struct span span;
	const struct owner *owner;
};

struct ring {
	uint32_t index;
	struct ring_clues clues;
	const char *device; /* once decided */
	struct timeline *timeline;
	struct ring *sibling; /* next ring of the same name */

	/* For timing.c: the job that finished last, and the latest executions in a circle. */
	int64_t last_job_id;
	int64_t last_run_ns;
	int64_t last_done_ns; /* 0 before the first job */
	int64_t last_done_cpu;
	enum doubt
		last_doubt; /* set if its run was lost, so that it may not have executed at all */
	uint64_t last_context;
	uint64_t recent_ids[8];
	int64_t jobs;
	int64_t overtakes;
	bool is_several; /* its job ids show that rings of two GPUs are mixed in it */
	ARRAY(struct execution) history;
	size_t history_next;
};

/* All rings of one name. */
struct timeline {
	struct ring *rings;
	struct link running;	/* jobs that were run and are not yet timed */
	int64_t hw_signal_ns;	/* the latest hardware fence; 0 if none */
	int64_t unknown_end_ns; /* the latest scheduler fence of a job that we do not know */
};

struct rings {
	struct run *run;
	struct map timelines;
	struct map by_context; /* a context stays on one device, though it moves between rings */
	ARRAY(struct ring *) all;
	unsigned guessed_devices;
};

void rings_deinit(struct rings *rings);

/* Fills in what @clues lacks from @more. */
void ring_clues_add(struct ring_clues *clues, const struct ring_clues *more);

/* @name may be NULL. */
struct timeline *rings_timeline(struct rings *rings, const char *name, struct error *err);
/* Learns of the ring of a job that has just finished, if the job has a clue to it. */
int rings_introduce(struct rings *rings, struct job *job, struct error *err);
/* The ring that @job must be on, or NULL if that could be any of several, or none known. */
struct ring *rings_find(const struct rings *rings, const struct job *job);
/* Sets the job's ring and device for good. The ring stays NULL if it is ambiguous. */
int rings_place(struct rings *rings, struct job *job, struct error *err);
