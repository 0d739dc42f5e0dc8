/*
 * The recorder's loop decides when each source runs, and how far the watermark may advance. It
 * knows no particular source and no output, and takes its clock as an argument.
 *
 * Its owner adds the sources, starts it, and then alternates loop_wait() with loop_run_pass().
 */
#pragma once

#include <poll.h>

#include "record/source.h"

struct loop_clock {
	int64_t (*now_ns)(void *context);
	/* Sleeps as poll(2) does, and has the same result. */
	int (*poll)(void *context, struct pollfd *fds, size_t count, int64_t timeout_ns);
	void *context;
};

/* CLOCK_MONOTONIC and ppoll(). */
extern const struct loop_clock loop_system_clock;

struct loop;

/* Each source gets a copy of @host. What @host points to must outlive the loop. */
struct loop *loop_create(const struct source_host *host, const struct loop_clock *clock,
			 struct error *err);
/* Destroys the sources too. */
void loop_destroy(struct loop *loop);

/* Creates a source. Returns 1, 0 if it has nothing to record, or -1. */
int loop_add_source(struct loop *loop, const struct source_type *type, struct error *err);
/* Starts the sources in the order in which they were added. @ret_ns is the run's start. */
int loop_start(struct loop *loop, int64_t *ret_ns, struct error *err);
/* Stops them in the reverse order, but those that may wait come last. */
int loop_stop(struct loop *loop, struct error *err);

/* The owner's own reasons to wake up. */
struct loop_wakeup {
	int fd;
	int64_t deadline_ns; /* or NEVER */
	bool paused; /* the sources are not to run, so their timers and descriptors are ignored */
};

/* Sleeps until there is something to do. Returns 1 if @wakeup.fd is readable, else 0, or -1. */
int loop_wait(struct loop *loop, struct loop_wakeup wakeup, struct error *err);

/* What a pass leaves for the owner to act on. */
struct loop_pass {
	bool polled; /* the sources have taken their samples */
	bool flush;  /* what has been recorded is due to be written out */
};

/* Runs the polls and drains that are due, or all with @everything, and writes a watermark. */
int loop_run_pass(struct loop *loop, bool everything, struct loop_pass *ret, struct error *err);
/* Runs every drain once, outside a pass. */
int loop_drain(struct loop *loop, struct error *err);
/* Has every source write again what a reader that starts here would lack. */
void loop_refresh(struct loop *loop);
