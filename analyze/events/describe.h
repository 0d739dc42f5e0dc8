/* What a line of `fenceline events` says about a tracepoint, a stack sample or another record. */
#pragma once

#include "analyze/events/task_state.h"
#include "analyze/model/run.h"

/* The system of the events that are no tracepoints. */
#define OWN_SYSTEM "fenceline"

/* Enough of an event to decide whether it is listed. Any of the numbers may be UNKNOWN. */
struct heading {
	const char *system;
	const char *name;
	int64_t ts_ns;
	int64_t cpu;
	int64_t pid; /* only where the event itself gives it */
	int64_t tid;
	int64_t other_tid; /* the thread that it wakes, or switches to */
};

/* False if @record is no event, as a counter's sample is not. */
bool describe_heading(const struct record *record, struct heading *ret);

/* These append " NAME=VALUE" for each field that is known. The text is not yet printable. */
void describe_record(const struct run *run, const struct record *record, struct buffer *out);
void describe_sample(const struct sample_fact *sample, struct buffer *out);
void describe_tracepoint(const struct event_fact *event, const struct task_states *states,
			 struct buffer *out);
