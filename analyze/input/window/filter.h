/*
 * Cuts a time window out of an input's records. The result is a run of its own: the definitions,
 * the window's edges as info, and the window's records with enough before and after them that its
 * jobs and frames come out as they do in the whole run.
 */
#pragma once

#include "analyze/base/time_window.h"
#include "format/log/record.h"

struct window_source {
	/* As struct input_format's next(). */
	int (*next)(void *context, struct record *ret, struct error *err);
	/*
	 * Lets next() leave out the trace events up to some time, as log_find_skip() explains, and
	 * gives that time; 0 if it leaves out nothing.
	 */
	int (*skip)(void *context, int64_t from_ns, int64_t lead_ns, int64_t *ret_ns,
		    struct error *err);
	bool must_drain; /* it is a pipe, whose writer would be killed if we stopped reading */
	void *context;
};

struct window_filter;

struct window_filter *window_filter_create(const struct time_window *window,
					   struct window_source source, struct error *err);
void window_filter_destroy(struct window_filter *f);
/* As struct input_format's next(). A window that lies outside the run is an error. */
int window_filter_next(struct window_filter *f, struct record *ret, struct error *err);
