/* Which columns place each table's rows in time. */
#include "analyze/engine/window_sink.h"

enum timing {
	UNTIMED,
	MOMENT,	  /* at `time` */
	STRETCH,  /* from `time`, for `length` */
	INTERVAL, /* until `time`, for `length` */
};

struct placing {
	enum timing timing;
	size_t time, length; /* positions among the row's cells */
};

#define CELL(table, column) (offsetof(union table##_row, column) / sizeof(struct value))
#define PLACE(table, timing, time, length) \
	[TABLE_ID_OF_##table] = { timing, CELL(table, time), CELL(table, length) }

static const struct placing placings[TABLE_COUNT] = {
	PLACE(trace_events, MOMENT, ts_ns, ts_ns),
	PLACE(vblanks, MOMENT, ts_ns, ts_ns),
	PLACE(flips, MOMENT, ts_ns, ts_ns),
	PLACE(markers, MOMENT, ts_ns, ts_ns),
	PLACE(triggers, MOMENT, ts_ns, ts_ns),
	PLACE(sensor_samples, MOMENT, ts_ns, ts_ns),
	PLACE(presents, STRETCH, ts_ns, duration_ns),
	PLACE(spans, STRETCH, start_ns, duration_ns),
	PLACE(fence_waits, STRETCH, start_ns, duration_ns),
	PLACE(cpu_slices, STRETCH, start_ns, duration_ns),
	PLACE(thread_states, STRETCH, start_ns, duration_ns),
	PLACE(polls, INTERVAL, ts_ns, interval_ns),
	PLACE(counter_samples, INTERVAL, ts_ns, interval_ns),
	PLACE(register_samples, INTERVAL, ts_ns, interval_ns),
	PLACE(thread_samples, INTERVAL, ts_ns, interval_ns),
};

static bool is_inside(const struct window_sink *s, struct placing placing,
		      const struct value *cells)
{
	int64_t ts_ns = cells[placing.time].integer;
	bool has_length = placing.timing != MOMENT && cells[placing.length].kind != VALUE_NULL;
	int64_t length_ns = has_length ? cells[placing.length].integer : 0;

	if (placing.timing == INTERVAL)
		return window_share(s->window, (struct span){ ts_ns - length_ns, ts_ns }) > 0;
	if (placing.timing == STRETCH && !has_length && s->has_ended)
		length_ns = FOR_EVER;
	return window_overlaps(s->window, (struct span){ ts_ns, add_known(ts_ns, length_ns) });
}

static int put(struct row_sink *sink, enum table_id table, const struct value *cells,
	       struct error *err)
{
	struct window_sink *s = (struct window_sink *)sink;

	if (placings[table].timing != UNTIMED && !is_inside(s, placings[table], cells))
		return 0;
	return s->output->put(s->output, table, cells, err);
}

void window_sink_insert(struct window_sink *s, struct run *run)
{
	if (s->output || !window_is_set(&run->window))
		return;
	*s = (struct window_sink){ { run->sink->wanted, put }, run->sink, &run->window, false };
	run->sink = &s->sink;
}
