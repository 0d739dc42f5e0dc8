/*
 * Names and process ids for the threads in a trace, written as RECORD_TASK.
 *
 * A thread born during the run is described by task_newtask and task_rename, however soon it
 * dies. An older one is looked up in /proc when it is first seen. A thread may be born on one CPU
 * and seen on another, and CPUs are drained in turn, so what is seen waits in a queue until every
 * CPU has been read that far, and is then applied in time order.
 */
#pragma once

#include "record/source.h"

struct trace_tasks;

struct trace_tasks *trace_tasks_create(const struct source_host *host,
				       const struct record_layout *layout, struct error *err);
void trace_tasks_destroy(struct trace_tasks *t);

/* Learns the format of task_newtask or task_rename. */
int trace_tasks_bind(struct trace_tasks *t, const struct record_format *format, struct error *err);
/* Takes any event. */
int trace_tasks_see(struct trace_tasks *t, int64_t ts_ns, struct bytes payload, struct error *err);
/* Events were lost, so a tid may have been reused or renamed unseen. */
void trace_tasks_doubt(struct trace_tasks *t);
/* Writes records for what was seen up to @ts_ns. */
int trace_tasks_apply(struct trace_tasks *t, int64_t ts_ns, struct error *err);
/* Writes the names of living threads again, and forgets dead ones. */
void trace_tasks_refresh(struct trace_tasks *t);
