#include "analyze/trackers/frames/watch.h"

/* The thread that a process's frames depend on. */
struct watched {
	struct frame_process *process;
	bool running;
	int64_t ready_ns;	   /* since when it has waited for a CPU, or UNKNOWN */
	int64_t ready_cpu;	   /* the one it was preempted on, or UNKNOWN */
	TAILQ_ENTRY(watched) link; /* while it waits */
};

static struct watched *find_watched(const struct watch *w, int64_t tid)
{
	if (tid <= 0 || !w->may_be_watched[tid % WATCH_FILTER_SIZE])
		return NULL;

	struct watched *watched = map_get(&w->watched, (uint64_t)tid);
	return watched && watched->process->tid == tid ? watched : NULL;
}

/* A wait's edges are added when it ends, so later ones are held back until then. */
static void set_ready(struct watch *w, struct watched *watched, int64_t ready_ns)
{
	if (watched->ready_ns != UNKNOWN)
		TAILQ_REMOVE(&w->waiting, watched, link);
	watched->ready_ns = ready_ns;
	if (ready_ns != UNKNOWN)
		TAILQ_INSERT_TAIL(&w->waiting, watched, link);
	sweep_hold(w->sweep, TAILQ_EMPTY(&w->waiting) ? 0 : TAILQ_FIRST(&w->waiting)->ready_ns);
}

static struct watched *watch(struct watch *w, struct frame_process *process, int64_t tid,
			     struct error *err)
{
	struct watched *watched = map_obtain(&w->watched, (uint64_t)tid, sizeof(*watched), err);
	struct watched *before = process->tid == tid ? NULL : find_watched(w, process->tid);

	if (!watched)
		return NULL;
	if (before)
		set_ready(w, before, UNKNOWN);
	if (watched->process)
		set_ready(w, watched, UNKNOWN);
	*watched = (struct watched){ .process = process, .ready_ns = UNKNOWN };
	w->may_be_watched[tid % WATCH_FILTER_SIZE] = true;
	process->tid = tid;
	return watched;
}

static int add_thread_edge(struct watch *w, const struct watched *watched, int64_t ts_ns,
			   enum part part, const char *culprit, struct error *err)
{
	return sweep_add(w->sweep,
			 (struct moment){ ts_ns, .kind = EDGE_THREAD, .detail = part,
					  .subject = watched->process, .name = culprit },
			 err);
}

int watch_running(struct watch *w, struct frame_process *process, int64_t tid, int64_t ts_ns,
		  struct error *err)
{
	struct watched *watched = watch(w, process, tid, err);

	if (!watched)
		return -1;
	watched->running = true;
	return w->sweep->has_sched ? add_thread_edge(w, watched, ts_ns, PART_CPU_RUNNING, NULL, err)
				   : 0;
}

/* Until a thread marks or presents a frame, the one that counts is the first to submit. */
static int on_gpu_event(void *tracker, const struct gpu_event *event, struct error *err)
{
	struct watch *w = tracker;
	int64_t tid = event->tid;

	if (event->role != ROLE_SUBMIT || tid <= 0 || find_watched(w, tid))
		return 0;

	struct frame_process *process =
		sweep_obtain_process(w->sweep, run_identify(w->run, tid), err);
	return process && (process->tid != UNKNOWN || watch(w, process, tid, err)) ? 0 : -1;
}

/* The process of thread @tid, if that is another than @watched's. */
static const char *name_holder(const struct watch *w, const struct watched *watched, int64_t tid)
{
	struct identity holder = run_identify(w->run, tid);

	if (tid <= 0 || (holder.pid != UNKNOWN && holder.pid == watched->process->pid))
		return NULL;
	return holder.process;
}

/*
 * Shares out the wait that @event ends among those who ran meanwhile: on the CPU that the thread
 * was preempted on, or after a sleep on the one that it gets.
 */
static int add_cpu_wait(struct watch *w, const struct watched *watched,
			const struct switch_fact *event, struct error *err)
{
	int64_t ready_ns = watched->ready_ns;
	int64_t cpu = watched->ready_cpu != UNKNOWN ? watched->ready_cpu : event->cpu;
	struct held_slices slices = holders_since(&w->holders, cpu, ready_ns);

	/* The holders that are remembered may be bystanders, so none is named. */
	if (slices.is_cut) {
		w->cut_waits++;
		slices.count = 0;
	}
	if ((!slices.count || slices.items[0].start_ns > ready_ns) &&
	    add_thread_edge(w, watched, ready_ns, PART_CPU_WAITING, NULL, err) < 0)
		return -1;
	for (size_t i = 0; i < slices.count && slices.items[i].start_ns < event->ts_ns; i++)
		if (add_thread_edge(w, watched, MAX(slices.items[i].start_ns, ready_ns),
				    PART_CPU_WAITING, name_holder(w, watched, slices.items[i].tid),
				    err) < 0)
			return -1;
	return 0;
}

static int on_switch(void *tracker, const struct switch_fact *event, struct error *err)
{
	struct watch *w = tracker;
	struct watched *leaving = find_watched(w, event->prev_tid);
	struct watched *coming = find_watched(w, event->next_tid);

	w->sweep->has_sched = true;
	if (!w->watched.count)
		return 0;
	if (holders_add(
		    &w->holders, event->cpu, (struct held_slice){ event->ts_ns, event->next_tid },
		    TAILQ_EMPTY(&w->waiting) ? event->ts_ns : TAILQ_FIRST(&w->waiting)->ready_ns,
		    err) < 0)
		return -1;
	if (leaving) {
		leaving->running = false;
		set_ready(w, leaving,
			  event->prev_state == THREAD_RUNNABLE ? event->ts_ns : UNKNOWN);
		leaving->ready_cpu = event->cpu;
		if (add_thread_edge(w, leaving, event->ts_ns, PART_CPU_ASLEEP, NULL, err) < 0)
			return -1;
	}
	if (!coming)
		return 0;

	/* Only now is it known whom it waited for. */
	if (coming->ready_ns != UNKNOWN && add_cpu_wait(w, coming, event, err) < 0)
		return -1;
	coming->running = true;
	set_ready(w, coming, UNKNOWN);
	return add_thread_edge(w, coming, event->ts_ns, PART_CPU_RUNNING, NULL, err);
}

static int on_wakeup(void *tracker, const struct wakeup_fact *event, struct error *err)
{
	struct watched *woken = find_watched(tracker, event->tid);

	(void)err;
	if (woken && !woken->running && woken->ready_ns == UNKNOWN) {
		set_ready(tracker, woken, event->ts_ns);
		woken->ready_cpu = UNKNOWN;
	}
	return 0;
}

int watch_finish(const struct watch *w, struct error *err)
{
	if (!w->cut_waits)
		return 0;
	return run_note(
		w->run, err, NOTE_LIMIT,
		"%lld waits for a CPU lasted through more than %d context switches, so frames name no culprit for them",
		(long long)w->cut_waits, MAX_HELD_SLICES / 2);
}

int watch_init(struct watch *w, struct sweep *sweep, struct error *err)
{
	struct facts *facts = &sweep->run->facts;

	w->run = sweep->run;
	w->sweep = sweep;
	TAILQ_INIT(&w->waiting);
	if (SUBSCRIBE(&facts->switches, on_switch, w, err) < 0 ||
	    SUBSCRIBE(&facts->wakeups, on_wakeup, w, err) < 0)
		return -1;
	return frame_options_name_boundary(&w->run->options->frames)
		       ? 0
		       : SUBSCRIBE(&facts->gpu_events, on_gpu_event, w, err);
}

void watch_deinit(struct watch *w)
{
	holders_deinit(&w->holders);
	map_deinit_free(&w->watched);
}
