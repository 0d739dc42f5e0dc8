/*
 * Sensors: a row for each reading, and figures for the run from those of whole devices.
 *
 * A level, such as a clock, gets the mean and maximum of its good readings. Energy is the change
 * of a counter, or for a GPU without one, the integral of its power. It is left out unless the
 * readings span nearly the whole run. A counter that stands still measures nothing: it is not 0 J.
 */
#include <math.h>

#include "analyze/trackers/tracker.h"

#define MAX_GAUGES 65536
#define MIN_ENERGY_COVERAGE 0.95
/* The readings of one poll are seldom further apart than this, unless a sensor is slow. */
#define MAX_SKEW_NS (200 * NS_PER_MS)
#define MICRO 1e-6

/* One sensor of one device, or the clocks of all CPUs together. */
struct gauge {
	const char *device;
	const char *name;
	const char *unit;
	int64_t count; /* of good readings in the window, as are the next four */
	double sum;
	int64_t max;
	int64_t first;
	int64_t last;
	bool stepped_back;
	bool interrupted;  /* the latest read failed */
	struct span tried; /* from the first read to the last */
	bool has_previous; /* a good reading, in the window or not */
	int64_t previous, previous_ns;
	double rise, rise_ns; /* of the value, from one good reading to the next */
	double integral;      /* value x nanoseconds, between neighbouring good readings */
	double integral_ns;
	struct edge_amounts edges; /* of `rise` for a counter, or of `integral` for a power */
};

struct sensors {
	struct run *run;
	struct map gauges;
	struct span tried; /* of all the gauges together */
	const char *gpu;   /* the latest seen */
	bool several_gpus;
};

static int sensors_init(void *tracker, struct run *run, struct error *err)
{
	struct sensors *s = tracker;

	(void)err;
	s->run = run;
	return 1;
}

static void sensors_deinit(void *tracker)
{
	struct sensors *s = tracker;

	map_deinit_free(&s->gauges);
}

static uint64_t gauge_key(const char *device, const char *name)
{
	return hash_bytes(bytes_of(name), hash_bytes(bytes_of(device), 0));
}

static bool has_unit(const struct gauge *g, const char *unit)
{
	return bytes_is(bytes_of(g->unit), unit);
}

static bool is_of_cpu(const char *name)
{
	return strncmp(name, "cpu_", strlen("cpu_")) == 0;
}

static void add_interval(struct run_window *window, struct gauge *g, int64_t ts_ns, int64_t value)
{
	struct span interval = { g->previous_ns, ts_ns };
	double share = window_share(window, interval);
	double inside_ns = (double)window_part_ns(window, interval);
	double rise = (double)value - (double)g->previous;
	double integral =
		((double)g->previous + (double)value) / 2 * (double)(ts_ns - g->previous_ns);

	g->stepped_back |= share > 0 && value < g->previous;
	g->rise += has_unit(g, "uJ") ? window_prorate(window, rise, share, &g->edges) : 0;
	g->rise_ns += inside_ns;
	if (g->interrupted || !has_unit(g, "uW"))
		return;
	g->integral += window_prorate(window, integral, share, &g->edges);
	g->integral_ns += inside_ns;
}

static void add_reading(struct run *run, struct gauge *g, int64_t ts_ns, int64_t value)
{
	if (g->has_previous)
		add_interval(&run->window, g, ts_ns, value);
	g->has_previous = true;
	g->previous = value;
	g->previous_ns = ts_ns;
	if (!run_includes(run, ts_ns))
		return;
	if (!g->count)
		g->first = g->max = value;
	g->count++;
	g->sum += (double)value;
	g->max = MAX(g->max, value);
	g->last = value;
}

static int track(struct sensors *s, const char *device, const char *name, const char *unit,
		 const struct record *record, struct error *err)
{
	if (strcmp(name, "cpu_clock") == 0) {
		device = NULL;
	} else if (!is_of_cpu(name) && strcmp(device, "system") != 0) {
		s->several_gpus |= s->gpu && s->gpu != device;
		s->gpu = device;
	}

	struct gauge *g = map_obtain(&s->gauges, gauge_key(device, name), sizeof(*g), err);

	if (!g)
		return -1;
	if (s->gauges.count > MAX_GAUGES)
		return error_set(err,
				 "it has more than the limit of %d sensors; record a shorter run",
				 MAX_GAUGES);

	int64_t tried_ns = window_clamp(&s->run->window, record->ts_ns);

	if (!g->name)
		*g = (struct gauge){ device, name, unit, .tried.from_ns = tried_ns };
	if (s->gauges.count == 1)
		s->tried.from_ns = g->tried.from_ns;
	s->tried.to_ns = g->tried.to_ns = tried_ns;
	if (record->sensor.valid)
		add_reading(s->run, g, record->ts_ns, record->sensor.value);
	g->interrupted = !record->sensor.valid;
	return 0;
}

static int sensors_record(void *tracker, const struct record *record, struct error *err)
{
	if (record->type != RECORD_SENSOR)
		return 0;

	struct sensors *s = tracker;
	const struct record_sensor *reading = &record->sensor;
	const char *device, *name, *unit;

	if (run_intern_optional(s->run, reading->device, &device, err) < 0 ||
	    run_intern_optional(s->run, reading->name, &name, err) < 0 ||
	    run_intern_optional(s->run, reading->unit, &unit, err) < 0)
		return -1;
	if (device && name && reading->pid == UNKNOWN && reading->client == UNKNOWN &&
	    track(s, device, name, unit, record, err) < 0)
		return -1;
	return ROW_PUT(s->run->sink, err, sensor_samples, .ts_ns = value_integer(record->ts_ns),
		       .device = value_text(device), .name = value_text(name),
		       .value = reading->valid ? value_integer(reading->value) : VALUE_NONE,
		       .unit = value_text(unit), .pid = value_known(reading->pid),
		       .client = value_known(reading->client));
}

/* Puts sensor.NAME[.DEVICE].STATISTIC. */
static int put_metric(const struct sensors *s, const struct gauge *g, const char *name,
		      const char *statistic, double value, struct edge_amounts edges,
		      const char *unit, struct error *err)
{
	AUTO_BUFFER struct buffer metric = { 0 };

	buffer_printf(&metric, "sensor.%s", name);
	if (g->device && (s->several_gpus || is_of_cpu(name)))
		buffer_printf(&metric, ".%s", g->device);
	buffer_printf(&metric, ".%s", statistic);
	if (buffer_check(&metric, err) < 0)
		return -1;
	return run_prorated_metric(s->run, buffer_string(&metric), value, edges, unit, err);
}

static double length_ns(struct span span)
{
	return (double)(span.to_ns - span.from_ns);
}

/* Stretches @microjoules, measured over @covered_ns, to the whole run. */
static double joules_of_run(const struct gauge *g, double microjoules, double covered_ns)
{
	if (microjoules <= 0 || covered_ns <= 0 ||
	    covered_ns < MIN_ENERGY_COVERAGE * length_ns(g->tried))
		return (double)NAN;
	return microjoules * MICRO * (length_ns(g->tried) / covered_ns);
}

/* The energy that a counter or a power sensor has measured, or NAN. */
static double joules_of(const struct gauge *g)
{
	if (has_unit(g, "uW"))
		return joules_of_run(g, g->integral / NS_PER_S, g->integral_ns);
	if (!has_unit(g, "uJ") || g->stepped_back)
		return (double)NAN;
	return joules_of_run(g, g->rise, g->rise_ns);
}

/* Puts the energy that @source has measured, under the device of @g. */
static int put_energy(const struct sensors *s, const struct gauge *g, const char *name,
		      const struct gauge *source, struct error *err)
{
	double scale =
		joules_of(source) / (has_unit(source, "uW") ? source->integral : source->rise);
	struct edge_amounts edges = { source->edges.inside * scale, source->edges.outside * scale };

	return put_metric(s, g, name, "total", joules_of(source), edges, "J", err);
}

static int note_no_energy(const struct sensors *s, const struct gauge *g, struct error *err)
{
	/* A log with a single poll has no span to measure. */
	if (length_ns(g->tried) <= 0)
		return 0;
	if (g->count > 1 && g->max == (has_unit(g, "uW") ? 0 : g->first) && g->last == g->max)
		return run_note(s->run, err, "sensors",
				"the energy of %s is unknown: its %s sensor stood still", g->device,
				g->name);
	if (has_unit(g, "uJ") && g->stepped_back)
		return run_note(s->run, err, "sensors",
				"the energy of %s is unknown: its counter was reset", g->device);
	return run_note(
		s->run, err, "sensors",
		"the energy of %s is unknown: readings of %s cover less than %.0f%% of the run",
		g->device, g->name, 100 * MIN_ENERGY_COVERAGE);
}

/* A GPU's energy comes from the first of these sensors that gives a figure. */
static const char *const energy_sources[] = { "energy", "energy_pkg", "power" };

/* Does nothing unless @g is the first of those that its GPU has, so each GPU gets one figure. */
static int put_gpu_energy(const struct sensors *s, const struct gauge *g, struct error *err)
{
	const struct gauge *first = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(energy_sources); i++) {
		const struct gauge *source =
			map_get(&s->gauges, gauge_key(g->device, energy_sources[i]));

		if (!source || !source->count)
			continue;
		first = first ? first : source;
		if (first != g)
			return 0;
		if (!isnan(joules_of(source)))
			return put_energy(s, g, "energy", source, err);
	}
	return first ? note_no_energy(s, g, err) : 0;
}

static int put_metrics(const struct sensors *s, const struct gauge *g, struct error *err)
{
	if (put_gpu_energy(s, g, err) < 0)
		return -1;
	if (has_unit(g, "uJ") && is_of_cpu(g->name))
		return isnan(joules_of(g)) ? note_no_energy(s, g, err)
					   : put_energy(s, g, g->name, g, err);
	/* Neither a total nor a set of flags has a mean. */
	if (has_unit(g, "uJ") || has_unit(g, "bits"))
		return 0;

	const struct edge_amounts exact = { 0 };

	if (put_metric(s, g, g->name, "mean", g->sum / (double)g->count, exact, g->unit, err) < 0)
		return -1;
	return put_metric(s, g, g->name, "max", (double)g->max, exact, g->unit, err);
}

/*
 * A slow sensor has no row while its read is pending, as at the edge of a rotated piece. Nor has a
 * value from gpu_metrics until its first good reading. The other sensors show how long the run was.
 */
static void widen_to_run(const struct sensors *s, struct gauge *g)
{
	if (g->tried.from_ns - s->tried.from_ns > MAX_SKEW_NS)
		g->tried.from_ns = s->tried.from_ns;
	if (s->tried.to_ns - g->tried.to_ns > MAX_SKEW_NS)
		g->tried.to_ns = s->tried.to_ns;
}

static int sensors_finish(void *tracker, struct error *err)
{
	const struct sensors *s = tracker;
	struct gauge *g;

	map_for_each(&s->gauges, g)
		widen_to_run(s, g);
	map_for_each(&s->gauges, g) {
		if (g->count && put_metrics(s, g, err) < 0)
			return -1;
	}
	return 0;
}

const struct tracker_type sensors_tracker = {
	.size = sizeof(struct sensors),
	.init = sensors_init,
	.record = sensors_record,
	.finish = sensors_finish,
	.deinit = sensors_deinit,
};
