/*
 * The memory and CPU time of processes, as sensor readings. They have a pass of their own, because
 * Perfetto may write them all after the events, where they would hold back every watermark.
 */
#pragma once

#include "analyze/input/perfetto/survey.h"

struct pftrace_stats {
	struct pftrace_packets packets;
	int64_t reached_ns; /* the time of the latest poll; INT64_MAX after the last */
};

/* Reads one more packet. If it is a poll, appends the readings of the processes that draw. */
int pftrace_stats_advance(struct pftrace_stats *stats, const struct pftrace_survey *survey,
			  record_list *out, struct error *err);
