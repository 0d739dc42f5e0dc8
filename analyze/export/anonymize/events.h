/*
 * Rewrites trace events. No byte of a format or a payload is copied: both are built anew from the
 * fields that are known to be safe. That leaves behind print formats, padding, whatever follows a
 * string's terminator, and every unknown field. The new events are little-endian.
 *
 * Of a tracepoint that is not in the vocabulary, the name and all the fields are dropped. An empty
 * event keeps its place, because the run's length and its gaps are measured between events.
 */
#pragma once

#include "analyze/export/anonymize/markers.h"
#include "format/log/writer.h"

struct event_filter;

/* Takes each new payload. */
struct payload_sink {
	int (*put)(void *context, struct bytes payload, struct error *err);
	void *context;
};

/* The filter borrows its arguments, and writes the new formats to @writer. */
struct event_filter *event_filter_create(struct marker_filter *markers, struct log_writer *writer,
					 struct error *err);
void event_filter_destroy(struct event_filter *f);

/* @layout is that of the original. */
int event_filter_define(struct event_filter *f, const struct record_layout *layout,
			const struct record_format *format, struct error *err);
int event_filter_apply(struct event_filter *f, const struct record_layout *layout,
		       struct bytes payload, struct payload_sink sink, struct error *err);

/* Returns how many events were dropped, and appends the commonest of their names to @ret. */
int64_t event_filter_list_dropped(const struct event_filter *f, struct buffer *ret);
