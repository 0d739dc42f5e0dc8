/*
 * Registers: a static one gives its readings, and a free-running one the change between two, taken
 * modulo its width. After a failed read or damage to the log there is no telling how often it has
 * wrapped, so the next reading is only a new base, and the register has no total.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analyze/trackers/tracker.h"

/* A free-running register on all its instances. NAN once a change is missing. */
struct total {
	const char *name;
	double value;
	struct edge_amounts edges;
};

struct series {
	const char *name;
	const char *kind;
	const char *instance;
	struct total *total; /* NULL for a static register */
	uint64_t mask;
	int64_t first_ns;
	int64_t last_ns; /* UNKNOWN before the first sample */
	struct record_register last;
};

struct registers {
	struct run *run;
	struct map series; /* by name, kind and instance */
	struct map by_id;
	struct map totals;
	int64_t damaged_until_ns;
	int64_t first_gap_end_ns; /* of the polls that skipped some register */
	int64_t last_gap_ns;
};

static int registers_init(void *tracker, struct run *run, struct error *err)
{
	struct registers *r = tracker;

	(void)err;
	*r = (struct registers){ run, .first_gap_end_ns = RECORD_MAX_NS };
	return 1;
}

static void registers_deinit(void *tracker)
{
	struct registers *r = tracker;

	map_deinit_free(&r->series);
	map_deinit(&r->by_id);
	map_deinit_free(&r->totals);
}

static int define_series(struct registers *r, const struct record_series *record, struct error *err)
{
	uint64_t name_key = hash_bytes(record->name, record->kind);
	uint64_t key = hash_bytes(record->instance, hash_bytes(record->source, name_key));
	struct series *s = map_obtain(&r->series, key, sizeof(*s), err);

	if (!s)
		return -1;
	/* A register that is listed in several groups is read at every poll for each of them. */
	if (s->name)
		return 0;
	s->first_ns = s->last_ns = UNKNOWN;
	s->mask = record->width_bits && record->width_bits < 64
			  ? (UINT64_C(1) << record->width_bits) - 1
			  : UINT64_MAX;
	s->name = run_intern(r->run, record->name, err);
	if (!s->name || run_intern_optional(r->run, record->source, &s->kind, err) < 0 ||
	    run_intern_optional(r->run, record->instance, &s->instance, err) < 0)
		return -1;
	if (record->kind == SERIES_FREERUN) {
		s->total = map_obtain(&r->totals, name_key, sizeof(*s->total), err);
		if (!s->total)
			return -1;
		s->total->name = s->name;
	}
	return map_put(&r->by_id, record->id, s, err);
}

/* The change since the last sample, which also goes into the total. */
static struct value take_change(const struct registers *r, const struct series *s, int64_t ts_ns,
				const struct record_register *now)
{
	uint64_t change = (now->raw - s->last.raw) & s->mask;
	bool known = now->valid && s->last.valid && s->last_ns >= r->damaged_until_ns;
	double share = window_share(&r->run->window, (struct span){ s->last_ns, ts_ns });

	s->total->value += window_prorate(&r->run->window, known ? (double)change : (double)NAN,
					  share, &s->total->edges);
	return known ? value_bits(change) : VALUE_NONE;
}

static int put_sample(struct registers *r, const struct series *s, int64_t ts_ns,
		      const struct record_register *now, struct error *err)
{
	struct value raw = now->valid ? value_bits(now->raw) : VALUE_NONE;
	struct value value = s->total ? take_change(r, s, ts_ns, now) : raw;
	char hex[sizeof("0x") + 16];

	snprintf(hex, sizeof(hex), "0x%" PRIx64, now->raw);
	return ROW_PUT(r->run->sink, err, register_samples, .ts_ns = value_integer(ts_ns),
		       .interval_ns = value_known(elapsed(s->last_ns, ts_ns)),
		       .name = value_text(s->name), .kind = value_text(s->kind),
		       .instance = value_text(s->instance), .value = value, .raw = raw,
		       .raw_hex = value_text(now->valid ? hex : NULL));
}

static int take_sample(struct registers *r, const struct record *record, struct error *err)
{
	struct series *s = map_get(&r->by_id, record->reg.series);

	if (!s)
		return 0;

	bool first = s->last_ns == UNKNOWN;
	bool is_base = first && s->total && record->reg.valid;

	if (!is_base && put_sample(r, s, record->ts_ns, &record->reg, err) < 0)
		return -1;
	if (first)
		s->first_ns = record->ts_ns;
	s->last = record->reg;
	s->last_ns = record->ts_ns;
	return 0;
}

static void take_gap(struct registers *r, const struct record *record)
{
	const struct record_gap *gap = &record->gap;

	/* A gap without an end is a log that was cut off, which leaves no hole between samples. */
	if (gap->to_ns == UNKNOWN || gap->lost == 0)
		return;
	if (bytes_is(gap->source, GAP_SOURCE_LOG)) {
		r->damaged_until_ns = MAX(r->damaged_until_ns, gap->to_ns);
	} else if (bytes_is(gap->source, GAP_SOURCE_REGISTERS)) {
		r->first_gap_end_ns = MIN(r->first_gap_end_ns, gap->to_ns);
		r->last_gap_ns = record->ts_ns;
	}
}

static int registers_record(void *tracker, const struct record *record, struct error *err)
{
	if (record->type == RECORD_SERIES &&
	    (record->series.kind == SERIES_STATIC || record->series.kind == SERIES_FREERUN))
		return define_series(tracker, &record->series, err);
	if (record->type == RECORD_GAP)
		take_gap(tracker, record);
	return record->type == RECORD_REGISTER ? take_sample(tracker, record, err) : 0;
}

/* Whether it was read at both ends of the run. A poll skipped in between loses no counts. */
static bool spans_run(const struct registers *r, const struct series *s)
{
	const struct run_window *window = &r->run->window;

	return window_part_ns(window, (struct span){ s->first_ns, s->last_ns }) > 0 &&
	       s->first_ns <= MAX(r->first_gap_end_ns, window->from_ns) &&
	       s->last_ns >= MIN(r->last_gap_ns, window->to_ns) &&
	       r->damaged_until_ns <= window->from_ns;
}

static int registers_finish(void *tracker, struct error *err)
{
	struct registers *r = tracker;
	AUTO_BUFFER struct buffer metric = { 0 };
	const struct series *s;
	const struct total *total;

	map_for_each(&r->series, s) {
		if (s->total && !spans_run(r, s))
			s->total->value = (double)NAN;
	}
	map_for_each(&r->totals, total) {
		metric.size = 0;
		buffer_printf(&metric, "register.%s", total->name);
		if (buffer_check(&metric, err) < 0 ||
		    run_prorated_metric(r->run, buffer_string(&metric), total->value, total->edges,
					"count", err) < 0)
			return -1;
	}
	return 0;
}

const struct tracker_type registers_tracker = {
	.size = sizeof(struct registers),
	.init = registers_init,
	.record = registers_record,
	.finish = registers_finish,
	.deinit = registers_deinit,
};
