/* The frame tracker: turns what it sees into the edges that sweep.c follows. */
#include <sys/queue.h>

#include "analyze/trackers/frames/diagnosis.h"
#include "analyze/trackers/frames/holders.h"
#include "analyze/trackers/frames/sweep.h"
#include "analyze/trackers/tracker.h"
#include "format/base/text.h"

#define WATCH_FILTER_SIZE 1024

/* The thread that a process's frames depend on. */
struct watched {
	struct frame_process *process;
	bool running;
	int64_t ready_ns;	   /* since when it has waited for a CPU, or UNKNOWN */
	int64_t ready_cpu;	   /* the one it was preempted on, or UNKNOWN */
	TAILQ_ENTRY(watched) link; /* while it waits */
};

struct frames {
	struct run *run;
	bool by_marker;
	regex_t marker;
	struct buffer text;
	struct sweep sweep;
	struct diagnosis diagnosis;
	struct holders holders;
	struct map watched;
	TAILQ_HEAD(, watched) waiting; /* for a CPU, in order of ready_ns */
	int64_t cut_waits;
	bool may_be_watched[WATCH_FILTER_SIZE]; /* by tid; spares most context switches the map */
	const char *clock_device;
	bool several_clocks;
};

static struct watched *find_watched(const struct frames *f, int64_t tid)
{
	if (tid <= 0 || !f->may_be_watched[tid % WATCH_FILTER_SIZE])
		return NULL;

	struct watched *watched = map_get(&f->watched, (uint64_t)tid);
	return watched && watched->process->tid == tid ? watched : NULL;
}

/* A wait's edges are added when it ends, so later ones are held back until then. */
static void set_ready(struct frames *f, struct watched *watched, int64_t ready_ns)
{
	if (watched->ready_ns != UNKNOWN)
		TAILQ_REMOVE(&f->waiting, watched, link);
	watched->ready_ns = ready_ns;
	if (ready_ns != UNKNOWN)
		TAILQ_INSERT_TAIL(&f->waiting, watched, link);
	f->run->reorder.held_ns = TAILQ_EMPTY(&f->waiting) ? 0 : TAILQ_FIRST(&f->waiting)->ready_ns;
}

static struct watched *watch(struct frames *f, struct frame_process *process, int64_t tid,
			     struct error *err)
{
	struct watched *watched = map_obtain(&f->watched, (uint64_t)tid, sizeof(*watched), err);
	struct watched *before = process->tid == tid ? NULL : find_watched(f, process->tid);

	if (!watched)
		return NULL;
	if (before)
		set_ready(f, before, UNKNOWN);
	if (watched->process)
		set_ready(f, watched, UNKNOWN);
	*watched = (struct watched){ .process = process, .ready_ns = UNKNOWN };
	f->may_be_watched[tid % WATCH_FILTER_SIZE] = true;
	process->tid = tid;
	return watched;
}

static int add_edge(struct frames *f, int64_t ts_ns, enum edge_kind kind,
		    struct frame_process *process, enum part part, const char *culprit,
		    struct error *err)
{
	return sweep_add(&f->sweep,
			 (struct moment){ ts_ns, .kind = (uint16_t)kind, .detail = part,
					  .subject = process, .name = culprit },
			 err);
}

static int add_thread_edge(struct frames *f, const struct watched *watched, int64_t ts_ns,
			   enum part part, const char *culprit, struct error *err)
{
	return add_edge(f, ts_ns, EDGE_THREAD, watched->process, part, culprit, err);
}

static int add_part(struct frames *f, struct frame_process *process, enum part part,
		    const char *culprit, struct span span, struct error *err)
{
	if (span.from_ns < 0 || span.to_ns < span.from_ns ||
	    (span.to_ns == span.from_ns && part != PART_QUEUE))
		return 0;
	if (add_edge(f, span.from_ns, EDGE_ENTER, process, part, culprit, err) < 0)
		return -1;
	return add_edge(f, span.to_ns, EDGE_LEAVE, process, part, culprit, err);
}

static int add_sharing(struct frames *f, struct frame_process *process, const struct job_fact *job,
		       struct error *err)
{
	/* Nothing shows when the other process had its turns. Their length is what matters. */
	const int64_t from_ns[SHARING_COUNT] = {
		[SHARING_ON_ENGINE] = MAX(job->run_ns, job->submit_ns),
		[SHARING_EXECUTING] = job->start_ns,
		[SHARING_CONTESTED] = MAX(job->start_ns, job->done_ns - job->shared_ns),
	};

	for (uint32_t i = 0; i < SHARING_COUNT; i++) {
		struct moment begin = { from_ns[i], .kind = EDGE_SHARE_BEGIN, .detail = i,
					.subject = process, .name = job->blocked_by };
		struct moment end = { job->done_ns, .kind = EDGE_SHARE_END, .detail = i,
				      .subject = process };

		if (begin.ts_ns >= 0 && begin.ts_ns < end.ts_ns &&
		    (sweep_add(&f->sweep, begin, err) < 0 || sweep_add(&f->sweep, end, err) < 0))
			return -1;
	}
	return 0;
}

static int add_job(struct frames *f, struct frame_process *process, const struct job_fact *job,
		   struct error *err)
{
	int64_t ready_ns = job->submit_ns + MAX(job->dependency_ns, 0);
	const char *awaited = job->depends_on == process->name ? NULL : job->depends_on;
	struct span life = { job->submit_ns, job->done_ns };
	/* Whoever it waited behind executed just before it did. */
	struct span blocked = { MAX(job->start_ns - MAX(job->blocked_ns, 0), ready_ns),
				job->start_ns };

	if (job->suspect && (add_edge(f, life.from_ns, EDGE_DOUBT, process, 0, NULL, err) < 0 ||
			     add_edge(f, life.to_ns, EDGE_DOUBT, process, 0, NULL, err) < 0))
		return -1;
	if (add_part(f, process, PART_QUEUE, NULL, life, err) < 0 ||
	    add_part(f, process, PART_DEPENDENCY, awaited, (struct span){ life.from_ns, ready_ns },
		     err) < 0 ||
	    add_part(f, process, PART_GPU_CONTENTION, job->blocked_by, blocked, err) < 0 ||
	    (job->shared_ns > 0 && add_sharing(f, process, job, err) < 0))
		return -1;
	return add_part(f, process, PART_GPU, NULL, (struct span){ job->start_ns, job->done_ns },
			err);
}

/* Between vblanks, the thread that counts is the first to submit. */
static int on_gpu_event(void *tracker, const struct gpu_event *event, struct error *err)
{
	struct frames *f = tracker;
	int64_t tid = event->tid;

	if (event->role != ROLE_SUBMIT || tid <= 0 || find_watched(f, tid))
		return 0;

	struct frame_process *process =
		sweep_obtain_process(&f->sweep, run_identify(f->run, tid), err);
	return process && (process->tid != UNKNOWN || watch(f, process, tid, err)) ? 0 : -1;
}

static int on_job(void *tracker, const struct job_fact *job, struct error *err)
{
	struct frames *f = tracker;

	/* Neither the driver's own jobs nor those of an NPU are the process's GPU work. */
	if (job->purpose || job->is_off_gpu)
		return 0;
	if ((job->owner.tid <= 0 && job->owner.pid <= 0) || job->submit_ns == UNKNOWN ||
	    job->done_ns == UNKNOWN || (!f->by_marker && !f->diagnosis.display_count))
		return 0;

	struct frame_process *process = sweep_obtain_process(&f->sweep, job->owner, err);
	if (!process)
		return -1;
	/* Most processes never write the marker. */
	return process->tid != UNKNOWN || !f->by_marker ? add_job(f, process, job, err) : 0;
}

static int on_marker(void *tracker, const struct marker_fact *event, struct error *err)
{
	struct frames *f = tracker;

	if (event->tid <= 0)
		return 0;
	f->text.size = 0;
	buffer_append(&f->text, event->text.data, event->text.size);
	if (regexec(&f->marker, buffer_string(&f->text), 0, NULL, 0) != 0)
		return buffer_check(&f->text, err);

	struct frame_process *process =
		sweep_obtain_process(&f->sweep, run_identify(f->run, event->tid), err);
	struct watched *watched = process ? watch(f, process, event->tid, err) : NULL;
	if (!watched)
		return -1;
	watched->running = true;
	if (f->sweep.has_sched &&
	    add_thread_edge(f, watched, event->ts_ns, PART_CPU_RUNNING, NULL, err) < 0)
		return -1;
	return add_edge(f, event->ts_ns, EDGE_MARKER, process, 0, NULL, err);
}

static int on_vblank(void *tracker, const struct vblank_fact *event, struct error *err)
{
	struct frames *f = tracker;
	struct diagnosis *v = &f->diagnosis;

	if (event->steps == 0)
		return 0;
	if (event->display == UNKNOWN || event->display >= MAX_SERIES) {
		v->ignored_vblanks++;
		return 0;
	}

	uint32_t series = (uint32_t)event->display;
	struct display_series *display = &v->displays[series];

	v->display_count = MAX(v->display_count, (size_t)series + 1);
	display->crtc = event->crtc;
	display->seen = (struct span){ display->vblanks++ ? display->seen.from_ns : event->ts_ns,
				       event->ts_ns };
	if (distribution_add(&display->periods, &v->pool, event->period_ns, err) < 0)
		return -1;
	if (f->by_marker)
		return 0;

	/* The kernel turns the interrupt off while nobody waits for it. */
	struct moment vblank = { event->at_ns, .detail = series,
				 .kind = event->period_ns != UNKNOWN ? EDGE_VBLANK
								     : EDGE_VBLANK_AFTER_PAUSE };
	struct moment interrupt = { event->ts_ns, .kind = EDGE_INTERRUPT, .detail = series };

	return sweep_add(&f->sweep, vblank, err) < 0 ? -1 : sweep_add(&f->sweep, interrupt, err);
}

/* The process of thread @tid, if that is another than @watched's. */
static const char *name_holder(const struct frames *f, const struct watched *watched, int64_t tid)
{
	struct identity holder = run_identify(f->run, tid);

	if (tid <= 0 || (holder.pid != UNKNOWN && holder.pid == watched->process->pid))
		return NULL;
	return holder.process;
}

/*
 * Shares out the wait that @event ends among those who ran meanwhile: on the CPU that the thread
 * was preempted on, or after a sleep on the one that it gets.
 */
static int add_cpu_wait(struct frames *f, const struct watched *watched,
			const struct switch_fact *event, struct error *err)
{
	int64_t ready_ns = watched->ready_ns;
	int64_t cpu = watched->ready_cpu != UNKNOWN ? watched->ready_cpu : event->cpu;
	struct held_slices slices = holders_since(&f->holders, cpu, ready_ns);

	/* The holders that are remembered may be bystanders, so none is named. */
	if (slices.is_cut) {
		f->cut_waits++;
		slices.count = 0;
	}
	if ((!slices.count || slices.items[0].start_ns > ready_ns) &&
	    add_thread_edge(f, watched, ready_ns, PART_CPU_WAITING, NULL, err) < 0)
		return -1;
	for (size_t i = 0; i < slices.count && slices.items[i].start_ns < event->ts_ns; i++)
		if (add_thread_edge(f, watched, MAX(slices.items[i].start_ns, ready_ns),
				    PART_CPU_WAITING, name_holder(f, watched, slices.items[i].tid),
				    err) < 0)
			return -1;
	return 0;
}

static int on_switch(void *tracker, const struct switch_fact *event, struct error *err)
{
	struct frames *f = tracker;
	struct watched *leaving = find_watched(f, event->prev_tid);
	struct watched *coming = find_watched(f, event->next_tid);

	f->sweep.has_sched = true;
	if (!f->watched.count)
		return 0;
	if (holders_add(
		    &f->holders, event->cpu, (struct held_slice){ event->ts_ns, event->next_tid },
		    TAILQ_EMPTY(&f->waiting) ? event->ts_ns : TAILQ_FIRST(&f->waiting)->ready_ns,
		    err) < 0)
		return -1;
	if (leaving) {
		leaving->running = false;
		set_ready(f, leaving,
			  event->prev_state == THREAD_RUNNABLE ? event->ts_ns : UNKNOWN);
		leaving->ready_cpu = event->cpu;
		if (add_thread_edge(f, leaving, event->ts_ns, PART_CPU_ASLEEP, NULL, err) < 0)
			return -1;
	}
	if (!coming)
		return 0;

	/* Only now is it known whom it waited for. */
	if (coming->ready_ns != UNKNOWN && add_cpu_wait(f, coming, event, err) < 0)
		return -1;
	coming->running = true;
	set_ready(f, coming, UNKNOWN);
	return add_thread_edge(f, coming, event->ts_ns, PART_CPU_RUNNING, NULL, err);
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

/* With several GPUs it is not known whose clock matters, so from the second on there is none. */
static int frames_record(void *tracker, const struct record *record, struct error *err)
{
	struct frames *f = tracker;

	if (record->type != RECORD_SENSOR || !bytes_is(record->sensor.name, "gpu_clock"))
		return 0;

	const char *device = run_intern(f->run, record->sensor.device, err);
	if (!device)
		return -1;
	f->several_clocks |= f->clock_device && f->clock_device != device;
	f->clock_device = device;

	bool known = record->sensor.valid && record->sensor.value >= 0 && !f->several_clocks;
	return sweep_add(&f->sweep,
			 (struct moment){ record->ts_ns, .kind = EDGE_CLOCK,
					  .value = known ? record->sensor.value : UNKNOWN },
			 err);
}

static int frames_finish(void *tracker, struct error *err)
{
	struct frames *f = tracker;

	if (reorder_flush(&f->run->reorder, err) < 0)
		return -1;
	if (f->cut_waits &&
	    run_note(
		    f->run, err, NOTE_LIMIT,
		    "%lld waits for a CPU lasted through more than %d context switches, so frames name no culprit for them",
		    (long long)f->cut_waits, MAX_HELD_SLICES / 2) < 0)
		return -1;
	if (f->sweep.late_boundaries &&
	    run_note(
		    f->run, err, NOTE_LIMIT,
		    "%lld boundaries of frames came too late to be put in order, so the frames around them have wrong durations",
		    (long long)f->sweep.late_boundaries) < 0)
		return -1;
	return diagnosis_finish(&f->diagnosis, err);
}

static void frames_deinit(void *tracker)
{
	struct frames *f = tracker;

	if (f->by_marker)
		regfree(&f->marker);
	buffer_deinit(&f->text);
	sweep_deinit(&f->sweep);
	diagnosis_deinit(&f->diagnosis);
	holders_deinit(&f->holders);
	map_deinit_free(&f->watched);
}

static int frames_init(void *tracker, struct run *run, struct error *err)
{
	const char *pattern = run->options->frames.marker;
	struct facts *facts = &run->facts;
	struct frames *f = tracker;

	f->run = run;
	TAILQ_INIT(&f->waiting);
	diagnosis_init(&f->diagnosis, run);
	if (!run_wants(run, TABLE_BIT(TABLE_FRAMES) | TABLE_BIT(TABLE_FRAME_RULES) |
				    TABLE_BIT(TABLE_FRAME_CAUSES) | TABLE_BIT(TABLE_METRICS)))
		return 0;
	if (pattern && text_compile_pattern(&f->marker, pattern, err) < 0)
		return -1;
	f->by_marker = pattern;
	if (sweep_init(&f->sweep, run, diagnosis_add, &f->diagnosis, err) < 0 ||
	    SUBSCRIBE(&facts->switches, on_switch, f, err) < 0 ||
	    SUBSCRIBE(&facts->wakeups, on_wakeup, f, err) < 0 ||
	    SUBSCRIBE(&facts->vblanks, on_vblank, f, err) < 0 ||
	    SUBSCRIBE(&facts->jobs, on_job, f, err) < 0)
		return -1;
	if (f->by_marker)
		return SUBSCRIBE(&facts->markers, on_marker, f, err) < 0 ? -1 : 1;
	return SUBSCRIBE(&facts->gpu_events, on_gpu_event, f, err) < 0 ? -1 : 1;
}

const struct tracker_type frames_tracker = {
	.size = sizeof(struct frames),
	.init = frames_init,
	.record = frames_record,
	.finish = frames_finish,
	.deinit = frames_deinit,
};
