/* Which counters and registers were recorded, and when each pass over them began. */
#include "analyze/trackers/tracker.h"

struct polls {
	struct run *run;
	int64_t last_ns; /* 0 before the first pass, which is only the base for the next */
	uint64_t last_tsc;
};

static int polls_init(void *tracker, struct run *run, struct error *err)
{
	struct polls *p = tracker;

	(void)err;
	p->run = run;
	return 1;
}

static int put_series(struct run *run, const struct record_series *series, struct error *err)
{
	static const char *const kinds[] = { [SERIES_COUNTER] = "counter",
					     [SERIES_STATIC] = "static",
					     [SERIES_FREERUN] = "freerun" };
	const char *name, *source, *family, *instance;

	if (run_intern_optional(run, series->name, &name, err) < 0 ||
	    run_intern_optional(run, series->source, &source, err) < 0 ||
	    run_intern_optional(run, series->family, &family, err) < 0 ||
	    run_intern_optional(run, series->instance, &instance, err) < 0)
		return -1;
	return ROW_PUT(run->sink, err, series, .name = value_text(name),
		       .kind = value_text(kinds[series->kind]), .source = value_text(source),
		       .family = value_text(family), .instance = value_text(instance),
		       .cpu = value_known(series->cpu), .socket = value_known(series->socket),
		       .event_group = value_integer(series->group),
		       .fixed = value_integer(series->fixed),
		       .width_bits = value_integer(series->width_bits));
}

static int polls_record(void *tracker, const struct record *record, struct error *err)
{
	struct polls *p = tracker, last = *p;

	if (record->type == RECORD_SERIES)
		return put_series(p->run, &record->series, err);
	if (record->type != RECORD_POLL)
		return 0;
	p->last_ns = record->ts_ns;
	p->last_tsc = record->poll.tsc;
	if (!last.last_ns)
		return 0;
	return ROW_PUT(p->run->sink, err, polls, .ts_ns = value_integer(record->ts_ns),
		       .interval_ns = value_known(elapsed(last.last_ns, record->ts_ns)),
		       .unix_ns = value_known(record->poll.unix_ns),
		       .event_group = value_integer(record->poll.group),
		       .tsc = value_bits(record->poll.tsc - last.last_tsc));
}

const struct tracker_type polls_tracker = {
	.size = sizeof(struct polls),
	.init = polls_init,
	.record = polls_record,
};
