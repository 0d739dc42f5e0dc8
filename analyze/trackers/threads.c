/* Thread CPU time: turns each thread's totals into changes, and sums them by thread and process. */
#include <math.h>

#include "analyze/trackers/tracker.h"
#include "format/base/units.h"

enum {
	USER,
	SYSTEM,
	CPU,
	WAIT,
	TIME_COUNT
};

struct thread {
	struct identity who;
	int64_t start_ticks;
	int64_t seen_ns; /* of its last record */
	int64_t last[TIME_COUNT];
	int64_t total[TIME_COUNT];
	struct edge_amounts edges[TIME_COUNT];
};

/* The threads of one process name or thread name, or all of them. */
struct sum {
	const char *name;
	int64_t times[TIME_COUNT];
	int64_t main_cpu_ns; /* of those that are the first thread of their process */
	struct edge_amounts edges[TIME_COUNT], main_edges;
};

static const struct sum no_sum = { .times = { UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN },
				   .main_cpu_ns = UNKNOWN };

struct threads {
	struct run *run;
	struct map by_tid;
	struct map by_process, by_thread; /* sums, by the hash of the name */
	struct sum sampled, command;
};

static int threads_init(void *tracker, struct run *run, struct error *err)
{
	struct threads *t = tracker;

	(void)err;
	*t = (struct threads){ .run = run, .sampled = no_sum, .command = no_sum };
	return 1;
}

static void threads_deinit(void *tracker)
{
	struct threads *t = tracker;

	map_deinit_free(&t->by_tid);
	map_deinit_free(&t->by_process);
	map_deinit_free(&t->by_thread);
}

/* Without schedstat, the two tick counts stand in. */
static int64_t cpu_time(const int64_t times[TIME_COUNT])
{
	return times[CPU] != UNKNOWN ? times[CPU] : add_known(times[USER], times[SYSTEM]);
}

static struct edge_amounts add_edges(struct edge_amounts a, struct edge_amounts b)
{
	return (struct edge_amounts){ a.inside + b.inside, a.outside + b.outside };
}

static void add_to_sum(struct sum *sum, const struct thread *thread)
{
	int64_t cpu_ns = cpu_time(thread->total);
	const struct edge_amounts *edges = thread->edges;
	struct edge_amounts cpu_edges =
		thread->total[CPU] != UNKNOWN ? edges[CPU] : add_edges(edges[USER], edges[SYSTEM]);

	for (size_t i = 0; i < TIME_COUNT; i++) {
		sum->times[i] = add_known(sum->times[i], i == CPU ? cpu_ns : thread->total[i]);
		sum->edges[i] = add_edges(sum->edges[i], i == CPU ? cpu_edges : edges[i]);
	}
	if (thread->who.tid == thread->who.pid) {
		sum->main_cpu_ns = add_known(sum->main_cpu_ns, cpu_ns);
		sum->main_edges = add_edges(sum->main_edges, cpu_edges);
	}
}

static int add_to_name(struct map *sums, const char *name, const struct thread *thread,
		       struct error *err)
{
	if (!name)
		return 0;

	struct sum *sum = map_obtain(sums, hash_bytes(bytes_of(name), 0), sizeof(*sum), err);

	if (!sum)
		return -1;
	if (!sum->name)
		*sum = no_sum;
	sum->name = name;
	add_to_sum(sum, thread);
	return 0;
}

static int put_total(struct threads *t, const struct thread *thread, struct error *err)
{
	int64_t cpu_ns = cpu_time(thread->total);
	const struct identity *who = &thread->who;

	if (cpu_ns <= 0)
		return 0;
	add_to_sum(&t->sampled, thread);
	if (add_to_name(&t->by_process, who->process, thread, err) < 0 ||
	    add_to_name(&t->by_thread, who->thread, thread, err) < 0)
		return -1;
	return ROW_PUT(
		t->run->sink, err, thread_totals, .pid = value_known(who->pid),
		.tid = value_known(who->tid), .process = value_text(who->process),
		.thread = value_text(who->thread), .user_ns = value_known(thread->total[USER]),
		.system_ns = value_known(thread->total[SYSTEM]), .cpu_ns = value_integer(cpu_ns),
		.wait_ns = value_known(thread->total[WAIT]));
}

/* The thread that @record is about. One that was not seen before has no base unless just born. */
static struct thread *find_thread(struct threads *t, const struct record_thread *record,
				  struct error *err)
{
	struct thread *thread = map_get(&t->by_tid, (uint64_t)record->tid);

	if (thread && thread->start_ticks == record->start_ticks && !record->born)
		return thread;
	if (thread && put_total(t, thread, err) < 0)
		return NULL;
	thread = map_obtain(&t->by_tid, (uint64_t)record->tid, sizeof(*thread), err);
	if (!thread)
		return NULL;
	*thread =
		(struct thread){ .start_ticks = record->start_ticks, .seen_ns = record->since_ns };
	for (size_t i = 0; i < TIME_COUNT; i++) {
		thread->last[i] = record->born ? 0 : UNKNOWN;
		thread->total[i] = UNKNOWN;
	}
	return thread;
}

/* A later piece begins between two polls, and the totals of the earlier one are not in it. */
static int note_missing_base(struct threads *t, int64_t ts_ns, const struct record_thread *first,
			     struct error *err)
{
	int64_t missed_ns = window_part_ns(
		&t->run->window,
		(struct span){ MAX(first->since_ns, t->run->losses.window_from_ns), ts_ns });

	if (first->born || first->since_ns == UNKNOWN || missed_ns < NS_PER_MS)
		return 0;
	return run_note(t->run, err, "threads",
			"CPU time lacks the first %s, before the first sample in this log",
			units_time(missed_ns).text);
}

/* The part of @ns, which may be UNKNOWN, that an interval with @share in the window adds. */
static int64_t prorate(struct threads *t, int64_t ns, double share, struct edge_amounts *edges)
{
	if (share >= 1 || ns == UNKNOWN)
		return ns;
	return llround(fmin(window_prorate(&t->run->window, (double)ns, share, edges), 0x1p62));
}

static int take_sample(struct threads *t, int64_t ts_ns, const struct record_thread *record,
		       struct error *err)
{
	if (!t->by_tid.count && note_missing_base(t, ts_ns, record, err) < 0)
		return -1;

	struct thread *thread = find_thread(t, record, err);

	if (!thread)
		return -1;

	const int64_t now[TIME_COUNT] = { record->user_ns, record->system_ns, record->cpu_ns,
					  record->wait_ns };
	/* Records of this thread may have gone with a damaged block, so the change is older. */
	int64_t since_ns = thread->seen_ns < t->run->losses.damaged_until_ns ? thread->seen_ns
									     : record->since_ns;
	double share = window_share(&t->run->window, (struct span){ since_ns, ts_ns });
	int64_t change[TIME_COUNT];
	bool ran = false;

	for (size_t i = 0; i < TIME_COUNT; i++) {
		change[i] = elapsed(thread->last[i], now[i]);
		ran |= change[i] > 0;
		thread->total[i] = add_known(thread->total[i],
					     prorate(t, change[i], share, &thread->edges[i]));
		if (now[i] != UNKNOWN)
			thread->last[i] = now[i];
	}

	thread->seen_ns = ts_ns;
	thread->who = run_identify(t->run, record->tid);
	thread->who.pid = record->pid;
	if (!ran)
		return 0;
	return ROW_PUT(
		t->run->sink, err, thread_samples, .ts_ns = value_integer(ts_ns),
		.interval_ns = value_known(elapsed(since_ns, ts_ns)),
		.pid = value_known(record->pid), .tid = value_known(record->tid),
		.process = value_text(thread->who.process),
		.thread = value_text(thread->who.thread), .user_ns = value_known(change[USER]),
		.system_ns = value_known(change[SYSTEM]), .cpu_ns = value_known(cpu_time(change)),
		.wait_ns = value_known(change[WAIT]));
}

static int threads_record(void *tracker, const struct record *record, struct error *err)
{
	struct threads *t = tracker;

	/* A command that outlived the run, or began before this piece, has totals for more. */
	if (record->type == RECORD_USAGE && record->usage.wall_ns != UNKNOWN &&
	    record->usage.wall_ns <= record->ts_ns - t->run->losses.window_from_ns &&
	    run_includes(t->run, record->ts_ns - record->usage.wall_ns) &&
	    run_includes(t->run, record->ts_ns)) {
		t->command.times[USER] = record->usage.user_ns;
		t->command.times[SYSTEM] = record->usage.system_ns;
		t->command.times[CPU] = add_known(record->usage.user_ns, record->usage.system_ns);
	}
	return record->type == RECORD_THREAD ? take_sample(t, record->ts_ns, &record->thread, err)
					     : 0;
}

/* The true time may exceed @ns by @more_ns, apart from the doubt at the window's edges. */
static int put_time(struct run *run, const char *name, struct scope scope, int64_t ns,
		    int64_t more_ns, struct edge_amounts edges, struct error *err)
{
	double value = (double)ns;
	struct edge_amounts doubt = window_doubt(value, edges);
	struct bounded figure = { value, fmax(value - doubt.inside, 0),
				  value + (double)more_ns + doubt.outside, 0 };

	return ns == UNKNOWN ? 0 : run_bounded_metric(run, name, scope, figure, "ns", err);
}

/*
 * Puts the metrics that @names has for each of @times. /proc rounds user and system time down to
 * clock ticks, and they lack the time after a thread's last sample. What they leave of the CPU time
 * may belong to either, which gives the upper bounds.
 */
static int put_times(struct run *run, const char *const names[TIME_COUNT], struct scope scope,
		     const struct sum *sum, struct error *err)
{
	const int64_t *times = sum->times;
	int64_t unsplit_ns = MAX(times[CPU] - MAX(add_known(times[USER], times[SYSTEM]), 0), 0);

	for (size_t i = 0; i < TIME_COUNT; i++) {
		int64_t more_ns = i == USER || i == SYSTEM ? unsplit_ns : 0;

		if (names[i] &&
		    put_time(run, names[i], scope, times[i], more_ns, sum->edges[i], err) < 0)
			return -1;
	}
	return 0;
}

static int threads_finish(void *tracker, struct error *err)
{
	static const char *const of_cpu[TIME_COUNT] = { "cpu.user", "cpu.system", "cpu.time" };
	static const char *const of_thread[TIME_COUNT] = { "thread.user", "thread.system",
							   "thread.cpu", "thread.wait" };
	struct threads *t = tracker;
	const struct thread *thread;
	const struct sum *sum;

	map_for_each(&t->by_tid, thread)
		if (put_total(t, thread, err) < 0)
			return -1;
	map_for_each(&t->by_process, sum) {
		const struct scope scope = { .process = sum->name };

		if (put_times(t->run, of_cpu, scope, sum, err) < 0 ||
		    put_time(t->run, "cpu.main_thread", scope, sum->main_cpu_ns, 0, sum->main_edges,
			     err) < 0)
			return -1;
	}
	map_for_each(&t->by_thread, sum)
		if (*sum->name && put_times(t->run, of_thread,
					    (struct scope){ .thread = sum->name }, sum, err) < 0)
			return -1;

	/* Each can fall short: samples miss brief threads, and the command's totals all others. */
	int64_t *whole = t->command.times;

	if (whole[CPU] == UNKNOWN)
		t->command = t->sampled;
	else if (t->sampled.times[CPU] > whole[CPU])
		for (size_t i = 0; i < TIME_COUNT; i++)
			whole[i] = MAX(whole[i], t->sampled.times[i]);
	return put_times(t->run, of_cpu, SCOPE_RUN, &t->command, err);
}

const struct tracker_type threads_tracker = {
	.size = sizeof(struct threads),
	.init = threads_init,
	.record = threads_record,
	.finish = threads_finish,
	.deinit = threads_deinit,
};
