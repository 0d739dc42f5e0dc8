/*
 * perf counters for a command, given processes or every CPU: absolute counts and their times.
 *
 * Events that take turns are stopped between their turns. A turn begins with a `restart` sample and
 * ends with an ordinary one. A CPU that goes offline leaves a gap in each interval that it misses;
 * once it is back, its events are opened again and restart.
 */
#include "record/counters/source.h"

#include "record/counters/choice.h"
#include "record/perf/cpu_watch.h"
#include "record/perf/perf.h"

struct sample {
	int64_t ts_ns;
	bool restart;
	struct counter_reading reading;
};

struct watched_cpu {
	int cpu;
	struct cpu_watch watch;
	bool away;
};

/* What is known of one of the set's groups. */
struct group_state {
	struct watched_cpu *cpu; /* NULL unless it stops with its CPU */
	bool counting;
	bool has_base; /* the next sample continues from @last */
	bool withheld; /* @last repeats the one before, and was not written */
	struct sample last;
};

struct counters {
	const struct source_host *host;
	struct counter_choice choice;
	struct group_state *states; /* one for each group */
	ARRAY(struct watched_cpu) cpus;
	cpu_list known_cpus; /* those that have been seen online */
	cpu_list online;
	int online_fd; /* -1 unless CPUs are watched */
	int64_t polled_ns;
	bool write_all;
	bool noted_unreadable;
};

static const struct counter_group *group_of(const struct counters *s, size_t index)
{
	return &s->choice.set.groups.items[index];
}

static const struct counter *leader_of(const struct counters *s, size_t index)
{
	return counter_set_leader(&s->choice.set, group_of(s, index));
}

/* Whether @counter stops when @cpu goes offline. An uncore event moves to another CPU instead. */
static bool stops_with(const struct counter *counter, int cpu)
{
	return counter->place.cpu == cpu && !counter_is_uncore(counter);
}

static int watch_cpu(struct counters *s, int cpu, struct error *err)
{
	int *known = ARRAY_PUSH(&s->known_cpus, err);
	struct watched_cpu *watched = known ? ARRAY_PUSH(&s->cpus, err) : NULL;

	if (!watched)
		return -1;
	*known = watched->cpu = cpu;

	int errnum = cpu_watch_open(&watched->watch, cpu);

	if (!errnum)
		return 0;
	error_format(err, errnum, "cannot watch CPU %d", cpu);
	return error_remedy(err, "%s", perf_remedy(errnum, true));
}

static bool counts_on(const struct counters *s, int cpu)
{
	for (size_t i = 0; i < s->choice.set.groups.count; i++)
		if (stops_with(leader_of(s, i), cpu))
			return true;
	return false;
}

static int watch_cpus(struct counters *s, struct error *err)
{
	const counter_places *places = &s->choice.places;
	bool any = false;

	for (size_t i = 0; i < places->count && !any; i++)
		any = places->items[i].cpu >= 0 && counts_on(s, places->items[i].cpu);
	if (!any)
		return 0;
	for (size_t i = 0; i < places->count; i++)
		if (watch_cpu(s, places->items[i].cpu, err) < 0)
			return -1;
	s->online_fd = cpu_list_open_online(s->host->options->sysroot, err);
	return s->online_fd < 0 ? -1 : 0;
}

static void counters_destroy(void *source)
{
	struct counters *s = source;

	if (!s)
		return;
	for (size_t i = 0; i < s->cpus.count; i++)
		cpu_watch_close(&s->cpus.items[i].watch);
	close_fd(&s->online_fd);
	counter_choice_deinit(&s->choice);
	free(s->online.items);
	free(s->cpus.items);
	free(s->known_cpus.items);
	free(s->states);
	free(s);
}

static int counters_create(const struct source_host *host, void **ret, struct error *err)
{
	struct counters *s = allocate(1, sizeof(*s), err);

	if (!s)
		return -1;
	s->host = host;
	s->online_fd = -1;

	int result = counter_choice_init(&s->choice, host, err) < 0 || watch_cpus(s, err) < 0
			     ? -1
			     : s->choice.set.counters.count > 0;

	if (result > 0)
		*ret = s;
	else
		counters_destroy(s);
	return result;
}

static void put_sample(const struct counters *s, size_t index, const struct sample *sample)
{
	const struct counter_group *group = group_of(s, index);
	struct record record = { .type = RECORD_COUNTER, .ts_ns = sample->ts_ns };

	record.counter.enabled_ns = (int64_t)sample->reading.enabled_ns;
	record.counter.running_ns = (int64_t)sample->reading.running_ns;
	record.counter.restart = sample->restart;
	for (size_t i = 0; i < group->count; i++) {
		record.counter.series = s->choice.set.counters.items[group->members[i]].series;
		record.counter.raw = sample->reading.values[i];
		source_put(s->host, &record);
	}
}

static void note_unreadable(struct counters *s, size_t index)
{
	if (!s->noted_unreadable)
		source_note(s->host, COUNTERS_NAME,
			    "some samples of %s are missing: its CPUs went offline, or the kernel "
			    "refused a read",
			    leader_of(s, index)->spec->name);
	s->noted_unreadable = true;
}

/*
 * Most threads of a given process sleep, and only the samples at the two ends of a sleep need be
 * written. Which sample was the last is known only at the next poll, and with --live the watermark
 * has passed it by then.
 */
static bool may_withhold(const struct counters *s, const struct counter *leader)
{
	return !s->write_all && !s->host->options->live && !s->host->plan->events.count &&
	       leader->place.tid >= 0 && !leader->place.at_exec && leader->spec->group == 0;
}

static void sample_group(struct counters *s, size_t index)
{
	const struct counter *leader = leader_of(s, index);
	struct group_state *state = &s->states[index];
	struct sample now = { .restart = !state->has_base };
	bool whole = counter_set_read(&s->choice.set, group_of(s, index), &now.reading);
	bool slept = state->has_base && now.reading.enabled_ns == state->last.reading.enabled_ns;

	/*
	 * A task's enabled time stands still while it sleeps. Any other event's does so only if it
	 * has stopped counting, as an uncore unit does once its whole die has been offline.
	 */
	if (!whole || (slept && leader->place.tid < 0)) {
		note_unreadable(s, index);
		state->withheld = false; /* the watermark is about to pass that sample */
		return;
	}
	now.ts_ns = clock_now_ns();
	if (!slept && state->withheld)
		put_sample(s, index, &state->last);
	state->withheld = slept && may_withhold(s, leader);
	if (!state->withheld)
		put_sample(s, index, &now);
	state->last = now;
	state->has_base = true;
}

static int switch_group(struct counters *s, size_t index, bool on, struct error *err)
{
	int errnum = counter_set_switch(&s->choice.set, group_of(s, index), on);

	if (errnum)
		return error_errno(err, errnum, "cannot %s %s", on ? "start" : "stop",
				   leader_of(s, index)->spec->name);
	return 0;
}

/* Samples whatever has been counting, and ends the turn. */
static int end_interval(struct counters *s, struct error *err)
{
	for (size_t i = 0; i < s->choice.set.groups.count; i++) {
		if (!s->states[i].counting)
			continue;
		if (leader_of(s, i)->spec->group) {
			if (switch_group(s, i, false, err) < 0)
				return -1;
			s->states[i].counting = false;
		}
		sample_group(s, i);
	}
	s->write_all = false;
	return 0;
}

/* Starts whatever should be counting and is not. */
static int begin_interval(struct counters *s, bool before_exec, struct error *err)
{
	uint32_t turn = source_turn(s->host);

	for (size_t i = 0; i < s->choice.set.groups.count; i++) {
		const struct counter *leader = leader_of(s, i);
		struct group_state *state = &s->states[i];

		if (state->counting || (state->cpu && state->cpu->away) ||
		    (leader->spec->group && leader->spec->group != turn))
			continue;
		/* Starting can be slow. That time is not counted, so it is not part of the turn. */
		if (!(before_exec && counter_starts_at_exec(leader)) &&
		    switch_group(s, i, true, err) < 0)
			return -1;
		state->counting = true;
		state->has_base = false;
		sample_group(s, i);
	}
	return 0;
}

static void put_gap(const struct counters *s, int cpu, int64_t to_ns, const char *reason)
{
	source_put(s->host, &(struct record){ RECORD_GAP, s->polled_ns,
					      .gap = { bytes_of(COUNTERS_NAME), cpu, to_ns, UNKNOWN,
						       bytes_of(reason) } });
}

/* Opens the watch first, so that it also sees the CPU leave again meanwhile. */
static bool reopen_cpu(struct counters *s, struct watched_cpu *cpu)
{
	cpu_watch_close(&cpu->watch);

	int errnum = cpu_watch_open(&cpu->watch, cpu->cpu);

	for (size_t i = 0; i < s->choice.set.groups.count; i++) {
		if (s->states[i].cpu != cpu)
			continue;
		s->states[i].counting = false;
		if (!errnum)
			errnum = counter_set_reopen(&s->choice.set, group_of(s, i));
	}
	return !errnum;
}

/* A CPU that first comes online during the run has no series, so the totals lack it. */
static int report_new_cpus(struct counters *s, struct error *err)
{
	if (s->online_fd < 0 || !cpu_list_reread(s->online_fd, &s->online))
		return 0;
	for (size_t i = 0; i < s->online.count; i++) {
		int cpu = s->online.items[i];

		if (cpu_list_has(&s->known_cpus, cpu))
			continue;

		int *known = ARRAY_PUSH(&s->known_cpus, err);

		if (!known)
			return -1;
		*known = cpu;
		put_gap(s, cpu, UNKNOWN, "the CPU came online after the start");
	}
	return 0;
}

static int follow_cpus(struct counters *s, struct error *err)
{
	int64_t now_ns = clock_now_ns();

	for (size_t i = 0; i < s->cpus.count; i++) {
		struct watched_cpu *cpu = &s->cpus.items[i];

		if (!cpu->away && cpu_watch_is_intact(&cpu->watch))
			continue;
		put_gap(s, cpu->cpu, now_ns, "the CPU was offline");
		cpu->away = !reopen_cpu(s, cpu);
	}

	int result = report_new_cpus(s, err);

	s->polled_ns = now_ns;
	return result;
}

static int counters_start(void *source, struct error *err)
{
	struct counters *s = source;

	if (counter_set_settle(&s->choice.set, err) < 0)
		return -1;
	s->states = allocate(s->choice.set.groups.count, sizeof(*s->states), err);
	if (!s->states)
		return -1;
	for (size_t i = 0; i < s->choice.set.groups.count; i++)
		for (size_t k = 0; k < s->cpus.count && !s->states[i].cpu; k++)
			if (stops_with(leader_of(s, i), s->cpus.items[k].cpu))
				s->states[i].cpu = &s->cpus.items[k];
	s->polled_ns = clock_now_ns();
	return begin_interval(s, true, err);
}

/* One turn ends everywhere before the next begins, so the two never compete for a counter. */
static int counters_poll(void *source, struct error *err)
{
	if (follow_cpus(source, err) < 0 || end_interval(source, err) < 0)
		return -1;
	return begin_interval(source, false, err);
}

static void counters_refresh(void *source)
{
	struct counters *s = source;

	s->write_all = true;
}

static int counters_stop(void *source, struct error *err)
{
	counters_refresh(source);
	return follow_cpus(source, err) < 0 ? -1 : end_interval(source, err);
}

const struct source_type counters_source = {
	.create = counters_create,
	.start = counters_start,
	.poll = counters_poll,
	.stop = counters_stop,
	.refresh = counters_refresh,
	.destroy = counters_destroy,
	.check = counter_choice_check,
};
