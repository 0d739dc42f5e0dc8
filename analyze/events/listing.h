/* Prints the events of one input, a line each, while it is being read. */
#pragma once

#include <stdio.h>

#include "analyze/input/input.h"
#include "analyze/model/run.h"

/* An event must pass each filter. It passes a list if that is empty, or if one item matches. */
struct event_filter {
	string_list names;     /* globs, for NAME or SYSTEM:NAME */
	string_list processes; /* globs or ids */
	string_list threads;   /* likewise */
	struct span time;
};

static inline void event_filter_deinit(struct event_filter *filter)
{
	string_list_deinit(&filter->names);
	string_list_deinit(&filter->processes);
	string_list_deinit(&filter->threads);
}

int events_list(struct input *input, const struct run_options *options,
		const struct event_filter *filter, FILE *out, struct error *err);
