/* Thread CPU time: turns each thread's totals into changes, and sums them by thread and process. */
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
};

struct process_total {
	const char *name;
	int64_t cpu_ns;
};

struct threads {
	struct run *run;
	struct map by_tid;
	struct map processes; /* by the hash of the name */
	int64_t sampled_cpu_ns;
	int64_t command_cpu_ns;
};

static int threads_init(void *tracker, struct run *run, struct error *err)
{
	struct threads *t = tracker;

	(void)err;
	*t = (struct threads){ .run = run, .sampled_cpu_ns = UNKNOWN, .command_cpu_ns = UNKNOWN };
	return 1;
}

static void threads_deinit(void *tracker)
{
	struct threads *t = tracker;

	map_deinit_free(&t->by_tid);
	map_deinit_free(&t->processes);
}

/* Without schedstat, the two tick counts stand in. */
static int64_t cpu_time(const int64_t times[TIME_COUNT])
{
	return times[CPU] != UNKNOWN ? times[CPU] : add_known(times[USER], times[SYSTEM]);
}

static int put_total(struct threads *t, const struct thread *thread, struct error *err)
{
	int64_t cpu_ns = cpu_time(thread->total);
	const struct identity *who = &thread->who;

	if (cpu_ns <= 0)
		return 0;
	t->sampled_cpu_ns = add_known(t->sampled_cpu_ns, cpu_ns);
	if (who->process) {
		struct process_total *process =
			map_obtain(&t->processes, hash_bytes(bytes_of(who->process), 0),
				   sizeof(*process), err);

		if (!process)
			return -1;
		*process =
			(struct process_total){ who->process, add_known(process->cpu_ns, cpu_ns) };
	}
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
	int64_t missed_ns = elapsed(MAX(first->since_ns, t->run->losses.window_from_ns), ts_ns);

	if (first->born || first->since_ns == UNKNOWN || missed_ns < NS_PER_MS)
		return 0;
	return run_note(t->run, err, "threads",
			"CPU time lacks the first %s, before the first sample in this log",
			units_time(missed_ns).text);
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
	int64_t change[TIME_COUNT];
	bool ran = false;

	for (size_t i = 0; i < TIME_COUNT; i++) {
		change[i] = elapsed(thread->last[i], now[i]);
		ran |= change[i] > 0;
		thread->total[i] = add_known(thread->total[i], change[i]);
		if (now[i] != UNKNOWN)
			thread->last[i] = now[i];
	}

	/* Records of this thread may have gone with a damaged block, so the change is older. */
	int64_t since_ns = thread->seen_ns < t->run->losses.damaged_until_ns ? thread->seen_ns
									     : record->since_ns;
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
	    record->usage.wall_ns <= record->ts_ns - t->run->losses.window_from_ns)
		t->command_cpu_ns = add_known(record->usage.user_ns, record->usage.system_ns);
	return record->type == RECORD_THREAD ? take_sample(t, record->ts_ns, &record->thread, err)
					     : 0;
}

static int threads_finish(void *tracker, struct error *err)
{
	struct threads *t = tracker;
	const struct thread *thread;
	const struct process_total *process;

	map_for_each(&t->by_tid, thread)
		if (put_total(t, thread, err) < 0)
			return -1;
	map_for_each(&t->processes, process)
		if (run_metric(t->run, "cpu.time", (struct scope){ .process = process->name },
			       (double)process->cpu_ns, "ns", err) < 0)
			return -1;

	/* Each can fall short: samples miss brief threads, and the command's totals all others. */
	int64_t cpu_ns = MAX(t->command_cpu_ns, t->sampled_cpu_ns);
	return cpu_ns == UNKNOWN
		       ? 0
		       : run_metric(t->run, "cpu.time", SCOPE_RUN, (double)cpu_ns, "ns", err);
}

const struct tracker_type threads_tracker = {
	.size = sizeof(struct threads),
	.init = threads_init,
	.record = threads_record,
	.finish = threads_finish,
	.deinit = threads_deinit,
};
