/*
 * Tracks and events in Perfetto's TrackEvent format. Perfetto sorts a file by time as it loads it,
 * and keeps the file's order among equal times, so events may be written in any order.
 *
 * Perfetto pairs each end with the latest begin on its track, so two slices that overlap would
 * swap their ends. A track here therefore has as many lanes as it needs: sibling tracks of one
 * name, which the UI draws as one. No two slices of a lane overlap.
 *
 * As with a buffer, running out of memory is remembered, and perfetto_flush() reports it. A
 * function that gives a track then gives NULL, and every function accepts that.
 */
#pragma once

#include <stdio.h>

#include "analyze/rows/rows.h"
#include "format/base/buffer.h"
#include "format/base/map.h"

struct perfetto_track;

/* Zeroed, it can be deinitialized. */
struct perfetto_writer {
	FILE *stream;
	struct buffer out;
	struct map tracks;
	uint64_t last_uuid;
};

/* Bit N stands for a row's cell N. */
typedef uint64_t column_set;
#define ALL_COLUMNS (~(column_set)0)
#define COLUMN_BIT(table, column) \
	((column_set)1 << offsetof(union table##_row, column) / sizeof(struct value))

struct perfetto_event {
	const char *category;
	const char *name;
	int64_t ts_ns;
	/* The arguments: those of these columns that are not NULL, under their own names. */
	enum table_id table;
	const struct value *cells;
	column_set columns;
	uint64_t flow_out, flow_in; /* an arrow joins equal ids; 0 for none */
};

/* Events may have arguments from the tables in @used. */
void perfetto_writer_init(struct perfetto_writer *w, FILE *stream, table_set used);
void perfetto_writer_deinit(struct perfetto_writer *w);

/* Each of these finds its track or makes it. A NULL @parent is the top level. */
struct perfetto_track *perfetto_track(struct perfetto_writer *w, struct perfetto_track *parent,
				      const char *name);
struct perfetto_track *perfetto_counter(struct perfetto_writer *w, struct perfetto_track *parent,
					const char *name, const char *unit);
/* Ids are positive. The last @name that is not NULL stands. */
struct perfetto_track *perfetto_process(struct perfetto_writer *w, int32_t pid, const char *name);
struct perfetto_track *perfetto_thread(struct perfetto_writer *w, int32_t pid, int32_t tid,
				       const char *name);

void perfetto_instant(struct perfetto_writer *w, struct perfetto_track *track,
		      const struct perfetto_event *event);
/* Only for a track from perfetto_track(). */
void perfetto_slice(struct perfetto_writer *w, struct perfetto_track *track,
		    const struct perfetto_event *event, int64_t duration_ns);
/* A counter has @value from @ts_ns until its next one. */
void perfetto_value(struct perfetto_writer *w, struct perfetto_track *counter, int64_t ts_ns,
		    double value);
/* A counter has @value from @from_ns to @to_ns, and is 0 wherever no such pulse follows. */
void perfetto_pulse(struct perfetto_writer *w, struct perfetto_track *counter, int64_t from_ns,
		    int64_t to_ns, double value);

/* A packet and the message in it, both open. */
struct perfetto_packet {
	size_t outer, inner;
};

/* For other kinds of packet. The message goes in @field, and may use what has been interned. */
struct perfetto_packet perfetto_packet_begin(struct buffer *out, unsigned int field, int64_t ts_ns);
void perfetto_packet_end(struct buffer *out, struct perfetto_packet packet);

/* Hands what has been written to the stream, whose errors are the caller's to check. */
int perfetto_flush(struct perfetto_writer *w, struct error *err);
/* Writes the names of processes and threads, and the ends of pulses, for a run until @last_ns. */
void perfetto_finish(struct perfetto_writer *w, int64_t last_ns);
