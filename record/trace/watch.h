/* Looks for the flight recorder's triggers in the trace: a matching marker, or a stalled job. */
#pragma once

#include <regex.h>

#include "record/source.h"
#include "record/trace/stall.h"

/* Zeroed, it watches for nothing. */
struct trace_watch {
	const struct source_host *host;
	bool active;
	struct trace_stall *stall; /* NULL unless asked for */
	bool noted_overflow;
	bool has_pattern;
	regex_t pattern;
	struct event_format *marker; /* known if markers are matched or taken */
	const struct event_field *marker_text;
	struct buffer text;
};

/* Call deinit after a failure too. */
int trace_watch_init(struct trace_watch *w, const struct source_host *host, struct error *err);
void trace_watch_deinit(struct trace_watch *w);

/* Learns the format of an enabled GPU event. */
int trace_watch_bind_job(struct trace_watch *w, const struct record_format *format,
			 const struct record_layout *layout, struct error *err);
int trace_watch_bind_marker(struct trace_watch *w, const struct record_format *format,
			    const struct record_layout *layout, struct error *err);
/* Fails if the enabled events cannot show what was asked for. */
int trace_watch_check(const struct trace_watch *w, struct error *err);

/* Takes any event. There is no need to unless the watch is active. */
int trace_watch_see(struct trace_watch *w, int64_t ts_ns, uint16_t id, struct bytes payload,
		    struct error *err);
/* As trace_stall_doubt() and trace_stall_apply(). */
void trace_watch_doubt(struct trace_watch *w, int64_t until_ns);
void trace_watch_apply(struct trace_watch *w, int64_t ts_ns);
