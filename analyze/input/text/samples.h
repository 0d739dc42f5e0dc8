/* Turns the samples of `perf script`, and the stacks of its tracepoints, into records. */
#pragma once

#include "analyze/input/record_list.h"
#include "analyze/input/text/calls.h"
#include "analyze/input/text/fields.h"
#include "format/base/map.h"

/* Zeroed, it has described nothing. */
struct text_samples {
	struct map modules, locations, stacks; /* ids, by a hash of what they stand for */
	struct map roots;		       /* the outermost calls of whole stacks */
	int64_t last_id;
	ARRAY(struct text_call) calls;
	struct buffer event;
};

void text_samples_deinit(struct text_samples *s);
/*
 * Appends the sample of @line, if it has one, after any parts of its stack that are new. @event is
 * NULL unless the line is a tracepoint. The records are valid until the next call.
 */
int text_samples_put(struct text_samples *s, const struct text_line *line,
		     const struct text_event *event, struct bytes following, record_list *out,
		     struct error *err);
