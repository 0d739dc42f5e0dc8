/* The frame tracker: turns what it sees into the edges that sweep.c follows. */
#include "analyze/trackers/frames/diagnosis.h"
#include "analyze/trackers/frames/holders.h"
#include "analyze/trackers/frames/sweep.h"
#include "analyze/trackers/tracker.h"
#include "format/base/text.h"

/* Jobs come in order of their end, and few have lived longer than this. */
#define LONGEST_JOB_NS NS_PER_S
/* The bits of prev_state that mean a sleep. A preempted thread has only a higher one set. */
#define SLEEP_STATES 0xff
#define WATCH_FILTER_SIZE 1024

/* The thread that a process's frames depend on. */
struct watched {
	struct frame_process *process;
	bool running;
	int64_t ready_ns;  /* since when it has waited for a CPU, or UNKNOWN */
	int64_t ready_cpu; /* the one it was preempted on, or UNKNOWN */
};

struct last_vblank {
	int64_t ts_ns;
	int64_t seq;
};

struct frames {
	struct run *run;
	bool by_marker;
	regex_t marker;
	struct buffer text;
	struct sweep sweep;
	struct diagnosis diagnosis;
	struct last_vblank vblanks[MAX_SERIES];
	struct holders holders;
	struct map watched;
	bool may_be_watched[WATCH_FILTER_SIZE]; /* by tid; spares most context switches the map */
	const char *clock_device;
	bool several_clocks;
};

struct frame_fields {
	const struct event_field *text, *crtc, *seq;
	const struct event_field *tid, *prev_tid, *prev_state, *prev_state_text, *next_name;
};

static struct watched *find_watched(const struct frames *f, int64_t tid)
{
	if (tid <= 0 || !f->may_be_watched[tid % WATCH_FILTER_SIZE])
		return NULL;

	struct watched *watched = map_get(&f->watched, (uint64_t)tid);
	return watched && watched->process->tid == tid ? watched : NULL;
}

static struct watched *watch(struct frames *f, struct frame_process *process, int64_t tid,
			     struct error *err)
{
	struct watched *watched = map_obtain(&f->watched, (uint64_t)tid, sizeof(*watched), err);

	if (watched)
		*watched = (struct watched){ .process = process, .ready_ns = UNKNOWN };
	f->may_be_watched[tid % WATCH_FILTER_SIZE] = true;
	process->tid = tid;
	return watched;
}

static int add_thread_edge(struct frames *f, const struct watched *watched, int64_t ts_ns,
			   enum part part, const char *culprit, struct error *err)
{
	return sweep_add(&f->sweep, ts_ns,
			 (struct edge){ EDGE_THREAD, part, watched->process, .culprit = culprit },
			 err);
}

static int add_part(struct frames *f, struct edge edge, int64_t from_ns, int64_t to_ns,
		    struct error *err)
{
	if (from_ns < 0 || to_ns < from_ns || (to_ns == from_ns && edge.part != PART_QUEUE))
		return 0;
	edge.kind = EDGE_ENTER;
	if (sweep_add(&f->sweep, from_ns, edge, err) < 0)
		return -1;
	edge.kind = EDGE_LEAVE;
	return sweep_add(&f->sweep, to_ns, edge, err);
}

static int add_job(struct frames *f, struct frame_process *process, const struct finished_job *job,
		   struct error *err)
{
	int64_t ready_ns = job->submit_ns + MAX(job->dependency_ns, 0);
	const char *awaited = job->depends_on == process->name ? NULL : job->depends_on;

	if (job->suspect && (sweep_add(&f->sweep, job->submit_ns,
				       (struct edge){ EDGE_DOUBT, .process = process }, err) < 0 ||
			     sweep_add(&f->sweep, job->done_ns,
				       (struct edge){ EDGE_DOUBT, .process = process }, err) < 0))
		return -1;
	if (add_part(f, (struct edge){ .part = PART_QUEUE, .process = process }, job->submit_ns,
		     job->done_ns, err) < 0 ||
	    add_part(f,
		     (struct edge){
			     .part = PART_DEPENDENCY, .process = process, .culprit = awaited },
		     job->submit_ns, ready_ns, err) < 0)
		return -1;
	/* Whoever it waited behind executed just before it did. */
	if (job->start_ns != UNKNOWN &&
	    add_part(f,
		     (struct edge){ .part = PART_GPU_CONTENTION,
				    .process = process,
				    .culprit = job->blocked_by },
		     MAX(job->start_ns - MAX(job->blocked_ns, 0), ready_ns), job->start_ns,
		     err) < 0)
		return -1;
	return add_part(f, (struct edge){ .part = PART_GPU, .process = process }, job->start_ns,
			job->done_ns, err);
}

/* Between vblanks, the thread that counts is the first to submit. */
static int on_submitter(void *tracker, int64_t tid, struct error *err)
{
	struct frames *f = tracker;

	if (f->by_marker || tid <= 0 || find_watched(f, tid))
		return 0;

	struct frame_process *process =
		sweep_obtain_process(&f->sweep, run_identify(f->run, tid), err);
	return process && (process->tid != UNKNOWN || watch(f, process, tid, err)) ? 0 : -1;
}

static int on_job(void *tracker, const struct finished_job *job, struct error *err)
{
	struct frames *f = tracker;

	if (job->owner.tid <= 0 || job->submit_ns == UNKNOWN || job->done_ns == UNKNOWN ||
	    (!f->by_marker && !f->diagnosis.display_count))
		return 0;

	struct frame_process *process = sweep_obtain_process(&f->sweep, job->owner, err);
	/* Most processes never write the marker. */
	if (!process ||
	    ((process->tid != UNKNOWN || !f->by_marker) && add_job(f, process, job, err) < 0))
		return -1;
	return sweep_advance(&f->sweep, job->done_ns - LONGEST_JOB_NS, err);
}

static int on_marker(void *tracker, const void *binding, const struct event *event,
		     struct error *err)
{
	struct frames *f = tracker;
	const struct frame_fields *fields = binding;
	struct bytes text;

	if (event->tid <= 0 || !event_marker_text(event, fields->text, &text))
		return 0;
	f->text.size = 0;
	buffer_append(&f->text, text.data, text.size);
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
	return sweep_add(&f->sweep, event->ts_ns, (struct edge){ EDGE_MARKER, .process = process },
			 err);
}

static int on_vblank(void *tracker, const void *binding, const struct event *event,
		     struct error *err)
{
	struct frames *f = tracker;
	const struct frame_fields *fields = binding;
	struct diagnosis *v = &f->diagnosis;
	int64_t crtc = event_id(event, fields->crtc), seq = event_id(event, fields->seq);
	size_t series = 0;

	while (series < v->display_count && v->displays[series].crtc != crtc)
		series++;
	if (series == MAX_SERIES)
		return 0;
	v->display_count = MAX(v->display_count, series + 1);

	/* The kernel turns the interrupt off while nobody waits for it. */
	struct display_series *display = &v->displays[series];
	struct last_vblank last = f->vblanks[series];
	bool follows =
		display->vblanks++ && (uint32_t)(seq - last.seq) == 1 && event->ts_ns > last.ts_ns;

	display->crtc = crtc;
	f->vblanks[series] = (struct last_vblank){ event->ts_ns, seq };
	if (follows &&
	    distribution_add(&display->periods, &v->pool, event->ts_ns - last.ts_ns, err) < 0)
		return -1;
	if (f->by_marker)
		return 0;
	return sweep_add(&f->sweep, event->ts_ns,
			 (struct edge){ follows ? EDGE_VBLANK : EDGE_VBLANK_AFTER_PAUSE,
					.value = (int64_t)series },
			 err);
}

/* Whose slice it was, if that was another process than @watched's. */
static int name_holder(struct frames *f, const struct watched *watched,
		       const struct held_slice *slice, const char **ret, struct error *err)
{
	struct identity holder = run_identify(f->run, slice->tid);

	*ret = NULL;
	if (holder.tid <= 0 || (holder.pid != UNKNOWN && holder.pid == watched->process->pid))
		return 0;
	*ret = holder.process;
	return *ret ? 0
		    : run_intern_optional(f->run, (struct bytes){ slice->name, slice->name_size },
					  ret, err);
}

/*
 * Shares out the wait that @event ends among those who ran meanwhile: on the CPU that the thread
 * was preempted on, or after a sleep on the one that it gets.
 */
static int add_cpu_wait(struct frames *f, const struct watched *watched, const struct event *event,
			struct error *err)
{
	const struct held_slice *slices[HELD_SLICES];
	int64_t ready_ns = watched->ready_ns;
	int64_t cpu = watched->ready_cpu != UNKNOWN ? watched->ready_cpu : event->cpu;
	size_t count = holders_since(&f->holders, cpu, ready_ns, slices);
	const char *holder;

	if ((!count || slices[count - 1]->start_ns > ready_ns) &&
	    add_thread_edge(f, watched, ready_ns, PART_CPU_WAITING, NULL, err) < 0)
		return -1;
	while (count-- && slices[count]->start_ns < event->ts_ns)
		if (name_holder(f, watched, slices[count], &holder, err) < 0 ||
		    add_thread_edge(f, watched, MAX(slices[count]->start_ns, ready_ns),
				    PART_CPU_WAITING, holder, err) < 0)
			return -1;
	return 0;
}

/* Trace text has the state as letters. */
static bool stays_ready(const struct frame_fields *fields, const struct event *event)
{
	struct bytes letters;
	uint64_t state;

	if (event_field_integer(fields->prev_state, event->payload, &state))
		return !(state & SLEEP_STATES);
	return event_field_bytes(fields->prev_state_text, event->payload, &letters) &&
	       bytes_consume(&letters, "R");
}

static int on_switch(void *tracker, const void *binding, const struct event *event,
		     struct error *err)
{
	struct frames *f = tracker;
	const struct frame_fields *fields = binding;
	struct watched *leaving = find_watched(f, event_id(event, fields->prev_tid));
	int64_t next_tid = event_id(event, fields->tid);
	struct watched *coming = find_watched(f, next_tid);

	f->sweep.has_sched = true;
	if (!f->watched.count)
		return 0;

	/* Many switches are to the idle thread, which is never named. */
	struct bytes name;
	if (next_tid <= 0 || !event_field_bytes(fields->next_name, event->payload, &name))
		name = (struct bytes){ 0 };
	if (holders_add(&f->holders, event->cpu, event->ts_ns, next_tid, name, err) < 0)
		return -1;
	if (leaving) {
		leaving->running = false;
		leaving->ready_ns = stays_ready(fields, event) ? event->ts_ns : UNKNOWN;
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
	coming->ready_ns = UNKNOWN;
	return add_thread_edge(f, coming, event->ts_ns, PART_CPU_RUNNING, NULL, err);
}

static int on_wakeup(void *tracker, const void *binding, const struct event *event,
		     struct error *err)
{
	const struct frame_fields *fields = binding;
	struct watched *woken = find_watched(tracker, event_id(event, fields->tid));

	(void)err;
	if (woken && !woken->running && woken->ready_ns == UNKNOWN) {
		woken->ready_ns = event->ts_ns;
		woken->ready_cpu = UNKNOWN;
	}
	return 0;
}

static int frames_bind(void *tracker, const struct event_format *format, struct binding *ret,
		       struct error *err)
{
	const struct frames *f = tracker;
	bool is_switch = strcmp(format->name, "sched_switch") == 0;
	const struct frame_fields fields = {
		.text = event_format_text(format, "buf"),
		.crtc = event_format_integer(format, "crtc"),
		.seq = event_format_integer(format, "seq"),
		.tid = event_format_integer(format, is_switch ? "next_pid" : "pid"),
		.prev_tid = event_format_integer(format, "prev_pid"),
		.prev_state = event_format_integer(format, "prev_state"),
		.prev_state_text = event_format_text(format, "prev_state"),
		.next_name = event_format_text(format, "next_comm"),
	};
	event_handler *handle = NULL;

	if (!f->run->job_listener.take)
		return 0;
	if (is_switch)
		handle = on_switch;
	else if (strcmp(format->name, "sched_waking") == 0 ||
		 strcmp(format->name, "sched_wakeup") == 0)
		handle = on_wakeup;
	else if (strcmp(format->name, "drm_vblank_event") == 0)
		handle = on_vblank;
	else if (strcmp(format->name, "print") == 0 && f->by_marker)
		handle = on_marker;
	return handle ? binding_set(ret, handle, &fields, sizeof(fields), err) : 0;
}

/* With several GPUs it is not known whose clock matters, so from the second on there is none. */
static int frames_record(void *tracker, const struct record *record, struct error *err)
{
	struct frames *f = tracker;

	if (record->type != RECORD_SENSOR || !f->run->job_listener.take ||
	    !bytes_is(record->sensor.name, "gpu_clock"))
		return 0;

	const char *device = run_intern(f->run, record->sensor.device, err);
	if (!device)
		return -1;
	f->several_clocks |= f->clock_device && f->clock_device != device;
	f->clock_device = device;

	bool known = record->sensor.valid && record->sensor.value >= 0 && !f->several_clocks;
	return sweep_add(
		&f->sweep, record->ts_ns,
		(struct edge){ EDGE_CLOCK, .value = known ? record->sensor.value : UNKNOWN }, err);
}

static int frames_finish(void *tracker, struct error *err)
{
	struct frames *f = tracker;

	if (!f->run->job_listener.take)
		return 0;
	return sweep_finish(&f->sweep, err) < 0 ? -1 : diagnosis_finish(&f->diagnosis, err);
}

static void frames_destroy(void *tracker)
{
	struct frames *f = tracker;

	if (f->by_marker)
		regfree(&f->marker);
	buffer_deinit(&f->text);
	sweep_deinit(&f->sweep);
	diagnosis_deinit(&f->diagnosis);
	holders_deinit(&f->holders);
	map_deinit_free(&f->watched);
	free(f);
}

static void *frames_create(struct run *run, struct error *err)
{
	const table_set own = TABLE_BIT(TABLE_FRAMES) | TABLE_BIT(TABLE_FRAME_RULES) |
			      TABLE_BIT(TABLE_FRAME_CAUSES) | TABLE_BIT(TABLE_METRICS);
	const char *pattern = run->options->frames.marker;
	struct frames *f = allocate(1, sizeof(*f), err);

	if (!f)
		return NULL;
	f->run = run;
	f->sweep = (struct sweep){ .run = run, .put = diagnosis_add, .context = &f->diagnosis };
	diagnosis_init(&f->diagnosis, run);
	if (pattern && text_compile_pattern(&f->marker, pattern, err) < 0) {
		frames_destroy(f);
		return NULL;
	}
	f->by_marker = pattern;
	if (run->sink->wanted & own)
		run->job_listener = (struct job_listener){ on_submitter, on_job, f };
	return f;
}

const struct tracker_type frames_tracker = {
	.create = frames_create,
	.bind = frames_bind,
	.record = frames_record,
	.finish = frames_finish,
	.destroy = frames_destroy,
};
