/* The rows of one run as a Perfetto trace. docs/perfetto.md describes the tracks. */
#pragma once

#include "analyze/export/perfetto/samples.h"

/* Zeroed, it can be deinitialized. The trace is whole once the run's own row has been put. */
struct perfetto_sink {
	struct row_sink sink;
	struct perfetto_writer writer;
	int64_t first_ns, last_ns;
	uint64_t submission_count;
	struct map free_running; /* the registers that count */
	struct perfetto_samples samples;
	struct buffer sampled_event; /* the one that Perfetto's flame graphs show */
	struct buffer event_name, track_name;
};

/* The tables that can be drawn. */
table_set perfetto_sink_tables(void);

/* What has no time of its own, or no bound, is drawn at the run's @first_ns and @last_ns. */
void perfetto_sink_init(struct perfetto_sink *p, FILE *stream, table_set wanted, int64_t first_ns,
			int64_t last_ns);
void perfetto_sink_deinit(struct perfetto_sink *p);
