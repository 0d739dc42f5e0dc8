/* Keeps the list of jobs that are on a ring. The header describes the method. */
#include "record/trace/stall.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/base/buffer.h"

/* Past this, jobs are not watched. A ring holds a few. */
#define MAX_JOBS 1024
/* Past this, events count as lost. They wait for about a fifth of a second. */
#define MAX_QUEUED 65536

enum key_kind {
	KEY_FENCE,   /* context and seqno, of which some events have only the low 32 bits */
	KEY_ADDRESS, /* of the finished fence; it is reused once the job is freed */
	KEY_SUBMIT,  /* msm's own number */
	KEY_KINDS,
};

/* In the order that they apply when their times are equal. */
enum step {
	STEP_RUN,
	STEP_DONE,
};

struct rule {
	const char *event;
	enum step step;
	enum key_kind kind;
	const char *number, *context; /* the key's fields */
	const char *ring;	      /* its name, or else its number */
};

static const struct rule rules[] = {
	{ "amdgpu_sched_run_job", STEP_RUN, KEY_FENCE, "seqno", "context", "timeline" },
	{ "dma_fence_signaled", STEP_DONE, KEY_FENCE, "seqno", "context", NULL },
	{ "fence_signaled", STEP_DONE, KEY_FENCE, "seqno", "context", NULL },
	{ "drm_sched_job_run", STEP_RUN, KEY_FENCE, "fence_seqno", "fence_context", "name" },
	{ "drm_sched_job_done", STEP_DONE, KEY_FENCE, "fence_seqno", "fence_context", NULL },
	{ "drm_run_job", STEP_RUN, KEY_ADDRESS, "fence", NULL, "name" },
	{ "drm_sched_process_job", STEP_DONE, KEY_ADDRESS, "fence", NULL, NULL },
	/* A preempted request goes out too, and comes in again. */
	{ "i915_request_in", STEP_RUN, KEY_FENCE, "seqno", "ctx", "ring" },
	{ "i915_request_out", STEP_DONE, KEY_FENCE, "seqno", "ctx", NULL },
	{ "msm_gpu_submit_flush", STEP_RUN, KEY_SUBMIT, "id", NULL, "ringid" },
	{ "msm_gpu_submit_retired", STEP_DONE, KEY_SUBMIT, "id", NULL, NULL },
};

struct binding {
	const struct rule *rule;
	struct event_format *format;
	const struct event_field *number, *context;
	const struct event_field *ring_name, *ring_number, *engine_class, *engine, *device;
};

struct job_event {
	int64_t ts_ns;
	enum step step;
	enum key_kind kind;
	uint64_t number, context;
	char ring[32], device[24]; /* empty if unknown */
};

struct job {
	struct job_event run;
	int64_t due_ns;
	bool reported;
};

struct trace_stall {
	int64_t limit_ns;
	trace_stall_report *report;
	void *context;
	ARRAY(struct binding) bindings;
	bool has_step[KEY_KINDS][STEP_DONE + 1];
	ARRAY(struct job_event) queue;
	int64_t doubt_ns; /* a job that ran by then may have ended unseen */
	size_t job_count;
	struct job jobs[MAX_JOBS]; /* oldest first */
};

struct trace_stall *trace_stall_create(int64_t limit_ns, trace_stall_report *report, void *context,
				       struct error *err)
{
	struct trace_stall *s = allocate(1, sizeof(*s), err);

	if (!s)
		return NULL;
	s->limit_ns = limit_ns;
	s->report = report;
	s->context = context;
	return s;
}

void trace_stall_destroy(struct trace_stall *s)
{
	if (!s)
		return;
	for (size_t i = 0; i < s->bindings.count; i++)
		event_format_destroy(s->bindings.items[i].format);
	free(s->bindings.items);
	free(s->queue.items);
	free(s);
}

static bool bind_rule(const struct rule *rule, struct event_format *format, struct binding *ret)
{
	if (strcmp(rule->event, format->name) != 0)
		return false;
	*ret = (struct binding){
		.rule = rule,
		.format = format,
		.number = event_format_integer(format, rule->number),
		.context = rule->context ? event_format_integer(format, rule->context) : NULL,
	};
	if (rule->ring) {
		const struct event_field *number = event_format_integer(format, rule->ring);

		ret->ring_name = event_format_text(format, rule->ring);
		ret->ring_number = number && !number->is_pointer ? number : NULL;
		ret->engine_class = event_format_integer(format, "class");
		ret->engine = event_format_integer(format, "instance");
		ret->device = event_format_text(format, "dev");
	}
	return ret->number && (ret->context || !rule->context);
}

int trace_stall_bind(struct trace_stall *s, const struct record_format *format,
		     const struct record_layout *layout, struct error *err)
{
	struct error unreadable; /* such an event is recorded all the same, but is of no use here */
	struct event_format *event = event_format_create(format, layout, &unreadable);

	for (size_t i = 0; event && i < ARRAY_SIZE(rules); i++) {
		struct binding binding;

		if (!bind_rule(&rules[i], event, &binding))
			continue;

		struct binding *item = ARRAY_PUSH(&s->bindings, err);

		if (!item) {
			event_format_destroy(event);
			return -1;
		}
		*item = binding;
		s->has_step[rules[i].kind][rules[i].step] = true;
		return 0;
	}
	event_format_destroy(event);
	return 0;
}

bool trace_stall_can_watch(const struct trace_stall *s)
{
	for (size_t kind = 0; kind < KEY_KINDS; kind++) {
		if (s->has_step[kind][STEP_RUN] && s->has_step[kind][STEP_DONE])
			return true;
	}
	return false;
}

static void read_ring(const struct binding *b, struct bytes payload, struct job_event *event)
{
	uint64_t number, class;
	struct bytes text;

	if (event_field_bytes(b->ring_name, payload, &text))
		snprintf(event->ring, sizeof(event->ring), "%.*s", BYTES_ARGS(text));
	else if (event_field_integer(b->ring_number, payload, &number))
		snprintf(event->ring, sizeof(event->ring), "ring%" PRIu64, number);
	else if (event_field_integer(b->engine_class, payload, &class) &&
		 event_field_integer(b->engine, payload, &number))
		snprintf(event->ring, sizeof(event->ring), "engine %u:%u", (unsigned)class,
			 (unsigned)number);
	if (event_field_bytes(b->device, payload, &text))
		snprintf(event->device, sizeof(event->device), "%.*s", BYTES_ARGS(text));
}

static int enqueue(struct trace_stall *s, const struct binding *b, int64_t ts_ns,
		   struct bytes payload, struct error *err)
{
	struct job_event event = { .ts_ns = ts_ns, .step = b->rule->step, .kind = b->rule->kind };

	if (!s->has_step[event.kind][STEP_DONE])
		return 0;
	if (s->queue.count == MAX_QUEUED ||
	    !event_field_integer(b->number, payload, &event.number) ||
	    (b->context && !event_field_integer(b->context, payload, &event.context))) {
		trace_stall_doubt(s, ts_ns);
		return 0;
	}
	read_ring(b, payload, &event);

	struct job_event *item = ARRAY_PUSH(&s->queue, err);

	if (!item)
		return -1;
	*item = event;
	return 0;
}

int trace_stall_see(struct trace_stall *s, int64_t ts_ns, uint16_t id, struct bytes payload,
		    struct error *err)
{
	for (size_t i = 0; i < s->bindings.count; i++) {
		if (s->bindings.items[i].format->id == id)
			return enqueue(s, &s->bindings.items[i], ts_ns, payload, err);
	}
	return 0;
}

void trace_stall_doubt(struct trace_stall *s, int64_t until_ns)
{
	s->doubt_ns = MAX(s->doubt_ns, until_ns);
	s->job_count = 0;
}

static bool may_be_equal(const char *a, const char *b)
{
	return !*a || !*b || strcmp(a, b) == 0;
}

static bool may_share_ring(const struct job *a, const struct job *b)
{
	return may_be_equal(a->run.ring, b->run.ring) && may_be_equal(a->run.device, b->run.device);
}

static bool is_behind_stall(const struct trace_stall *s, const struct job *job)
{
	for (const struct job *other = s->jobs; other < s->jobs + s->job_count; other++) {
		if (other->reported && may_share_ring(job, other))
			return true;
	}
	return false;
}

static void report_job(const struct trace_stall *s, const struct job_event *run)
{
	char key[64] = "", detail[160];

	if (run->kind == KEY_FENCE)
		snprintf(key, sizeof(key), ", context %" PRIu64 ", seqno %" PRIu64, run->context,
			 run->number);
	else if (run->kind == KEY_SUBMIT)
		snprintf(key, sizeof(key), ", submit %" PRIu64, run->number);
	snprintf(detail, sizeof(detail), "ring %s%s%s%s", *run->ring ? run->ring : "unknown",
		 *run->device ? " of " : "", run->device, key);
	s->report(s->context, &(struct record_trigger){ bytes_of(TRIGGER_GPU_STALL),
							bytes_of(detail), run->ts_ns });
}

static void report_overdue(struct trace_stall *s, int64_t ts_ns)
{
	for (struct job *job = s->jobs; job < s->jobs + s->job_count; job++) {
		if (job->due_ns > ts_ns || is_behind_stall(s, job))
			continue;
		job->reported = true;
		report_job(s, &job->run);
	}
}

/*
 * A context's fences signal in order, so the end of one is the end of those before it. i915 relies
 * on that, and gives one `out` for several requests.
 */
static bool is_ended_by(const struct job_event *run, const struct job_event *event)
{
	if (run->kind != event->kind)
		return false;
	if (run->kind != KEY_FENCE)
		return run->number == event->number;
	return event->step == STEP_DONE && (uint32_t)run->context == (uint32_t)event->context &&
	       (int32_t)(uint32_t)(event->number - run->number) >= 0;
}

static void end_job(struct trace_stall *s, size_t index, int64_t ts_ns)
{
	struct job *ended = &s->jobs[index];

	for (size_t i = 0; ended->reported && i < s->job_count; i++) {
		if (may_share_ring(ended, &s->jobs[i]))
			s->jobs[i].due_ns = ts_ns + s->limit_ns;
	}
	s->job_count--;
	memmove(ended, ended + 1, (s->job_count - index) * sizeof(*ended));
}

/* The driver and the scheduler may both announce a job, and a reset runs it again. */
static bool is_on_ring(const struct trace_stall *s, const struct job_event *run)
{
	for (const struct job *job = s->jobs; job < s->jobs + s->job_count; job++) {
		if (job->run.kind == run->kind &&
		    (uint32_t)job->run.context == (uint32_t)run->context &&
		    run->kind == KEY_FENCE && (uint32_t)job->run.number == (uint32_t)run->number)
			return true;
	}
	return false;
}

static void apply_event(struct trace_stall *s, const struct job_event *event)
{
	report_overdue(s, event->ts_ns);
	for (size_t i = s->job_count; i-- > 0;) {
		if (is_ended_by(&s->jobs[i].run, event))
			end_job(s, i, event->ts_ns);
	}
	if (event->step == STEP_RUN && event->ts_ns > s->doubt_ns && s->job_count < MAX_JOBS &&
	    !is_on_ring(s, event))
		s->jobs[s->job_count++] = (struct job){ *event, event->ts_ns + s->limit_ns, false };
}

static int compare_events(const void *left, const void *right)
{
	const struct job_event *a = left, *b = right;

	if (a->ts_ns != b->ts_ns)
		return a->ts_ns < b->ts_ns ? -1 : 1;
	return (int)a->step - (int)b->step;
}

void trace_stall_apply(struct trace_stall *s, int64_t ts_ns)
{
	struct job_event *events = s->queue.items;
	size_t done = 0;

	if (s->queue.count) {
		qsort(events, s->queue.count, sizeof(*events), compare_events);
		for (; done < s->queue.count && events[done].ts_ns <= ts_ns; done++)
			apply_event(s, &events[done]);
		s->queue.count -= done;
		memmove(events, events + done, s->queue.count * sizeof(*events));
	}
	report_overdue(s, ts_ns);
}
