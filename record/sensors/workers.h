/*
 * Runs reads that may block on other threads, so that none holds up the loop or another read.
 *
 * A source wraps each such read in a task. Its poll calls workers_collect(), submits the tasks that
 * are due, and calls workers_dispatch(). Its drain calls workers_collect(), and its settled_ns is
 * workers_settled_ns(). Nothing here knows what is read: a file and a library call are alike.
 *
 * From workers_submit() until `finish` is called, a task is busy. Whatever its `read` touches then
 * belongs to the other thread, and the task must neither move nor be freed.
 */
#pragma once

#include "record/source.h"

struct task_type {
	/* Runs on another thread, and may take any time. It must not call the source functions. */
	void (*read)(void *context);
	/* Runs on the loop's thread afterwards, and writes the records with the time @ts_ns. */
	int (*finish)(void *context, const struct source_host *host, int64_t ts_ns,
		      struct error *err);
	/* Optional. Records that the run begins or ends without this task, which is still busy. */
	void (*miss)(void *context, const struct source_host *host, int64_t ts_ns);
	/* Names it for a note, as in "power of 0000:03:00.0". The task may be busy. */
	void (*describe)(const void *context, struct buffer *ret);
	/* Its result is wanted at once, which costs a wake-up, and not at the next poll. */
	bool urgent;
};

/* It starts zeroed, and only workers.c looks inside. */
struct task {
	const struct task_type *type;
	void *context;

	/* These belong to the loop's thread. */
	struct task *next_busy;
	bool busy;
	bool named; /* a note has called it slow */
	unsigned int overruns;
	int64_t asked_ns;
	int64_t seen_ended_ns; /* as of the latest collection */
	int64_t seen_taken_ns;

	/* These are under the lock. */
	struct task *next_queued;
	int64_t began_ns; /* 0 until then */
	int64_t ended_ns; /* likewise */
	int64_t previous_taken_ns;
};

struct workers;

/* @source names the notes. Call this in the source's create, since it adds a descriptor. */
struct workers *workers_create(const struct source_host *host, const char *source,
			       struct error *err);
/*
 * Does not wait. @release frees @owner, which holds the tasks, as soon as no read is running: at
 * once, later on another thread, or never. @w may be NULL.
 */
void workers_destroy(struct workers *w, void (*release)(void *owner), void *owner);

/* Asks for a read at @now_ns, which is the present. Does nothing if @task is still busy. */
void workers_submit(struct workers *w, struct task *task, const struct task_type *type,
		    void *context, int64_t now_ns);
/* Sets the submitted tasks going. */
void workers_dispatch(struct workers *w);
/* Finishes the tasks whose reads have returned, and names the slow ones in notes. */
int workers_collect(struct workers *w, struct error *err);
/* For the run's start and end: collects until only slow tasks are left, and has those `miss`. */
int workers_await(struct workers *w, struct error *err);
/*
 * For a source's create: waits likewise, but drops the results. The tasks that are slow are then
 * known, and the start does not wait for them while other sources are already counting.
 */
void workers_rehearse(struct workers *w);
int64_t workers_settled_ns(const struct workers *w);

static inline bool task_is_busy(const struct task *task)
{
	return task->busy;
}
