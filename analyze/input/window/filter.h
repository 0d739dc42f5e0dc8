/* Cuts a time window out of an input's records. */
#pragma once

#include "analyze/base/time_window.h"
#include "format/log/record.h"

struct window_source {
	/* As struct input_format's next(). */
	int (*next)(void *context, struct record *ret, struct error *err);
	void *context;
};

struct window_filter;

struct window_filter *window_filter_create(const struct time_window *window,
					   struct window_source source, struct error *err);
void window_filter_destroy(struct window_filter *f);
/* As struct input_format's next(). */
int window_filter_next(struct window_filter *f, struct record *ret, struct error *err);
