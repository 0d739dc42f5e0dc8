/*
 * Finds a GPU job that stays on its ring too long, from run and done events as they are drained.
 *
 * CPUs are drained in turn, so events wait in a queue until every CPU has been read that far, and
 * are then applied in time order to a list of the jobs that are on a ring. The oldest overdue job
 * is reported. Until it ends nothing else on its ring is, and then the jobs behind it start their
 * time afresh, so one hang is one stall. Where a done event may have been lost, jobs are forgotten.
 * Queues that share an engine count as one ring. Jobs of an NPU or of the CPU are not watched.
 */
#pragma once

#include "format/ftrace/event_format.h"
#include "format/log/record.h"

struct trace_stall;

typedef void trace_stall_report(void *context, const struct record_trigger *trigger);

struct trace_stall *trace_stall_create(int64_t limit_ns, trace_stall_report *report, void *context,
				       struct error *err);
void trace_stall_destroy(struct trace_stall *s);

/* Learns the format of any enabled event. */
int trace_stall_bind(struct trace_stall *s, const struct record_format *format,
		     const struct record_layout *layout, struct error *err);
/* Whether the events bound so far show both ends of a job's time on a ring. */
bool trace_stall_can_watch(const struct trace_stall *s);

/* Takes any event, whose format has the id @id. */
int trace_stall_see(struct trace_stall *s, int64_t ts_ns, uint16_t id, struct bytes payload,
		    struct error *err);
/* Events were lost, none of them after @until_ns. */
void trace_stall_doubt(struct trace_stall *s, int64_t until_ns);
/* Every event up to @ts_ns has been seen: reports the stalls until then. */
void trace_stall_apply(struct trace_stall *s, int64_t ts_ns);
/* Whether there have been too many jobs or events at once, so that some jobs went unwatched. */
bool trace_stall_overflowed(const struct trace_stall *s);
