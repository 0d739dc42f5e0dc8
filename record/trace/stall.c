/* Keeps the list of jobs that are on a ring. The header describes the method. */
#include "record/trace/stall.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/base/buffer.h"
#include "format/gpu/catalogue.h"

/* Past this, jobs are not watched. A ring holds a few. */
#define MAX_JOBS 1024
/* Past this, events count as lost. They wait for about a fifth of a second. */
#define MAX_QUEUED 65536
/*
 * With GuC submission, the end of a request that nobody waits for shows only when i915 retires it.
 * Its worker does that every second, rounded up to a whole second.
 */
#define RETIRE_NS (2 * NS_PER_S)

enum key_kind {
	KEY_FENCE,   /* context and seqno, of which some events have only the low 32 bits */
	KEY_ADDRESS, /* of the finished fence; it is reused once the job is freed */
	KEY_SUBMIT,  /* the driver's own number */
	KEY_KINDS,
};

/* In the order that they apply when their times are equal. */
enum step {
	STEP_RUN,
	STEP_DONE,
};

struct binding {
	struct event_format *format;
	struct gpu_binding gpu;
	enum step step;
	enum key_kind kind;
};

struct job_event {
	int64_t ts_ns;
	enum step step;
	enum key_kind kind;
	uint64_t number, context;
	char ring[32], device[24]; /* empty if unknown */
	const char *engine;	   /* set if its queue shares one with others */
	bool is_request;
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
	bool has_request_outs; /* so i915 does not use GuC submission */
	ARRAY(struct job_event) queue;
	bool overflowed;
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

/* False unless the event puts a job on its ring or takes it off. */
static bool bind_format(struct event_format *format, struct binding *ret)
{
	if (!gpu_binding_init(&ret->gpu, format))
		return false;

	enum gpu_role role = ret->gpu.rule->role;

	ret->format = format;
	ret->step = role == ROLE_RUN ? STEP_RUN : STEP_DONE;
	ret->kind = ret->gpu.fields[SLOT_DRIVER_ID] ? KEY_SUBMIT
		    : ret->gpu.fields[SLOT_SEQNO]   ? KEY_FENCE
						    : KEY_ADDRESS;
	return role == ROLE_RUN || role == ROLE_DONE || role == ROLE_RETIRE || role == ROLE_SIGNAL;
}

int trace_stall_bind(struct trace_stall *s, const struct record_format *format,
		     const struct record_layout *layout, struct error *err)
{
	struct error unreadable; /* such an event is recorded all the same, but is of no use here */
	struct event_format *event = event_format_create(format, layout, &unreadable);
	struct binding binding;

	if (!event || !bind_format(event, &binding)) {
		event_format_destroy(event);
		return 0;
	}

	struct binding *item = ARRAY_PUSH(&s->bindings, err);

	if (!item) {
		event_format_destroy(event);
		return -1;
	}
	*item = binding;
	s->has_step[binding.kind][binding.step] = true;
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

static int enqueue(struct trace_stall *s, const struct binding *b, int64_t ts_ns,
		   struct bytes payload, struct error *err)
{
	struct job_event event = { .ts_ns = ts_ns, .step = b->step, .kind = b->kind };
	struct gpu_event gpu;
	struct gpu_names names;

	if (!s->has_step[event.kind][STEP_DONE])
		return 0;
	s->overflowed |= s->queue.count == MAX_QUEUED;
	if (s->queue.count == MAX_QUEUED || !gpu_binding_read(&b->gpu, payload, &gpu, &names)) {
		trace_stall_doubt(s, ts_ns);
		return 0;
	}
	event.context = gpu.fence.context;
	event.number = event.kind == KEY_FENCE	  ? gpu.fence.seqno
		       : event.kind == KEY_SUBMIT ? gpu.driver_id.value
						  : gpu.address.value;
	s->has_request_outs |= gpu.is_request && b->gpu.rule->role == ROLE_DONE;
	if (event.step == STEP_RUN) {
		struct gpu_queue queue = { 0 };

		if (!gpu.is_request)
			queue = gpu_catalogue_queue(names.timeline, names.device);
		if (queue.is_off_gpu)
			return 0;
		event.engine = queue.engine;
		event.is_request = gpu.is_request;
		snprintf(event.ring, sizeof(event.ring), "%.*s", BYTES_ARGS(names.timeline));
		snprintf(event.device, sizeof(event.device), "%.*s", BYTES_ARGS(names.device));
	}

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
	return may_be_equal(a->run.engine ?: a->run.ring, b->run.engine ?: b->run.ring) &&
	       may_be_equal(a->run.device, b->run.device);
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
		int64_t grace_ns = job->run.is_request && !s->has_request_outs ? RETIRE_NS : 0;

		if (job->due_ns > ts_ns - grace_ns || is_behind_stall(s, job))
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
	if (event->step != STEP_RUN || event->ts_ns <= s->doubt_ns || is_on_ring(s, event))
		return;
	if (s->job_count == MAX_JOBS)
		s->overflowed = true;
	else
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

bool trace_stall_overflowed(const struct trace_stall *s)
{
	return s->overflowed;
}
