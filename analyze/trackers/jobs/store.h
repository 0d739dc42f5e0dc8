/*
 * The jobs in flight. A finished one is held for a while, because its second done event is still to
 * come, and so that timing.c sees the jobs that were beside it.
 */
#pragma once

#include "analyze/trackers/jobs/job.h"

struct job_store {
	struct run *run;
	struct link open;     /* in order of first event */
	struct link finished; /* in order of end */
	struct map by_fence;
	struct map by_address;
	struct map by_driver_id;
	int64_t next_id;
	size_t job_count;
};

void store_init(struct job_store *s, struct run *run);
void store_deinit(struct job_store *s);

/* A new open job, of which nothing is known yet. */
struct job *store_add(struct job_store *s, struct error *err);
/* Adds what @event says about which job this is. */
int store_learn(struct job_store *s, struct job *job, const struct job_event *event,
		struct error *err);
/* Moves what only the scheduler knew of @nameless into @job, which has the fence, and drops it. */
int store_merge(struct job_store *s, struct job *job, struct job *nameless, struct error *err);

/*
 * The job that @event names, or NULL. An address is soon reused, so it counts only with the same
 * job id, or while no gap lies between one sighting and the next.
 */
struct job *store_find(struct job_store *s, const struct job_event *event);
/* @timeline may be NULL. */
struct job *store_find_fence(const struct job_store *s, struct fence fence, const char *timeline);
/* The one job not yet run with @event's ring and job id; NULL if there are none or several. */
struct job *store_find_queued(const struct job_store *s, const struct job_event *event);

/* After these, the job is no longer found that way. */
void store_forget_fence(struct job_store *s, struct job *job);
void store_forget_address(struct job_store *s, const struct job *job);

/*
 * The job that finished first among those to which nothing more can happen by @now_ns, or NULL.
 * With INT64_MAX, every finished job and then every unfinished one. Pass it to store_release().
 */
struct job *store_settled(struct job_store *s, int64_t now_ns);
void store_release(struct job_store *s, struct job *job);

/* Points @slot at @job. A job is in one slot at most, so that releasing it can clear that. */
void job_hold(struct job **slot, struct job *job);
