/* perf counters for a command, given processes or every CPU: absolute counts and their times. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#include "record/events/counter_set.h"
#include "record/events/perf.h"
#include "record/source.h"
#include "record/threads/processes.h"

#define SOURCE_NAME "counters"
#define DEFAULT_EVENTS "context-switches,cpu-migrations,page-faults,cycles,instructions"

/* A group's latest reading. */
struct sample {
	int64_t ts_ns;
	bool withheld; /* it repeats the one before, and was not written */
	struct counter_reading reading;
};

struct counters {
	const struct source_host *host;
	struct event_catalog catalog;
	event_specs specs;
	counter_places places;
	struct counter_set set; /* a counter's index is its series */
	struct sample *samples; /* one for each group */
	bool write_all;
	bool noted_unreadable;
};

static int add_place(struct counters *s, struct counter_place place, struct error *err)
{
	for (size_t i = 0; i < s->places.count; i++)
		if (s->places.items[i].tid == place.tid && s->places.items[i].cpu == place.cpu)
			return 0;

	struct counter_place *item = ARRAY_PUSH(&s->places, err);

	if (!item)
		return -1;
	*item = place;
	return 0;
}

static int add_cpus(struct counters *s, struct error *err)
{
	cpu_list cpus = { 0 };
	int result = cpu_list_online(s->host->options->sysroot, &cpus, err);

	for (size_t i = 0; result == 0 && i < cpus.count; i++)
		result = add_place(s, (struct counter_place){ .tid = -1, .cpu = cpus.items[i] },
				   err);
	free(cpus.items);
	return result;
}

static int add_threads(struct counters *s, pid_t pid, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };
	tid_list tids = { 0 };

	buffer_printf(&path, "%s/proc", s->host->options->sysroot);

	AUTO_CLOSE int proc_fd = open(buffer_string(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int result = process_list_threads(proc_fd, pid, &tids, err);

	if (result == 0 && tids.count == 0)
		result = error_set(err, "there is no process %d; give a pid that ps lists", pid);
	for (size_t i = 0; result == 0 && i < tids.count; i++)
		result = add_place(s, (struct counter_place){ .tid = tids.items[i], .cpu = -1 },
				   err);
	free(tids.items);
	return result;
}

static int find_places(struct counters *s, struct error *err)
{
	const struct options *options = s->host->options;

	if (options->all)
		return add_cpus(s, err);
	if (options->pids.count == 0)
		return add_place(s, (struct counter_place){ s->host->command_pid, -1, true }, err);
	for (size_t i = 0; i < options->pids.count; i++)
		if (add_threads(s, options->pids.items[i], err) < 0)
			return -1;
	return 0;
}

/* The name as perf would show it, which says so when kernel mode had to be left out. */
static void append_name(struct buffer *out, const struct counter *counter)
{
	struct bytes name = bytes_of(counter->spec->name);

	if (counter->user_fallback) {
		name = bytes_split(&name, ':');
		buffer_printf(out, "%.*s:u", BYTES_ARGS(name));
	} else {
		buffer_append(out, name.data, name.size);
	}
}

/* Two series of one name at one place would be added up. */
static bool repeats_earlier(const struct counter_set *set, size_t index)
{
	AUTO_BUFFER struct buffer name = { 0 };
	AUTO_BUFFER struct buffer other = { 0 };

	append_name(&name, &set->counters.items[index]);
	for (size_t i = 0; i < index; i++) {
		other.size = 0;
		append_name(&other, &set->counters.items[i]);
		if (bytes_equal(buffer_bytes(&name), buffer_bytes(&other)))
			return true;
	}
	return false;
}

static int add_event(struct counters *s, struct bytes text, struct error *err)
{
	size_t next = s->specs.count;

	if (event_resolve(&s->catalog, text, 0, &s->specs, err) < 0)
		return -1;
	for (; next < s->specs.count; next++) {
		size_t first = s->set.counters.count;

		if (counter_set_add(&s->set, s->specs.items[next], &s->places, err) < 0)
			return -1;
		if (repeats_earlier(&s->set, first))
			counter_set_truncate(&s->set, first);
	}
	return 0;
}

/* However many defaults are refused, the user gets one line. Most VMs have no cycles to count. */
static void add_defaults(struct counters *s)
{
	const struct options *options = s->host->options;
	struct bytes list =
		bytes_of(options->all ? "cpu-clock," DEFAULT_EVENTS : "task-clock," DEFAULT_EVENTS);
	AUTO_BUFFER struct buffer refused = { 0 };
	int errnum = 0;

	while (list.size) {
		struct bytes name = event_list_next(&list);
		struct error err;

		if (add_event(s, name, &err) == 0 || err.errnum == ENOENT || err.errnum == ENODEV ||
		    err.errnum == EOPNOTSUPP)
			continue;
		buffer_printf(&refused, "%s%.*s", refused.size ? ", " : "", BYTES_ARGS(name));
		if (!errnum)
			errnum = err.errnum ? err.errnum : ESRCH;
	}
	if (errnum)
		source_refused(s->host, SOURCE_NAME, "cannot count %s: %s; %s",
			       buffer_string(&refused), strerror(errnum),
			       perf_remedy(errnum, options->all));
}

static int put_series(const struct counters *s, size_t index, struct error *err)
{
	const struct counter *counter = &s->set.counters.items[index];
	const struct counter_place *place = &counter->place;
	const struct pmu *pmu = counter->encoding->pmu;
	AUTO_BUFFER struct buffer name = { 0 };
	AUTO_BUFFER struct buffer instance = { 0 };
	struct record record = { .type = RECORD_SERIES };
	bool on_cpu = place->cpu >= 0;

	append_name(&name, counter);
	if (on_cpu)
		buffer_printf(&instance, "cpu%d", place->cpu);
	else if (place->at_exec)
		buffer_printf(&instance, "command");
	else
		buffer_printf(&instance, "tid %d", place->tid);
	if (buffer_check(&name, err) < 0 || buffer_check(&instance, err) < 0)
		return -1;
	record.series = (struct record_series){
		.id = (uint32_t)index,
		.kind = SERIES_COUNTER,
		.name = buffer_bytes(&name),
		.source = bytes_of(event_encoding_source(counter->encoding)),
		.instance = buffer_bytes(&instance),
		.cpu = on_cpu ? place->cpu : UNKNOWN,
		.socket = on_cpu ? cpu_socket(s->host->options->sysroot, place->cpu) : UNKNOWN,
		.width_bits = 64,
		.unit = bytes_of(counter->encoding->unit),
		.scale = bytes_of(counter->encoding->scale),
		.partial = !on_cpu && pmu && pmu->core && s->catalog.pmus.core_count > 1,
	};
	source_put(s->host, &record);
	return 0;
}

static int counters_init(struct counters *s, struct error *err)
{
	const struct options *options = s->host->options;

	perf_raise_file_limit();
	if (event_catalog_init(&s->catalog, options, err) < 0 || find_places(s, err) < 0) {
		if (options->events.count || options->pids.count)
			return -1;
		source_note(s->host, SOURCE_NAME, "not recorded: %s", err->text);
		return 0;
	}
	for (size_t i = 0; i < options->events.count; i++) {
		struct bytes list = bytes_of(options->events.items[i]);

		do {
			if (add_event(s, event_list_next(&list), err) < 0)
				return -1;
		} while (list.size);
	}
	if (options->defaults)
		add_defaults(s);
	for (size_t i = 0; i < s->set.counters.count; i++)
		if (put_series(s, i, err) < 0)
			return -1;
	return s->set.counters.count > 0;
}

static void counters_destroy(void *source)
{
	struct counters *s = source;

	if (!s)
		return;
	counter_set_deinit(&s->set);
	event_specs_deinit(&s->specs);
	free(s->places.items);
	free(s->samples);
	event_catalog_deinit(&s->catalog);
	free(s);
}

static int counters_create(const struct source_host *host, void **ret, struct error *err)
{
	if (!host->options->defaults && host->options->events.count == 0)
		return 0;

	struct counters *s = allocate(1, sizeof(*s), err);

	if (!s)
		return -1;
	s->host = host;

	int result = counters_init(s, err);

	if (result > 0)
		*ret = s;
	else
		counters_destroy(s);
	return result;
}

static void put_sample(const struct counters *s, const struct counter_group *group,
		       const struct sample *sample)
{
	struct record record = { .type = RECORD_COUNTER, .ts_ns = sample->ts_ns };

	record.counter.enabled_ns = (int64_t)sample->reading.enabled_ns;
	record.counter.running_ns = (int64_t)sample->reading.running_ns;
	for (size_t i = 0; i < group->count; i++) {
		record.counter.series = (uint32_t)group->members[i];
		record.counter.raw = sample->reading.values[i];
		source_put(s->host, &record);
	}
}

/* Most threads of a given process sleep. Only the two ends of each sleep are written. */
static void sample_group(struct counters *s, const struct counter_group *group, struct sample *last)
{
	const struct counter *leader = &s->set.counters.items[group->members[0]];
	struct sample now = { 0 };

	if (!counter_set_read(&s->set, group, &now.reading)) {
		if (!s->noted_unreadable)
			source_note(s->host, SOURCE_NAME,
				    "some samples of %s are missing: its CPU went offline, or the "
				    "kernel refused a read",
				    leader->spec->name);
		s->noted_unreadable = true;
		last->withheld = false; /* it falls behind the watermark */
		return;
	}
	now.ts_ns = clock_now_ns();

	bool slept = now.reading.enabled_ns == last->reading.enabled_ns;

	now.withheld = slept && !s->write_all && leader->place.tid >= 0 && !leader->place.at_exec;
	if (!slept && last->withheld)
		put_sample(s, group, last);
	if (!now.withheld)
		put_sample(s, group, &now);
	*last = now;
}

static int counters_poll(void *source, struct error *err)
{
	struct counters *s = source;

	(void)err;
	for (size_t i = 0; i < s->set.groups.count; i++)
		sample_group(s, &s->set.groups.items[i], &s->samples[i]);
	s->write_all = false;
	return 0;
}

static void counters_refresh(void *source)
{
	struct counters *s = source;

	s->write_all = true;
}

static int counters_start(void *source, struct error *err)
{
	struct counters *s = source;

	if (counter_set_enable(&s->set, err) < 0)
		return -1;
	s->samples = allocate(s->set.groups.count, sizeof(*s->samples), err);
	if (!s->samples)
		return -1;
	counters_refresh(s);
	return counters_poll(s, err);
}

static int counters_stop(void *source, struct error *err)
{
	counters_refresh(source);
	return counters_poll(source, err);
}

static void check_event(struct event_catalog *catalog, const char *title, const char *name,
			struct counter_place place, FILE *out)
{
	counter_places places = { &place, 1, 1 };
	struct counter_set set = { 0 };
	event_specs specs = { 0 };
	struct error err;

	if (event_resolve(catalog, bytes_of(name), 0, &specs, &err) < 0 ||
	    counter_set_add(&set, specs.items[0], &places, &err) < 0)
		(void)fprintf(out, "%s: no: %s\n", title, err.text);
	else if (set.counters.items[0].user_fallback)
		(void)fprintf(out, "%s: user mode only: %s\n", title, perf_remedy(EACCES, false));
	else
		(void)fprintf(out, "%s: yes\n", title);
	counter_set_deinit(&set);
	event_specs_deinit(&specs);
}

static void counters_check(const struct options *options, FILE *out)
{
	struct counter_place self = { .tid = getpid(), .cpu = -1 };
	struct counter_place cpu = { .tid = -1, .cpu = sched_getcpu() };
	struct event_catalog catalog;
	struct error err;

	if (event_catalog_init(&catalog, options, &err) < 0) {
		(void)fprintf(out, "counters: unavailable: %s\n", err.text);
	} else {
		(void)fputs("counters:\n", out);
		check_event(&catalog, "  software", "task-clock", self, out);
		check_event(&catalog, "  hardware", "cycles", self, out);
		check_event(&catalog, "  whole CPUs", "cpu-clock", cpu, out);
	}
	event_catalog_deinit(&catalog);
}

const struct source_type counters_source = {
	.name = SOURCE_NAME,
	.create = counters_create,
	.start = counters_start,
	.poll = counters_poll,
	.stop = counters_stop,
	.refresh = counters_refresh,
	.destroy = counters_destroy,
	.check = counters_check,
};
