/*
 * Perf events: turns absolute counts into changes, and estimates what was not counted.
 *
 * An event misses time in two ways. The kernel may multiplex it within an interval, which its
 * enabled and running times show. And its group may sit out whole intervals, or it may never get a
 * counter in one; then the total is scaled by the share of the run that its intervals cover.
 */
#include <math.h>

#include "analyze/trackers/tracker.h"
#include "format/base/units.h"

/* One event on one instance. Several series feed it when the event is in several groups. */
struct tally {
	struct total *total;
	bool takes_turns;
	int64_t cpu;
	double value;
	struct edge_amounts edges;
	double span_ns;	    /* all its intervals */
	double valued_ns;   /* those that have a value */
	double counting_ns; /* the part of those in which it was counting */
};

/* One event on all instances. */
struct total {
	const char *name;
	const char *unit;
	double value;
	struct edge_amounts edges;
	double counted;
	int64_t instances;
};

struct series {
	struct tally *tally;
	const char *name;
	const char *pmu;
	const char *instance;
	int64_t cpu;
	int64_t socket;
	double scale;
	bool partial;
	int64_t last_ns; /* 0 before the first sample */
	struct record_counter last;
};

struct counters {
	struct run *run;
	struct map series; /* by id */
	struct map tallies;
	struct map totals;
	struct map offline_ns; /* by CPU: time for which nothing is to be made up */
	struct span extent;    /* of all samples */
};

static int counters_init(void *tracker, struct run *run, struct error *err)
{
	struct counters *c = tracker;

	(void)err;
	c->run = run;
	return 1;
}

static void counters_deinit(void *tracker)
{
	struct counters *c = tracker;

	map_deinit_free(&c->series);
	map_deinit_free(&c->tallies);
	map_deinit_free(&c->totals);
	map_deinit_free(&c->offline_ns);
}

/* Unnamed events are numbered within their group, so two groups' coreEvent0 are not one event. */
static const char *name_of_total(struct counters *c, const struct record_series *record,
				 const char *name, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	const char *word = strstr(name, "Event");
	uint64_t number;

	if (!record->group || !word || !units_parse_u64(bytes_of(word + strlen("Event")), &number))
		return name;
	buffer_printf(&text, "%s.group%u", name, record->group);
	return buffer_check(&text, err) < 0 ? NULL : run_intern(c->run, buffer_bytes(&text), err);
}

static int define_series(struct counters *c, const struct record_series *record, struct error *err)
{
	const char *own_name = run_intern(c->run, record->name, err), *scale;
	const char *name = own_name ? name_of_total(c, record, own_name, err) : NULL;
	if (!name)
		return -1;

	uint64_t total_key = hash_bytes(bytes_of(name), 0);
	uint64_t tally_key = hash_bytes(record->instance, hash_bytes(record->source, total_key));
	struct total *total = map_obtain(&c->totals, total_key, sizeof(*total), err);
	struct tally *tally =
		total ? map_obtain(&c->tallies, tally_key, sizeof(*tally), err) : NULL;
	if (!tally)
		return -1;
	total->name = name;
	tally->total = total;
	tally->cpu = record->cpu;
	tally->takes_turns |= record->group != 0;

	struct series *s = map_obtain(&c->series, record->id, sizeof(*s), err);
	if (!s)
		return -1;
	*s = (struct series){ tally, own_name, .cpu = record->cpu, .socket = record->socket,
			      .partial = record->partial };
	if (run_intern_optional(c->run, record->unit, &total->unit, err) < 0 ||
	    run_intern_optional(c->run, record->source, &s->pmu, err) < 0 ||
	    run_intern_optional(c->run, record->instance, &s->instance, err) < 0 ||
	    run_intern_optional(c->run, record->scale, &scale, err) < 0)
		return -1;
	s->scale = scale ? strtod(scale, NULL) : 1;
	return 0;
}

/* A count stays an integer; a scaled quantity, such as joules, need not be one. */
static struct value value_of_amount(double amount, bool whole)
{
	return whole && fabs(amount) < 0x1p62 ? value_integer(llround(amount)) : value_real(amount);
}

static int put_change(struct counters *c, const struct series *s, int64_t ts_ns,
		      const struct record_counter *now, struct error *err)
{
	int64_t interval_ns = elapsed(s->last_ns, ts_ns);
	int64_t enabled_ns = elapsed(s->last.enabled_ns, now->enabled_ns);
	int64_t running_ns = elapsed(s->last.running_ns, now->running_ns);
	uint64_t change = now->raw - s->last.raw;

	/* A task's event is enabled only while the task runs, so no time at all is a true zero. */
	double share = s->partial || enabled_ns <= 0 || running_ns == UNKNOWN
			       ? 1
			       : MIN((double)running_ns / (double)enabled_ns, 1);
	double amount = share > 0 && now->raw >= s->last.raw ? (double)change / share * s->scale
							     : (double)NAN;
	struct tally *tally = s->tally;
	struct run_window *window = &c->run->window;
	struct span interval = { s->last_ns, ts_ns };
	double inside_ns = (double)window_part_ns(window, interval);

	tally->span_ns += inside_ns;
	if (isfinite(amount)) {
		tally->value += window_prorate(window, amount, window_share(window, interval),
					       &tally->edges);
		tally->valued_ns += inside_ns;
		tally->counting_ns += inside_ns * share;
	}

	bool exact = share == 1 && s->scale == 1 && isfinite(amount) && change <= INT64_MAX;
	return ROW_PUT(c->run->sink, err, counter_samples, .ts_ns = value_integer(ts_ns),
		       .interval_ns = value_known(interval_ns), .name = value_text(s->name),
		       .pmu = value_text(s->pmu), .instance = value_text(s->instance),
		       .cpu = value_known(s->cpu),
		       .value = exact ? value_integer((int64_t)change)
				      : value_of_amount(amount, s->scale == 1),
		       .raw = value_bits(now->raw), .enabled_ns = value_known(enabled_ns),
		       .running_ns = value_known(running_ns), .socket = value_known(s->socket),
		       .unit = value_text(tally->total->unit));
}

static int add_offline(struct counters *c, const struct record *record, struct error *err)
{
	int64_t *total_ns =
		map_obtain(&c->offline_ns, (uint64_t)record->gap.cpu, sizeof(*total_ns), err);

	if (!total_ns)
		return -1;
	*total_ns = add_known(
		*total_ns,
		window_part_ns(&c->run->window, (struct span){ record->ts_ns, record->gap.to_ns }));
	return 0;
}

static int counters_record(void *tracker, const struct record *record, struct error *err)
{
	struct counters *c = tracker;

	if (record->type == RECORD_SERIES && record->series.kind == SERIES_COUNTER)
		return define_series(c, &record->series, err);
	if (record->type == RECORD_GAP && record->gap.cpu != UNKNOWN &&
	    bytes_is(record->gap.source, GAP_SOURCE_COUNTERS))
		return add_offline(c, record, err);

	struct series *s =
		record->type == RECORD_COUNTER ? map_get(&c->series, record->counter.series) : NULL;
	if (!s)
		return 0;
	if (s->last_ns && !record->counter.restart &&
	    put_change(c, s, record->ts_ns, &record->counter, err) < 0)
		return -1;
	s->last = record->counter;
	s->last_ns = record->ts_ns;
	if (!c->extent.from_ns)
		c->extent.from_ns = record->ts_ns;
	c->extent.to_ns = record->ts_ns;
	return 0;
}

static void add_up(struct counters *c)
{
	const struct tally *tally;

	map_for_each(&c->tallies, tally) {
		struct total *total = tally->total;
		const int64_t *offline_ns = map_get(&c->offline_ns, (uint64_t)tally->cpu);
		int64_t online_ns =
			window_part_ns(&c->run->window, c->extent) - (offline_ns ? *offline_ns : 0);
		double span_ns = tally->takes_turns ? (double)online_ns : tally->span_ns;

		/* Its task or CPU was not there during the window. */
		if (window_is_set(&c->run->window) && span_ns <= 0)
			continue;
		total->instances++;
		if (tally->valued_ns > 0 && span_ns > 0) {
			total->value += tally->value * (span_ns / tally->valued_ns);
			total->edges.inside += tally->edges.inside * (span_ns / tally->valued_ns);
			total->edges.outside += tally->edges.outside * (span_ns / tally->valued_ns);
			total->counted += MIN(tally->counting_ns / span_ns, 1);
		} else {
			total->value = (double)NAN;
		}
	}
}

static double total_of(const struct counters *c, const char *name)
{
	const struct total *total = map_get(&c->totals, hash_bytes(bytes_of(name), 0));

	return total && total->instances ? total->value : (double)NAN;
}

static int put_ipc(struct counters *c, struct error *err)
{
	static const char *const pairs[][2] = {
		{ "instructions", "cycles" },
		{ "instructions", "cpu-cycles" },
		{ "instructions:u", "cycles:u" },
		{ "INST_RETIRED.ANY", "CPU_CLK_UNHALTED.THREAD" },
		{ "InstructionsRetired", "Cycles" },
	};

	if (map_get(&c->totals, hash_bytes(bytes_of("ipc"), 0)))
		return 0; /* the user's own event has the name */
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		double ipc = total_of(c, pairs[i][0]) / total_of(c, pairs[i][1]);

		if (isfinite(ipc))
			return run_metric(c->run, "counter.ipc", SCOPE_RUN, ipc, "ratio", err);
	}
	return 0;
}

static int counters_finish(void *tracker, struct error *err)
{
	struct counters *c = tracker;
	const struct total *total;
	AUTO_BUFFER struct buffer metric = { 0 };

	add_up(c);
	map_for_each(&c->totals, total) {
		if (!total->instances)
			continue;
		metric.size = 0;
		buffer_printf(&metric, "counter.%s", total->name);
		if (buffer_check(&metric, err) < 0 ||
		    run_prorated_metric(c->run, buffer_string(&metric), total->value, total->edges,
					total->unit ? total->unit : "count", err) < 0 ||
		    ROW_PUT(c->run->sink, err, counter_totals, .name = value_text(total->name),
			    .value = value_of_amount(
				    total->value, !total->unit || strcmp(total->unit, "ns") == 0),
			    .unit = value_text(total->unit),
			    .counted = value_real(total->counted / (double)total->instances),
			    .instances = value_integer(total->instances)) < 0)
			return -1;
	}
	return put_ipc(c, err);
}

const struct tracker_type counters_tracker = {
	.size = sizeof(struct counters),
	.init = counters_init,
	.record = counters_record,
	.finish = counters_finish,
	.deinit = counters_deinit,
};
