/*
 * Decides the track, name and arguments of each row. Only what has both of its ends becomes a
 * slice: Perfetto draws an open one to the end of the trace, which a lost event does not justify.
 */
#include "analyze/export/perfetto/sink.h"

#include <inttypes.h>

#include "format/gpu/catalogue.h"

/* Formats into @buffer. The text lasts until the buffer's next use. */
#define FORMAT(buffer, ...) \
	((buffer)->size = 0, buffer_printf(buffer, __VA_ARGS__), buffer_string(buffer))
#define EVENT_NAME(p, ...) FORMAT(&(p)->event_name, __VA_ARGS__)
#define TRACK_NAME(p, ...) FORMAT(&(p)->track_name, __VA_ARGS__)

#define NO_PROCESS "Without a process id"
/* The flows of jobs have lower ids. */
#define FIRST_SUBMISSION_FLOW (UINT64_C(1) << 48)

#define MAX_CALLS_NAMED 4

#define JOB_IDS                                                         \
	(COLUMN_BIT(gpu_jobs, job_id) | COLUMN_BIT(gpu_jobs, context) | \
	 COLUMN_BIT(gpu_jobs, seqno) | COLUMN_BIT(gpu_jobs, timeline))
#define JOB_WAITS                                                                 \
	(COLUMN_BIT(gpu_jobs, behind_job_id) | COLUMN_BIT(gpu_jobs, blocked_by) | \
	 COLUMN_BIT(gpu_jobs, blocked_ns) | COLUMN_BIT(gpu_jobs, depends_on) |    \
	 COLUMN_BIT(gpu_jobs, dependency_ns))

/* For times, lengths and ids, none of which is negative. */
static int64_t known(struct value value)
{
	return value.kind == VALUE_NULL ? UNKNOWN : value.integer;
}

static double number(struct value value)
{
	if (value.kind == VALUE_REAL)
		return value.real;
	return value.kind == VALUE_BITS ? (double)(uint64_t)value.integer : (double)value.integer;
}

static bool is_task_id(struct value id)
{
	return known(id) > 0 && id.integer <= INT32_MAX;
}

static struct perfetto_track *top_track(struct perfetto_sink *p, const char *name)
{
	return perfetto_track(&p->writer, NULL, name);
}

static struct perfetto_track *process_track(struct perfetto_sink *p, struct value pid,
					    struct value name)
{
	if (is_task_id(pid))
		return perfetto_process(&p->writer, (int32_t)pid.integer,
					value_text_or(name, NULL));
	return perfetto_track(&p->writer, top_track(p, NO_PROCESS), value_text_or(name, "unknown"));
}

/* Perfetto has no thread without a process, so such a one gets a plain track. */
static struct perfetto_track *thread_track(struct perfetto_sink *p, struct value pid,
					   struct value tid, struct value process,
					   struct value thread)
{
	if (is_task_id(pid) && is_task_id(tid)) {
		process_track(p, pid, process);
		return perfetto_thread(&p->writer, (int32_t)pid.integer, (int32_t)tid.integer,
				       value_text_or(thread, NULL));
	}
	if (tid.kind == VALUE_NULL)
		return process_track(p, pid, process);

	const char *name =
		thread.kind == VALUE_TEXT
			? TRACK_NAME(p, "thread %" PRId64 " (%s)", tid.integer, thread.text)
			: TRACK_NAME(p, "thread %" PRId64, tid.integer);
	return perfetto_track(&p->writer, top_track(p, NO_PROCESS), name);
}

#define THREAD_OF(p, row) thread_track(p, (row)->pid, (row)->tid, (row)->process, (row)->thread)

/* A slice; with an unknown length, one of no length that says so. */
static void put_stretch(struct perfetto_sink *p, struct perfetto_track *track,
			struct perfetto_event *event, struct value duration_ns)
{
	if (known(duration_ns) == UNKNOWN)
		event->name = EVENT_NAME(p, "%s (end unknown)", event->name);
	perfetto_slice(&p->writer, track, event, MAX(known(duration_ns), 0));
}

/* Some drivers name a queue for each client, so tracks and names go by the engine. */
static const char *engine_name(const union gpu_jobs_row *job)
{
	return value_text_or(job->engine, value_text_or(job->timeline, "unknown ring"));
}

/* The ring is named in full, since older viewers show no parents. */
static struct perfetto_track *stage_track(struct perfetto_sink *p, const union gpu_jobs_row *job,
					  const char *stage)
{
	const char *device = value_text_or(job->device, "");
	struct gpu_queue queue =
		gpu_catalogue_queue(bytes_of(value_text_or(job->timeline, "")), bytes_of(device));
	struct perfetto_track *ring =
		top_track(p, TRACK_NAME(p, "%s %s%s%s", queue.is_off_gpu ? "Off the GPU," : "GPU",
					device, job->device.kind ? " " : "", engine_name(job)));

	buffer_printf(&p->track_name, ": %s", stage);
	return perfetto_track(&p->writer, ring, buffer_string(&p->track_name));
}

static void put_queue(struct perfetto_sink *p, const union gpu_jobs_row *job,
		      struct perfetto_event event, bool hardware)
{
	int64_t duration_ns = known(hardware ? job->hw_queue_ns : job->sw_queue_ns);

	if (duration_ns <= 0)
		return;
	event.category = hardware ? "gpu.hw_queue" : "gpu.sw_queue";
	event.ts_ns = known(hardware ? job->run_ns : job->submit_ns);
	event.columns = JOB_IDS | JOB_WAITS;
	perfetto_slice(&p->writer,
		       stage_track(p, job, hardware ? "hardware queue" : "software queue"), &event,
		       duration_ns);
}

static const char *job_name(struct perfetto_sink *p, const union gpu_jobs_row *job)
{
	const char *process = value_text_or(job->process, "unknown process");
	const char *status = value_text_or(job->status, "complete");
	bool suspect = known(job->suspect) > 0;

	if (job->purpose.kind == VALUE_TEXT)
		return EVENT_NAME(p, "(driver) %s%s", job->purpose.text,
				  suspect ? " (suspect)" : "");
	if (strcmp(status, "complete") != 0)
		return EVENT_NAME(p, "%s (%s%s)", process, status, suspect ? ", suspect" : "");
	return suspect ? EVENT_NAME(p, "%s (suspect)", process) : process;
}

static void put_job(struct perfetto_sink *p, struct perfetto_event event)
{
	const union gpu_jobs_row *job = (const void *)event.cells;
	bool executed = known(job->start_ns) >= 0 && known(job->exec_ns) >= 0;
	int64_t submit_ns = known(job->submit_ns);
	int64_t shown_ns = executed ? job->start_ns.integer
				    : MAX(MAX(submit_ns, known(job->run_ns)), known(job->done_ns));
	uint64_t flow =
		submit_ns >= 0 && submit_ns <= shown_ns ? (uint64_t)job->job_id.integer + 1 : 0;

	if (submit_ns >= 0) {
		struct perfetto_event submit = event;

		submit.category = "gpu.submit";
		submit.name = EVENT_NAME(p, "submit to %s", engine_name(job));
		submit.ts_ns = submit_ns;
		submit.columns = JOB_IDS | COLUMN_BIT(gpu_jobs, thread);
		submit.flow_out = flow;
		perfetto_instant(&p->writer, THREAD_OF(p, job), &submit);
	}
	event.name = job_name(p, job);
	put_queue(p, job, event, false);
	put_queue(p, job, event, true);
	event.category = executed ? "gpu.exec" : "gpu.incomplete";
	event.ts_ns = shown_ns < 0 ? p->first_ns : shown_ns;
	event.flow_in = flow;
	if (executed)
		perfetto_slice(&p->writer, stage_track(p, job, "execution"), &event,
			       job->exec_ns.integer);
	else
		perfetto_instant(&p->writer, stage_track(p, job, "incomplete"), &event);
}

/* Several processes' intervals overlap on a shared GPU, so each queue has a track of its own. */
static void put_submission(struct perfetto_sink *p, struct perfetto_event event)
{
	const union gpu_submissions_row *s = (const void *)event.cells;
	const char *queue = value_text_or(s->queue, "unknown queue");
	bool is_timed = known(s->elapsed_ns) != UNKNOWN;
	struct perfetto_event submit = event;

	submit.category = "gpu.queue_submit";
	submit.name = EVENT_NAME(p, "submit to %s%s", queue, is_timed ? "" : " (untimed)");
	submit.ts_ns = known(s->submit_ns);
	if (is_timed && submit.ts_ns <= known(s->start_ns))
		event.flow_in = submit.flow_out = FIRST_SUBMISSION_FLOW + p->submission_count++;
	perfetto_instant(&p->writer, thread_track(p, s->pid, s->tid, s->process, VALUE_NONE),
			 &submit);
	if (!is_timed)
		return;
	event.name = s->shared_with.kind == VALUE_TEXT
			     ? EVENT_NAME(p, "elapsed (shared with %s)", s->shared_with.text)
			     : "elapsed";
	event.ts_ns = known(s->start_ns);

	struct perfetto_track *process = process_track(p, s->pid, s->process);
	const char *name = TRACK_NAME(p, "GPU %s %s", value_text_or(s->device, "unknown"), queue);

	perfetto_slice(&p->writer, perfetto_track(&p->writer, process, name), &event,
		       s->elapsed_ns.integer);
}

static void put_present(struct perfetto_sink *p, struct perfetto_event event)
{
	const union presents_row *present = (const void *)event.cells;
	struct perfetto_track *thread =
		thread_track(p, present->pid, present->tid, present->process, VALUE_NONE);

	event.name = "present";
	event.ts_ns = known(present->ts_ns);
	event.columns = COLUMN_BIT(presents, api) | COLUMN_BIT(presents, swapchain);
	put_stretch(p, perfetto_track(&p->writer, thread, "presents"), &event,
		    present->duration_ns);
}

static void put_frame(struct perfetto_sink *p, struct perfetto_event event)
{
	const union frames_row *frame = (const void *)event.cells;
	const char *cause = value_text_or(frame->cause, "unknown");

	if (known(frame->late) <= 0)
		event.name = known(frame->suspect) > 0 ? "frame (suspect)" : "frame";
	else if (frame->culprit.kind == VALUE_TEXT)
		event.name = EVENT_NAME(p, "late: %s (%s)", cause, frame->culprit.text);
	else if (strcmp(value_text_or(frame->reason, "work"), "work") != 0)
		event.name = EVENT_NAME(p, "late: %s (%s)", cause, frame->reason.text);
	else
		event.name = EVENT_NAME(p, "late: %s", cause);
	event.ts_ns = known(frame->start_ns);
	perfetto_slice(
		&p->writer,
		perfetto_track(&p->writer, process_track(p, frame->pid, frame->process), "frames"),
		&event, known(frame->duration_ns));
}

static void put_marker(struct perfetto_sink *p, struct perfetto_event event)
{
	const union markers_row *marker = (const void *)event.cells;

	event.name = value_text_or(marker->text, "");
	event.ts_ns = known(marker->ts_ns);
	event.columns = 0;
	perfetto_instant(&p->writer,
			 thread_track(p, marker->pid, marker->tid, VALUE_NONE, VALUE_NONE), &event);
}

static void put_span(struct perfetto_sink *p, struct perfetto_event event)
{
	const union spans_row *span = (const void *)event.cells;

	event.name = value_text_or(span->name, "");
	event.ts_ns = known(span->start_ns);
	event.columns = COLUMN_BIT(spans, depth) | COLUMN_BIT(spans, kind) |
			COLUMN_BIT(spans, cpu_ns) | COLUMN_BIT(spans, user_ns) |
			COLUMN_BIT(spans, system_ns);
	put_stretch(p, perfetto_track(&p->writer, THREAD_OF(p, span), "spans"), &event,
		    span->duration_ns);
}

static void put_fence_wait(struct perfetto_sink *p, struct perfetto_event event)
{
	const union fence_waits_row *wait = (const void *)event.cells;

	event.name = "fence wait";
	event.ts_ns = known(wait->start_ns);
	put_stretch(p, perfetto_track(&p->writer, THREAD_OF(p, wait), "fence waits"), &event,
		    wait->duration_ns);
}

static void put_vblank(struct perfetto_sink *p, struct perfetto_event event)
{
	const union vblanks_row *vblank = (const void *)event.cells;
	const char *name =
		vblank->crtc.kind == VALUE_NULL
			? "vblanks"
			: TRACK_NAME(p, "vblanks of crtc %" PRId64, vblank->crtc.integer);

	event.name = "vblank";
	event.ts_ns = known(vblank->ts_ns);
	event.columns = COLUMN_BIT(vblanks, crtc) | COLUMN_BIT(vblanks, seq);
	perfetto_instant(&p->writer, perfetto_track(&p->writer, top_track(p, "Displays"), name),
			 &event);
}

static void put_flip(struct perfetto_sink *p, struct perfetto_event event)
{
	const union flips_row *flip = (const void *)event.cells;

	TRACK_NAME(p, "flips");
	if (flip->crtc.kind != VALUE_NULL)
		buffer_printf(&p->track_name, " of crtc %" PRId64, flip->crtc.integer);
	if (flip->device.kind == VALUE_TEXT)
		buffer_printf(&p->track_name, " on %s", flip->device.text);
	event.name = "flip";
	event.ts_ns = known(flip->ts_ns);
	perfetto_instant(
		&p->writer,
		perfetto_track(&p->writer, top_track(p, "Displays"), buffer_string(&p->track_name)),
		&event);
}

static void put_cpu_slice(struct perfetto_sink *p, struct perfetto_event event)
{
	const union cpu_slices_row *slice = (const void *)event.cells;

	if (known(slice->tid) == 0) /* idle */
		return;
	if (is_task_id(slice->pid))
		thread_track(p, slice->pid, slice->tid,
			     known(slice->tid) == slice->pid.integer ? slice->thread : VALUE_NONE,
			     slice->thread);
	event.name = value_text_or(slice->thread, "unknown thread");
	event.ts_ns = known(slice->start_ns);
	event.columns = COLUMN_BIT(cpu_slices, pid) | COLUMN_BIT(cpu_slices, tid);
	put_stretch(p,
		    perfetto_track(&p->writer, top_track(p, "CPUs"),
				   TRACK_NAME(p, "CPU %" PRId64, known(slice->cpu))),
		    &event, slice->duration_ns);
}

static void put_thread_state(struct perfetto_sink *p, struct perfetto_event event)
{
	const union thread_states_row *state = (const void *)event.cells;

	event.name = value_text_or(state->state, "unknown");
	event.ts_ns = known(state->start_ns);
	event.columns = COLUMN_BIT(thread_states, cpu) | COLUMN_BIT(thread_states, waker_tid);
	put_stretch(p, perfetto_track(&p->writer, THREAD_OF(p, state), "state"), &event,
		    state->duration_ns);
}

static void put_call(struct perfetto_sink *p, struct perfetto_event event)
{
	struct error ignored;

	if (call_lists_add(&p->samples.stacks, (const void *)event.cells, &ignored) < 0)
		p->writer.out.failed = true;
}

/* "inner < outer", from the innermost call outside the kernel and the C library, if there is one.
 */
static const char *stack_name(struct perfetto_sink *p, const union stack_samples_row *sample)
{
	const struct call_list *list = call_lists_find(&p->samples.stacks, sample);
	size_t count = list ? list->calls.count : 0, first = 0;

	while (first < count && list->calls.items[first]->is_system)
		first++;
	first = first < count ? first : 0;
	p->track_name.size = 0;
	for (size_t i = first; i < MIN(count, first + MAX_CALLS_NAMED); i++)
		buffer_printf(&p->track_name, "%s%s", i > first ? " < " : "",
			      list->calls.items[i]->name);
	return count ? buffer_string(&p->track_name) : "[unknown]";
}

/* A flame graph counts all of a thread's samples alike, so only those of one event go into it. */
static void put_stack_sample(struct perfetto_sink *p, struct perfetto_event event)
{
	const union stack_samples_row *sample = (const void *)event.cells;
	const char *sampled = value_text_or(sample->event, "unknown");
	struct perfetto_track *thread = THREAD_OF(p, sample);

	if (!sample->blocked.integer && is_task_id(sample->pid) && is_task_id(sample->tid)) {
		if (!p->sampled_event.size)
			buffer_printf(&p->sampled_event, "%s", sampled);
		p->writer.out.failed |= p->sampled_event.failed;
		if (bytes_is(buffer_bytes(&p->sampled_event), sampled)) {
			perfetto_sample(&p->writer, &p->samples, sample);
			return;
		}
	}
	event.name = stack_name(p, sample);
	event.ts_ns = known(sample->ts_ns);
	event.columns = COLUMN_BIT(stack_samples, weight) | COLUMN_BIT(stack_samples, stack_id) |
			COLUMN_BIT(stack_samples, cut);
	if (sample->blocked.integer) {
		event.category = "blocked";
		put_stretch(p, perfetto_track(&p->writer, thread, "blocked in"), &event,
			    sample->weight);
	} else {
		perfetto_instant(&p->writer, perfetto_track(&p->writer, thread, sampled), &event);
	}
}

static struct perfetto_track *recording_track(struct perfetto_sink *p, const char *name)
{
	return perfetto_track(&p->writer, top_track(p, "Recording"), name);
}

static void put_gap(struct perfetto_sink *p, struct perfetto_event event)
{
	const union gaps_row *gap = (const void *)event.cells;
	int64_t to_ns = gap->to_ns.kind == VALUE_NULL ? p->last_ns : gap->to_ns.integer;

	event.name = EVENT_NAME(p, "gap: %s", value_text_or(gap->source, "unknown"));
	event.ts_ns = gap->from_ns.kind == VALUE_NULL ? MIN(MAX(p->first_ns, 0), to_ns)
						      : gap->from_ns.integer;
	perfetto_slice(&p->writer, recording_track(p, "gaps"), &event, MAX(to_ns - event.ts_ns, 0));
}

static void put_trigger(struct perfetto_sink *p, struct perfetto_event event)
{
	const union triggers_row *trigger = (const void *)event.cells;

	event.name = EVENT_NAME(p, "trigger: %s", value_text_or(trigger->kind, "unknown"));
	event.ts_ns = known(trigger->ts_ns);
	perfetto_instant(&p->writer, recording_track(p, "triggers"), &event);
}

/* A row without a time, named by its category. */
static void put_fact(struct perfetto_sink *p, struct perfetto_event event)
{
	event.name = event.category;
	event.ts_ns = p->first_ns;
	perfetto_instant(&p->writer, recording_track(p, "about"), &event);
}

static void put_run(struct perfetto_sink *p, struct perfetto_event event)
{
	event.columns &= ~COLUMN_BIT(runs, level);
	put_fact(p, event);
	perfetto_finish(&p->writer, p->last_ns);
}

/* Perfetto holds a value from its time on, so a rate goes to the start of its interval. */
static void put_rate(struct perfetto_sink *p, struct perfetto_track *counter, struct value ts_ns,
		     struct value interval_ns, struct value change)
{
	perfetto_value(&p->writer, counter, known(ts_ns) - interval_ns.integer,
		       number(change) * (double)NS_PER_S / (double)interval_ns.integer);
}

/*
 * "NAME, SOURCE INSTANCE (UNIT)", in @group. The unit is in the name since not every UI shows it.
 */
static struct perfetto_track *series_track(struct perfetto_sink *p, struct perfetto_track *group,
					   struct value name, const char *source,
					   const char *instance, const char *unit)
{
	struct buffer *text = &p->track_name;

	text->size = 0;
	buffer_printf(text, "%s%s", value_text_or(name, "unnamed"), source || instance ? "," : "");
	if (source)
		buffer_printf(text, " %s", source);
	if (instance)
		buffer_printf(text, " %s", instance);
	if (unit)
		buffer_printf(text, " (%s)", unit);
	return perfetto_counter(&p->writer, group, buffer_string(text), unit);
}

static void put_counter(struct perfetto_sink *p, struct perfetto_event event)
{
	const union counter_samples_row *s = (const void *)event.cells;

	if (s->value.kind == VALUE_NULL || known(s->interval_ns) <= 0)
		return;
	put_rate(p,
		 series_track(p, top_track(p, "Counters"), s->name, value_text_or(s->pmu, NULL),
			      value_text_or(s->instance, NULL),
			      EVENT_NAME(p, "%s/s", value_text_or(s->unit, "1"))),
		 s->ts_ns, s->interval_ns, s->value);
}

static uint64_t register_key(struct value name, struct value kind, struct value instance)
{
	uint64_t key = hash_bytes(bytes_of(value_text_or(name, "")), 0);

	key = hash_bytes(bytes_of(value_text_or(kind, "")), key);
	return hash_bytes(bytes_of(value_text_or(instance, "")), key);
}

/* A series comes before its samples, which do not say whether they are changes or readings. */
static void put_series(struct perfetto_sink *p, struct perfetto_event event)
{
	const union series_row *s = (const void *)event.cells;
	struct error ignored;

	if (strcmp(value_text_or(s->kind, ""), "freerun") == 0 &&
	    map_put(&p->free_running, register_key(s->name, s->source, s->instance), p, &ignored) <
		    0)
		p->writer.out.failed = true;
}

static void put_register(struct perfetto_sink *p, struct perfetto_event event)
{
	const union register_samples_row *s = (const void *)event.cells;
	bool counts = map_get(&p->free_running, register_key(s->name, s->kind, s->instance));

	if (s->value.kind == VALUE_NULL || (counts && known(s->interval_ns) <= 0))
		return;

	struct perfetto_track *track =
		series_track(p, top_track(p, "Registers"), s->name, value_text_or(s->kind, NULL),
			     value_text_or(s->instance, NULL), counts ? "1/s" : NULL);
	if (counts)
		put_rate(p, track, s->ts_ns, s->interval_ns, s->value);
	else
		perfetto_value(&p->writer, track, known(s->ts_ns), number(s->value));
}

static void put_sensor(struct perfetto_sink *p, struct perfetto_event event)
{
	const union sensor_samples_row *s = (const void *)event.cells;

	if (s->value.kind == VALUE_NULL)
		return;

	struct perfetto_track *group =
		is_task_id(s->pid) ? process_track(p, s->pid, VALUE_NONE) : top_track(p, "Sensors");
	const char *client = s->client.kind == VALUE_NULL
				     ? NULL
				     : EVENT_NAME(p, "client %" PRId64, s->client.integer);

	perfetto_value(&p->writer,
		       series_track(p, group, s->name, value_text_or(s->device, NULL), client,
				    value_text_or(s->unit, NULL)),
		       known(s->ts_ns), number(s->value));
}

static void put_share(struct perfetto_sink *p, const union thread_samples_row *s, const char *name,
		      struct value time_ns)
{
	if (time_ns.kind == VALUE_NULL || known(s->interval_ns) <= 0)
		return;
	perfetto_pulse(&p->writer, perfetto_counter(&p->writer, THREAD_OF(p, s), name, "%"),
		       known(s->ts_ns) - s->interval_ns.integer, known(s->ts_ns),
		       100 * number(time_ns) / (double)s->interval_ns.integer);
}

static void put_thread_sample(struct perfetto_sink *p, struct perfetto_event event)
{
	const union thread_samples_row *s = (const void *)event.cells;

	put_share(p, s, "on a CPU (%)", s->cpu_ns);
	put_share(p, s, "waiting for a CPU (%)", s->wait_ns);
}

/* Each is given an event with the category, and the whole row as its arguments. */
static const struct {
	void (*put)(struct perfetto_sink *p, struct perfetto_event event);
	const char *category;
} drawers[TABLE_COUNT] = {
	[TABLE_RUNS] = { put_run, "run" },
	[TABLE_RUN_LABELS] = { put_fact, "label" },
	[TABLE_NOTES] = { put_fact, "note" },
	[TABLE_FRAME_RULES] = { put_fact, "frame_rule" },
	[TABLE_GAPS] = { put_gap, "gap" },
	[TABLE_TRIGGERS] = { put_trigger, "trigger" },
	[TABLE_GPU_JOBS] = { put_job, NULL },
	[TABLE_GPU_SUBMISSIONS] = { put_submission, "gpu.elapsed" },
	[TABLE_PRESENTS] = { put_present, "present" },
	[TABLE_FLIPS] = { put_flip, "flip" },
	[TABLE_FENCE_WAITS] = { put_fence_wait, "fence_wait" },
	[TABLE_FRAMES] = { put_frame, "frame" },
	[TABLE_MARKERS] = { put_marker, "marker" },
	[TABLE_SPANS] = { put_span, "span" },
	[TABLE_VBLANKS] = { put_vblank, "vblank" },
	[TABLE_CPU_SLICES] = { put_cpu_slice, "cpu" },
	[TABLE_THREAD_STATES] = { put_thread_state, "thread_state" },
	[TABLE_STACKS] = { put_call, NULL },
	[TABLE_STACK_SAMPLES] = { put_stack_sample, "sample" },
	[TABLE_SERIES] = { put_series, NULL },
	[TABLE_COUNTER_SAMPLES] = { put_counter, NULL },
	[TABLE_REGISTER_SAMPLES] = { put_register, NULL },
	[TABLE_SENSOR_SAMPLES] = { put_sensor, NULL },
	[TABLE_THREAD_SAMPLES] = { put_thread_sample, NULL },
};

table_set perfetto_sink_tables(void)
{
	table_set set = 0;

	for (size_t id = 0; id < TABLE_COUNT; id++)
		if (drawers[id].put)
			set |= TABLE_BIT(id);
	return set;
}

static int put_row(struct row_sink *sink, enum table_id table, const struct value *cells,
		   struct error *err)
{
	struct perfetto_sink *p = (struct perfetto_sink *)sink;

	drawers[table].put(p, (struct perfetto_event){ .category = drawers[table].category,
						       .table = table,
						       .cells = cells,
						       .columns = ALL_COLUMNS });
	if (buffer_check(&p->event_name, err) < 0 || buffer_check(&p->track_name, err) < 0)
		return -1;
	return perfetto_flush(&p->writer, err);
}

void perfetto_sink_init(struct perfetto_sink *p, FILE *stream, table_set wanted, int64_t first_ns,
			int64_t last_ns)
{
	*p = (struct perfetto_sink){ .sink = { wanted & perfetto_sink_tables(), put_row },
				     .first_ns = first_ns,
				     .last_ns = last_ns };
	perfetto_writer_init(&p->writer, stream, p->sink.wanted);
}

void perfetto_sink_deinit(struct perfetto_sink *p)
{
	perfetto_writer_deinit(&p->writer);
	map_deinit(&p->free_running);
	perfetto_samples_deinit(&p->samples);
	buffer_deinit(&p->sampled_event);
	buffer_deinit(&p->event_name);
	buffer_deinit(&p->track_name);
}
