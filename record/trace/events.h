/* Which tracepoints are recorded: the defaults, --frames, --sched, --deps and -t. */
#pragma once

#include "record/source.h"
#include "record/trace/instance.h"
#include "record/trace/tasks.h"
#include "record/trace/watch.h"

/* Whether the command line needs a tracepoint, so that a failure to trace is an error. */
bool trace_events_named(const struct options *options);
bool trace_events_want_markers(const struct options *options);
/* Whether the kernel can copy the top level's markers to @instance. */
bool trace_events_copy_markers(const struct trace_instance *instance);
/* Enables the events and writes their formats. @tasks and @watch are shown those that they need. */
int trace_events_enable(const struct source_host *host, const struct trace_instance *instance,
			struct trace_tasks *tasks, struct trace_watch *watch, struct error *err);
/* Prints the events that would be chosen. */
int trace_events_check(const struct options *options, const struct trace_instance *instance,
		       FILE *out, struct error *err);
