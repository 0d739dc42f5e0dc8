/*
 * A tracker follows one subject through a run and turns it into rows. It sees records and events
 * in time order, and knows no input or output format. A new one is a file here and a line in the
 * table in analysis.c.
 */
#pragma once

#include "analyze/model/run.h"
#include "format/ftrace/event_format.h"

struct event {
	const struct event_format *format;
	int64_t ts_ns;
	int64_t cpu;
	int64_t tid; /* whoever was running; in an interrupt, that means nothing */
	struct bytes payload;
};

/* A thread id or the like: UNKNOWN if the field is missing or out of range. */
static inline int64_t event_id(const struct event *event, const struct event_field *field)
{
	uint64_t value;

	return event_field_integer(field, event->payload, &value) && value <= UINT32_MAX
		       ? (int64_t)value
		       : UNKNOWN;
}

/* What a program wrote to trace_marker, without its closing newline. */
static inline bool event_marker_text(const struct event *event, const struct event_field *field,
				     struct bytes *ret)
{
	if (!event_field_bytes(field, event->payload, ret))
		return false;
	ret->size -= ret->size && ret->data[ret->size - 1] == '\n';
	return true;
}

typedef int event_handler(void *tracker, const void *binding, const struct event *event,
			  struct error *err);

/* What a tracker does with one kind of event. Fields are looked up once, into @data. */
struct binding {
	event_handler *handle;
	void *data; /* allocated, or NULL; the analysis frees it */
};

/* Sets @ret to @handle and a copy of @data. */
static inline int binding_set(struct binding *ret, event_handler *handle, const void *data,
			      size_t size, struct error *err)
{
	ret->data = allocate(1, size, err);
	if (!ret->data)
		return -1;
	memcpy(ret->data, data, size);
	ret->handle = handle;
	return 0;
}

/* The same if @format is that of markers. The binding holds a pointer to their text's field. */
static inline int binding_set_marker(struct binding *ret, event_handler *handle,
				     const struct event_format *format, struct error *err)
{
	const struct event_field *text = event_format_text(format, "buf");

	return strcmp(format->name, "print") == 0
		       ? binding_set(ret, handle, &text, sizeof(const struct event_field *), err)
		       : 0;
}

/* Only create and destroy are required. */
struct tracker_type {
	void *(*create)(struct run *run, struct error *err);
	/* Called once for each format. Leaves @ret zeroed if such events are of no interest. */
	int (*bind)(void *tracker, const struct event_format *format, struct binding *ret,
		    struct error *err);
	/* Every record that is not trace data. */
	int (*record)(void *tracker, const struct record *record, struct error *err);
	int (*finish)(void *tracker, struct error *err);
	void (*destroy)(void *tracker);
};

extern const struct tracker_type jobs_tracker;
extern const struct tracker_type triggers_tracker;
extern const struct tracker_type threads_tracker;
extern const struct tracker_type polls_tracker;
extern const struct tracker_type counters_tracker;
extern const struct tracker_type registers_tracker;
extern const struct tracker_type sensors_tracker;
extern const struct tracker_type vblanks_tracker;
extern const struct tracker_type markers_tracker;
extern const struct tracker_type spans_tracker;
extern const struct tracker_type frames_tracker;
extern const struct tracker_type raw_events_tracker;
extern const struct tracker_type description_tracker;
