/*
 * GPU jobs pass through these steps, a file each:
 *
 *   dialect.c   turns each driver's and era's events into one kind of struct job_event
 *   matcher.c   joins those into jobs, which in_flight.c keeps
 *   waits.c     ties dependencies, and threads' waits, to jobs
 *   rings.c     finds each job's ring and device
 *   timing.c    works out its start, whom it waited for, and whether to trust that
 *   tally.c     adds jobs up into metrics
 *
 * jobs.c connects them. triggers.c is a tracker of its own, which finds the job behind a stall.
 * Strings are interned, so they compare by address; NULL is unknown.
 */
#pragma once

#include "analyze/model/run.h"

/* Ids may be 0 or above 2^63, so they carry their own flag. */
struct optional_id {
	uint64_t value;
	bool known;
};

static inline bool ids_conflict(struct optional_id a, struct optional_id b)
{
	return a.known && b.known && a.value != b.value;
}

static inline bool ids_agree(struct optional_id a, struct optional_id b)
{
	return a.known && b.known && a.value == b.value;
}

static inline bool names_conflict(const char *a, const char *b)
{
	return a && b && a != b;
}

struct fence {
	uint64_t context;
	uint64_t seqno;
	bool known;
};

/* The dma_fence events hold only the low 32 bits of each part, so only those are compared. */
static inline uint64_t fence_key(struct fence fence)
{
	return fence.context << 32 | (fence.seqno & UINT32_MAX);
}

/* What is known about where a job ran. Two GPUs use the same timeline names. */
struct ring_clues {
	const char *timeline;
	const char *device;
	struct optional_id address;    /* of the driver's ring, up to Linux 5.4 */
	struct optional_id hw_context; /* of amdgpu's hardware fences, which is one for each ring */
};

/* Both may report each step of a job. The driver's time wins. */
enum witness {
	WITNESS_DRIVER,
	WITNESS_SCHEDULER,
	WITNESS_COUNT,
};

enum job_role {
	ROLE_SUBMIT,
	ROLE_RUN,
	ROLE_DONE,
	ROLE_RETIRE, /* the driver noticed the end, perhaps long after it */
	ROLE_SIGNAL, /* some fence signalled; only a known job's finished fence ends a job */
	ROLE_FENCE_INIT,
	ROLE_DEPENDENCY,
	ROLE_WAIT_BEGIN,
	ROLE_WAIT_END,
};

enum fence_owner {
	FENCE_OF_OTHER,
	FENCE_OF_SCHEDULER, /* a job's scheduled or finished fence */
	FENCE_OF_RING,	    /* amdgpu's hardware fence */
};

/* dialect_read() must set every member. */
struct job_event {
	enum job_role role;
	enum witness witness;
	int64_t ts_ns;
	int64_t cpu;
	int64_t tid;
	struct fence fence;
	enum fence_owner fence_owner;
	struct optional_id address; /* of the finished fence, which is reused once that is freed */
	struct optional_id ring_job_id; /* counts for each ring, so it repeats across rings */
	struct optional_id driver_id;	/* msm's, in place of a fence */
	struct optional_id measured_ns; /* execution time, by the GPU's own clock */
	struct fence dependency;
	struct ring_clues ring;
	bool is_request; /* i915's, whose engine is no part of the key */
};

/* Why a job's figures cannot be trusted. The highest wins. */
enum doubt {
	DOUBT_NONE,
	DOUBT_BEFORE_WINDOW,
	DOUBT_OUT_OF_ORDER,
	DOUBT_LATE_END,
	DOUBT_AMBIGUOUS_RING,
	DOUBT_LOST_EVENTS,
	DOUBT_CLOCK,
	DOUBT_CANCELLED,
};

struct link {
	struct link *prev;
	struct link *next;
};

struct job {
	struct link link;    /* in the store's open or finished list */
	struct link running; /* in its timeline's list, in order of run */
	int64_t id;
	struct fence fence;
	struct optional_id address;
	struct optional_id ring_job_id;
	struct optional_id driver_id;
	struct ring_clues clues;
	struct identity owner;
	int64_t submit_ns[WITNESS_COUNT];
	int64_t run_ns[WITNESS_COUNT];
	int64_t done_ns[WITNESS_COUNT];
	int64_t measured_ns;
	int64_t reruns;
	ARRAY(struct fence) dependencies;
	enum doubt doubt;

	/* For matcher.c and in_flight.c. */
	struct job *same_key; /* next job with this fence key, on another timeline */
	struct job **holder;  /* the thread's or CPU's slot that points here, if any */
	int64_t address_seen_ns;
	int64_t run_tid;
	int64_t done_cpu;
	bool finished;
	/* It ended at once, in the thread that ran it, with no hardware fence. */
	bool done_by_runner;
	bool cancel_is_sure;	/* then that alone shows it was cancelled */
	bool stranger_finished; /* an unknown job ended while this one was on the ring */

	/* From rings.c and timing.c. */
	struct ring *ring;
	const char *device;
	int64_t start_ns;
	int64_t behind_job_id;
	int64_t blocked_ns;
	const char *blocked_by;
	bool batched;

	/* From waits.c. */
	int64_t dependency_ns;
	const char *depends_on;
};

static inline int64_t job_time(const int64_t times[WITNESS_COUNT])
{
	return times[WITNESS_DRIVER] != UNKNOWN ? times[WITNESS_DRIVER] : times[WITNESS_SCHEDULER];
}

/* The time of the job's first event. Every job has a submit or a run. */
static inline int64_t job_begin_ns(const struct job *job)
{
	return job_time(job->submit_ns) != UNKNOWN ? job_time(job->submit_ns)
						   : job_time(job->run_ns);
}

static inline bool job_is_complete(const struct job *job)
{
	return job_time(job->run_ns) != UNKNOWN && job_time(job->done_ns) != UNKNOWN;
}

static inline void job_doubt(struct job *job, enum doubt doubt)
{
	job->doubt = MAX(job->doubt, doubt);
}

/* Circular lists with a head. A link that is in no list is zeroed. */
#define job_of(pointer, member) \
	((struct job *)(void *)((char *)(pointer)-offsetof(struct job, member)))

static inline void list_init(struct link *head)
{
	*head = (struct link){ head, head };
}

static inline void list_remove(struct link *link)
{
	if (!link->next)
		return;
	link->prev->next = link->next;
	link->next->prev = link->prev;
	*link = (struct link){ 0 };
}

/* Moves @link out of any list and to just before @position; before the head is the end. */
static inline void list_insert(struct link *position, struct link *link)
{
	list_remove(link);
	*link = (struct link){ position->prev, position };
	position->prev->next = link;
	position->prev = link;
}
